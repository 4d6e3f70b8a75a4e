"""Sends calls as far as the budget allows, and saves each reply as it arrives."""

import math
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from evolve.models.protocol import Model, Pending, Reply, Request
from evolve.models.reasoning import without_reasoning
from evolve.models.tasks import Role


class CallCache(Protocol):
    def reply(self, key: str) -> Reply | None: ...

    def keep_reply(self, key: str, payer: str, model: str, role: str, reply: Reply) -> None: ...


class MemoryCache:
    """Holds replies that no later run may be given."""

    def __init__(self) -> None:
        self._replies: dict[str, Reply] = {}

    def reply(self, key: str) -> Reply | None:
        return self._replies.get(key)

    def keep_reply(self, key: str, payer: str, model: str, role: str, reply: Reply) -> None:
        self._replies[key] = reply


@dataclass
class Budget:
    tokens: float = math.inf
    deadline: float = math.inf
    """On the clock of `time.monotonic`."""
    uncounted_seconds: float = 0.0
    spent: int = 0
    refused: int = 0
    """Calls that it did not cover."""
    declined: int = 0
    """Calls whose prompt the endpoint would not take."""
    overflowed: int = 0
    """Calls whose prompt did not fit the model's context."""
    counts_cached: bool = False
    """For a share that an attempt which died may have spent already."""

    def extend(self, seconds: float) -> None:
        """Take this much time off the clock, such as that of set-up or training."""
        self.deadline += seconds
        self.uncounted_seconds += seconds

    @property
    def seconds_left(self) -> float:
        return max(0.0, self.deadline - time.monotonic())

    @property
    def late(self) -> bool:
        return not self.seconds_left


@dataclass(eq=False)
class Ticket:
    key: str
    model: Model
    role: Role
    request: Request
    cache: CallCache
    reserved: int = 0
    pending: Pending | None = None
    saved: Pending = field(default_factory=Pending)


class Dispatcher:
    """Collect tickets in an order that timing does not affect. The budget then decides alike in every run."""

    def __init__(self, payer: str, budget: Budget, on_reply: Callable[[], None]) -> None:
        self._payer, self._budget, self._on_reply = payer, budget, on_reply
        self._unpaid: dict[str, Ticket] = {}
        self._held: deque[Ticket] = deque()
        self._reserved = 0

    def send(self, tickets: Iterable[Ticket]) -> list[Ticket]:
        sent = []
        for ticket in tickets:
            if ticket.key in self._unpaid:
                ticket = self._unpaid[ticket.key]
            elif reply := ticket.cache.reply(ticket.key):
                ticket.saved.set_result(reply)
                self._budget.spent += reply.computed_tokens * self._budget.counts_cached
            else:
                self._unpaid[ticket.key] = ticket
                self._held.append(ticket)
            sent.append(ticket)
        self._release()
        return sent

    def collect(self, ticket: Ticket) -> Reply | None:
        """None if the budget does not cover it."""
        if self._unpaid.get(ticket.key) is ticket:
            self._release()
            # What earlier calls have reserved, and will not spend, may make room for this one.
            while ticket.pending is None and (first := next(iter(self._unpaid.values()))) is not ticket:
                self.collect(first)
                self._release()
            if ticket.pending is None:
                self._held.remove(ticket)
            else:
                self._await(ticket, ticket.pending)
            self._settle(ticket)
            self._on_reply()
        return ticket.saved.result() if ticket.saved.done() else None

    def close(self) -> None:
        self._cancel()
        for ticket in list(self._unpaid.values()):
            self._settle(ticket)

    def _release(self) -> None:
        """A call goes out only while its worst case fits, so the budget is never passed."""
        budget = self._budget
        while self._held and not budget.late:
            ticket = self._held[0]
            most = ticket.model.most_tokens([ticket.request])[0] if budget.tokens < math.inf else 0
            if budget.spent + self._reserved + most > budget.tokens:
                return
            (ticket.pending,) = ticket.model.submit([self._held.popleft().request])
            ticket.reserved = most
            self._reserved += most
            ticket.pending.add_done_callback(partial(self._save, ticket))

    def _save(self, ticket: Ticket, done: Pending) -> None:
        """It runs in the model's thread, so that a reply is safe however busy the tasks are."""
        if not done.cancelled():
            try:
                reply = without_reasoning(done.result(), ticket.request, not ticket.model.needs_guidance)
                # A change at the server mends an overflow or a refusal, so only its cost is kept.
                replays = reply.finish in ("stop", "length")
                if replays or reply.computed_tokens:
                    key = ticket.key if replays else secrets.token_hex(32)
                    ticket.cache.keep_reply(key, self._payer, ticket.model.name, ticket.role, reply)
                ticket.saved.set_result(reply)
            except Exception as error:
                ticket.saved.set_exception(error)

    def _await(self, ticket: Ticket, pending: Pending) -> None:
        while not (pending.done() or self._budget.late):
            others = (each for each in self._flying(ticket.model) if not each.done())
            ticket.model.wait({pending, *others})
            self._on_reply()
        if self._budget.late:
            self._cancel()
        if not pending.cancelled():
            ticket.saved.result()

    def _settle(self, ticket: Ticket) -> None:
        del self._unpaid[ticket.key]
        self._reserved -= ticket.reserved
        if not ticket.saved.done():
            self._budget.refused += 1
        elif ticket.saved.exception() is None:
            self._budget.spent += ticket.saved.result().computed_tokens
            self._budget.overflowed += ticket.saved.result().finish == "overflow"
            self._budget.declined += ticket.saved.result().finish == "refused"

    def _cancel(self) -> None:
        for model in {ticket.model for ticket in self._unpaid.values()}:
            model.cancel(self._flying(model))

    def _flying(self, model: Model) -> list[Pending]:
        return [each.pending for each in self._unpaid.values() if each.pending and each.model is model]
