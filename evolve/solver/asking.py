"""Think fast, then slow: a stored tool where one surely fits, and a search where that is in doubt."""

import time
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel

from evolve.briefing import text_tool
from evolve.composing.composer import COMPOSED
from evolve.linking.values import locate
from evolve.matching.chaining import CHAIN
from evolve.matching.fast import Guess
from evolve.matching.matcher import Matcher
from evolve.models.gateway import Gateway
from evolve.models.tasks import Task
from evolve.notebook import Notebook
from evolve.solver.guessing import Guesser
from evolve.solver.keeping import keep, settle
from evolve.solver.solver import STRONG_VOTE, Solution, Solver
from evolve.sources.protocol import Cell
from evolve.store.records import Question, key_of
from evolve.tools.maker import ToolMaker
from evolve.tools.results import Result
from evolve.tools.showing import plain_sentence
from evolve.workbench import Workbench
from toolstore.records import filled

SURE = 0.6
_IN_DOUBT = 0.5
"""Below SURE, so that an answer that may ignore part of its question is never `answered`."""
_WORTH_SHOWING = 0.02
_WORTH_KEEPING = 0.3
_MOST_CITED = 3
# A model's record starts as this many claims, of which this share was right.
_PRIOR_CLAIMS, _PRIOR_SHARE = 10, 0.55
# A guided model cannot give up, and copies the tool that it is shown, so its record flatters it.
_MOST_GUIDED_TRUST = 0.3
_WORTH_A_GUIDED_SEARCH = 0.1
"""Where a guided search and a fast guess differ, the guess is right more often, even at this confidence."""


class ToolCall(BaseModel):
    tool: str
    arguments: dict[str, Any]
    code: str = ""
    """Set for code that was composed or that the search wrote, and that is not in the store."""


class Citation(BaseModel):
    document: str
    passage: int
    text: str


class Answer(BaseModel):
    id: str | int = ""
    question: str
    status: Literal["answered", "unsure", "unanswered"] = "unanswered"
    rows: list[list[Cell]] = []
    columns: list[str] = []
    confidence: float = 0.0
    path: Literal["fast", "slow"] = "fast"
    calls: list[ToolCall] = []
    tokens: int = 0
    seconds: float = 0.0
    sentence: str = ""
    source: str = ""
    doubts: list[str] = []
    citations: list[Citation] = []
    """The passages that were read and that hold the answer."""


