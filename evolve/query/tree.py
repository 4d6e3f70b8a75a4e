"""A query as a tree of expressions and conditions, free of any dialect.

Stores hold these trees as JSON, so renaming a class or a field needs a migration.
"""

from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Self, get_args

from evolve.sources.protocol import Cell


@dataclass(frozen=True)
class Link:
    """One step along a foreign key, in either direction."""

    table: str
    column: str
    other_table: str
    other_column: str
    also: tuple[tuple[str, str], ...] = ()
    """The further pairs of columns of a composite key."""

    @property
    def pairs(self) -> tuple[tuple[str, str], ...]:
        return (self.column, self.other_column), *self.also

    def backwards(self) -> "Link":
        also = tuple((other, own) for own, other in self.also)
        return Link(self.other_table, self.other_column, self.table, self.column, also)


Path = tuple[Link, ...]


@dataclass(frozen=True)
class Place:
    """A table, one of its columns, or the `year`, `quarter` or `month` of a date."""

    table: str
    column: str = ""
    period: str = ""
    via: Path = ()
    """The links that lead to the table, which tell two roles apart. If empty, the join graph chooses."""


@dataclass(frozen=True)
class Value:
    """A value, which becomes a parameter. None leaves it for the caller to give."""

    value: Cell = None


@dataclass(frozen=True)
class Name:
    """What people call the rows of a table, or the row that a key refers to. Any other column is itself."""

    place: Place


@dataclass(frozen=True)
class Aggregate:
    """One figure for many rows: `count`, `sum`, `avg`, `max`, `min` or `overall`.

    `count` counts a table's things, or a column's different values. `overall` is the sum of a quantity that
    adds up, and the average of any other.
    """

    function: str
    place: Place


@dataclass(frozen=True)
class Ratio:
    """One amount divided by another. It is NULL where the other is zero."""

    part: "Expression"
    whole: "Expression"
    percent: bool = False


@dataclass(frozen=True)
class Change:
    """How much an amount in the period `at` exceeds the amount `back` periods earlier, in percent."""

    amount: Aggregate
    time: Place
    back: int = 1
    at: Value = Value()


@dataclass(frozen=True)
class Compare:
    """An expression is tested against its operands.

    `equals`, `differs`, `above`, `below`, `at_least` and `at_most` take one operand. So do `contains`,
    `starts` and `ends`, which ignore case. `between` and `either` take two; `known` and `missing` take none.
    """

    subject: "Expression"
    operator: str
    operands: tuple["Expression", ...] = (Value(),)


@dataclass(frozen=True)
class Extreme:
    """The subject is the highest (`max`) or the lowest (`min`) of all the rows or groups. Ties are kept."""

    subject: "Expression"
    function: str
    among: "Conditions | None" = None
    """Which rows compete. By default, those that meet the conditions beside this one."""


@dataclass(frozen=True)
class RecordHigh:
    """A group's amount is higher than that of every earlier group."""

    subject: Aggregate


@dataclass(frozen=True)
class InGroup:
    """The row's group passes a test of an aggregate. A group is one thing of a table, or a column's value."""

    place: Place
    test: Compare | Extreme
    among: "Conditions | None" = None
    """Which rows are grouped. By default, a ranking takes those that meet the conditions beside it."""


@dataclass(frozen=True)
class Related:
    """Some linked row of a table, or some row with the same value in a column, meets the conditions."""

    place: Place
    conditions: "Conditions" = ()


@dataclass(frozen=True)
class Not:
    """`Related` does not hold. Where a thing has several rows, it holds of none of them."""

    place: Place
    conditions: "Conditions" = ()


@dataclass(frozen=True)
class AnyOf:
    """A row of the table meets at least one of the conditions."""

    place: Place
    conditions: "Conditions"


@dataclass(frozen=True)
class Order:
    """One key of a sort. Rows that lack a value come last."""

    key: "Expression"
    descending: bool = False


@dataclass(frozen=True)
class Query:
    """What is asked of a table. Other tables are joined as its parts need them.

    A query that gives one value is itself an expression, and can stand in another query.
    """

    table: str
    select: tuple["Expression", ...]
    where: "Conditions" = ()
    groups: tuple[Place | Name, ...] = ()
    having: tuple[Compare | Extreme | RecordHigh, ...] = ()
    order: tuple[Order, ...] = ()
    limit: Value | None = None
    distinct: bool | None = None
    """By default, categories and things that have several rows are listed once."""

    def to_json(self) -> dict[str, Any]:
        return dict(_to_json(self))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(**_read_fields(stored))


Expression = Place | Value | Name | Aggregate | Ratio | Change | Query
Condition = Compare | Extreme | InGroup | Related | Not | AnyOf
Conditions = tuple[Condition, ...]

_NODES = {node.__name__: node for node in (*get_args(Expression | Condition), Link, Order, RecordHigh)}


def places(*expressions: Expression) -> list[Place]:
    """The tables and columns that the expressions read, outside any nested query."""
    found = []
    for expression in expressions:
        match expression:
            case Place():
                found.append(expression)
            case Name(place) | Aggregate(_, place):
                found.append(place)
            case Ratio(one, other) | Change(one, other):
                found += places(one, other)
    return found


def place_of(condition: Condition) -> Place:
    """The table or column that a condition is about."""
    if isinstance(condition, Compare | Extreme):
        return places(condition.subject)[0]
    return condition.place


def is_ranking(condition: Condition) -> bool:
    """Whether the condition picks the highest or the lowest."""
    return isinstance(condition.test if isinstance(condition, InGroup) else condition, Extreme)


def admits_none(test: Compare | Extreme | RecordHigh) -> bool:
    """Whether the test is of a count that zero may pass, as in "the fewest" and "fewer than three"."""
    match test:
        case Extreme(Aggregate("count"), "min") | Compare(Aggregate("count"), "below" | "at_most"):
            return True
        case Compare(Aggregate("count"), "equals" | "at_least" | "between", (Value(least), *_)):
            return not least
    return False


def _to_json(node: Any) -> Any:
    if is_dataclass(node):
        given = [field.name for field in fields(node) if getattr(node, field.name) != field.default]
        return {"node": type(node).__name__, **{name: _to_json(getattr(node, name)) for name in given}}
    return [_to_json(each) for each in node] if isinstance(node, tuple) else node


def _from_json(stored: Any) -> Any:
    if isinstance(stored, dict):
        return _NODES[stored["node"]](**_read_fields(stored))
    return tuple(map(_from_json, stored)) if isinstance(stored, list) else stored


def _read_fields(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: _from_json(value) for name, value in stored.items() if name != "node"}
