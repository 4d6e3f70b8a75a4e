"""The answer that costs no tokens: a stored tool's, or that of a query composed for the question."""

import math
from dataclasses import replace
from functools import cached_property

from evolve.composing.composer import Composer
from evolve.matching.calibration import calibrated, log_odds
from evolve.matching.fast import Guess, best_guess, likeliest
from evolve.matching.matcher import Matcher
from evolve.workbench import Workbench

_NEEDS_NO_RIVAL = 0.9


class Guesser:
    def __init__(self, bench: Workbench, matcher: Matcher) -> None:
        self._bench, self._matcher = bench, matcher

    def guess(self, question: str) -> Guess | None:
        stored = self.stored(question)
        if stored and stored.probability >= _NEEDS_NO_RIVAL and not stored.match.ignored:
            return stored
        composed = self.composed(question)
        return self._pooled(stored, composed) if stored and composed else stored or composed

    def stored(self, question: str) -> Guess | None:
        guess = best_guess(self._bench, self._matcher, question, self._matcher.match(question))
        return guess and replace(
            guess, probability=calibrated(guess.probability, self._bench.record.calibration)
        )

    def composed(self, question: str) -> Guess | None:
        return likeliest(self._bench, self._composer.compose(question)) if self._composer else None

    @cached_property
    def _composer(self) -> Composer | None:
        return Composer(self._bench, self._matcher) if Composer.serves(self._bench) else None

    def _pooled(self, *guesses: Guess) -> Guess:
        """Their odds add up where they agree, and compete where they do not."""
        odds = [math.exp(log_odds(guess.probability)) for guess in guesses]
        if self._bench.agree(*(guess.result.rows for guess in guesses)):
            best = max(guesses, key=lambda guess: (not guess.match.ignored, guess.probability))
            return replace(best, probability=sum(odds) / (1 + sum(odds)))
        best = max(guesses, key=lambda guess: guess.probability)
        return replace(best, probability=max(odds) / (1 + sum(odds)))
