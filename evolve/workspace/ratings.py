"""Takes people's verdicts on answers."""

import builtins
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from evolve import clock
from evolve.answering.answer import Answer
from evolve.answers import is_empty, same_rows
from evolve.curation.ratings import apply_ratings
from evolve.errors import InputError
from evolve.files import checked_text, question_line
from evolve.solver.outcome import WITNESS_ROWS
from evolve.sources.protocol import Cell
from evolve.store.ratings import (
    LEAST_USABLE,
    ROWS_KEPT,
    SCORES,
    Call,
    Rating,
    answer_id,
    program_id,
    same_in_full,
)
from evolve.store.records import Question
from evolve.store.tables import RECORDS
from evolve.training.trees import tool_of
from evolve.workspace.resources import Resources, own_errors
from toolstore import Tool

# A number as people type it. One that starts with 0, as a code may, stays text.
_TYPED_NUMBER = re.compile(r"([-−]?)[$£€¥₹]?(0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d{0,14})(\.\d+)?")


class ForReview(BaseModel):
    """A kept question that nobody has rated."""

    id: str
    source: str
    question: str
    rows: list[list[Cell]]
    """The first hundred."""
    total_rows: int
    columns: list[str]
    sentence: str
    calls: list[Call]
    why: str
    """What its answer rests on."""


class Ratings:
    def __init__(self, resources: Resources, tools_changed: Callable[[], None]) -> None:
        self._resources = resources
        self._tools_changed = tools_changed

    @own_errors()
    def pending(self, source: str | None = None, limit: int = 20) -> builtins.list[ForReview]:
        """The least checked answers come first, and one of every tool before a second of any."""
        if limit < 0:
            raise InputError("limit must be 0 or more.")
        store, ranked = self._resources.store, []
        for record in self._resources.records(source):
            ratings = store.all(Rating, record.id)
            judged = {rating.id for rating in ratings} | {rating.corrected_id for rating in ratings}
            seen = Counter(call.tool for rating in ratings for call in rating.calls)
            scores = {tool.name: tool.score() for tool in self._resources.tools(record).all(record.id)}
            waiting = [
                (_grounds(question)[0], scores.get(question.tool, 0.0), question.id, question.tool)
                for question in self._questions(record.id, '"status":"kept"')
                if question.status == "kept" and question.id not in judged
            ]
            for strength, score, key, tool in sorted(waiting):
                ranked.append((seen[tool], strength, score, key))
                seen[tool] += bool(tool)
        return [self._for_review(self._question(key)) for *_, key in sorted(ranked)[:limit]]

    @own_errors()
    def rate(self, key: str, score: int, correction: Any = None) -> Rating:
        """Rate a stored question's answer, or change a rating. A correction is rows, a value or a list."""
        store = self._resources.store
        earlier = store.get(Rating, checked_text(key, "The id"))
        if earlier and not store.get(Question, key):
            return self._changed(earlier, score, correction)
        question = self._question(key)
        answered = bool(question.rows) and (question.status == "kept" or question.stage == "review")
        if earlier and not answered:
            return self._changed(earlier, score, correction)
        rating = _rating(question.id, question.source, question.text, question.rows, score, correction)
        if not (answered or rating.correction):
            raise InputError(f"The question {key} has no answer to rate, so it can only be corrected.")
        if answered and question.tool:
            rating.calls = [Call(tool=question.tool, arguments=question.arguments)]
        return self._save(rating)

    @own_errors()
    def rate_answer(self, answer: Answer, score: int, correction: Any = None) -> Rating:
        """Rate what `ask` gave. A usable answer becomes a known one, which the next campaign learns from."""
        record = self._resources.record(answer.source or None)
        text = " ".join(checked_text(answer.rewritten or answer.question, "The question").split())
        stored = self._stored_with(record.id, text, answer.rows)
        key = stored.id if stored else answer_id(record.id, text, answer.rows)
        rating = _rating(key, record.id, text, answer.rows, score, correction)
        rating.columns, rating.today = answer.columns, clock.checked(answer.today or None)
        rating.program = program_id(answer.calls)
        tools = self._resources.tools(record)
        calls = [
            Call(tool=call.tool, arguments=call.arguments)
            for call in answer.calls
            if not call.code and (tool := tools.get(call.tool)) and tool.source == record.id
        ]
        alone = len(calls) == len(answer.calls) == 1
        # A bad guess is the fault of the match, and a bad chain of no one tool in it.
        if rating.usable or (alone and (stored or answer.status == "answered")):
            rating.calls = calls
        confirmed = None
        if rating.usable and not is_empty(answer.rows) and len(answer.rows) <= WITNESS_ROWS:
            confirmed = Question(id=key, source=record.id, text=text, origin="user", witness=answer.rows)
            if alone:
                confirmed.tool, confirmed.arguments = calls[0].tool, calls[0].arguments
        return self._save(rating, confirmed)

    def list(self, source: str | None = None) -> builtins.list[Rating]:
        """The latest comes first."""
        self._resources.records(source)
        return sorted(self._resources.store.each(Rating, source), key=lambda each: each.at, reverse=True)

    def _changed(self, earlier: Rating, score: int, correction: Any) -> Rating:
        """A new verdict on an answer that `ask` gave, of which only the rating has a record."""
        rating = _rating(earlier.id, earlier.source, earlier.question, earlier.rows, score, correction)
        rating.calls, rating.columns, rating.today = earlier.calls, earlier.columns, earlier.today
        rating.program = earlier.program
        confirmed = None
        if rating.usable and not is_empty(rating.rows) and len(rating.rows) < ROWS_KEPT:
            confirmed = Question(
                id=rating.id, source=rating.source, text=rating.question, origin="user", witness=rating.rows
            )
        return self._save(rating, confirmed)

    def _save(self, rating: Rating, known: Question | None = None) -> Rating:
        store, tools = self._resources.store, self._resources.tools(self._resources.record(rating.source))
        if rating.correction:
            known = Question(
                id=rating.corrected_id, source=rating.source, text=rating.question, origin="user",
                witness=rating.correction,
            )  # fmt: skip
        with store.transaction():
            if earlier := store.get(Rating, rating.id):
                rating.withdrawn = sorted(
                    {*earlier.withdrawn, earlier.corrected_id} - {"", rating.corrected_id}
                )
            if known and store.get(Question, known.id) is None:
                store.save(known)
            store.save(rating)
            apply_ratings(store, tools, rating.source, [earlier or rating, rating])
        self._tools_changed()
        return rating

    def _question(self, key: str) -> Question:
        if (question := self._resources.store.get(Question, checked_text(key, "The id"))) is None:
            raise InputError(f"No question has the id {key}.")
        return question

    def _stored_with(
        self, source: str, text: str, rows: builtins.list[builtins.list[Cell]]
    ) -> Question | None:
        """The question that has this answer already, so that the answer has one rating wherever it is met."""
        for question in self._questions(source, json.dumps(text, ensure_ascii=False)):
            standing = question.status == "kept" or question.stage == "review"
            if standing and question.text.casefold() == text.casefold() and same_rows(rows, question.rows):
                return question
        return None

    def _questions(self, source: str, holding: str) -> Iterator[Question]:
        """Those whose JSON holds a text. The database skips the others far faster than they can be parsed."""
        table = RECORDS[Question].c
        query = sa.select(table.record).where(
            table.source == source, table.record.icontains(holding, autoescape=True)
        )
        rows = self._resources.store.database.rows(query.order_by(table.position))
        return (Question.model_validate_json(row.record) for row in rows)

    def _for_review(self, question: Question) -> ForReview:
        tool = tool_of(self._resources.tools(self._resources.record(question.source)), question)
        return ForReview(
            id=question.id,
            source=question.source,
            question=question.text,
            rows=question.rows[:ROWS_KEPT],
            total_rows=len(question.rows),
            columns=_columns(tool, len(question.rows[0]) if question.rows else 0),
            sentence=question.answer,
            calls=[Call(tool=question.tool, arguments=question.arguments)] if question.tool else [],
            why=_grounds(question)[1],
        )


