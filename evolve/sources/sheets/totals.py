"""Finds the rows that add up other rows, which a sum would count twice."""

import math
import re
from collections import Counter
from itertools import accumulate

from evolve.sources.sheets.durations import seconds_in
from evolve.sources.sheets.grid import SEPARATOR, Grid
from evolve.sources.sheets.numbers import parse_number
from evolve.sources.sheets.shapes import profile, shape

_WORDS = r"(?:grand |sub-? ?)?totals?|sum|totaal|totale|summe|gesamt|insgesamt|итого|[合总小共總] *[计計]"
_MENTION = re.compile(rf"(?<![a-z])(?:{_WORDS})(?![a-z])")
_LABEL = re.compile(rf"(?:{_WORDS}|average|mean|平均值?) ?[:：]?")
_LONGEST_OUTLINE = 2000


def find_totals(grid: Grid, body: list[int], decimal: str) -> tuple[list[int], list[int]]:
    """The rows that are totals, and those that say so but do not add up."""
    shapes = [shape(grid, row) for row in body[:200]]
    columns = [index for index, kind in profile(shapes).items() if kind == "n"]
    if len(body) < 2:
        return [], []
    labelled = {row for row in body if _MENTION.search(grid.rows[row].lower())}
    totals: list[int] = []
    # At the foot of a table the label is enough: rounding and hidden rows spoil sums.
    for row in reversed(body[1:]):
        if not _only_label(grid, row):
            break
        totals.append(row)
    rest = body[: len(body) - len(totals)]
    candidates = labelled - set(totals)
    if (
        not totals
        and not set(shape(grid, body[-1])) & set("tdy")
        and all("t" in kinds for kinds in shapes[:-1])
    ):
        candidates.add(body[-1])
    if candidates and columns:
        totals += _adding_up(grid, rest, candidates, columns[-6:], decimal)
    if len(rest) <= _LONGEST_OUTLINE and all("t" in kinds for kinds in shapes[: len(rest)]):
        totals += _heading_totals(grid, [row for row in rest if row not in totals], columns[-12:], decimal)
    doubtful = labelled - set(totals)
    return sorted(totals), sorted(row for row in doubtful if any(map(_LABEL.fullmatch, _lowered(grid, row))))


def counts_hidden_rows(grid: Grid, body: list[int], totals: list[int], decimal: str) -> bool | None:
    """Whether the sheet's own last total adds up its hidden rows too. None if no total tells."""
    verdicts = set()
    stated = [row for row in totals if row not in grid.hidden_rows][-1:]
    for column, cell in enumerate(grid.cells(stated[0])) if stated else ():
        if total := parse_number(cell, decimal):
            numbers = {r: float(n.text) for r in body if (n := parse_number(grid.cells(r)[column], decimal))}
            shown = math.fsum(number for row, number in numbers.items() if row not in grid.hidden_rows)
            fits = [math.isclose(float(total.text), each) for each in (math.fsum(numbers.values()), shown)]
            verdicts |= {fits[0]} if fits[0] != fits[1] else set()
    return verdicts.pop() if len(verdicts) == 1 else None


def _lowered(grid: Grid, row: int) -> list[str]:
    return grid.rows[row].lower().split(SEPARATOR)


def _only_label(grid: Grid, row: int) -> bool:
    kinds = shape(grid, row)
    texts = [cell for cell, kind in zip(_lowered(grid, row), kinds, strict=False) if kind in "td"]
    texts = [cell for cell in texts if seconds_in(cell) is None]
    return bool(texts) and all(map(_LABEL.fullmatch, texts))


def _adding_up(
    grid: Grid, body: list[int], candidates: set[int], columns: list[int], decimal: str
) -> list[int]:
    """The candidates that are the sum of the rows since the last total, or of all rows."""
    found: list[int] = []
    section, whole, count = [0.0] * len(columns), [0.0] * len(columns), 0
    for row in body[: body.index(max(candidates)) + 1]:
        cells = grid.cells(row)
        numbers = [float(n.text) if (n := parse_number(cells[index], decimal)) else 0.0 for index in columns]
        if (
            row in candidates
            and (count > 1 or found)
            and (_agree(numbers, section) or _agree(numbers, whole))
        ):
            found.append(row)
            section, count = [0.0] * len(columns), 0
            continue
        count += 1
        for at, number in enumerate(numbers):
            section[at] += number
            whole[at] += number
    return found


def _heading_totals(grid: Grid, body: list[int], columns: list[int], decimal: str) -> list[int]:
    """Rows such as a continent over its countries. No word marks them, so the whole table must add up."""
    cells = [grid.cells(row) for row in body]
    outlines = Counter(
        _group_heads([float(n.text) if (n := parse_number(row[index], decimal)) else 0.0 for row in cells])
        for index in columns
    )
    del outlines[()]
    for heads, agreeing in outlines.most_common(1):
        if agreeing >= max(2, len(columns) / 2) and agreeing * len(heads) >= 3 and len(body) >= 4:
            return [body[head] for head in heads]
    return []


def _group_heads(numbers: list[float]) -> tuple[int, ...]:
    """Where the list splits into sums, each followed by two or more parts; nowhere if it does not."""
    heads, head = [], 0
    while head < len(numbers):
        sums = enumerate(accumulate(numbers[head + 1 :]), head + 1)
        ends = [at for at, total in sums if at > head + 1 and total and math.isclose(total, numbers[head])]
        if not ends:
            return ()
        heads.append(head)
        head = ends[-1] + 1
    return tuple(heads)


def _agree(numbers: list[float], sums: list[float]) -> bool:
    """Whether the sums hold in half of the columns. Rates and serial numbers do not add up."""
    matches = [math.isclose(a, b, rel_tol=0.002) for a, b in zip(numbers, sums, strict=True) if a]
    return any(matches) and sum(matches) * 2 >= len(matches)