class Asker:
    def __init__(self, bench: Workbench) -> None:
        self.bench = bench
        self.matcher = Matcher(bench.catalog, bench.tools)
        self._guesser = Guesser(bench, self.matcher)
        self._maker = ToolMaker(bench.runner)
        self._notebook = Notebook(bench)

    def fast(self, question: str) -> tuple[Answer, Guess | None]:
        bench, start = self.bench, time.perf_counter()
        answer = self.unanswered(question)
        guess = self._guesser.guess(question)
        if guess and guess.probability >= _WORTH_SHOWING:
            match = guess.match
            answer.doubts = [f'The tool has no place for "{word}".' for word in match.ignored]
            procedure = self._notebook.procedure(question)
            if procedure and (procedure.title, match.tool.name) not in self._followed:
                answer.doubts.append(f'The tool was not made by the procedure "{procedure.title}".')
            if not guess.result.found:
                answer.doubts.append("The tool found nothing.")
            code = match.tool.code if match.tool.origin == COMPOSED else ""
            own = ToolCall(tool=match.tool.name, arguments=match.arguments, code=code)
            answer.calls = _calls(guess.result) if match.tool.name == CHAIN else [own]
            self._fill(
                answer, guess.result, guess.probability, filled(match.tool.description, match.arguments)
            )
        elif search := self.matcher.tools.get(text_tool(bench, "search")):
            answer.calls = [ToolCall(tool=search.name, arguments={"query": question, "limit": 1})]
            if (result := bench.runner.call(search, answer.calls[0].arguments)).found:
                answer.doubts = ["This is only the sentence that shares the most words with the question."]
                self._fill(answer, result, _WORTH_SHOWING, "")
        answer.seconds = time.perf_counter() - start
        return answer, guess

    def familiarity(self, question: str) -> float:
        """The share of the question's words that this source knows."""
        bench = self.bench
        if bench.catalog.is_text:
            passages = bench.catalog.source.answer("search", [question, 1], {}).value
            known = {stem for row in passages for stem in bench.catalog.lexicon.stems(row[0])}
            found = [stem in known for stem in bench.catalog.lexicon.stems(question)]
        else:
            values = [mention for mention in self.matcher.linker.link(question).mentions if mention.columns]
            found = [
                term.key in bench.catalog.names.stems or any(m.start <= term.start < m.end for m in values)
                for term in bench.catalog.lexicon.terms(question)
                if term.kind == "word"
            ]
        return sum(found) / max(1, len(found))

    def unanswered(self, question: str) -> Answer:
        return Answer(
            question=question,
            source=self.bench.name,
            sentence=self.bench.catalog.prompts["source.unanswered"],
        )

    def slow(self, gateway: Gateway, learn: bool) -> Callable[[Answer, Guess | None], Task[Answer]]:
        """Gives the task that improves on a fast answer."""
        solver = Solver(self.bench, gateway, self.matcher, self._maker)
        guided = solver.briefing.is_guided(0) or solver.briefing.template(0) is not None
        trust = min(self._trust(gateway), _MOST_GUIDED_TRUST if guided else 1)

        def is_settled(fast: Answer) -> bool:
            """One guided search could neither replace this guess nor make it sure, so it is not paid for."""
            bench = self.bench
            alone = len(gateway.models) == (bench.settings.solver.samples or 1) == 1
            if learn or not (guided and alone and bench.catalog.speaks_sql) or bench.catalog.can_act:
                return False
            confirmable = not fast.doubts and 1 - (1 - trust) * (1 - fast.confidence) >= SURE
            return bool(fast.rows) and fast.confidence > _WORTH_A_GUIDED_SEARCH and not confirmable

        def improve(fast: Answer, guess: Guess | None) -> Task[Answer]:
            if is_settled(fast):
                return fast
            solution = yield from solver.solve(fast.question, searches=STRONG_VOTE if learn else 0)
            if learn:
                yield from solver.verify(solution, witnessed=False)
            answer = self._weigh(fast, solution, trust, guided)
            if solution.verified and not answer.doubts:
                self._learn(solution, guess, gateway)
            answer.tokens = sum(search.meter.tokens for search in solution.searches)
            return answer

        return improve

    def _weigh(self, fast: Answer, solution: Solution, trust: float, guided: bool) -> Answer:
        """The search's answer, unless the fast guess is the likelier."""
        won = solution.vote
        if not won.winners:
            gave_up = all(
                s.trajectory.nodes[-1].cause == self.bench.catalog.prompts["solver.say.gave_up"]
                for s in solution.searches
            )
            hopeless = gave_up and (fast.doubts or fast.confidence < _WORTH_KEEPING)
            return (self.unanswered(fast.question) if hopeless else fast).model_copy(update={"path": "slow"})
        best = won.winners[0]
        # Samples of one prompt err together, so each further vote counts for half.
        confidence = (1 - (1 - trust) ** ((won.support + 1) / 2)) * won.support / len(solution.searches)
        agreed = self.bench.catalog.agree(best.rows, fast.rows)
        if agreed and not fast.doubts:
            confidence = 1 - (1 - confidence) * (1 - fast.confidence)
        elif (
            not agreed
            and fast.rows
            and fast.confidence > (_WORTH_A_GUIDED_SEARCH if guided else confidence)
            and not (self.bench.catalog.is_text or best.effect.result.side_effects)
        ):
            return fast.model_copy(update={"path": "slow"})
        answer = self.unanswered(fast.question)
        answer.path, answer.doubts = "slow", list(best.effect.doubts)
        if agreed and trust < SURE:
            answer.doubts += fast.doubts
        result, program = best.effect.result, best.effect.program
        assert program is not None
        own = ToolCall(tool=program.function, arguments=program.arguments, code=program.code)
        answer.calls = _calls(result) if best.effect.call else [own, *_calls(result)]
        self._fill(answer, Result(best.rows, ["answer"]) if best.is_span else result, confidence, "")
        if best.is_span:
            answer.citations = _citations(result, best.rows)
        answer.sentence = solution.sentence or (fast.sentence if agreed else answer.sentence)
        return answer

    def _fill(self, answer: Answer, result: Result, confidence: float, reading: str) -> None:
        answer.rows, answer.columns = result.rows, result.columns
        answer.citations = _citations(result, result.rows)
        answer.confidence = round(confidence * (_IN_DOUBT if answer.doubts else 1), 4)
        answer.status = "answered" if answer.confidence >= SURE else "unsure"
        answer.sentence = plain_sentence(self.bench.catalog, reading, result.rows)

    def _learn(self, solution: Solution, guess: Guess | None, gateway: Gateway) -> None:
        bench, text = self.bench, solution.question
        if (earlier := bench.store.get(Question, key_of(bench.name, text))) and earlier.solved:
            return
        question = Question(
            id=key_of(bench.name, text),
            source=bench.name,
            text=text,
            origin="user",
            model=gateway.model(0).name,
        )
        stored = guess if guess and guess.match.tool.origin != COMPOSED else None
        if stored and bench.catalog.agree(stored.result.rows, solution.vote.winners[0].rows):
            tool, question.arguments = stored.match.tool, stored.match.arguments
            question.probe, question.tool = (tool, "") if tool.name == CHAIN else (None, tool.name)
        verdict = settle(bench, self._maker, question, solution, [])
        with bench.store.transaction():
            keep(bench, self._maker, self.matcher, verdict)

    def _trust(self, gateway: Gateway) -> float:
        """The chance that one search is right, from how often this model's first claim was in campaigns."""
        questions = self.bench.store.each(Question, self.bench.name)
        claims = [
            q.first_claim for q in questions if q.model == gateway.model(0).name and q.first_claim is not None
        ]
        # What no stored tool answers is about as hard as two of a campaign's questions together.
        return ((sum(claims) + _PRIOR_SHARE * _PRIOR_CLAIMS) / (len(claims) + _PRIOR_CLAIMS)) ** 2

    @cached_property
    def _followed(self) -> set[tuple[str, str]]:
        return {(q.procedure, q.tool) for q in self.bench.store.each(Question, self.bench.name) if q.solved}


def _calls(result: Result) -> list[ToolCall]:
    return [ToolCall(tool=a.subject, arguments=a.kwargs) for a in result.accesses if a.method == "call"]


def _citations(result: Result, rows: list[list[Cell]]) -> list[Citation]:
    """Those that hold the row in which the answer was found come first."""

    def holds(text: str, row: list[Cell]) -> bool:
        return any(locate(" ".join(str(cell).split()), " ".join(text.split())) for cell in row[:1])

    around = [row for row in result.rows if any(holds(str(cell), rows[0]) for cell in row)] if rows else []
    cited = [each for each in dict.fromkeys(result.passages) if any(holds(each[2], row) for row in rows[:20])]
    cited.sort(key=lambda each: not any(holds(each[2], row) for row in around[:20]))
    return [Citation(document=name, passage=number, text=text) for name, number, text in cited[:_MOST_CITED]]
