"""Finds further questions for stored tools, and checks each as a campaign checks its own."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain
from typing import Any

from evolve import clock
from evolve.answering.ties import cuts_a_tie
from evolve.answers import Rows
from evolve.environment import Environment
from evolve.explorer.round_trip import RoundTrip
from evolve.matching.matcher import Matcher
from evolve.store.records import CampaignRecord, Finding, ProbeRecord, Question, key_of
from evolve.tools.maker import ToolMaker
from evolve.tools.showing import as_asked
from evolve.training.verdicts import Verdicts
from toolstore import Tool
from toolstore.records import PLACEHOLDER, filled

_VALUES_FOR_A_WORDING = 6
_ARGUMENTS_TRIED = 3
_LONGEST_LIST = 20
_SIMPLEST = 100
_MISSES_IN_A_ROW = 200


@dataclass
class Asked:
    """A checked question, and the tool that answers it."""

    question: Question
    tool: Tool


@dataclass(frozen=True)
class _Wording:
    """One way in which a model or a person put a question that the solver confirmed."""

    kept: Asked
    text: str
    phrasing: str
    """Empty if other values cannot be put in, as where "cancelled" stands for the code 9."""


class Wordings:
    """Draws questions in the words that models and people used, and then in the grammar's."""

    def __init__(self, env: Environment, matcher: Matcher) -> None:
        self._env, self._matcher = env, matcher
        self._maker = ToolMaker(env.runner)
        self._round_trip = RoundTrip(env.runner, matcher, self._maker)
        self._verdicts = Verdicts(env.store, env.tools, env.record)
        self._costs = {probe.id: probe.cost for probe in env.store.each(ProbeRecord, env.name)}

    def asked(self, tools: Sequence[Tool], seed: int) -> Iterator[Asked]:
        """Different questions of these tools, each with its rows, until no more can be found."""
        sound = {tool.name: tool for tool in tools if not self._verdicts.doubt(tool)}
        chance, seen = random.Random(seed), set[str]()
        return chain(self._worded(sound, chance, seen), self._stated(sound, chance, seen))

    def day_of(self, question: Question) -> str | None:
        """The day on which it was asked, so that the same store gives the same rows on any day."""
        return self._days.get(question.provenance.campaign, max(self._days.values(), default=None))

    def _worded(self, tools: dict[str, Tool], chance: random.Random, seen: set[str]) -> Iterator[Asked]:
        """Each wording is used once before any is used again."""
        wordings = list(self._wordings(tools))
        for _ in range(_VALUES_FOR_A_WORDING):
            for wording in chance.sample(wordings, len(wordings)):
                kept, tool = wording.kept.question, wording.kept.tool
                drawn = self._filled(tool, wording.phrasing, chance) if self._may_vary(wording) else []
                for text, given in (*drawn, (wording.text, {})):
                    question = None if text in seen else self._run(kept, tool, text, given, seen)
                    if question and self._is_as_sound_as(question, wording):
                        yield Asked(question, tool)
                        break

    def _wordings(self, tools: dict[str, Tool]) -> Iterator[_Wording]:
        kept, others = list[Asked](), defaultdict[str, list[str]](list)
        for question in self._env.store.each(Question, self._env.name):
            if question.status == "wording" and not self._verdicts.standing(question).objection:
                others[question.finding.key].append(question.text)
            elif question.status == "kept" and question.solved:
                standing = self._verdicts.standing(question)
                if standing.is_sound and (own := self._env.tools.get(question.tool)):
                    tool, question.arguments = self._env.tools.resolve(own, question.arguments)
                    kept += [Asked(question, tool)] if tool.name in tools else []
        for tool in (each for each in tools.values() if each.is_drill and each.phrasings):
            example = tool.examples[0]
            first, *rest = (as_asked(tool, each) for each in tool.phrasings)
            question = Question(
                id="", source=self._env.name, text=first, origin="model", arguments=example.arguments,
                rows=example.rows, finding=Finding(key=tool.name),
            )  # fmt: skip
            kept.append(Asked(question, tool))
            others[tool.name] = rest
        for each in kept:
            question, tool = each.question, each.tool
            texts = [question.text, *others[question.finding.key]]
            yield from (_Wording(each, text, self._phrasing(text, question)) for text in dict.fromkeys(texts))

    def _may_vary(self, wording: _Wording) -> bool:
        """A value that says what is measured changes the other words' sense: a high rank is no high score."""
        pattern = self._env.catalog.prompts["training.names_a_measure"]
        texts = (f"{each.name} {each.column}" for each in wording.kept.tool.parameters if each.type == "str")
        return bool(wording.phrasing) and not any(re.search(pattern, text) for text in texts)

    def _phrasing(self, text: str, question: Question) -> str:
        phrasing = self._maker.phrasing(text, question.arguments) or ""
        texts = (name for name, value in question.arguments.items() if isinstance(value, str))
        leaning = self._env.catalog.prompts["training.leans_on_its_value"]
        if any(re.search(leaning.replace("NAME", re.escape(name)), phrasing) for name in texts):
            return ""
        return phrasing if filled(phrasing, question.arguments).casefold() == text.casefold() else ""

    def _is_as_sound_as(self, question: Question, wording: _Wording) -> bool:
        """The round trip's objection is passed over only where the solver has overruled the same one."""
        kept, tool = wording.kept.question, wording.kept.tool
        if len(kept.rows) == 1 and _distinct(question.rows) > 1:
            return False  # "Which is the tallest" has met a tie.
        if _has_negatives(question.rows) and not _has_negatives(kept.rows):
            return False  # "How much more" takes for granted which is larger.
        if tool.is_drill:
            return True
        fault = self._round_trip.fault(question)
        if self._is_built_in(tool) and wording.text != kept.text:
            return not (fault or self._fits_another(question))
        as_it_was = kept.model_copy(update={"text": wording.text, "tool": tool.name})
        return not fault or fault == self._round_trip.fault(as_it_was)

    def _stated(self, tools: dict[str, Tool], chance: random.Random, seen: set[str]) -> Iterator[Asked]:
        """Only a tool's first phrasing is used. The grammar's later ones leave out words, for matching."""
        ranked = [tool for tool in tools.values() if tool.phrasings and not tool.is_drill]
        ranked.sort(key=lambda tool: (self._costs.get(tool.name, 0), tool.name))
        # What is simple is drawn most often, as people ask it most.
        weights, misses = list(accumulate((_SIMPLEST + place) ** -2 for place in range(len(ranked)))), 0
        while ranked and misses < _MISSES_IN_A_ROW:
            misses += 1
            (tool,) = chance.choices(ranked, cum_weights=weights)
            like = Question(
                id="", source=self._env.name, text="", origin="builtin",
                finding=Finding(exact=self._is_built_in(tool)),
            )  # fmt: skip
            for text, given in self._filled(tool, tool.phrasings[0], chance):
                if text not in seen and (question := self._run(like, tool, text, given, seen)):
                    if not (
                        _is_idle(question.rows, tool)
                        or self._round_trip.fault(question)
                        or self._fits_another(question)
                    ):
                        misses = 0
                        yield Asked(question, tool)
                    break

    def _filled(self, tool: Tool, phrasing: str, chance: random.Random) -> list[tuple[str, dict[str, Any]]]:
        named = set(PLACEHOLDER.findall(phrasing))
        parameters = [each for each in tool.parameters if each.name in named]
        if len(parameters) < len(named):
            return []
        drawn = self._maker.trials.arguments(parameters, str(chance.random()), _ARGUMENTS_TRIED)
        vague = set(self._env.catalog.prompts["training.vague_values"])
        plain = (each for each in drawn if vague.isdisjoint(str(value).casefold() for value in each.values()))
        return [(filled(phrasing, arguments), arguments) for arguments in plain]

    def _run(
        self, like: Question, tool: Tool, text: str, given: dict[str, Any], seen: set[str]
    ) -> Question | None:
        """The question with its rows. None if they say nothing, or if a person has objected to them."""
        seen.add(text)
        yes_or_no = self._env.catalog.prompts["training.yes_or_no"]
        if any(re.match(yes_or_no, each) for each in (text, *tool.phrasings)):
            return None
        arguments = like.arguments | given
        with clock.on(self.day_of(like)):
            result = self._env.runner.call(tool, arguments)
        if not result.found or result.rows == [[0]] or cuts_a_tie(self._env.catalog, result):
            return None
        question = Question(
            id=key_of(self._env.name, text), source=self._env.name, text=text, status="kept",
            origin=like.origin, tool=tool.name, arguments=arguments, rows=result.rows, witness=result.rows,
            finding=Finding(exact=like.finding.exact), provenance=like.provenance,
        )  # fmt: skip
        return question if self._verdicts.standing(question).is_sound else None

    def _fits_another(self, question: Question) -> bool:
        """Whether a tool that gives other rows fits the words as well as the question's own."""
        matches = self._matcher.match(question.text)
        own = next((match.score for match in matches if match.tool.name == question.tool), float("-inf"))
        rivals = [match for match in matches[:3] if match.tool.name != question.tool and match.score >= own]
        results = (self._env.runner.call(rival.tool, rival.arguments) for rival in rivals)
        return not all(self._env.catalog.agree(result.rows, question.rows) for result in results)

    def _is_built_in(self, tool: Tool) -> bool:
        return tool.name in self._costs or tool.origin == "builtin"

    @cached_property
    def _days(self) -> dict[str, str]:
        campaigns = self._env.store.each(CampaignRecord, self._env.name)
        return {campaign.id: campaign.today for campaign in campaigns if campaign.today}


def _is_idle(rows: Rows, tool: Tool) -> bool:
    """Whether nobody would ask for this: a long listing, the values of a flag, or all that tie for first."""
    is_tie = bool({"max", "min"} & set(tool.operations)) and _distinct(rows) > 1
    return is_tie or len(rows) > _LONGEST_LIST or all(cell in (0, 1) for row in rows for cell in row)


def _has_negatives(rows: Rows) -> bool:
    return any(isinstance(cell, int | float) and cell < 0 for row in rows for cell in row)


def _distinct(rows: Rows) -> int:
    return len(set(map(tuple, rows)))
