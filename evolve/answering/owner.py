"""The owner's word on a question: their latest correction, and the answers that they have rated."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import date

from evolve import clock
from evolve.answering.candidates import Candidate, Rank
from evolve.environment import Environment
from evolve.linking.linker import Linker
from evolve.prompts import Prompts
from evolve.store.ratings import ROWS_KEPT, Rating, answer_id, program_id, same_in_full
from evolve.tools.results import Result

_BEYOND_DOUBT = 999.0


class OwnersWord:
    """Applies one source's ratings to the candidates for a question."""

    def __init__(self, env: Environment, linker: Linker) -> None:
        self._env, self._linker = env, linker
        self._ratings: dict[str, list[Rating]] = defaultdict(list)
        for rating in sorted(env.store.each(Rating, env.name), key=lambda each: each.at, reverse=True):
            self._ratings[_key(rating.question)].append(rating)

    def correction(
        self, question: str, say: Prompts, guesses: Callable[[], Sequence[Candidate]]
    ) -> list[Candidate]:
        """The latest correction, unless the owner has since found another answer right, or this one wrong.

        It is in doubt if the query that it corrected is among the `guesses`, and now gives other rows.
        """
        ratings = self._of(question)
        latest = next((each for each in ratings if each.correction or each.usable), None)
        if not (latest and (rows := latest.correction)):
            return []
        width = len(rows[0])
        columns = ["value"] if width == 1 else [f"value_{number + 1}" for number in range(width)]
        result = Result(rows, latest.columns if len(latest.columns) == width else columns)
        statement = say.text("answering.corrected", day=latest.at.date())
        found = Candidate("owner", result, _BEYOND_DOUBT, Rank.FINAL, statement=statement)
        is_withdrawn = any(self._is_about(each, found) for each in ratings[: ratings.index(latest)])
        if is_withdrawn:
            return []
        again = [each for each in guesses() if latest.program and program_id(each.calls) == latest.program]
        if again and not any(self._is_about(latest, each) for each in again):
            found.doubts.append(say["answering.doubts.changed_since"])
        return [found]

    def judge(self, question: str, candidates: Sequence[Candidate], say: Prompts) -> None:
        """Mark those that the owner has rated. A program that was right stays so when the data changes."""
        ratings = self._of(question)
        latest = next((each for each in ratings if each.correction or each.usable), None)
        confirmed = latest if latest and latest.usable else None
        for candidate in (each for each in candidates if each.calls and each.rows):
            rating = next((each for each in ratings if self._is_about(each, candidate)), None)
            # A program that was wrong stays so too.
            program = program_id(candidate.calls)
            rating = rating or next((each for each in ratings if each.program == program), None)
            if rating and not rating.usable:
                candidate.is_rated_wrong = True
                candidate.doubts.insert(0, say["answering.doubts.rated_wrong"])
            elif confirmed and rating:
                candidate.rank, candidate.odds, candidate.is_withheld = Rank.FINAL, _BEYOND_DOUBT, False
                candidate.faults, candidate.doubts = [], []
            elif confirmed and confirmed.program and candidate.rank == Rank.GUESS:
                candidate.doubts.append(say["answering.doubts.another_was_right"])

    def rated_wrong(self, question: str) -> list[Rating]:
        return [each for each in self._of(question) if each.rows and not each.usable]

    def _of(self, question: str) -> list[Rating]:
        """The latest first. A verdict on "last month" holds only while those words mean the same month."""

        def periods(day: date | None) -> list[object]:
            with clock.on(day):
                return [each.values for each in self._linker.link(question).mentions if each.reckoned]

        return [
            each for each in self._ratings.get(_key(question), []) if periods(each.today) == periods(None)
        ]

    def _is_about(self, rating: Rating, candidate: Candidate) -> bool:
        if len(rating.rows) == ROWS_KEPT < len(candidate.rows):
            is_same = rating.id == answer_id(self._env.name, rating.question, candidate.rows)
            return is_same or rating.rows == candidate.rows[:ROWS_KEPT]
        # Where the correction only sorts the rows, it is their order that was wrong.
        by_order = rating.correction is not None and same_in_full(rating.correction, rating.rows)
        return same_in_full(candidate.rows, rating.rows, by_order)


def _key(question: str) -> str:
    """Letter case and closing marks make no other question. A sign such as < or - does."""
    return "".join(question.casefold().rstrip("?？.。!！ ").split())
