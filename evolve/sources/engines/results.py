"""The limits on one query, and its rows gathered within them as JSON cells."""

import json
import math
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evolve.sources.protocol import Cell

Rows = list[list["Cell"]]

MEMORY_BYTES = 1 << 30
"""What an embedded engine may use. Its whole process may use twice as much."""

ONE_STATEMENT = "send exactly one SQL statement"
READ_ONLY = "the source is read-only: only a SELECT over its tables can run"
OUT_OF_MEMORY = "the query needs too much memory: filter or aggregate earlier"
TOO_LARGE = ("the result has more than", "the result is larger than")
SCREENED = "only the listed tables can be read here, each by its listed name"


class RefusalError(Exception):
    """A query asked for more than is allowed."""


class UnreachableError(Exception):
    """The database cannot be opened, whatever the query."""


@dataclass(frozen=True)
class Limits:
    """How long one query may run, and how much it may return."""

    seconds: float = 10
    rows: int = 10_000
    bytes: int = 4_000_000
    clip: int | None = None
    """Cut longer text to this many characters. Only the survey wants that."""
    remember: bool = False
    """Keep the result until its tables change. It is for learning about a source, never for an answer."""

    def within(self, seconds: float) -> "Limits":
        """These limits, under a server's own timeout if that is shorter. A timeout of 0 is none."""
        return replace(self, seconds=seconds) if 0 < seconds < self.seconds else self

    @property
    def too_slow(self) -> str:
        return f"the query ran for more than {self.seconds:g} s: check its join conditions, or filter earlier"


tool_limits: ContextVar[Limits | None] = ContextVar("tool_limits", default=None)
"""Replaces a source's own limits on `data.sql`, for a tool that reads many rows to compute few."""


@dataclass(frozen=True)
class Screen:
    """Comes with each query of a source that has hidden columns."""

    hollow_query: str
    """The same query over stand-ins. An engine refuses it if it names anything else that holds data."""
    stand_ins: dict[str, list[str]]
    """The columns of each."""


def to_cell(value: object) -> "Cell":
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, datetime):
        return value.isoformat(" ")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, bytes | bytearray | memoryview):
        return "\\x" + value.hex()
    if isinstance(value, list | tuple | dict):
        try:
            return json.dumps(value, default=to_cell, ensure_ascii=False)
        except TypeError:  # A map may have keys that JSON cannot hold.
            return str(value)
    return str(value)


def gather(records: Iterable[Sequence[object]], limits: Limits) -> Rows:
    """All the rows, or a refusal: a result that was cut short would be a wrong answer."""
    rows: Rows = []
    size = 0
    for record in records:
        if len(rows) == limits.rows:
            raise RefusalError(f"{TOO_LARGE[0]} {limits.rows:,} rows: aggregate, or add a LIMIT")
        row = [to_cell(value) for value in record]
        if limits.clip:
            row = [cell[: limits.clip] if isinstance(cell, str) else cell for cell in row]
        size += sum(len(cell.encode(errors="replace")) if isinstance(cell, str) else 8 for cell in row)
        if size > limits.bytes:
            raise RefusalError(f"{TOO_LARGE[1]} {limits.bytes:,} bytes: select less")
        rows.append(row)
    return rows


def one_line(error: BaseException | str) -> str:
    """An engine's message without its echo of the query."""
    message = " ".join(str(error).split("\nLINE ")[0].split())
    return message if len(message) <= 240 else message[:239] + "…"
