"""Finds a table's header among its first rows, and joins the header's levels."""

import re
from itertools import pairwise, takewhile

from evolve.sources.sheets.grid import EXACT, Grid
from evolve.sources.sheets.names import fold
from evolve.sources.sheets.shapes import VALUES, filled, profile, shape

_SAMPLE = 200


def find_header(grid: Grid, rows: list[int]) -> tuple[int, int]:
    """Where the header starts and ends in `rows`. The two are equal if there is none."""
    shapes = [shape(grid, row) for row in rows[:_SAMPLE]]
    start = _first_wide_row(grid, rows, shapes)
    columns = profile(shapes[start + 1 :] or shapes[start:])
    holds_values = any(shapes[start][index] in VALUES for index in columns)
    if holds_values and not names_columns(grid, rows[start], columns):
        above = shapes[start - 1] if start else ""
        # A header may name few of its columns; a title has one cell.
        return (start - 1 if above.count("t") > 1 and above.count("t") == filled(above) else start), start
    end = start + 1
    while end + 1 < len(shapes) and _continues(grid, rows[start:end], rows[end], profile(shapes[end + 1 :])):
        end += 1
    while start and rows[start - 1] + 1 == rows[start] and _groups(grid, rows[start - 1], rows[start]):
        start -= 1
    return start, end


