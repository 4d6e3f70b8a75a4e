"""When two results are the same answer."""

import math
import re
import string
import sys
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from operator import itemgetter
from typing import Any

Rows = Sequence[Sequence[Any]]
_Cell = tuple[int, float, str]
_Row = tuple[_Cell, ...]
_Column = tuple[_Cell, ...]

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_TOLERANCE = 1e-6
_PLACEMENTS_TRIED = 10_000


class RowEquality:
    """The rule for answers that are computed from records."""

    def agree(self, left: Rows, right: Rows) -> bool:
        """Whether two results are the same."""
        return same_rows(left, right)

    def confirms(self, left: Rows, right: Rows) -> bool:
        """Whether two programs that were written apart found the same, though one may have rounded it."""
        return (
            self.agree(left, right)
            or same_rows(_rounded_as(left, right), right)
            or same_rows(_rounded_as(right, left), left)
        )

    def is_right(self, found: Rows, known: Rows, ordered: bool = False) -> bool:
        """Whether an answer scores against a known one, whose numbers may have been typed as text."""
        numbers = [
            [float(c) if isinstance(c, str) and _NUMBER.fullmatch(c.strip()) else c for c in row]
            for row in known
        ]
        return same_rows(found, known, ordered) or same_rows(found, numbers, ordered)

    def overlap(self, found: Rows, known: Rows) -> float | None:
        """Partial credit, where the rule gives any."""
        return None


class SpanEquality(RowEquality):
    """The rule for answers that are copied from prose. They are scored as SQuAD scores them."""

    def agree(self, left: Rows, right: Rows) -> bool:
        return same_rows(left, right) or (not _are_numbers(left, right) and same_span(left, right))

    def is_right(self, found: Rows, known: Rows, ordered: bool = False) -> bool:
        if super().is_right(found, known, ordered):
            return True
        return not _are_numbers(found, known) and same_text(_joined(found), _joined(known))

    def overlap(self, found: Rows, known: Rows) -> float | None:
        return token_f1(_joined(found), _joined(known))


def is_empty(rows: Rows) -> bool:
    """No rows, or nothing but NULL and blank text, as a sum over no rows gives."""
    return all(cell is None or (isinstance(cell, str) and not cell.strip()) for row in rows for cell in row)


def same_rows(found: Rows, known: Rows, ordered: bool = False) -> bool:
    """Equal as sets of rows (as sequences if `ordered`), under one order of the columns."""
    if is_empty(found) or is_empty(known) or len({len(row) for row in (*found, *known)}) != 1:
        return False
    left = [tuple(map(_comparable, row)) for row in found]
    right = [tuple(map(_comparable, row)) for row in known]
    size = len if ordered else _distinct
    return size(left) == size(right) and _columns_match(_columns(left), _columns(right), ordered)


def same_text(found: str, known: str) -> bool:
    """SQuAD's exact match: case, punctuation and articles aside."""
    return bool(_text_tokens(found)) and _text_tokens(found) == _text_tokens(known)


def same_span(found: Rows, known: Rows) -> bool:
    """Two lone pieces of text, one of them the other with a word or so more: "in 1856" and "1856"."""
    if [len(row) for row in (*found, *known)] != [1, 1] or not found or not known:
        return False
    short, long = sorted((_text_tokens(str(rows[0][0])) for rows in (found, known)), key=len)
    return bool(short) and set(short) <= set(long) and len(long) <= 2 * len(short)


def token_f1(found: str, known: str) -> float:
    left, right = _text_tokens(found), _text_tokens(known)
    shared = (Counter(left) & Counter(right)).total()
    return 2 * shared / (len(left) + len(right)) if shared else 0.0


