"""The candidates that cost no tokens: stored tools, chains of them, and queries composed for the question."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from evolve.answering.answer import ToolCall, citations, stored_calls
from evolve.answering.candidates import Candidate, Origin, Rank
from evolve.answering.composer.composer import COMPOSED, Composer
from evolve.environment import Environment
from evolve.language.words import spoken
from evolve.linking.periods import Period
from evolve.matching.calibration import calibrated_odds
from evolve.matching.chaining import CHAIN
from evolve.matching.fast import Guess, best_chain, tried
from evolve.matching.matcher import Match, Matcher, ranked
from evolve.matching.misreadings import misreadings
from evolve.prompts import Prompts
from evolve.tools.programs import starter_name
from toolstore import Tool
from toolstore.records import Arguments, filled, masked

_SURE_OF_A_TABLE = 9.0
"""The odds from which a table beside prose has a say on a question that seems to be about the prose."""
_FOR_THIS_QUESTION = 49.0
"""The least odds of a tool that was made for the very words of the question."""
_NEAREST_SENTENCE = 0.021


class Guesser:
    """Finds and runs the candidates for which no model is needed."""

    def __init__(self, env: Environment, matcher: Matcher) -> None:
        self._env, self._matcher = env, matcher

    def candidates(self, question: str, say: Prompts) -> list[Candidate]:
        stored, kind = list(self._stored(question, say)), self._env.catalog.kind
        if kind.documents and kind.guidance(question) != "query":
            return [
                each
                for each in stored
                if each.result.read_prose
                or not kind.tables
                or (
                    each.odds >= _SURE_OF_A_TABLE
                    and not each.faults
                    and not (each.match and each.match.ignored)
                )
            ]
        if any(each.rank and each.result.found for each in stored):
            return stored
        return [*stored, *self._composed(question)]

    def nearest_sentence(self, question: str, say: Prompts) -> list[Candidate]:
        """The last resort on documents."""
        if not (search := self._matcher.tools.get(starter_name("search", self._env.name))):
            return []
        call = ToolCall(tool=search.name, arguments={"query": question, "limit": 1})
        result = self._env.runner.call(search, call.arguments)
        found = Candidate("builtin", result, _NEAREST_SENTENCE, calls=[call])
        found.citations, found.doubts = citations(result, result.rows), [say["answering.doubts.nearest"]]
        return [found] if result.found else []

    def _stored(self, question: str, say: Prompts) -> Iterator[Candidate]:
        """Each maker's tools compete among themselves, so that the many built-in ones hide no others."""
        env, by_maker = self._env, defaultdict[Origin, list[Match]](list)
        for match in self._matcher.match(question):
            by_maker[_origin(match.tool)].append(replace(match, probability=0.0))
        guesses = [each for matches in by_maker.values() for each in tried(env.runner, ranked(matches))]
        if env.settings.solver.compose:
            guesses += filter(None, [best_chain(env.runner, self._matcher, question, "", guesses)])
        for guess in guesses:
            candidate = self._candidate(guess)
            candidate.odds = calibrated_odds(guess.odds, env.record.calibration)
            if rank := _rank(self._matcher, question, guess):
                candidate.rank, candidate.odds = rank, max(candidate.odds, _FOR_THIS_QUESTION)
                candidate.faults = []
            else:
                candidate.faults += misreadings(env.catalog, self._matcher.linker.link(question), guess)
                if guess.match.features.get("missing_cue"):
                    candidate.doubts.append(say["answering.doubts.unasked"])
                # Among hundreds of drills, one is always near. Another maker may still bear it out.
                if guess.match.tool.is_drill and not _has_its_words(self._matcher, question, guess.match):
                    candidate.doubts.append(say["answering.doubts.other_words"])
            yield candidate

    def _composed(self, question: str) -> Iterator[Candidate]:
        runner = self._env.runner
        for guess in tried(runner, self._composer.compose(question)) if self._composer else []:
            yield (candidate := self._candidate(guess))
            for share, match in guess.match.rivals if guess.result.found else []:
                result = runner.call(match.tool, match.arguments)
                # That nothing fits is an answer too, but a total of nothing is not.
                if result.found or not (result.error or result.rows):
                    rival = self._candidate(Guess(match, result, 0.0))
                    yield replace(rival, rival_of=candidate, share=share)

    def _candidate(self, guess: Guess) -> Candidate:
        match, result = guess.match, guess.result
        tool = match.tool
        own = ToolCall(tool=tool.name, arguments=match.arguments, code=tool.code * (tool.origin == COMPOSED))
        return Candidate(
            _origin(tool),
            result,
            guess.odds,
            match=match,
            calls=stored_calls(result) if tool.name == CHAIN else [own],
            statement=_statement(tool, match.arguments),
            citations=citations(result, result.rows),
            faults=list(match.doubts),
        )

    @cached_property
    def _composer(self) -> Composer | None:
        wanted = self._env.settings.solver.compose and Composer.serves(self._env.catalog)
        return Composer(self._env.catalog, self._matcher.linker) if wanted else None


def _statement(tool: Tool, arguments: Arguments) -> str:
    """The tool's description, with the values that it has no place for after it."""
    periods = {p.name for p in tool.parameters if p.domain == "period" and "/" in str(arguments.get(p.name))}
    arguments = {**arguments, **{name: Period.of("period", arguments[name]) for name in periods}}
    rest = [
        f"{spoken(name)}: {value}"
        for name, value in arguments.items()
        if f"{{{name}}}" not in tool.description
    ]
    said = filled(tool.description, tool.with_defaults(arguments))
    return f"{said} ({', '.join(rest)})" if said and rest else said


def _origin(tool: Tool) -> Origin:
    if tool.origin in (COMPOSED, CHAIN):
        return "composed" if tool.origin == COMPOSED else "builtin"
    origins: dict[str, Origin] = {"model": "checked", "drill": "checked", "builtin": "builtin"}
    return origins.get(tool.made_by, "owner")


def _rank(matcher: Matcher, question: str, guess: Guess) -> Rank:
    """The owner's tool needs only to fit the question. A model's must have been made for its very words."""
    match, origin = guess.match, _origin(guess.match.tool)
    if origin == "owner":
        fits = match.score > math.log(2) and not match.ignored and not match.features.get("missing_cue")
        fits = fits or _has_its_words(matcher, question, match)
        return Rank.OWNERS_TOOL if fits or match.is_made_for(question) else Rank.GUESS
    is_checked = origin == "checked" and guess.result.found and match.is_made_for(question)
    return Rank.TRUSTED if is_checked else Rank.GUESS


def _has_its_words(matcher: Matcher, question: str, match: Match) -> bool:
    """Whether the question has all the words of one of the tool's texts, and none that they all lack."""
    names, values = matcher.linker.names, matcher.linker.link(question).mentions
    said = {term.key for term in names.terms(question) if not term.is_in(values)}
    said |= {term.key for term in names.terms(" ".join(match.ignored))}
    mark = {term.key for term in names.terms(masked("{value}"))}
    texts = [{term.key for term in names.terms(text)} - mark for text in match.tool.texts()]
    is_covered = said <= set().union(*texts) and not match.features.get("left_value")
    return is_covered and any(text and text <= said for text in texts)
