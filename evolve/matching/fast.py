"""Runs the likeliest matches of a question."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from evolve.matching.chaining import chains
from evolve.matching.matcher import Match, Matcher
from evolve.tools.results import Result
from evolve.tools.runner import Runner

_RUN_AT_MOST = 5
_NEGLIGIBLE = 0.05
"""A match is not run if it has less than this share of the odds of those before it."""
# People mostly ask for what is there, so finding nothing counts against a match.
_ASKED_THOUGH_EMPTY = 0.1


@dataclass
class Guess:
    """A match that has been run, with its result."""

    match: Match
    result: Result
    odds: float
    """Against no match being right."""


def tried(runner: Runner, matches: Sequence[Match]) -> list[Guess]:
    """Run the best matches. One that fails keeps its odds: it may be the right one, and only too large."""
    guesses: list[Guess] = []
    for match in matches[:_RUN_AT_MOST]:
        odds = math.exp(match.score)
        if guesses and odds < _NEGLIGIBLE * max(0.1, sum(guess.odds for guess in guesses)):
            break
        result = runner.call(match.tool, match.arguments)
        guesses.append(
            Guess(match, result, odds if result.found or result.error else odds * _ASKED_THOUGH_EMPTY)
        )
    return guesses


def best_chain(
    runner: Runner, matcher: Matcher, question: str, without: str, guesses: Sequence[Guess]
) -> Guess | None:
    """A chain of tools, where no one tool fits the question."""
    if runner.catalog.kind.documents or any(each.odds >= 1 and not each.match.ignored for each in guesses):
        return None
    found = (tried(runner, [chain])[0] for chain in chains(runner, matcher, question, without)[:2])
    return next((guess for guess in found if guess.result.found), None)


def best_guess(
    runner: Runner, matcher: Matcher, question: str, without: str = "", *, chained: bool
) -> Guess | None:
    """The likeliest result of the stored tools, with its odds against all the others."""
    guesses = tried(runner, matcher.match(question, without))
    guesses += filter(None, [best_chain(runner, matcher, question, without, guesses)] if chained else [])
    pooled = [
        (
            sum(each.odds for each in guesses if runner.catalog.agree(each.result.rows, guess.result.rows)),
            guess,
        )
        for guess in guesses
        if guess.result.found
    ]
    if not pooled:
        return None
    odds, best = max(pooled, key=lambda each: each[0])
    return Guess(best.match, best.result, odds / (1 + sum(each.odds for each in guesses) - odds))