def _rating(
    key: str, source: str, question: str, rows: list[list[Cell]], score: int, correction: Any
) -> Rating:
    if isinstance(score, bool) or score not in SCORES:
        raise InputError(f"A score is a whole number from {SCORES[0]} to {SCORES[-1]}.")
    known = None if correction in (None, "") else _as_rows(correction, rows)
    return Rating(
        id=key,
        source=source,
        question=question,
        score=score,
        rows=rows[:ROWS_KEPT],
        correction=None if known and same_in_full(rows, known, ordered=score < LEAST_USABLE) else known,
        at=datetime.now(UTC),
    )


def _as_rows(correction: Any, answer: list[list[Cell]]) -> list[list[Cell]]:
    rows = question_line({"question": "?", "answer": correction}, "The corrected ").answer or []
    if is_empty(rows):
        raise InputError("The correction is empty, and an empty result is never right.")
    if len(rows) > WITNESS_ROWS:
        raise InputError(f"A correction has at most {WITNESS_ROWS:,} rows.")
    for text in (cell for row in rows for cell in row if isinstance(cell, str) and cell.strip()):
        checked_text(text, "A value of the correction")
    # Where the answer had digits as text, as a column of postcodes has, so has its correction.
    codes = {at for row in answer for at, c in enumerate(row) if isinstance(c, str) and _number(c) != c}
    return [[cell if at in codes else _number(cell) for at, cell in enumerate(row)] for row in rows]


def _number(cell: Cell) -> Cell:
    """The number that a text such as `64,833.33` spells. Any other cell stays as it is."""
    if not (isinstance(cell, str) and (typed := _TYPED_NUMBER.fullmatch(cell.strip()))):
        return cell
    sign, whole, fraction = "-" * bool(typed[1]), typed[2].replace(",", ""), typed[3]
    return float(sign + whole + fraction) if fraction else int(sign + whole)


def _grounds(question: Question) -> tuple[int, str]:
    """How well its answer was checked, as a rank and in words."""
    if question.witness is None:
        return 0, "Its answer rests on votes alone."
    if question.origin == "user":
        return 4, "A person gave its answer."
    if question.origin == "model":
        return 1, "A model wrote both the question and the program behind it."
    if not question.solved:
        return 2, "The solver did not reach this answer from the wording."
    return 3, "A built-in probe and the solver agree."


def _columns(tool: Tool | None, width: int) -> list[str]:
    if tool and len(tool.result) == width:
        return [field.name for field in tool.result]
    return ["value"] if width == 1 else [f"value_{number + 1}" for number in range(width)]
