"""Takes questions to the source that fits each, and batches those that need a search."""

import os
import time
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Literal

from evolve import clock
from evolve.answering.answer import Answer, unanswered
from evolve.answering.asker import Asker
from evolve.answering.routing import Route, routes
from evolve.answering.searching import Searcher
from evolve.answers import RowEquality
from evolve.environment import Environment
from evolve.errors import InputError
from evolve.files import QuestionLine
from evolve.matching.fast import Guess
from evolve.models.dispatch import Budget
from evolve.models.providers import DEFAULT_MODEL
from evolve.models.trained import trained
from evolve.settings import Config, Settings, load_settings, without_address
from evolve.store.records import Note, SourceRecord
from evolve.store.store import payer_of
from evolve.workspace.identity import named_source
from evolve.workspace.opened import UnavailableError
from evolve.workspace.resources import Resources, own_errors

Mode = Literal["auto", "fast", "slow"]
Models = str | Sequence[str] | None

# Most need no search, and the rest should still fill the model's batch.
_ASKED_TOGETHER = 256
_WORTH_KEEPING = 0.05
"""With less confidence than this, a question goes on to the next source."""

allowed: ContextVar[Budget | None] = ContextVar("allowed", default=None)
"""What the searches may spend, where a caller will not wait for ever."""


class Answering:
    """Answers questions, and keeps what each source needs for that from one question to the next."""

    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._askers: dict[tuple[str, str], Asker] = {}
        self._revision: object = None

    def forget(self) -> None:
        """Call when notes or sources have changed."""
        self._askers.clear()

    def equalities(self) -> dict[str, RowEquality]:
        """The rule of equality of each source that was asked."""
        return {asker.env.name: asker.env.catalog.kind.equality for asker in self._askers.values()}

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
        if models == ["none"] and (mode == "slow" or learn):
            raise InputError(f"{'Learning' if learn else 'A slow answer'} needs a model.")
        if learn and mode == "fast":
            raise InputError("Only a search can be learnt from: use the mode auto or slow.")
        records = self._resources.records(source)
        # Another process may have curated the store, or explored.
        revision = self._resources.tools(records[0]).revision(), self._resources.store.revision(Note)
        if revision != self._revision:
            self.forget()
            self._revision = revision
        settings = {record.id: load_settings(config, record.settings) for record in records}
        for each in settings.values() if mode != "fast" else []:
            self._resources.models(models, each)  # A bad name or no key is refused before any work.
        askers, unavailable = self._current_askers(records, settings)
        # A question that is meant for a missing source must not be answered from another.
        named = {meant.id for line in lines if (meant := named_source(records, line.source))}
        if needed := [error for name, error in unavailable.items() if name in named or not askers]:
            raise needed[0]
        doubts = [f"The source {name} was not asked. {error}" for name, error in unavailable.items()]
        batches = (lines[start : start + _ASKED_TOGETHER] for start in range(0, len(lines), _ASKED_TOGETHER))

        def answers(batch: Sequence[QuestionLine]) -> list[Answer]:
            """The questions of one day go together."""
            found: dict[int, Answer] = {}
            for day in dict.fromkeys(line.today for line in batch):
                due = {at: line for at, line in enumerate(batch) if line.today == day}
                with clock.on(day):
                    given = self._batch(list(due.values()), askers, mode, models, learn, doubts)
                found.update(zip(due, given, strict=True))
            return [found[at] for at in range(len(batch))]

        return (each for batch in batches for each in answers(batch))

    @own_errors()
    def _current_askers(
        self, records: list[SourceRecord], settings: dict[str, Settings]
    ) -> tuple[dict[str, Asker], dict[str, UnavailableError]]:
        """An asker for each source as it is now, and the error of each that cannot be read."""
        sources, askers, unavailable = self._resources.sources, {}, {}
        sources.keep_only(each.id for each in self._resources.records())
        with sources.checking_once():
            for record in records:
                own = settings[record.id]
                try:
                    source = sources.get(record, own)
                except UnavailableError as error:
                    unavailable[record.id] = error
                    continue
                asker = self._askers.get(key := (record.id, own.model_dump_json()))
                if asker is None or asker.env.catalog.source is not source:
                    asker = self._askers[key] = Asker(self._resources.environment(record, own))
                askers[record.id] = asker
        return askers, unavailable

    @own_errors()
    def _batch(
        self,
        lines: Sequence[QuestionLine],
        askers: dict[str, Asker],
        mode: Mode,
        models: list[str],
        learn: bool,
        doubts: list[str],
    ) -> list[Answer]:
        records = [asker.env.record for asker in askers.values()]
        waiting = {}
        for index, line in enumerate(lines):
            named = named_source(records, line.source)
            # Pasted text holds no-break spaces and tabs, which would hide a value of several words.
            text = " ".join(line.question.split())
            waiting[index] = routes([askers[named.id]] if named else list(askers.values()), text)
        answers = [best.answer for best, *_ in waiting.values()]
        for turn in range(len(askers)):
            due = {index: each[turn] for index, each in waiting.items() if turn < len(each)}
            for index, found in self._answers_of(due, mode, models, learn).items():
                answers[index] = _better(answers[index], found) if turn else found
                if answers[index].rows and answers[index].confidence >= _WORTH_KEEPING:
                    del waiting[index]
        for line, answer in zip(lines, answers, strict=True):
            askers[answer.source].doubter.finish(answer)
            answer.id, answer.question, answer.seconds = line.id, line.question, round(answer.seconds, 4)
            answer.doubts += [] if named_source(records, line.source) else doubts
        return answers

    def _answers_of(
        self, due: dict[int, Route], mode: Mode, models: list[str], learn: bool
    ) -> dict[int, Answer]:
        """Each source's answer to the questions that have come to it. Its searches advance together."""
        answers = {index: route.answer for index, route in due.items()}
        for asker in dict.fromkeys(route.asker for route in due.values()) if mode != "fast" else []:
            doubted = {
                index: (unanswered(asker.env.catalog, route.answer.question), None)
                if mode == "slow"
                else (route.answer, route.guess)
                for index, route in due.items()
                if route.asker is asker and (mode == "slow" or route.answer.status != "answered")
            }
            names = doubted and (models or usual_models(asker.env, mode == "slow" or learn))
            if names and names != ["none"]:
                searched = self._search(asker, list(names), learn, list(doubted.values()))
                answers |= {at: due[at].screened(each) for at, each in zip(doubted, searched, strict=True)}
        return answers

    def _search(
        self, asker: Asker, names: list[str], learn: bool, doubted: list[tuple[Answer, Guess | None]]
    ) -> list[Answer]:
        gateway = self._resources.gateway(names, asker.env.settings)
        gateway.payer, began = payer_of("ask", asker.env.name), time.perf_counter()
        searcher = Searcher(asker.env, asker.matcher, gateway)
        gateway.budget = allowed.get() or gateway.budget
        found = gateway.run_each(searcher.improve(*each, learn) for each in doubted)
        answers = [answer or fast for answer, (fast, _) in zip(found, doubted, strict=True)]
        for answer, (fast, _) in zip(answers, doubted, strict=True):
            answer.seconds = fast.seconds + (time.perf_counter() - began) / len(answers)
        return answers


