"""What a run of a program gave, and how that is shown to a model."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from evolve.answers import Rows, is_empty
from evolve.sources.protocol import Cell
from sandbox import Block
from toolstore.records import shortened


@dataclass(frozen=True)
class Access:
    """One use of `data`."""

    method: str
    args: list[Any]
    kwargs: dict[str, Any]
    value: Any = None
    error: str = ""

    @property
    def subject(self) -> str:
        """The query, or the name of the tool called."""
        return str(self.args[0] if self.args else self.kwargs.get("query", ""))


@dataclass
class Result:
    """What one run gave, and what it asked of `data` on the way."""

    rows: list[list[Cell]] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    error: str = ""
    line: int | None = None
    accesses: list[Access] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    passages: list[tuple[str, int, str]] = field(default_factory=list)
    """Those that it read, also through other tools."""
    side_effects: list[list[Cell]] = field(default_factory=list)
    """What it changed, also through other tools: a row of `side_effect` for each request."""
    outage: bool = False
    needs_more: bool = False
    """It met a limit that a heavy run raises."""
    is_heavy: bool = False
    """It had the limits of a heavy run, or called a tool that had."""
    read_prose: bool = False
    """It read prose, so the answer is a span of its rows and not the rows themselves."""

    @property
    def found(self) -> bool:
        return not self.error and not is_empty(self.rows)

    @property
    def queries(self) -> list[str]:
        return list(dict.fromkeys(access.subject for access in self.accesses if access.method == "sql"))


def as_rows(value: Any) -> list[list[Cell]]:
    """Tools return rows, a flat list, a dictionary or a lone value."""
    if value is None:
        return []
    if isinstance(value, dict):
        value = [[key, *(item if isinstance(item, list) else [item])] for key, item in value.items()]
    rows = value if isinstance(value, list) else [value]
    cells = (
        [*row.values()] if isinstance(row, dict) else row if isinstance(row, list) else [row] for row in rows
    )
    return [
        [json.dumps(c, ensure_ascii=False) if isinstance(c, list | dict) else c for c in row] for row in cells
    ]


def preview(rows: Rows, most: int = 5, characters: int = 1_024) -> str:
    shown = json.dumps([[_short(cell) for cell in row] for row in rows[:most]], ensure_ascii=False)
    cut = shown if len(shown) <= characters else shown[:characters] + "..."
    return cut if len(rows) <= most else f"{cut} (+{len(rows) - most})"


def spelt(row: Sequence[Cell]) -> str:
    return " ".join(str(shortened(_short(cell))) for cell in row)


def _short(cell: Cell) -> Cell:
    if not isinstance(cell, float):
        return cell
    return int(cell) if cell.is_integer() else round(cell, 2) if abs(cell) >= 1 else float(f"{cell:.3g}")
