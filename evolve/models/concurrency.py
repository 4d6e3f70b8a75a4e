"""Finds how many requests a server takes at once, and holds the others back."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from itertools import takewhile
from typing import TypeVar

T = TypeVar("T")

FIRST_LEVEL, HIGHEST_LEVEL = 8, 128
_FEWEST_REPLIES = 8
# Twice the level is kept if it gives at least this many times the throughput.
_LEAST_GAIN = 1.25
_FIRST_REST, _LONGEST_REST = 4, 256


class Level:
    """Doubles while that raises the throughput, and falls to what the server holds if it turns one away.

    It is judged in windows of as many replies as the level. After each failed rise it rests twice as long.
    """

    def __init__(self, fixed: int | None) -> None:
        """A `fixed` level is where it starts, and the most that it returns to."""
        self.now, self._most = fixed or FIRST_LEVEL, fixed or HIGHEST_LEVEL
        self._below: tuple[int, float] | None = None
        """While a rise is on trial, the level before it and that one's throughput."""
        self._resting, self._next_rest = 0, _FIRST_REST
        self._window: list[tuple[float, float]] = []

    def answered(self, level: int, seconds: float, work: float) -> None:
        """Count a reply to a request that was sent at this level while others waited."""
        if level != self.now:
            return
        self._window.append((seconds, work))
        if len(self._window) < max(level, _FEWEST_REPLIES):
            return
        all_seconds, all_work = map(sum, zip(*self._window, strict=True))
        throughput = level * all_work / max(all_seconds, 1e-9)
        self._window.clear()
        if self._below and throughput < _LEAST_GAIN * self._below[1]:
            self._settle(self._below[0])
        elif self._resting:
            self._resting -= 1
        else:
            self._below = (level, throughput) if level < self._most else None
            self.now = min(2 * level, self._most)

    def crowded(self, held: int) -> None:
        """The server had no room for one more than `held` requests."""
        if max(held, 1) < self.now:
            self._settle(max(held, 1))

    def _settle(self, level: int) -> None:
        if self._below:
            self._next_rest = min(2 * self._next_rest, _LONGEST_REST)
        self.now, self._below, self._resting = level, None, self._next_rest
        self._window.clear()


class Slots:
    """A semaphore whose size is a level. Requests enter in the order in which they came."""

    def __init__(self, level: Level) -> None:
        self._level = level
        self._waiting: deque[asyncio.Future[None]] = deque()
        self.taken = 0

    @property
    def has_queue(self) -> bool:
        return bool(self._waiting)

    @asynccontextmanager
    async def one(self) -> AsyncIterator[None]:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._admit()
        try:
            await turn
            yield
        finally:
            self.taken -= not turn.cancelled()
            self._admit()

    def _admit(self) -> None:
        while self._waiting and self.taken < self._level.now:
            if not (turn := self._waiting.popleft()).cancelled():
                self.taken += 1
                turn.set_result(None)


class Timeouts:
    """Times requests out, but not for the time that they spend in a server's queue.

    A request's clock starts again whenever one that was sent before it is answered.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadlines: dict[object, float] = {}

    async def within(self, request: Callable[[], Awaitable[T]]) -> T:
        sent = asyncio.ensure_future(request())
        self._deadlines[sent] = time.monotonic() + self._seconds
        try:
            while not sent.done():
                if (left := self._deadlines[sent] - time.monotonic()) <= 0:
                    raise TimeoutError
                await asyncio.wait([sent], timeout=left)
            reply, renewed = sent.result(), time.monotonic() + self._seconds
            for later in takewhile(lambda other: other is not sent, reversed(list(self._deadlines))):
                self._deadlines[later] = renewed
            return reply
        finally:
            del self._deadlines[sent]
            sent.cancel()
