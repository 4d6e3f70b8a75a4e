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
ORDERED_ROLES = ("measure", "date", "year")
"""The roles of columns whose values have an order."""


class QueryError(Exception):
    """A source refused a request, or could not run it. The fault is the request's."""


class OutageError(QueryError):
    """A site was down or busy. A search may go on, but teaches nothing."""


class Described(BaseModel):
    """A table or a column, with what the notes that hold say of it."""

    name: str
    label: str = ""
    """What people call it."""
    description: str = ""
    synonyms: list[str] = []


class Column(Described):
    type: ColumnType
    role: Role
    domain: str
    """`table.column` at the end of this column's chain of joins; its own where it refers to nothing."""
    distinct: int
    nulls: int
    unconstrained: bool = False
    """It may gain a NULL at any moment: it is in a server's or a large table, and nothing forbids one."""
    low: Cell = None
    high: Cell = None
    examples: list[Cell] = []
    """Up to twenty distinct values, the most frequent first."""
    stored_as_text: bool = False
    """The values are numbers, as `type` says, but the engine holds them as text."""
    unit: str = ""
    """`%` means that it holds percentage points."""
    codes: dict[str, str] = {}
    """What each stored value stands for."""
    allowed: list[str] = []
    """The values that it may hold, whether or not a row has them."""
    split_into: str = ""
    """If it holds lists, the table that has a row for each item. Questions about items are put to that."""

    @property
    def may_be_null(self) -> bool:
        return bool(self.nulls) or self.unconstrained


class Table(Described):
    columns: list[Column]
    rows: int
    sample: list[list[Cell]]
    primary_key: list[str] = []
    lender: str = ""
    """The other source that it belongs to, if it is only borrowed."""

    def column(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)


class Join(BaseModel):
    """`table.column` refers to `target_table.target_column`."""

    table: str
    column: str
    target_table: str
    target_column: str
    declared: bool
    also: list[tuple[str, str]] = []
    """The further columns of a key that has several, each with its target. All must match."""

    def pairs(self) -> list[tuple[str, str]]:
        """Each referring column, with the column that it refers to."""
        return [(self.column, self.target_column), *self.also]


class Document(BaseModel):
    name: str
    title: str
    passages: int
    words: int


class Pattern(BaseModel):
    """What many lines of these documents look like. The table of its name has a row for each."""

    name: str
    expression: str
    fields: list[str]
    """One for each group of the regular expression."""
    documents: list[str] = []


class Argument(BaseModel):
    name: str
    type: Literal["str", "int", "float", "bool", "any"]
    required: bool = True
    default: Any = None
    choices: list[Cell] = []


class Function(BaseModel):
    """One of a user's. The table of its name holds the calls that were tried: arguments, then `fields`."""

    name: str
    description: str
    arguments: list[Argument]
    shape: Literal["", "value", "values", "record", "records"] = ""
    """Of its result. Empty if it never gave one."""
    fields: dict[str, str] = {}
    """Each column of the result, and its key in a record."""
    errors: list[str] = []
    acts: bool = False


class Form(BaseModel):
    page: str = ""
    url: str
    method: Literal["get", "post"]
    button: str
    fields: dict[str, str | list[str]]
    """A list holds the choices. Other text is what the field starts with."""


class Stale(BaseModel):
    """A note that no longer fits its source, and so is not obeyed."""

    note: str
    """Empty where the notes are obeyed but fall short in this table, as `reason` then says in a sentence."""
    kind: str
    text: str
    table: str
    reason: str

    def __str__(self) -> str:
        if not self.note:
            return self.reason
        return f'The note {self.note}, "{self.text}", is stale and is not obeyed: {self.reason}.'


class Survey(BaseModel):
    kind: str
    """Its name in `kinds.KINDS`."""
    dialect: str = ""
    """sqlglot's name for the SQL that the source speaks."""
    tables: list[Table] = []
    joins: list[Join] = []
    documents: list[Document] = []
    patterns: list[Pattern] = []
    functions: list[Function] = []
    forms: list[Form] = []
    """Those that change something, and that the user allows."""
    documentation: str = ""
    warnings: list[str] = []
    stale: list[Stale] = []

    def table(self, name: str) -> Table:
        return next(table for table in self.tables if table.name == name)


@dataclass(frozen=True)
class Answer:
    """A source's reply to one request of a tool."""

    value: Any
    columns: tuple[str, ...] = ()
    passages: tuple[tuple[str, int, str], ...] = ()
    """The document, number and text of each passage that the reply holds."""


class Source(Protocol):
    name: str
    location: str
    """An absolute path, or a URL without its password: safe to store and to show."""

    def survey(self) -> Survey: ...

    def answer(self, method: str, args: list[Any], kwargs: dict[str, Any]) -> Answer:
        """Serve `data.METHOD(*args, **kwargs)`, or raise `QueryError`."""

    def acts(self, method: str, args: list[Any], kwargs: dict[str, Any]) -> bool:
        """Whether the request changes something, with the user's leave."""

    def values(self, table: str, column: str, limit: int) -> list[Cell]:
        """Distinct values of a column, without NULL, in a stable order."""

    def close(self) -> None: ...