def _first_wide_row(grid: Grid, rows: list[int], shapes: list[str]) -> int:
    """The place of the first row that is about as full as the table, and is not a note."""
    counts = list(map(filled, shapes))
    usual = sorted(counts)[len(counts) * 9 // 10]
    wide = [at for at, count in enumerate(counts) if count * 2 > usual]
    if usual > 2:
        wide = [at for at in wide if counts[at] > 2 or not _is_labelled(grid, rows[at])] or wide
    start = wide[0]
    # Notes can be wide too: a fuller row of names, before any data, is the better header.
    for at in wide[1:30]:
        if not names_columns(grid, rows[at], profile(shapes[at + 1 :])):
            if counts[at] > 2:
                break
        elif counts[at] > max(counts[:at]):
            start = at
    return start


def names_columns(grid: Grid, row: int, columns: dict[int, str]) -> bool:
    """Whether a row differs from the values in these columns as their names would."""
    kinds = shape(grid, row)
    pairs = [(kinds[index], usual) for index, usual in columns.items() if kinds[index] not in " -"]
    if any(kind == "t" for kind, _ in pairs) or (
        pairs and all(usual != kind != "n" for kind, usual in pairs)
    ):
        return True
    numbers = [int(cell) for cell in grid.cells(row) if cell.isdecimal() and len(cell) < 5]
    counts_up = len(numbers) > 2 and all(b - a == 1 for a, b in pairwise(numbers))
    return counts_up and len(numbers) == len(pairs) and kinds.count("t") <= 1 and kinds[0] != "n"


def headings(grid: Grid, header: list[int]) -> list[str]:
    """The heading of each column of the grid, with the header's levels joined from the top down."""
    levels = [grid.cells(row) for row in header]
    # In a row of units, a dash says that there is none.
    levels[1:] = [[cell if cell.strip("-–—") else "" for cell in level] for level in levels[1:]]
    merges = [merge for merge in grid.merges if merge.top in header and merge.left < grid.width]
    for merge in merges:
        level = levels[header.index(merge.top)]
        for index in range(merge.left, min(merge.right, grid.width)):
            level[index] = level[merge.left]
    if len(levels) > 1 and all(merge.bottom - merge.top <= 1 for merge in merges):
        _clear_pivot_corner(levels)
    if not merges:
        _spread_group_names(levels)
    return [
        " ".join(dict.fromkeys(_name(level[index]) for level in levels if level[index]))
        for index in range(grid.width)
    ]


def _name(cell: str) -> str:
    """A year over a column of money often has the column's format, which is no part of its name."""
    if cell.startswith(EXACT):
        number, _, unit = cell[1:].partition(" ")
        return number + "%" * (unit == "%")
    return fold(cell)


def _clear_pivot_corner(levels: list[list[str]]) -> None:
    """A pivot table's last level names only its row labels. The corner above it names the other axis."""
    stub = len(list(takewhile(bool, levels[-1])))
    if stub and not any(levels[-1][stub:]) and len(set(levels[-2][stub:]) - {""}) > 1:
        for level in levels[:-1]:
            if len(set(level[:stub]) - {""}) == 1:
                level[:stub] = [""] * stub


def _spread_group_names(levels: list[list[str]]) -> None:
    """Where nothing is merged, a group's name reaches to the next name on its level or above."""
    for depth, level in enumerate(levels[:-1]):
        for index in range(1, len(level)):
            same_group = all(upper[index] == upper[index - 1] for upper in levels[:depth])
            named_below = all(any(lower[at] for lower in levels[depth + 1 :]) for at in (index - 1, index))
            if not level[index] and same_group and named_below:
                level[index] = level[index - 1]


def _continues(grid: Grid, header: list[int], row: int, columns: dict[int, str]) -> bool:
    """Whether the row under a header is a further level of it, or its units."""
    if row != header[-1] + 1 or len(header) > 4:
        return False
    if any(merge.top in header and merge.bottom > row for merge in grid.merges):
        return True
    kinds = shape(grid, row)
    if "n" in kinds or any(kinds[index] == usual for index, usual in columns.items()):
        return False
    used = [index for index, cell in enumerate(grid.cells(row)) if cell]
    return _names_row_labels(grid, header, used, columns) or _subdivides(grid, header[-1], used, columns)


def _names_row_labels(grid: Grid, header: list[int], used: list[int], columns: dict[int, str]) -> bool:
    """Whether the cells under a header name the columns that it leaves unnamed, as in a pivot table."""
    stub = len(used)
    if stub < 2:
        return False
    titles, above = headings(grid, header), grid.cells(header[-1])
    if not any(titles[index] for index in used):
        return True
    return used[-1] == stub - 1 < min(columns, default=0) and sum(map(bool, above[:stub])) == 1


def _subdivides(grid: Grid, last: int, used: list[int], columns: dict[int, str]) -> bool:
    """Whether the cells under a header's last row name the parts of its groups, or their units."""
    above, cells = grid.cells(last), grid.cells(last + 1)
    names = list(filter(None, above))
    grouped = len(set(names)) < len(names) or not all(above[index] for index in used)
    if grouped and _is_merged_across(grid, last):
        return True
    if not names_columns(grid, last + 1, columns):
        return False
    bracketed = all(re.fullmatch(r"[(\[（].*[)\]）]", cells[index]) for index in used)
    over_values = len(columns.keys() & used)
    return (
        bracketed
        or over_values == len(used)
        or (over_values > 1 and (grouped or over_values == len(columns)))
    )


def _is_merged_across(grid: Grid, row: int) -> bool:
    return any(merge.top == row and merge.right - merge.left > 1 for merge in grid.merges)


def _groups(grid: Grid, row: int, below: int) -> bool:
    """Whether the row over a header names groups of its columns, unlike a title."""
    cells, names = grid.cells(row), grid.cells(below)
    starts = [index for index, cell in enumerate(cells) if cell]
    named = [index for index, name in enumerate(names) if name]
    if any(merge.top == row and merge.bottom > below for merge in grid.merges):
        return True
    if _is_labelled(grid, row) or "n" in shape(grid, row) or starts[-1] > named[-1]:
        return False
    if len(starts) == 1:
        return _is_merged_across(grid, row) and any(names[: starts[0]])
    return all(b - a > 1 or not names[a] or cells[a] == cells[b] for a, b in pairwise(starts))


def _is_labelled(grid: Grid, row: int) -> bool:
    return bool(re.search("[:：]", grid.rows[row]))
