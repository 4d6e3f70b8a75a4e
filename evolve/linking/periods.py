"""Reads the periods that must be worked out: quarters, and times that are counted from today."""

import calendar
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Self

from evolve.prompts import Prompts
from evolve.sources.protocol import Cell, Column

_DAY = timedelta(1)
_DAYS = {"day": 1, "week": 7}
_MONTHS = {"month": 1, "quarter": 3, "half": 6, "year": 12}


@dataclass(frozen=True)
class Period:
    """A run of whole days."""

    first: date
    after: date
    """The day after its last."""

    @classmethod
    def around(cls, day: date, unit: str, later: int = 0) -> Self:
        """The week, month or other unit that holds a day, or a later one. Monday starts a week."""
        if unit in _DAYS:
            first = day - timedelta(day.weekday() * (unit == "week"))
        else:
            first = day.replace(month=day.month - (day.month - 1) % _MONTHS[unit], day=1)
        return cls(shifted(first, unit, later), shifted(first, unit, later + 1))

    @classmethod
    def of(cls, domain: str, value: Cell) -> Self:
        """The period of a value of the domain `period`, `year`, `month` or `date`."""
        if domain == "period":
            return cls(*map(date.fromisoformat, str(value).split("/")))
        rest, unit = {"year": ("-01-01", "year"), "month": ("-01", "month"), "date": ("", "day")}[domain]
        return cls.around(date.fromisoformat(f"{value}{rest}"), unit)

    @property
    def last(self) -> date:
        return self.after - _DAY

    @property
    def unit(self) -> str:
        """Empty unless it is just one day, week, month, quarter, half or year."""
        return next((unit for unit in (*_DAYS, *_MONTHS) if self == self.around(self.first, unit)), "")

    @property
    def values(self) -> dict[str, Cell]:
        """What it is in each domain that can hold it."""
        whole: dict[str, dict[str, Cell]] = {
            "year": {"year": self.first.year},
            "month": {"month": str(self.first)[:7]},
            "day": {"date": str(self.first)},
        }
        return {**whole.get(self.unit, {}), "period": f"{self.first}/{self.after}"}

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first} to {self.last}"


@dataclass(frozen=True)
class Said:
    """A period, and the stretch of a question that says it."""

    start: int
    end: int
    period: Period
    lacks_year: bool = False


def shifted(day: date, unit: str, count: int) -> date:
    if unit in _DAYS:
        return day + timedelta(count * _DAYS[unit])
    year, month = divmod(12 * day.year + day.month - 1 + count * _MONTHS[unit], 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def covered(column: Column) -> Period | None:
    """From the first to the last day in a column of dates."""
    with suppress(ValueError, OverflowError):
        first, last = (date.fromisoformat(str(each)[:10]) for each in (column.low, column.high))
        return Period(first, last + _DAY) if column.role == "date" else None
    return None


class PeriodReader:
    """Finds periods by the patterns of `words.periods`, whose groups say how each is worked out."""

    def __init__(self, prompts: Prompts, numbers: Mapping[str, int]) -> None:
        words = prompts["words.periods"]
        self._meanings: dict[str, dict[str, str]] = {
            kind: {word.strip(): key for key, said in words[kind].items() for word in said.split(",")}
            for kind in ("unit", "step", "days", "nth", "part")
        }
        months = prompts["words.months"].split()
        self._meanings["month"] = {month: str(number) for number, month in enumerate(months, 1)}
        self._numbers = numbers
        choices = {
            kind: "|".join(sorted(each, key=len, reverse=True)) for kind, each in self._meanings.items()
        }
        choices["count"] = "|".join([r"\d{1,4}", *sorted(numbers, key=len, reverse=True)])
        choices["year"] = r"[12]\d{3}"

        def group(slot: re.Match[str]) -> str:
            return f"(?P<{slot[1]}>{choices[slot[1]]})"

        self._patterns = [
            (
                kind,
                re.compile(rf"(?<![a-z\d])(?:{re.sub(r'@([a-z]+)', group, each)})(?![a-z\d])", re.IGNORECASE),
            )
            for kind, patterns in words["patterns"].items()
            for each in patterns
        ]

    def read(self, question: str, today: date, latest: date) -> list[Said]:
        """Of those that overlap, the longest. One with no year is the last that began by the day `latest`."""
        kept: list[Said] = []
        for said in sorted(self._all(question, today, latest), key=lambda each: each.start - each.end):
            if not any(said.start < other.end and other.start < said.end for other in kept):
                kept.append(said)
        return kept

    def _all(self, question: str, today: date, latest: date) -> Iterator[Said]:
        for kind, pattern in self._patterns:
            for match in pattern.finditer(question):
                found = {name: text.casefold() for name, text in match.groupdict().items() if text}
                span = match.span("said" if found.pop("said", "") else 0)
                with suppress(ValueError, OverflowError, KeyError):
                    meant = {k: self._meanings[k][v] if k in self._meanings else v for k, v in found.items()}
                    if kind == "part":
                        lacks_year = meant.keys().isdisjoint(("year", "step"))
                        yield Said(*span, _part(meant, today, latest), lacks_year)
                    else:
                        yield Said(*span, self._from_today(kind, meant, today))

    def _from_today(self, kind: str, meant: dict[str, str], today: date) -> Period:
        unit, step = meant.get("unit", "day"), int(meant.get("step") or meant.get("days") or -1)
        count = int(self._numbers.get(said := meant.get("count", "1"), said))
        if kind == "so_far":
            return Period(Period.around(today, meant.get("unit", "year")).first, today + _DAY)
        if kind == "running":
            if not step:
                raise ValueError("it runs neither way")
            first, last = sorted((today, shifted(today, unit, step * count)))
            return Period(first, last + _DAY)
        return Period.around(today, unit, step * count)


def _part(meant: dict[str, str], today: date, latest: date) -> Period:
    """A numbered quarter or half of a year, or a named month."""
    unit = "month" if "month" in meant else meant.get("part", "quarter")
    nth, parts = int(meant.get("month") or meant["nth"]), 12 // _MONTHS[unit]
    year = int(meant.get("year") or (today.year + int(meant["step"]) if "step" in meant else latest.year))
    if nth > parts:
        raise ValueError("a year has no such part")
    period = Period.around(date(year, 1, 1), unit, (nth - 1) % parts)
    is_ahead = meant.keys().isdisjoint(("year", "step")) and period.first > latest
    return Period.around(period.first, unit, -parts) if is_ahead else period