def listed(names: Models) -> list[str]:
    return [names] if isinstance(names, str) else list(names or [])


def usual_models(env: Environment, needed: bool) -> list[str]:
    """Those of the source's latest campaign, unless a trained model has beaten them."""
    return [env.record.trained] if trained(env.record.trained) else campaign_models(env, needed)


def campaign_models(env: Environment, needed: bool) -> list[str]:
    record = env.record
    lost = without_address(record.models, env.settings)
    if lost and record.own_server and not os.environ.get("OPENAI_BASE_URL"):
        # Private data must not go to the vendor because a new shell lacks the variable.
        raise InputError(f"{lost[0]} was on your own server. Set OPENAI_BASE_URL, or name a model.")
    return [DEFAULT_MODEL] if needed and record.models == ["none"] else record.models


def _better(earlier: Answer, later: Answer) -> Answer:
    """The later source's answer must come of a search to replace the earlier one's. Both are paid for."""
    is_surer = later.path == "slow" and later.confidence > earlier.confidence
    best = later if later.rows and (is_surer or not earlier.rows) else earlier
    cost = {"tokens": earlier.tokens + later.tokens, "seconds": earlier.seconds + later.seconds}
    return best.model_copy(
        update={**cost, "path": "slow" if "slow" in (earlier.path, later.path) else "fast"}
    )
