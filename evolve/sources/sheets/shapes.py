"""A row's shape has a letter for each cell.

A space is empty, `-` missing, `t` text, `n` a number, `y` a year and `d` a date.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from evolve.sources.sheets.columns import MISSING
from evolve.sources.sheets.dates import parse_date
from evolve.sources.sheets.grid import EXACT, Grid
from evolve.sources.sheets.numbers import CURRENCY, parse_number

VALUES = "nyd"


def shape(grid: Grid, row: int) -> str:
    return "".join(map(_kind, grid.cells(row)))


def filled(shape: str) -> int:
    return len(shape) - shape.count(" ")


def profile(shapes: Iterable[str]) -> dict[int, str]:
    """The columns that hold values at least as often as text, each with its commonest kind."""
    return {
        index: max(VALUES, key=kinds.count)
        for index, kinds in enumerate(zip(*shapes, strict=True))
        if sum(map(kinds.count, VALUES)) >= max(1, kinds.count("t"))
    }


@lru_cache(maxsize=4096)
def _kind(cell: str) -> str:
    if not cell:
        return " "
    if cell.isdecimal():
        return "y" if re.fullmatch(r"(19|20)\d\d", cell) else "n"
    if re.fullmatch(rf"{EXACT}(19|20)\d\d [^%]+", cell):  # A heading may have its column's format.
        return "y"
    if MISSING.fullmatch(cell):
        return "-"
    if number := parse_number(cell) or parse_number(cell, ","):
        return "n" if cell[0] == EXACT or number.unit in ("", "%") or CURRENCY.fullmatch(number.unit) else "t"
    return "d" if parse_date(cell) or parse_date(cell, False) else "t"
