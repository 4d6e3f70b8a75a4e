"""Checks that each figure in a sentence is in the results that the sentence cites."""

import re
from collections.abc import Iterable

from evolve.sources.protocol import Cell

_DATE = re.compile(r"\d{4}-\d\d(?:-\d\d)?")
_FIGURE = re.compile(
    r"(?P<digits>\d+(?:,\d{3})*(?:\.\d+)?|(?<!\w)\.\d+) ?"
    r"(?P<scale>%|(?:k|m|bn|thousand|million|billion)\b|[万亿])?",
    re.IGNORECASE,
)
_SCALES = {
    "k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "bn": 1e9, "billion": 1e9, "万": 1e4, "亿": 1e8,
}  # fmt: skip


def unfounded(sentence: str, cells: Iterable[Cell]) -> list[str]:
    """The figures that no cell gives, however it is rounded. Signs are left to words such as "fell"."""
    cells = list(cells)
    texts = [cell for cell in cells if isinstance(cell, str)]
    numbers = [abs(cell) for cell in cells if isinstance(cell, int | float) and not isinstance(cell, bool)]
    # A date or a name may hold a number, as "2031-04" and "Route 66" do.
    named = {_value(match["digits"]) for text in texts for match in _FIGURE.finditer(text)}
    missing = [day for day in _DATE.findall(sentence) if not any(day in text for text in texts)]
    for match in _FIGURE.finditer(_DATE.sub(" ", sentence)):
        said, scale = _value(match["digits"]), (match["scale"] or "").lower()
        slack = 0.5 * 10 ** -len(match["digits"].partition(".")[2]) * (1 + 1e-9)
        factors = (1, 0.01) if scale == "%" else (_SCALES.get(scale, 1),)
        is_given = any(abs(number / factor - said) <= slack for number in numbers for factor in factors)
        is_quoted = any(match[0].strip() in text for text in texts) if scale else said in named
        if not (is_given or is_quoted):
            missing.append(match[0].strip())
    return missing


def _value(digits: str) -> float:
    return float(digits.replace(",", ""))
