"""Compares a model's sentence with the result that it is about."""

import math
import re

from evolve.answers import Rows
from evolve.catalog import Catalog

_NUMBER = re.compile(r"\d(?:[\d,]*\d)?(?:\.\d+)?")
_FEW_CELLS = 5
# A number may be said in thousands, ten thousands, millions and so on.
_SCALES = (1e-3, 1e-4, 1e-6, 1e-8, 1e-9)


def states(catalog: Catalog, sentence: str, rows: Rows) -> bool:
    """Whether the sentence gives every value of a small result, or any of a larger one."""
    cells = [cell for row in rows for cell in row if cell is not None]
    linked = _linked(catalog, sentence)
    found = (_is_stated(cell, sentence, linked) for cell in cells)
    return all(found) if len(cells) <= _FEW_CELLS else any(found)


def is_supported(catalog: Catalog, sentence: str, question: str, rows: Rows) -> bool:
    """Whether the sentence states the result, and no number that the question and the rows lack."""
    cells = [cell for row in rows for cell in row if cell is not None]
    known = [len(rows), *(n for text in (question, *map(str, cells)) for n, _ in _spelt(text))]
    known += [100 * abs(cell) for cell in cells if isinstance(cell, float) and "%" in sentence]
    invented = any(not any(_near(*stated, value) for value in known) for stated in _spelt(sentence))
    return not invented and states(catalog, sentence, rows)


def contradicts(catalog: Catalog, sentence: str, rows: Rows) -> bool:
    """Whether it gives figures, and none of them is the result's. A 0 or 1 may be said as no or yes."""
    figures = [cell for row in rows[:_FEW_CELLS] for cell in row if isinstance(cell, int | float)]
    if len(rows) > 1 or not _spelt(sentence) or not figures or {0, 1} & set(figures):
        return False
    linked = _linked(catalog, sentence)
    return not any(_is_stated(cell, sentence, linked) for cell in figures)


def _linked(catalog: Catalog, sentence: str) -> list[object]:
    """Numbers in words, and dates as people write them."""
    return [value for mention in catalog.values.mentions(sentence) for value in mention.values.values()]


def _is_stated(cell: object, sentence: str, linked: list[object]) -> bool:
    if isinstance(cell, bool) or cell in linked:
        return True
    if isinstance(cell, int | float):
        is_share = isinstance(cell, float) and bool(re.search("%|％|percent|per cent", sentence))
        scales = [1, *[100] * is_share, *(each for each in _SCALES if abs(cell) * each >= 1)]
        return any(_near(*stated, abs(cell) * scale) for stated in _spelt(sentence) for scale in scales)
    # A moment is stated by its day.
    text = re.sub(r"^(\d{4}-\d\d-\d\d)[ T]\d\d:.*", r"\1", str(cell))
    return text in linked or text.casefold() in sentence.casefold()


def _near(number: float, decimals: int, value: float) -> bool:
    return math.isclose(number, value, abs_tol=0.51 * 10**-decimals)


def _spelt(text: str) -> list[tuple[float, int]]:
    """Each number, with how many decimals it has."""
    return [(float(n.replace(",", "")), len(n.partition(".")[2])) for n in _NUMBER.findall(text)]
