"""Puts a number that a question gives with a unit into the unit of each column."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from evolve.language.words import spoken
from evolve.prompts import Prompts
from evolve.sources.protocol import Column

PERCENT, MONEY, TIME = "percent", "money", "time"

# Above 1, a column may hold fractions such as a growth of 140%, or small percentage points.
_SURELY_FRACTIONS, _MAYBE_FRACTIONS = 1, 3
RANGE = r"(?:and|to|or|[-–])"


class Unit(NamedTuple):
    """A unit of measure, and its size among the units of its dimension."""

    name: str
    dimension: str
    size: float


class Units:
    """Knows the unit of each numeric column, from the notes that hold or else from its name."""

    def __init__(self, columns: Mapping[str, Column], prompts: Prompts) -> None:
        self._spelt = {
            word.strip(): Unit(words.partition(",")[0], dimension, size)
            for dimension, units in prompts["words.units"].items()
            for size, words in units
            for word in words.split(",")
        }
        self.columns = {
            name: column
            for name, column in columns.items()
            if column.type in ("integer", "real") and column.role not in ("key", "year", "date")
        }
        self.of = {name: unit for name, column in self.columns.items() if (unit := self._of(column))}
        """The unit of each column that has one."""
        # One letter after a number may as well be a scale, as in "5m".
        words = sorted((w for w in self._spelt if len(w) > 1 or not w.isascii() or not w.isalpha()), key=len)
        spellings = "|".join(map(re.escape, reversed(words)))
        self._after = re.compile(rf"(\s*{RANGE}\s*[\d.,]+)?[ -]?({spellings})(?![a-z])", re.IGNORECASE)
        self._before = re.compile(rf"([$€£¥])\s*(?:[\d.,]+\s*{RANGE}\s*)?$")

    def beside(self, question: str, start: int, end: int) -> tuple[Unit | None, int]:
        """The unit of the number there, and where the two end. The ends of a range may share one."""
        if match := self._after.match(question, end):
            return self._spelt.get(match[2].lower()), end if match[1] else match.end()
        match = self._before.search(question, max(0, start - 30), start)
        return self._spelt.get(match[1]) if match else None, end

    def measures(self, dimension: str) -> bool:
        """Whether some column may hold such an amount. Shares and money often come with no unit."""
        return dimension in (PERCENT, MONEY) or any(unit.dimension == dimension for unit in self.of.values())

    def converted(self, number: float, unit: Unit) -> tuple[dict[str, float], frozenset[str]]:
        """The number for each column that holds it otherwise, and the columns where that is in doubt."""
        values, unfit = {}, set()
        for name, column in self.columns.items():
            factor, is_sure = self._factor(unit, column, self.of.get(name))
            if factor != 1:
                value = float(f"{number * factor:.15g}")
                values[name] = int(value) if value.is_integer() else value
            if not is_sure:
                unfit.add(name)
        return values, frozenset(unfit)

    def _factor(self, unit: Unit, column: Column, own: Unit | None) -> tuple[float, bool]:
        if own and own.dimension != unit.dimension:
            return 1, False
        if unit.dimension == PERCENT and not column.unit:
            ends = [abs(each) for each in (column.low, column.high) if isinstance(each, int | float)]
            if column.type == "real" and ends and max(ends) <= _MAYBE_FRACTIONS:
                is_sure = max(ends) <= _SURELY_FRACTIONS
                # Its name may say "percent" either way.
                return (0.01, not own) if is_sure else (1 if own else 0.01, bool(own))
        if own is None:
            return 1, unit.dimension == PERCENT or (unit.dimension == MONEY and unit.size == 1)
        is_other_currency = unit.dimension == MONEY and unit.size == own.size and unit != own
        return unit.size / own.size, not is_other_currency

    def _of(self, column: Column) -> Unit | None:
        if column.unit:
            return self._spelt.get(column.unit.lower()) or self._spelt.get(column.unit[-1:].strip("gmhs"))
        bracketed = re.search(r"[(\[](?:in )?([^()\[\]]+)[)\]]$", column.name.lower())
        first, *rest = spoken(column.name).split() or [""]
        # "Day" and "min" are seldom units where they stand alone or first, and "per hour" makes a rate.
        words = [] if "per" in rest else [*rest[-1:], *([first] if first.endswith("s") else [])]
        said = [bracketed[1]] if bracketed else [word for word in words if len(word) > 1 and word != "min"]
        return next(filter(None, map(self._spelt.get, said)), None)
