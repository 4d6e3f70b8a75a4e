"""A short exam for a model. A damaged engine still writes fluently, so only exact answers show it."""

import time
import tomllib
from dataclasses import dataclass
from importlib.resources import files

from evolve.models.protocol import Message, Model, Request, Sampling
from evolve.models.reasoning import without_reasoning

_REPLY_TOKENS = 24
# A model that is not guided may think before it answers.
_ROOM_TO_THINK = 1_500


@dataclass(frozen=True)
class Miss:
    task: str
    expected: str
    reply: str


@dataclass(frozen=True)
class Checkup:
    total: int
    needed: int
    misses: tuple[Miss, ...]
    tokens: int
    seconds: float

    @property
    def right(self) -> int:
        return self.total - len(self.misses)

    @property
    def passed(self) -> bool:
        return self.right >= self.needed


def check_model(model: Model) -> Checkup:
    exam = tomllib.loads(files("evolve.models").joinpath("checkup.toml").read_text(encoding="utf-8"))
    lead = [Message("system", exam["instructions"])]
    for task, answer in exam["examples"]:
        lead += [Message("user", task), Message("assistant", answer)]
    sampling = Sampling(max_tokens=_REPLY_TOKENS + (0 if model.needs_guidance else _ROOM_TO_THINK))
    requests = [Request((*lead, Message("user", task)), sampling) for task, _ in exam["tasks"]]
    model.prepare()
    start = time.monotonic()
    replies = {
        position: without_reasoning(reply, requests[position], not model.needs_guidance)
        for position, reply in model.generate(requests)
    }
    misses = tuple(
        Miss(task, answer, replies[position].text)
        for position, (task, answer) in enumerate(exam["tasks"])
        if _plain(replies[position].text) != _plain(answer)
    )
    tokens = sum(reply.computed_tokens for reply in replies.values())
    return Checkup(len(requests), exam["needed"], misses, tokens, time.monotonic() - start)


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).strip("`*\"'.; ")
