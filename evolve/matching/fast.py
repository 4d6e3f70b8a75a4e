"""The fast path: the answer that stored tools give, and how far to trust it."""

from dataclasses import dataclass

from evolve.matching.chaining import chains
from evolve.matching.matcher import Match, Matcher
from evolve.tools.results import Result
from evolve.tools.runner import Runner

_RUN_AT_MOST = 5
_BEYOND_DOUBT = 0.8
_NEGLIGIBLE = 0.03
# People mostly ask for what is there, so finding nothing counts against a match.
_ASKED_THOUGH_EMPTY = 0.1


@dataclass
class Guess:
    """A match that has been run, with its result."""

    match: Match
    result: Result
    probability: float
    """The probability of all the matches that give this result."""


def likeliest(runner: Runner, matches: list[Match]) -> Guess | None:
    """Run the best matches, pool those whose results agree, and give the likeliest result."""
    guesses: list[Guess] = []
    total = 1.0
    for match in matches[:_RUN_AT_MOST]:
        best = max((guess.probability for guess in guesses), default=0.0)
        if best >= _BEYOND_DOUBT * total or (guesses and match.probability < _NEGLIGIBLE * total):
            break
        result = runner.call(match.tool, match.arguments)
        weight = match.probability * (1 if result.found else 0 if result.error else _ASKED_THOUGH_EMPTY)
        total -= match.probability - weight
        if same := next(
            (guess for guess in guesses if runner.catalog.agree(guess.result.rows, result.rows)), None
        ):
            same.probability += weight
        elif result.found or weight >= total / 2:
            guesses.append(Guess(match, result, weight))
    guess = max(guesses, key=lambda guess: guess.probability, default=None)
    return guess and Guess(guess.match, guess.result, min(1.0, guess.probability / total))


def best_guess(
    runner: Runner, matcher: Matcher, question: str, without: str = "", *, chained: bool
) -> Guess | None:
    """The best stored tool's guess. Where that is in doubt and `chained` allows, a chain may beat it."""
    guess = likeliest(runner, matcher.match(question, without))
    fits = guess and guess.probability >= 0.5 and not guess.match.ignored
    if fits or runner.catalog.kind.documents or not chained:
        return guess
    for chain in chains(runner, matcher, question, without)[:2]:
        if (result := runner.call(chain.tool, chain.arguments)).found:
            if guess is None or (chain.probability, not chain.ignored) > (
                guess.probability,
                not guess.match.ignored,
            ):
                return Guess(chain, result, chain.probability)
            break
    return guess
