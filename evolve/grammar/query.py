"""The shape of a built-in probe. It holds no values: those are its parameters."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Operator = Literal[
    "equals", "differs", "either", "above", "below", "at_least", "at_most", "between", "contains",
    "year", "month", "above_average", "below_average", "highest", "lowest",
    "related", "unrelated", "most", "fewest", "more_than",
]  # fmt: skip
Head = Literal[
    "list", "show", "count", "distinct", "sum", "avg", "max", "min", "range",
    "top", "bottom", "descending", "ascending", "count_by", "sum_by", "avg_by", "max_by", "mode", "leader",
    "having", "share", "ratio", "yearly", "monthly", "month_yearly", "records",
    "peak_yearly", "peak_monthly", "peak_month_yearly",
]  # fmt: skip

CHANGES: tuple[Head, ...] = (
    "yearly", "monthly", "month_yearly", "peak_yearly", "peak_monthly", "peak_month_yearly",
)  # fmt: skip
RANKING: tuple[Operator, ...] = ("highest", "lowest", "most", "fewest")


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True)


class Link(_Part):
    """A way from one table's `column` to `other_column` of another."""

    kind: Literal["parent", "child", "same", "many"]
    column: str
    table: str
    other_column: str
    role: str = ""
    """What the relation is called, where its column says more than the table's name."""
    via: tuple[str, str, str] | None = None
    """A table of pairs, with its near and far columns."""


class Condition(_Part):
    operator: Operator
    column: str = ""
    link: Link | None = None
    inner: tuple["Condition", ...] = ()
    """What holds of the linked rows."""


class Query(_Part):
    table: str
    head: Head
    conditions: tuple[Condition, ...] = ()
    columns: tuple[str, ...] = ()
    group: str = ""
    """A second column: what to group by, divide by, or count time by."""
    period: Literal["", "year", "month"] = ""
    """How a date is grouped."""

    def but(self, **changes: object) -> "Query":
        return self.model_copy(update=changes)


def size(conditions: tuple[Condition, ...]) -> int:
    return sum(1 + size(condition.inner) for condition in conditions)
