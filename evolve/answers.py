"""When two results are the same answer."""

import math
import re
import string
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

Rows = Sequence[Sequence[Any]]
_Cell = tuple[int, float, str]

_TOLERANCE = 1e-6
_COLUMN_ORDERS_TRIED = 720


def is_empty(rows: Rows) -> bool:
    """No rows, or nothing but NULL and blank text, as a sum over no rows gives."""
    return all(cell is None or cell == "" for row in rows for cell in row)


def same_rows(found: Rows, known: Rows, ordered: bool = False) -> bool:
    """Equal as sets of rows (as sequences if `ordered`), under one order of the columns."""
    if is_empty(found) or is_empty(known) or len({len(row) for row in (*found, *known)}) != 1:
        return False
    left = [tuple(map(_comparable, row)) for row in found]
    right = [tuple(map(_comparable, row)) for row in known]
    for _, order in zip(range(_COLUMN_ORDERS_TRIED), _column_orders(left, right), strict=False):
        if _equal([tuple(row[index] for index in order) for row in left], right, ordered):
            return True
    return False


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
    if isinstance(cell, int | float):
        return (1, cell, "")
    return (2, 0.0, str(cell).strip().casefold())


def _close(left: _Cell, right: _Cell) -> bool:
    return left[::2] == right[::2] and math.isclose(left[1], right[1], rel_tol=_TOLERANCE)


def _rounded(row: tuple[_Cell, ...]) -> tuple[_Cell, ...]:
    return tuple((kind, float(f"{number:.9g}"), text) for kind, number, text in row)


def _equal(left: list[tuple[_Cell, ...]], right: list[tuple[_Cell, ...]], ordered: bool) -> bool:
    if not ordered:
        left, right = sorted(set(map(_rounded, left))), sorted(set(map(_rounded, right)))
    return len(left) == len(right) and all(
        _close(a, b) for one, other in zip(left, right, strict=True) for a, b in zip(one, other, strict=True)
    )


def _column_orders(left: list[tuple[_Cell, ...]], right: list[tuple[_Cell, ...]]) -> Iterator[list[int]]:
    """Orders of the left columns in which each holds the same values as its right counterpart."""
    width = len(left[0])
    fitting = [
        [i for i in range(width) if width == 1 or _equal([r[i : i + 1] for r in left], column, False)]
        for column in ([row[j : j + 1] for row in right] for j in range(width))
    ]

    def extend(order: list[int]) -> Iterator[list[int]]:
        if len(order) == width:
            yield order
            return
        for index in fitting[len(order)]:
            if index not in order:
                yield from extend([*order, index])

    if all(fitting):
        yield from extend([])
