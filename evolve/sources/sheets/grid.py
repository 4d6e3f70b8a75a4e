"""The cells of one sheet, as text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from evolve.sources.sheets.limits import enforce

SEPARATOR = "\x1f"
"""Joins cells into one string, which takes a fifth of the memory of a list."""
EXACT = "\ufdd0"
"""Starts what a workbook held as a number, so that its point is never read as grouping.

The unit in its format follows after a space.
"""
_INVISIBLE = re.compile("[\0\u200b\ufeff]")


class Area(NamedTuple):
    """Counted from 0; `bottom` and `right` are past the end."""

    top: int
    left: int
    bottom: int
    right: int


@dataclass
class Grid:
    rows: list[str] = field(default_factory=list)
    """Packed, without empty cells at the end: an empty row is an empty string."""
    width: int = 0
    merges: list[Area] = field(default_factory=list)
    delimiter: str = ""
    warnings: list[str] = field(default_factory=list)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)

    def append(self, cells: Sequence[str]) -> None:
        row = SEPARATOR.join(map(str.strip, cells))
        if row.count(SEPARATOR) >= len(cells):
            row = SEPARATOR.join(cell.replace(SEPARATOR, " ").strip() for cell in cells)
        if not row.isascii() or "\0" in row:
            row = unicodedata.normalize("NFC", _INVISIBLE.sub("", row)).replace("\xa0", " ")
        self.rows.append(row := row.rstrip(SEPARATOR))
        if (width := row.count(SEPARATOR) + 1) > self.width:
            enforce("columns", width)
            self.width = width
        enforce("cells", len(self.rows) * self.width)

    def cells(self, row: int) -> list[str]:
        cells = self.rows[row].split(SEPARATOR)
        return cells + [""] * (self.width - len(cells))

    def crop(self, area: Area) -> "Grid":
        """Empty everything outside an area. Cells keep their addresses."""
        part = Grid([""] * min(area.top, len(self.rows)), delimiter=self.delimiter)
        part.hidden_rows, part.hidden_columns = self.hidden_rows, self.hidden_columns
        for row in self.rows[area.top : area.bottom]:
            part.append([""] * area.left + row.split(SEPARATOR)[area.left : area.right])
        part.merges = [merge for merge in self.merges if area.left <= merge.left < area.right]
        return part

    def quote(self, rows: Sequence[int]) -> str:
        """Rows as a warning names them: `rows 1-2, 9 ("Sales 2024")`."""
        text = " ".join(self.rows[rows[0]].split())
        return f"{'row' if len(rows) == 1 else 'rows'} {_spans(rows)} ({excerpt(text)})"


def excerpt(text: str) -> str:
    text = text.replace(EXACT, "")
    return repr(text if len(text) <= 40 else text[:37] + "...")


@cache
def column_index(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters))) - 1


def column_letters(index: int) -> str:
    return (column_letters(index // 26 - 1) if index >= 26 else "") + chr(65 + index % 26)


def _spans(rows: Iterable[int]) -> str:
    runs: list[list[int]] = []
    for row in rows:
        if runs and runs[-1][1] == row:
            runs[-1][1] = row + 1
        else:
            runs.append([row + 1, row + 1])
    shown = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in runs[:6])
    return shown + (" and more" if len(runs) > 6 else "")
