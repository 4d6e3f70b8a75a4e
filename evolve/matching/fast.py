"""The fast path: the answer that stored tools give, and how far to trust it."""

from dataclasses import dataclass

from evolve.matching.chaining import chains
from evolve.matching.matcher import Match, Matcher
from evolve.results import Result
from evolve.workbench import Workbench

_RUN_AT_MOST = 5
_BEYOND_DOUBT = 0.8
_NEGLIGIBLE = 0.03


@dataclass
class Guess:
    match: Match
    result: Result
    probability: float
    """Of all the matches that give this result, before calibration."""


def best_guess(
    bench: Workbench, matcher: Matcher, question: str, matches: list[Match], without: str = ""
) -> Guess | None:
    guesses: list[Guess] = []
    for match in matches[:_RUN_AT_MOST]:
        best = max((guess.probability for guess in guesses), default=0.0)
        if best >= _BEYOND_DOUBT or (guesses and match.probability < _NEGLIGIBLE):
            break
        result = bench.call(match.tool, match.arguments)
        if same := next((guess for guess in guesses if bench.agree(guess.result.rows, result.rows)), None):
            same.probability += match.probability
        elif result.found or (not result.error and match.probability >= _BEYOND_DOUBT):
            guesses.append(Guess(match, result, match.probability))
    guess = max(guesses, key=lambda guess: guess.probability, default=None)
    if bench.is_text or (guess and guess.probability >= 0.5 and not guess.match.ignored):
        return guess
    for chain in chains(bench, matcher, question, without)[:2]:
        if (result := bench.call(chain.tool, chain.arguments)).found:
            if guess is None or (chain.probability, not chain.ignored) > (
                guess.probability,
                not guess.match.ignored,
            ):
                return Guess(chain, result, chain.probability)
            break
    return guess
