"""Every model call passes here: sampling for its role, the cache of calls, and the budget."""

import hashlib
import json
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Protocol

from evolve.models.protocol import Model, Reply, Request, Sampling
from evolve.models.tasks import Call, Role, T, Task
from evolve.models.trained import trained

SAMPLING: dict[Role, Sampling] = {
    "explore": Sampling(temperature=0.7, top_p=0.95, max_tokens=160),
    "word": Sampling(temperature=0.6, top_p=0.95, max_tokens=96),
    "evolve": Sampling(temperature=0.7, top_p=0.95, max_tokens=180),
    "judge": Sampling(max_tokens=8),
    "solve": Sampling(max_tokens=160),
    "retry": Sampling(temperature=0.6, top_p=0.95, max_tokens=160),
    "summarise": Sampling(max_tokens=48),
    "note": Sampling(max_tokens=40),
}
# A model that cannot be steered thinks aloud first, and is usually fast enough to be let.
_ROOM_TO_THINK = 1_500


class CallCache(Protocol):
    def reply(self, key: str) -> Reply | None: ...

    def keep_reply(self, key: str, payer: str, model: str, role: str, reply: Reply) -> None: ...


@dataclass
class Budget:
    tokens: float = math.inf
    deadline: float = math.inf
    """On the clock of `time.monotonic`."""
    spent: int = 0

    @property
    def late(self) -> bool:
        return time.monotonic() >= self.deadline


class Gateway:
    def __init__(
        self,
        models: Sequence[Model],
        cache: CallCache,
        sampling: Mapping[Role, Mapping[str, float]] | None = None,
        seed: int = 0,
    ) -> None:
        self.models = models
        self.payer = ""
        self.budget = Budget()
        self.refused = 0
        self.on_reply: Callable[[], None] = lambda: None
        self._cache = cache
        self._sampling = sampling or {}
        self._seed = seed

    def run(self, task: Task[T]) -> T:
        try:
            calls = next(task)
            while True:
                calls = task.send(self._answer(calls))
        except StopIteration as end:
            result: T = end.value
            return result

    def model(self, voter: int) -> Model:
        return self.models[voter % len(self.models)]

    def _answer(self, calls: list[Call]) -> list[Reply | None]:
        keys = []
        # A folder may be trained anew under the same name.
        identities = {m.name: note.id if (note := trained(m.name)) else m.name for m in self.models}
        replies: dict[str, Reply | None] = {}
        unpaid: dict[Model, dict[str, tuple[Role, Request]]] = {}
        for call in calls:
            model = self.model(call.voter)
            request = self._request(call, model)
            key = hashlib.sha256(json.dumps([identities[model.name], asdict(request)]).encode()).hexdigest()
            keys.append(key)
            replies[key] = self._cache.reply(key)
            if replies[key] is None:
                unpaid.setdefault(model, {})[key] = (call.role, request)
        for model, waiting in unpaid.items():
            self._generate(model, waiting, replies)
            self.refused += len(waiting)
        return [replies[key] for key in keys]

    def _generate(
        self, model: Model, waiting: dict[str, tuple[Role, Request]], replies: dict[str, Reply | None]
    ) -> None:
        """Calls go out only while their worst case fits, so the budget is never passed."""
        while waiting and not self.budget.late and (batch := self._affordable(model, waiting)):
            for index, reply in model.generate([waiting[key][1] for key in batch]):
                role, _ = waiting.pop(batch[index])
                self._cache.keep_reply(batch[index], self.payer, model.name, role, reply)
                replies[batch[index]] = reply
                self.budget.spent += reply.computed_tokens
                self.on_reply()
                if self.budget.late:
                    break

    def _affordable(self, model: Model, waiting: dict[str, tuple[Role, Request]]) -> list[str]:
        left = self.budget.tokens - self.budget.spent
        if left == math.inf:
            return list(waiting)
        batch = []
        for key, most in zip(
            waiting, model.most_tokens([request for _, request in waiting.values()]), strict=True
        ):
            left -= most
            if left < 0:
                break
            batch.append(key)
        return batch

    def _request(self, call: Call, model: Model) -> Request:
        settings = asdict(SAMPLING[call.role])
        if not model.steerable:
            settings["max_tokens"] += _ROOM_TO_THINK
        sampling = Sampling(**{**settings, **self._sampling.get(call.role, {})})
        # Greedy replies do not depend on the seed, so campaigns share them.
        seed = self._seed * 1_000 + call.sample if sampling.temperature else 0
        if not model.steerable:
            return Request(call.messages, sampling, seed=seed, functions=call.functions)
        return Request(call.messages, sampling, call.stop, seed, call.prefill, call.pattern, call.functions)
