"""The answer that costs no tokens: a stored tool's, or that of a query composed for the question."""

import math
from dataclasses import replace
from functools import cached_property

from evolve.answering.composer.composer import Composer
from evolve.environment import Environment
from evolve.matching.calibration import calibrated, log_odds
from evolve.matching.fast import Guess, best_guess, likeliest
from evolve.matching.matcher import Matcher
from evolve.matching.misreadings import misreadings

_NEEDS_NO_RIVAL, _LIKELY = 0.9, 0.5


class Guesser:
    """Weighs the stored tools' answer against the composer's."""

    def __init__(self, env: Environment, matcher: Matcher) -> None:
        self._env, self._matcher = env, matcher

    def guess(self, question: str) -> Guess | None:
        stored, kind = self.stored(question), self._env.catalog.kind
        if kind.documents and kind.guidance(question) != "query":
            # A table beside the prose has its say only if it is sure, and has a place for every word.
            is_of_table = stored and kind.tables and not stored.result.read_prose
            is_sure = stored and stored.probability >= _NEEDS_NO_RIVAL and not stored.match.ignored
            return None if is_of_table and not is_sure else stored
        if stored and stored.match.doubts:
            # A tool that misreads the question has no vote against a query that has a place for every word.
            composed = self.composed(question)
            return composed if composed and not composed.match.ignored else stored
        if stored and stored.probability >= _NEEDS_NO_RIVAL and not stored.match.ignored:
            return stored
        if stored and stored.match.is_owners_answer(question):
            return stored
        composed = self.composed(question)
        return self._pooled(stored, composed) if stored and composed else stored or composed

    def stored(self, question: str) -> Guess | None:
        guess = best_guess(
            self._env.runner, self._matcher, question, chained=self._env.settings.solver.compose
        )
        if guess is None:
            return None
        doubts = misreadings(self._env.catalog, self._matcher.linker.link(question), guess)
        probability = calibrated(guess.probability, self._env.record.calibration)
        return replace(guess, match=replace(guess.match, doubts=doubts), probability=probability)

    def composed(self, question: str) -> Guess | None:
        return likeliest(self._env.runner, self._composer.compose(question)) if self._composer else None

    @cached_property
    def _composer(self) -> Composer | None:
        wanted = self._env.settings.solver.compose and Composer.serves(self._env.catalog)
        return Composer(self._env.catalog, self._matcher.linker) if wanted else None

    def _pooled(self, stored: Guess, composed: Guess) -> Guess:
        """Their odds add up where they agree, and compete where they do not."""
        odds = [math.exp(log_odds(guess.probability)) for guess in (stored, composed)]
        best = max(stored, composed, key=lambda guess: guess.probability)
        if not self._env.catalog.agree(stored.result.rows, composed.result.rows):
            # What drops a word of the question is no rival to a likely tool that has a place for it.
            if composed.match.ignored and not stored.match.ignored and stored.probability >= _LIKELY:
                return stored
            is_likely = composed.probability >= _LIKELY or stored.match.features.get("left_value")
            if stored.match.ignored and not composed.match.ignored and is_likely:
                return composed
            return replace(best, probability=max(odds) / (1 + sum(odds)))
        # A stored tool has a record that people can rate. But rows may agree and be in another order.
        preferred = stored if stored.result.rows == composed.result.rows else best
        chosen = min(
            preferred, stored, composed, key=lambda guess: bool(guess.match.ignored or guess.match.doubts)
        )
        return replace(chosen, probability=sum(odds) / (1 + sum(odds)))
