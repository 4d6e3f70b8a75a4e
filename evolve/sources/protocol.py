"""What every source offers, and the survey that describes it."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

from pydantic import BaseModel

Cell = str | int | float | bool | None
"""Dates and times are ISO text, and decimals are floats."""

ColumnType = Literal["integer", "real", "text", "date", "datetime", "boolean", "other"]

Role = Literal["key", "label", "category", "measure", "year", "date", "code", "text", "constant"]
"""What a column is for, which decides the questions that make sense of it.

key: a surrogate id, or a reference to one. label: what people call a row. category: few values that
repeat. measure: a quantity worth adding or ranking. year: a calendar year held as a number or text.
code: looks like a quantity or a name but is neither (a postcode, a phone). text: any other text.
constant: one value, or none.
"""


class QueryError(Exception):
    """A source refused a request, or could not run it. The fault is the request's."""


class Column(BaseModel):
    name: str
    type: ColumnType
    role: Role
    domain: str
    """`table.column` at the end of this column's chain of joins; its own where it refers to nothing."""
    distinct: int
    nulls: int
    low: Cell = None
    high: Cell = None
    examples: list[Cell] = []
    """Up to twenty distinct values, the most frequent first."""
    stored_as_text: bool = False
    """The values are numbers, as `type` says, but the engine holds them as text."""


class Table(BaseModel):
    name: str
    columns: list[Column]
    rows: int
    sample: list[list[Cell]]
    primary_key: list[str] = []

    def column(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)


class Join(BaseModel):
    """`table.column` refers to `target_table.target_column`."""

    table: str
    column: str
    target_table: str
    target_column: str
    declared: bool


class Document(BaseModel):
    name: str
    title: str
    passages: int
    words: int


class Survey(BaseModel):
    kind: Literal["database", "workbook", "text"]
    dialect: str = ""
    """sqlglot's name for the SQL that the source speaks."""
    tables: list[Table] = []
    joins: list[Join] = []
    documents: list[Document] = []
    warnings: list[str] = []

    def table(self, name: str) -> Table:
        return next(table for table in self.tables if table.name == name)


@dataclass(frozen=True)
class Answer:
    """A source's reply to one request of a tool."""

    value: Any
    columns: tuple[str, ...] = ()


class Source(Protocol):
    name: str
    location: str
    """An absolute path, or a URL without its password: safe to store and to show."""

    def survey(self) -> Survey: ...

    def answer(self, method: str, args: list[Any], kwargs: dict[str, Any]) -> Answer:
        """Serve `data.METHOD(*args, **kwargs)`, or raise `QueryError`."""

    def values(self, table: str, column: str, limit: int) -> list[Cell]:
        """Distinct values of a column, without NULL, in a stable order."""

    def close(self) -> None: ...
