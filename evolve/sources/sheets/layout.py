"""Finds the tables on a sheet, and the titles and notes around them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from evolve.sources.sheets.grid import SEPARATOR, Area, Grid, column_letters
from evolve.sources.sheets.headers import find_header, names_columns
from evolve.sources.sheets.settings import SheetReading, parse_range
from evolve.sources.sheets.shapes import VALUES, filled, profile, shape

_NOTE = re.compile(
    rf"(?i){SEPARATOR}*(?:[*#†`=]|--|(?:notes?|sources?|footnotes?)\b|备?注|说明|(?:数据|资料)?来源"
    rf"|[^{SEPARATOR}]*[:：](?:[ {SEPARATOR}]|$|(?<=：))|[^{SEPARATOR}]{{40,}}$)"
)


@dataclass
class Region:
    grid: Grid
    header: list[int]
    body: list[int]


def find_regions(grid: Grid, reading: SheetReading) -> list[Region]:
    """Find the sheet's tables. Warnings are added to the grid's."""
    if reading.ranges:
        parts = [grid.crop(parse_range(text)) for text in reading.ranges]
        regions = [_region(part, rows, reading) for part in parts if (rows := _used(part))]
        return [region for region in regions if region.body]
    regions = []
    for stack in _stacks(grid, _used(grid)):
        for part, rows in _side_by_side(grid, stack):
            stacks = [rows] if part is grid else _stacks(part, rows)
            regions += [_region(part, inner, reading) for inner in stacks]
    regions = [region for region in regions if region.body]
    widest = max(map(_width, regions), default=0)
    regions = [region for region in regions if _width(region) == widest or not _is_remark(region)]
    read = {row for region in regions for row in region.header + region.body}
    if left_out := [row for row in _used(grid) if row not in read]:
        grid.warnings.append(f"left out {grid.quote(left_out)} as titles or notes (override: ranges)")
    if len(regions) > 1:
        grid.warnings.append(f"read as {len(regions)} tables (override: ranges)")
    return regions


def _used(grid: Grid) -> list[int]:
    return [row for row, packed in enumerate(grid.rows) if packed]


def _region(grid: Grid, rows: list[int], reading: SheetReading) -> Region:
    start, end = find_header(grid, rows)
    if reading.ranges:
        start = 0
    if reading.header_rows is not None:
        end = start + reading.header_rows
    body = rows[end:]
    return Region(grid, rows[start:end], body if reading.ranges else _without_notes(grid, body))


def _stacks(grid: Grid, rows: list[int]) -> Iterator[list[int]]:
    """Split at each empty row that a new header follows."""
    gaps = [at for at in range(1, len(rows)) if rows[at] - rows[at - 1] > 1]
    start = 0
    for gap, end in pairwise([*gaps, len(rows)]):
        above = rows[start : min(gap, start + 30)]
        if _starts_table(grid, above, rows[gap : min(end, gap + 30)]):
            yield rows[start:gap]
            start = gap
    if rows:
        yield rows[start:]


def _starts_table(grid: Grid, above: list[int], block: list[int]) -> bool:
    wide = [row for row in block if SEPARATOR in grid.rows[row].lstrip(SEPARATOR)]
    if len(wide) < 2:
        return False
    first, *rest = (shape(grid, row) for row in wide)
    if "n" in first or (wide[0] == block[0] and any(grid.rows[row] == grid.rows[wide[0]] for row in above)):
        return False
    columns = profile(rest)
    if not any(first[index] == kind for index, kind in columns.items()) and names_columns(
        grid, wide[0], columns
    ):
        return True
    earlier = [shape(grid, row) for row in above]
    if set(first) - {" ", "t"}:
        return False
    return names_columns(grid, wide[0], profile(earlier[1:])) or filled(first) > max(map(filled, earlier))


def _side_by_side(grid: Grid, rows: list[int]) -> Iterator[tuple[Grid, list[int]]]:
    """Split at empty columns, where the two sides differ in height or repeat their first heading."""
    shapes = [shape(grid, row) for row in rows[:200]]
    columns = zip(*(kinds for kinds in shapes if filled(kinds) > 1), strict=True)
    used = "".join(" " if set(kinds) == {" "} else "x" for kinds in columns)
    strips = [match.span() for match in re.finditer("xx+", used)]
    cuts = [0]
    for (a, b), (c, d) in pairwise(strips):
        left, right = (
            [row for row in rows if sum(map(bool, grid.cells(row)[i:j])) > 1] for i, j in ((a, b), (c, d))
        )
        if len(left) > 1 and len(right) > 1:
            unbroken = all(later - row == 1 for row, later in pairwise(right[:10]))
            same_heading = grid.cells(left[0])[a] == grid.cells(right[0])[c] != ""
            if same_heading or (unbroken and left[-1] != right[-1] and "t" in shape(grid, right[0])[c]):
                cuts.append(c)
                continue
        if not any(grid.cells(row)[c - 1] for row in rows[:200]):
            grid.warnings.append(
                f"read as one table across empty column {column_letters(c - 1)} (override: ranges)"
            )
    if len(cuts) == 1:
        yield grid, rows
        return
    for start, end in pairwise([*cuts, grid.width]):
        part = grid.crop(Area(rows[0], start, rows[-1] + 1, end))
        yield part, _used(part)


def _without_notes(grid: Grid, body: list[int]) -> list[int]:
    """Drop the last rows if they hold little, no values, and some sign of being notes."""
    shapes = [shape(grid, row) for row in body[:200]]
    columns = profile(shapes)
    width = max(map(filled, shapes), default=0)

    def is_sparse(row: int) -> bool:
        kinds = shape(grid, row)
        if any(kinds[index] in VALUES for index in columns):
            return False
        return filled(kinds) < width and (filled(kinds) <= 2 or bool(_NOTE.match(grid.rows[row])))

    def outline(row: int) -> tuple[bool, ...]:
        return tuple(map(bool, grid.cells(row)))

    end = len(body)
    while end > 1 and is_sparse(body[end - 1]):
        end -= 1
    usual = set(map(outline, body[max(0, end - 200) : end]))
    while end < len(body) and outline(body[end]) in usual and not _NOTE.match(grid.rows[body[end]]):
        end += 1
    for before, row in pairwise(body[max(0, end - 1) :]):
        merged = any(merge.top == row and merge.right - merge.left > 1 for merge in grid.merges)
        if row - before > 1 or merged or _NOTE.match(grid.rows[row]) or names_columns(grid, row, columns):
            return body[:end]
    return body


def _width(region: Region) -> int:
    return max(filled(shape(region.grid, row)) for row in region.header + region.body[:20])


def _is_remark(region: Region) -> bool:
    """Lines of text, or a few labels with their values, beside a wider table."""
    grid, rows = region.grid, region.header + region.body
    if _width(region) != 2:
        return _width(region) < 2
    if sum(bool(_NOTE.match(grid.rows[row])) for row in rows) * 2 > len(rows):
        return True
    shapes = [shape(grid, row) for row in region.body[:20]]
    is_uniform = any(all(kinds[index] == kind for kinds in shapes) for index, kind in profile(shapes).items())
    return len(rows) <= 5 and not (region.header and is_uniform and len(shapes) > 1)
