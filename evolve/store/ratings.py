"""A person's verdict on an answer."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

from pydantic import BaseModel, Field, computed_field

from evolve.answers import same_rows
from evolve.sources.protocol import Cell
from evolve.store.records import Record, key_of
from toolstore.records import Rows, digest

SCORES = range(1, 6)
LEAST_USABLE = 4
ROWS_KEPT = 100


class Call(BaseModel):
    tool: str
    arguments: dict[str, Any]


class Rating(Record):
    """Its `id` is that of the stored question with this answer, whether or not there is one yet."""

    question: str
    score: int
    rows: list[list[Cell]] = Field(default_factory=list)
    """The first rows of the answer that was rated."""
    columns: list[str] = Field(default_factory=list)
    program: str = ""
    """The `program_id` of the calls that gave the answer."""
    today: date | None = None
    """The day from which its question's period was counted, if it has one such as "last month"."""
    correction: list[list[Cell]] | None = None
    calls: list[Call] = Field(default_factory=list)
    """The stored tools that it counts for or against."""
    withdrawn: list[str] = Field(default_factory=list)
    """The ids of the questions that its earlier corrections made."""
    at: datetime

    @computed_field  # type: ignore[prop-decorator]
    @property
    def usable(self) -> bool:
        return self.score >= LEAST_USABLE and self.correction is None

    @property
    def corrected_id(self) -> str:
        """Of the question that has the correction as its known answer."""
        return answer_id(self.source, self.question, self.correction) if self.correction else ""


def answer_id(source: str, question: str, rows: Rows) -> str:
    return key_of(source, question.casefold(), digest(rows))


def program_id(calls: Sequence[BaseModel]) -> str:
    return key_of([call.model_dump() for call in calls]) if calls else ""


def same_in_full(rows: Rows, others: Rows, ordered: bool = False) -> bool:
    """The same rows, and as many of them. To a person, a list with repeats is not the list without them."""
    return len(rows) == len(others) and same_rows(rows, others, ordered)