def _rounded_as(rows: Rows, coarse: Rows) -> Rows:
    """The rows, with each fraction that rounds to a number of the coarse rows replaced by that number."""
    margins: dict[float, float] = {}
    for column in zip(*coarse, strict=False):
        numbers = [cell for cell in column if isinstance(cell, float) and math.isfinite(cell)]
        decimals = max((len(f"{number:.12f}".rstrip("0").partition(".")[2]) for number in numbers), default=0)
        # Too few digits would confirm almost anything: 0.46 rounds to 0.5, and 12.6 to 13.
        least = 10 ** (1 - decimals) if decimals else 100
        if any(abs(number) >= least for number in numbers):
            margins |= dict.fromkeys(numbers, 0.5 * 10**-decimals * (1 + _TOLERANCE))
    ranked = sorted(margins)

    def rounded(cell: Any) -> Any:
        if not isinstance(cell, float):
            return cell
        place = bisect_left(ranked, cell)
        near = sorted(ranked[max(0, place - 1) : place + 1], key=lambda number: abs(number - cell))
        return next((number for number in near if abs(number - cell) <= margins[number]), cell)

    return [list(map(rounded, row)) for row in rows]


def _are_numbers(*results: Rows) -> bool:
    """Numbers come from a document's tables. As spans, 1.5 and -15 would be the same."""
    return all(isinstance(cell, int | float) for rows in results for row in rows for cell in row)


def _joined(rows: Rows) -> str:
    return " ".join(str(cell) for row in rows for cell in row)


def _text_tokens(text: str) -> list[str]:
    bare = text.casefold().translate(str.maketrans("", "", string.punctuation))
    return [
        word
        for word in re.findall(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+", bare)
        if word not in ("a", "an", "the")
    ]


def _comparable(cell: Any) -> _Cell:
    if cell is None:
        return (0, 0.0, "")
    if not isinstance(cell, int | float | Decimal):
        return (2, 0.0, str(cell).strip().casefold())
    exact = Decimal(cell) if isinstance(cell, int) and abs(cell) > sys.float_info.max else cell
    return (1, float(exact), "") if math.isfinite(exact) else (3, 0.0, str(exact))


def _close(left: _Row, right: _Row) -> bool:
    return all(
        a[::2] == b[::2] and math.isclose(a[1], b[1], rel_tol=_TOLERANCE)
        for a, b in zip(left, right, strict=True)
    )


def _distinct(rows: list[_Row]) -> int:
    """Finer than the tolerance, or neighbouring long identifiers would count as one."""
    return len({tuple((kind, f"{number + 0.0:.9g}", text) for kind, number, text in row) for row in rows})


def _covered(rows: set[_Row], others: set[_Row]) -> bool:
    """Each row is close to one of the others. Sorting both would not do: rounding reorders ties."""
    if rows <= others:
        return True
    columns = list(zip(*others, strict=True))
    key = itemgetter(max(range(len(columns)), key=lambda index: len(set(columns[index]))))
    ranked = sorted(others, key=key)

    def near(row: _Row) -> list[_Row]:
        kind, number, text = key(row)
        margin = 2 * _TOLERANCE * abs(number)
        start = bisect_left(ranked, (kind, number - margin, text), key=key)
        return ranked[start : bisect_right(ranked, (kind, number + margin, text), key=key)]

    return all(any(_close(row, other) for other in near(row)) for row in rows - others)


def _equal(left: list[_Column], right: list[_Column], ordered: bool) -> bool:
    ours, theirs = zip(*left, strict=True), zip(*right, strict=True)
    if ordered:
        return all(map(_close, ours, theirs))
    one, other = set(ours), set(theirs)
    return _covered(one, other) and _covered(other, one)


def _columns(rows: list[_Row]) -> list[_Column]:
    """Sorted by their values, so that the first order tried is nearly always the one that fits."""
    values = [sorted(column) for column in zip(*set(rows), strict=True)]
    return [column for _, column in sorted(zip(values, zip(*rows, strict=True), strict=True))]


def _columns_match(left: list[_Column], right: list[_Column], ordered: bool) -> bool:
    """Places the left columns one by one, and drops an order as soon as the rows so far differ."""
    orders: list[list[int]] = [[]]
    for _ in range(_PLACEMENTS_TRIED):
        if not orders:
            break
        order = orders.pop()
        if not _equal([left[index] for index in order], right[: len(order)], ordered):
            continue
        if len(order) == len(right):
            return True
        # Identical columns are interchangeable, so one of each is enough.
        unused = {left[index]: index for index in reversed(range(len(left))) if index not in order}
        orders += [[*order, index] for index in unused.values()]
    return False
