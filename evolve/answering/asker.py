"""How one source answers a question: its candidates are gathered, checked, weighed and put into words."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from evolve import clock
from evolve.answering.answer import Answer, Reading
from evolve.answering.candidates import Candidate, Rank
from evolve.answering.checking import Checker
from evolve.answering.confidence import Verdict, weigh
from evolve.answering.doubting import Doubter, said
from evolve.answering.explaining import explained
from evolve.answering.guessing import Guesser
from evolve.answering.languages import prompts_for
from evolve.answering.owner import OwnersWord
from evolve.answering.partial import partial_periods
from evolve.answering.unlisted import unlisted
from evolve.environment import Environment
from evolve.matching.matcher import Matcher
from evolve.prompts import Prompts
from evolve.tools.showing import plain_sentence, unit_of

_WORTH_SHOWING = 0.02
"""The least odds that its makers must give an answer."""
_READINGS_SHOWN, _ROWS_OF_A_READING = 3, 100


@dataclass
class Poll:
    """One question to one source: the candidates so far, and what they come to."""

    question: str
    say: Prompts
    """The words of the question's language."""
    candidates: list[Candidate] = field(default_factory=list)
    verdict: Verdict = field(default_factory=Verdict)
    doubts: list[str] = field(default_factory=list)
    """Those that hold whichever candidate wins."""
    is_searched: bool = False
    tokens: int = 0
    seconds: float = 0.0


class Asker:
    """Answers questions about one source. `Searcher` adds a model's candidates to a poll that is not sure."""

    def __init__(self, env: Environment) -> None:
        self.env = env
        self.matcher = Matcher(env.catalog, env.tools)
        self.owner, self.doubter = OwnersWord(env, self.matcher.linker), Doubter(env)
        self._guesser, self._checker = Guesser(env, self.matcher), Checker(env.catalog, self.matcher)

    def fast(self, question: str) -> tuple[Answer, Poll]:
        """The answer with no model, and the poll behind it."""
        poll = self.poll(question)
        return self.answer(poll), poll

    def poll(self, question: str) -> Poll:
        """The candidates that cost no tokens. A correction needs no others."""
        start, poll = time.perf_counter(), Poll(question, prompts_for(self.env.catalog, question))
        guesses = partial(self._guesser.candidates, question, poll.say)
        if corrected := self.owner.correction(question, poll.say, guesses):
            self.add(poll, corrected)
        else:
            self.add(poll, guesses())
            if not _is_worth_showing(poll.verdict):
                self.add(poll, self._guesser.nearest_sentence(question, poll.say))
        poll.seconds = time.perf_counter() - start
        return poll

    def add(self, poll: Poll, candidates: Sequence[Candidate]) -> None:
        """Check the new candidates, and weigh them with those that the poll has."""
        for candidate in candidates:
            if candidate.rank == Rank.OWNERS_TOOL:
                candidate.faults += self._checker.of_owners_tool(poll.question, candidate, poll.say)
                if candidate.faults:
                    candidate.rank, candidate.odds = Rank.GUESS, min(candidate.odds, 1.0)
            if candidate.rank == Rank.GUESS:
                self._checker.check(poll.question, candidate, poll.say)
            candidate.doubts += self.doubter.of_candidate(poll.question, candidate, poll.say)
        self.owner.judge(poll.question, candidates, poll.say)
        poll.candidates += candidates
        poll.verdict = verdict = weigh(poll.candidates, self.env.catalog.kind.equality.confirms)
        if verdict.best and verdict.rows:
            verdict.doubts += self.doubter.of_winner(poll.question, verdict.best, poll.say)

    def answer(self, poll: Poll) -> Answer:
        catalog, say, verdict, best = self.env.catalog, poll.say, poll.verdict, poll.verdict.best
        is_dated = any(each.reckoned for each in self.matcher.linker.link(poll.question).mentions)
        answer = Answer(
            question=poll.question, source=catalog.name, sentence=say["source.unanswered"],
            path="slow" if poll.is_searched else "fast", tokens=poll.tokens, seconds=poll.seconds,
            doubts=poll.doubts, today=clock.today().isoformat() if is_dated else "",
        )  # fmt: skip
        if best is None or not _is_worth_showing(verdict):
            return answer
        doubts = [*verdict.doubts, *poll.doubts, *self.doubter.for_the_owner(best, say)]
        verdict = replace(verdict, doubts=list(dict.fromkeys(doubts)))
        others = [best] * best.is_withheld + [each for each in verdict.rivals if each.result.found]
        answer.readings = [self._reading(each, say) for each in others[:_READINGS_SHOWN]]
        answer.doubts = [*verdict.doubts, *(self._if_read_as(each, say) for each in verdict.rivals[:1])]
        if best.is_withheld or not (best.calls or best.rows):
            return answer
        answer.calls, answer.understood = best.calls, self._understood(verdict.agreeing, say)
        if best.result.error:
            answer.sentence = say.text("answering.failed", error=best.result.error)
            return answer
        answer.rows, answer.columns, answer.citations = best.rows, best.result.columns, best.citations
        answer.confidence = round(verdict.confidence, 4)
        answer.status = "answered" if verdict.is_sure else "unsure"
        remarks = [*partial_periods(catalog, best.result, say), *unlisted(catalog, best.result, say)]
        answer.sentence = say["words.space"].join([self._sentence(verdict, say), *remarks])
        return answer

    def _sentence(self, verdict: Verdict, say: Prompts) -> str:
        catalog, best = self.env.catalog, verdict.best
        assert best is not None
        if own := next((each.sentence for each in verdict.agreeing if each.sentence), ""):
            return own
        if best.is_yes_or_no:
            return str(say["answering.yes" if best.rows[0][0] else "answering.no"])
        if say.language != catalog.prompts.language:
            return say.text("answering.is", answer=said(best.result, say))
        return plain_sentence(catalog, best.statement, best.rows, unit_of(catalog, best.result))

    def _understood(self, agreeing: Sequence[Candidate], say: Prompts) -> str:
        """A tool's own description, or else what its query does. Failing that, another's that agrees."""
        catalog = self.env.catalog
        told = (each.statement or explained(catalog, each.result, say) for each in agreeing)
        if say.language != catalog.prompts.language and (own := explained(catalog, agreeing[0].result, say)):
            return own
        return next(filter(None, told), "") or agreeing[0].sentence

    def _reading(self, candidate: Candidate, say: Prompts) -> Reading:
        understood, rows = self._understood([candidate], say), candidate.rows[:_ROWS_OF_A_READING]
        return Reading(understood=understood, columns=candidate.result.columns, rows=rows)

    def _if_read_as(self, rival: Candidate, say: Prompts) -> str:
        if not rival.calls:
            return rival.doubts[0]
        understood = self._understood([rival], say).rstrip(".。")
        return say.text("answering.doubts.rival", understood=understood, answer=said(rival.result, say))


def _is_worth_showing(verdict: Verdict) -> bool:
    return sum((each.rival_of or each).odds for each in verdict.agreeing) >= _WORTH_SHOWING
