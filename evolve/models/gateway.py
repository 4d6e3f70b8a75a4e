"""Every model call passes here: sampling for its role, the cache of calls, and the budget."""

import hashlib
import json
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict
from itertools import count
from typing import Generic

from evolve.models.dispatch import Budget, CallCache, Dispatcher, MemoryCache, Ticket
from evolve.models.protocol import Model, ModelError, Reply, Request, Sampling
from evolve.models.tasks import BudgetSpentError, Call, PromptRefusedError, Role, T, Task, boxed, unboxed

SAMPLING: dict[Role, Sampling] = {
    "explore": Sampling(temperature=0.7, top_p=0.95, max_tokens=160),
    "word": Sampling(temperature=0.6, top_p=0.95, max_tokens=96),
    "evolve": Sampling(temperature=0.7, top_p=0.95, max_tokens=180),
    "judge": Sampling(max_tokens=8),
    "solve": Sampling(max_tokens=160),
    "retry": Sampling(temperature=0.6, top_p=0.95, max_tokens=160),
    "summarise": Sampling(max_tokens=48),
    "note": Sampling(max_tokens=40),
    "read": Sampling(max_tokens=2_500),
}
# A model that needs no guidance may think aloud first, and is usually fast enough to be let.
_ROOM_TO_THINK = 1_500
# Calls that are out, for each that the models take at once. The spare ones cover a slow reply.
_QUEUE_DEPTH = 3
# Up to this many slots, their number changes nothing but the speed.
_USUAL_SLOTS = 64
# The room, in tokens, of a call that takes several times as long as the others.
_LONG_REPLY = 1_000
# An endpoint that refuses this many different prompts, and answers none, is taken to refuse them all.
_MOST_REFUSALS = 5


class _Turns(Generic[T]):
    """Tasks that wait for replies, in the order in which they asked."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[int, Task[T], list[Ticket]]] = deque()
        self.calls = 0
        """A task that only lets the others go first counts as one."""

    def add(self, number: int, task: Task[T], tickets: list[Ticket]) -> None:
        self._waiting.append((number, task, tickets))
        self.calls += len(tickets) or 1

    def take(self) -> tuple[int, Task[T], list[Ticket]]:
        self.calls -= len(self._waiting[0][2]) or 1
        return self._waiting.popleft()


class Gateway:
    """Runs tasks against the models of one run: a campaign, a batch of questions, or one side of a gate."""

    def __init__(
        self,
        models: Sequence[Model],
        cache: CallCache,
        sampling: Mapping[Role, Mapping[str, float]] | None = None,
        seed: int = 0,
    ) -> None:
        self.models = models
        self.payer = ""
        self.resumes = False
        """Set by a campaign, which must find the replies that it paid for when it is run again."""
        self.budget = Budget()
        self.on_reply: Callable[[], None] = lambda: None
        self._cache, self._memory = cache, MemoryCache()
        self._refused: dict[Model, dict[int, str]] = {}
        self._sampling = sampling or {}
        self._seed = seed

    def model(self, voter: int) -> Model:
        return self.models[voter % len(self.models)]

    def run(self, task: Task[T]) -> T:
        (result,) = self.run_each([boxed(task)])
        return unboxed(result)

    def run_each(self, tasks: Iterable[Task[T]]) -> list[T | None]:
        """Tasks start as the models have room. One that is cut short or refused gives None.

        They resume in the order in which they asked, not that in which replies arrive, so a run repeats.
        Those that asked for long replies wait apart, and resume only when other calls run short. So a slow
        reply holds nothing up, and the work that one brings is finished before the next is taken up.
        """
        results: dict[int, T] = {}
        answering: set[Model] = set()
        turns, long_turns = _Turns[T](), _Turns[T]()
        depth = _QUEUE_DEPTH * max(_USUAL_SLOTS, sum(model.batch_size for model in self.models))
        upcoming, numbers = iter(tasks), count()
        dispatcher = Dispatcher(self.payer, self.budget, self.on_reply)

        def advance(number: int, task: Task[T], replies: list[Reply | None] | None) -> None:
            try:
                calls = next(task) if replies is None else task.send(replies)
            except StopIteration as end:
                results[number] = end.value
            except (BudgetSpentError, PromptRefusedError):
                pass
            else:
                queue = long_turns if any(call.room >= _LONG_REPLY for call in calls) else turns
                queue.add(number, task, dispatcher.send(map(self._ticket, calls)))

        def collect(ticket: Ticket) -> Reply | None:
            reply = dispatcher.collect(ticket)
            if reply and reply.finish == "refused":
                self._refused.setdefault(ticket.model, {})[hash(ticket.request.messages)] = reply.text
            elif reply:
                answering.add(ticket.model)
            return reply

        with closing(dispatcher):
            while True:
                if turns.calls + long_turns.calls <= depth and (task := next(upcoming, None)):
                    advance(next(numbers), task, None)
                elif turns.calls or long_turns.calls:
                    is_short = turns.calls > depth or not long_turns.calls
                    number, task, tickets = (turns if is_short else long_turns).take()
                    advance(number, task, list(map(collect, tickets)))
                else:
                    self._stop_if_all_are_refused(answering)
                    return [results.get(number) for number in range(next(numbers))]

    def _stop_if_all_are_refused(self, answering: set[Model]) -> None:
        """Whole batches are judged, as a few prompts that quote one bad row may well come in a row."""
        self._refused = {model: causes for model, causes in self._refused.items() if model not in answering}
        for causes in self._refused.values():
            if len(causes) >= _MOST_REFUSALS:
                raise ModelError(
                    f"{len(causes):,} prompts were refused, and none answered. {causes.popitem()[1]}"
                )

    def _ticket(self, call: Call) -> Ticket:
        model = self.model(call.voter)
        request = self._request(call, model)
        # An endpoint's weights may change unseen. Its replies replay only so that a campaign can resume.
        owner = [] if model.weights_known else [self.payer]
        cache = self._cache if model.weights_known or self.resumes else self._memory
        key = hashlib.sha256(json.dumps([model.identity, *owner, asdict(request)]).encode()).hexdigest()
        return Ticket(key, model, call.role, request, cache)

    def _request(self, call: Call, model: Model) -> Request:
        settings = asdict(SAMPLING[call.role])
        settings["max_tokens"] += call.room
        if not model.needs_guidance:
            settings["max_tokens"] += _ROOM_TO_THINK
        sampling = Sampling(**{**settings, **self._sampling.get(call.role, {})})
        # Greedy replies do not depend on the seed, so they are shared across seeds.
        seed = self._seed * 1_000 + call.sample if sampling.temperature else 0
        if not model.steerable:
            return Request(call.messages, sampling, seed=seed, functions=call.functions)
        return Request(call.messages, sampling, call.stop, seed, call.prefill, call.pattern, call.functions)
