"""Takes questions to the source that fits each, and batches those that need a search."""

import os
import time
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Literal

from evolve import clock
from evolve.answering.answer import Answer
from evolve.answering.asker import Asker
from evolve.answering.follow_ups import REMEMBERED, leans, rewritten, with_values_swapped
from evolve.answering.routing import Route, routes
from evolve.answering.searching import Searcher
from evolve.answers import RowEquality
from evolve.environment import Environment
from evolve.errors import InputError
from evolve.files import QuestionLine
from evolve.models.dispatch import Budget
from evolve.models.gateway import Gateway
from evolve.models.providers import DEFAULT_MODEL
from evolve.models.tasks import Meter, metered
from evolve.models.trained import trained
from evolve.settings import Config, Settings, load_settings, without_address
from evolve.store.ratings import Rating
from evolve.store.records import Note, SourceRecord
from evolve.store.store import payer_of
from evolve.workspace.freshness import outdated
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
        # Another process may have curated the store, explored, or taken a rating.
        store = self._resources.store
        revision = self._resources.tools(records[0]).revision(), store.revision(Note), store.revision(Rating)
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

        def route_all() -> list[list[Route]]:
            meant = (named_source(records, line.source) for line in lines)
            return [
                self._routes(line, [askers[named.id]] if named else [*askers.values()], mode, models)
                for line, named in zip(lines, meant, strict=True)
            ]

        routed = route_all()
        if behind := outdated(routed):
            for env in behind:
                self._resources.sources.renew(env.record, env.settings)
            askers |= self._current_askers(
                records, {name: each.env.settings for name, each in askers.items()}
            )[0]
            routed = route_all()
        waiting, chosen = dict(enumerate(routed)), [best for best, *_ in routed]
        for turn in range(len(askers)):
            due = {index: each[turn] for index, each in waiting.items() if turn < len(each)}
            self._search(list(due.values()), mode, models, learn)
            for index, route in due.items():
                chosen[index] = _better(chosen[index], route)
                verdict = chosen[index].poll.verdict
                if verdict.rows and verdict.confidence >= _WORTH_KEEPING:
                    del waiting[index]
        answers = [route.asker.answer(route.poll) for route in chosen]
        for line, answer, polls in zip(lines, answers, ([r.poll for r in e] for e in routed), strict=True):
            answer.rewritten = answer.question * (answer.question != _tidy(line.question))
            answer.id, answer.question = line.id, line.question
            # Every source that was asked is paid for.
            answer.tokens = sum(poll.tokens for poll in polls)
            answer.seconds = round(sum(poll.seconds for poll in polls), 4)
            answer.path = "slow" if any(poll.is_searched for poll in polls) else "fast"
            answer.doubts += [] if named_source(records, line.source) else doubts
        return answers

    def _routes(self, line: QuestionLine, askers: list[Asker], mode: Mode, models: list[str]) -> list[Route]:
        """The sources to try. A follow-up is first made a whole question, by rules or else by a model."""
        question, found = _tidy(line.question), routes(askers, _tidy(line.question))
        if not (history := [_tidy(each) for each in line.history if each.strip()][-REMEMBERED:]):
            return found
        say = found[0].poll.say
        swaps = (with_values_swapped(each.matcher.linker, history, question, say) for each in askers)
        if (whole := next(filter(None, swaps), "")) and not leans(whole, say):
            return routes(askers, whole)
        is_leaning = bool(whole) or leans(question, say)
        if found[0].poll.verdict.is_sure and not is_leaning:
            return found
        # The conversation goes only to the models of the source that it is about.
        asker = askers[0] if len(askers) == 1 else routes(askers, " ".join([*history, question]))[0].asker
        gateway, meter = self._gateway(asker, mode, models, learn=False), Meter()
        is_capable = gateway is not None and Searcher(asker, gateway).is_capable(question)
        if gateway and (is_capable or is_leaning):
            whole = gateway.run_each([metered(rewritten(history, question, say), meter)])[0] or question
            found = found if whole == question else routes(askers, whole)
            found[0].poll.tokens += meter.tokens
        for poll in (route.poll for route in found if is_leaning and not is_capable):
            read_as = poll.question * (poll.question != question)
            poll.doubts.append(say.text("answering.doubts.follow_up", whole=read_as))
        return found

    def _search(self, due: list[Route], mode: Mode, models: list[str], learn: bool) -> None:
        """Add a model's candidates to each poll that is not sure. A source's searches advance together."""
        for asker in dict.fromkeys(route.asker for route in due):
            unsure = [
                route
                for route in due
                if route.asker is asker and (mode == "slow" or not route.poll.verdict.is_sure)
            ]
            if not (unsure and (gateway := self._gateway(asker, mode, models, learn))):
                continue
            for route in unsure if mode == "slow" else []:
                if not route.poll.verdict.is_final:
                    route.drop()
            searcher, began = Searcher(asker, gateway), time.perf_counter()
            gateway.run_each(searcher.search(route.poll, learn) for route in unsure)
            for route in unsure:
                route.poll.seconds += (time.perf_counter() - began) / len(unsure)
                route.screen()

    def _gateway(self, asker: Asker, mode: Mode, models: list[str], learn: bool) -> Gateway | None:
        """None where no model may be asked."""
        names = [] if mode == "fast" else models or usual_models(asker.env, mode == "slow" or learn)
        if not names or names == ["none"]:
            return None
        gateway = self._resources.gateway(list(names), asker.env.settings)
        gateway.payer = payer_of("ask", asker.env.name)
        gateway.budget = allowed.get() or gateway.budget
        return gateway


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


def _tidy(question: str) -> str:
    """Pasted text holds no-break spaces and tabs, which would hide a value of several words."""
    return " ".join(question.split())


def _better(earlier: Route, later: Route) -> Route:
    """A later source's answer must come of a search to replace an earlier one's."""
    one, other = earlier.poll.verdict, later.poll.verdict
    is_surer = later.poll.is_searched and other.confidence > one.confidence
    return later if other.rows and (is_surer or not one.rows) else earlier
