"""What a composed query does, before it is written as SQL. Tables are joined as its parts need."""

from dataclasses import dataclass

from evolve.composing.parts import Place
from evolve.sources.protocol import Cell


@dataclass(frozen=True)
class Output:
    place: Place
    function: str = ""
    """`count` counts a table's things, or a column's different values."""


@dataclass(frozen=True)
class Test:
    place: Place
    operator: str
    values: tuple[Cell, ...]
    other: Place | None = None
    """A column of the same row, in place of values."""


@dataclass(frozen=True)
class Related:
    """The row is linked to some row of this table."""

    place: Place


@dataclass(frozen=True)
class Either:
    place: Place
    options: tuple["Condition", ...]


@dataclass(frozen=True)
class Among:
    """The row meets the conditions. If `place` is a column, some row with the same value does."""

    place: Place
    conditions: tuple["Condition", ...]
    negated: bool = False


@dataclass(frozen=True)
class Versus:
    """The column, against its own average or extreme over the rows that meet the conditions."""

    place: Place
    operator: str
    function: str
    conditions: tuple["Condition", ...]


@dataclass(frozen=True)
class Tallied:
    """The rows that share this column's value have a count or total that is extreme, or passes a number."""

    place: Place
    amount: Output
    operator: str
    values: tuple[Cell, ...]
    conditions: tuple["Condition", ...]


Condition = Test | Related | Either | Among | Versus | Tallied


@dataclass(frozen=True)
class Plan:
    outputs: tuple[Output, ...]
    conditions: tuple[Condition, ...]
    groups: tuple[Place, ...] = ()
    order: Output | None = None
    descending: bool = False
    limit: int = 0
    distinct: bool = False
    then: tuple[tuple[Output, bool], ...] = ()
    """What breaks ties in the order, and whether it descends."""
