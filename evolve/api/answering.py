"""Takes questions to the source that fits each, and batches those that need a search."""

import time
from collections.abc import Iterator, Sequence
from typing import Literal

from evolve.api.resources import Resources
from evolve.errors import InputError
from evolve.files import QuestionLine
from evolve.matching.fast import Guess
from evolve.models.providers import DEFAULT_MODEL
from evolve.models.tasks import all_of
from evolve.settings import Config, load_settings
from evolve.solver.asking import Answer, Asker

Mode = Literal["auto", "fast", "slow"]

_ASKED_TOGETHER = 64


class Answering:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._askers: dict[tuple[str, str], Asker] = {}

    def forget(self) -> None:
        """Call when tools or notes have changed."""
        self._askers.clear()

    def text_sources(self) -> set[str]:
        return {asker.bench.name for asker in self._askers.values() if asker.bench.is_text}

    def answer(
        self,
        lines: Sequence[QuestionLine],
        mode: Mode,
        models: list[str],
        source: str | None,
        learn: bool,
        config: Config,
    ) -> Iterator[Answer]:
        if mode not in ("auto", "fast", "slow"):
            raise InputError("The mode must be auto, fast or slow.")
        if mode == "slow" and models == ["none"]:
            raise InputError("A slow answer needs a model.")
        self._resources.models(models, load_settings(config))
        askers = []
        for record in self._resources.records(source):
            key = (record.id, load_settings(config, record.settings).model_dump_json())
            if key not in self._askers:
                self._askers[key] = Asker(self._resources.bench(record, config))
            askers.append(self._askers[key])
        for start in range(0, len(lines), _ASKED_TOGETHER):
            batch = lines[start : start + _ASKED_TOGETHER]
            routed = [_route(askers, line.question) for line in batch]
            answers = [answer for _, answer, _ in routed]
            for asker in askers if mode != "fast" else []:
                doubted = {
                    index: (asker.unanswered(answer.question), None) if mode == "slow" else (answer, guess)
                    for index, (chosen, answer, guess) in enumerate(routed)
                    if chosen is asker and (mode == "slow" or answer.status != "answered")
                }
                names = models or asker.bench.record.models
                if names == ["none"] and mode == "slow":
                    names = [DEFAULT_MODEL]
                if doubted and names != ["none"]:
                    for index, better in zip(
                        doubted, self._search(asker, names, learn, list(doubted.values())), strict=True
                    ):
                        answers[index] = better
            for line, answer in zip(batch, answers, strict=True):
                answer.id, answer.seconds = line.id, round(answer.seconds, 4)
                yield answer

    def _search(
        self, asker: Asker, names: list[str], learn: bool, doubted: list[tuple[Answer, Guess | None]]
    ) -> list[Answer]:
        gateway = self._resources.gateway(names, asker.bench.settings)
        gateway.payer, began = "ask", time.perf_counter()
        improve = asker.slow(gateway, learn)
        answers = gateway.run(all_of(improve(*each) for each in doubted))
        for answer, (fast, _) in zip(answers, doubted, strict=True):
            answer.seconds = fast.seconds + (time.perf_counter() - began) / len(answers)
        return answers


def _route(askers: list[Asker], question: str) -> tuple[Asker, Answer, Guess | None]:
    tried = [(asker, *asker.fast(question)) for asker in askers]
    if len(tried) == 1:
        return tried[0]
    return max(
        tried,
        key=lambda each: (each[1].status == "answered", each[1].confidence + each[0].familiarity(question)),
    )
