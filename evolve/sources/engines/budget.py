"""Keeps the work that a database server does for Evolve within a budget."""

import math
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from evolve.sources.engines.deadline import seconds_left

_HOUR = 3600


class ServerBudget:
    """A token bucket of the server's seconds. It starts full, and refills in an hour.

    A query that finds it empty waits. None is refused, since a refusal would pass for the query's fault.
    """

    def __init__(self, location: str, seconds_an_hour: float) -> None:
        self._location, self._size = location, seconds_an_hour
        self._left, self._counted_at = seconds_an_hour, time.monotonic()
        self._round_trip = math.inf
        self._thread = threading.local()
        self._has_waited = False

    def spend(self, seconds: float) -> None:
        """The quickest reply so far stands for the network's part, which is no work of the server's."""
        self._round_trip = min(self._round_trip, seconds)
        self._refill()
        self._left -= seconds - self._round_trip

    def wait(self) -> None:
        while not getattr(self._thread, "in_one_go", False) and self._refill() < 0:
            if not self._has_waited:
                self._has_waited = True
                print(
                    f"{self._location} has worked its {self._size:g} s for this hour, so queries now wait. "
                    "`server_seconds_an_hour` under [access] sets that budget.",
                    file=sys.stderr,
                    flush=True,
                )
            time.sleep(min(-self._left * _HOUR / self._size, seconds_left()))

    @contextmanager
    def in_one_go(self) -> Iterator[None]:
        """Wait before the block, and not in it. A wait within a tool's run would time the tool out."""
        self.wait()
        before, self._thread.in_one_go = getattr(self._thread, "in_one_go", False), True
        try:
            yield
        finally:
            self._thread.in_one_go = before

    def _refill(self) -> float:
        then, self._counted_at = self._counted_at, time.monotonic()
        self._left = min(self._size, self._left + (self._counted_at - then) * self._size / _HOUR)
        return self._left
