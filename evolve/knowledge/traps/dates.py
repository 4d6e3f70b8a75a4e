"""Finds dates that are not written as ISO dates: counted, run together, or as people type them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from evolve.knowledge.traps import date_sql
from evolve.knowledge.traps.cells import Cells, Mend, is_placeholder, some
from evolve.sources.protocol import Cell
from evolve.sources.sheets.dates import are_of_one_place, parse_date, parse_date_number
from evolve.sources.survey.names import words
from evolve.sources.survey.roles import names_a_code, names_a_quantity

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?(?P<offset>Z| ?[-+]\d\d:?\d\d)?")
_DAY_OR_MONTH_FIRST = re.compile(r"\d\d?[-/.]\d")
_SAYS_WHEN = {"date", "datetime", "time", "timestamp", "ts", "dt", "epoch", "unix", "unixtime", "dob", "day"}
_ENDS_WHEN = {
    "at",
    "on",
    "when",
    "since",
    "until",
    "from",
    "to",
    "start",
    "end",
    "due",
    "born",
    "deadline",
    "expiry",
}
# A participle names an event, unless it is one of these, which name an amount.
_AMOUNTS = """
    earned owed billed charged invoiced budgeted raised saved collected estimated expected projected allocated
    used consumed produced generated transferred borrowed donated invested refunded insured covered travelled
    traveled speed seed need feed bed red weighted adjusted combined fixed funded awarded requested
"""
_FEW_VALUES = 4
_UNIX = datetime(1970, 1, 1)
_UNIX_RANGE = (3e8, 2.6e9)
_SERIAL_RANGE = (20_000, 60_000)
_RECENT_SERIALS = (40_000, 50_000)


@dataclass(frozen=True)
class _Counted:
    how: str
    sql: str
    moment: Callable[[float], datetime | None]
    timed: bool
    unmistakable: bool = False


def mend_dates(cells: Cells, order: bool | None = None) -> Iterator[Mend]:
    """`order` says whether the table's other dates have the day first, if they settle that."""
    if not cells.present:
        return
    if all(re.fullmatch(r"-?\d+(\.\d+)?", text) for text in cells.present):
        yield from _counted(cells)
    elif all(map(_ISO.fullmatch, cells.present)):
        yield from _iso(cells)
    elif orders := day_orders(cells):
        if len(orders) > 1 and order is not None:
            orders = [order]
        yield from (_typed(cells, day_first, len(orders) > 1) for day_first in orders)


def day_orders(cells: Cells) -> list[bool]:
    """For each way in which all the values are dates, whether the day comes first. Alike ways count once."""
    fitting = [first for first in (True, False) if all(parse_date(text, first) for text in cells.present)]
    differ = len(fitting) > 1 and [t for t in cells.present if parse_date(t) != parse_date(t, False)]
    dotted = differ and all(re.match(r"\d+\.", text) for text in differ)
    return fitting if differ and not dotted else fitting[:1]


def settled_order(cells: Cells) -> bool | None:
    """Whether the day comes first, if the values prove one order."""
    typed = [text for text in cells.present if _DAY_OR_MONTH_FIRST.match(text)]
    fitting = [first for first in (True, False) if typed and all(parse_date(text, first) for text in typed)]
    return fitting[0] if len(fitting) == 1 else None


def _written(moment: datetime | None, timed: bool) -> Cell:
    if moment is None:
        return None
    return moment.isoformat(" ") if timed else moment.date().isoformat()


def _iso(cells: Cells) -> Iterator[Mend]:
    offsets = sorted({match["offset"] or "" for text in cells.present if (match := _ISO.fullmatch(text))})
    moments = [moment for text in cells.present if (moment := parse_date(text))]
    is_zoned = not {"", "Z"}.intersection(offsets) and any(moment.utcoffset() for moment in moments)
    local = is_zoned and are_of_one_place(moments)
    if not (local or cells.placeholders):
        return
    dropped = offsets if local else []
    timed = any(len(text) > len("2000-01-01") for text in cells.present)

    def expected(value: Cell) -> Cell:
        text = str(value).strip()
        for offset in dropped:
            text = text.removesuffix(offset).replace("T", " ")
        return None if is_placeholder(text) else text

    text = f"{cells.path} holds dates, and has {some(cells.placeholders)} where one is missing."
    if local:
        text = f"The times in {cells.path} keep their own days and hours, at {' and '.join(offsets)}."
    yield Mend("dates", text, date_sql.iso(cells, dropped, timed), expected)


def _typed(cells: Cells, day_first: bool, in_doubt: bool) -> Mend:
    timed = any(":" in text for text in cells.present)
    either_way = any(map(_DAY_OR_MONTH_FIRST.match, cells.present))
    order = f", with the {'day' if day_first else 'month'} first" if either_way else ""
    mend = Mend(
        f"dates, {'day' if day_first else 'month'} first" if in_doubt else "dates",
        f"{cells.path} holds dates such as {some(cells.present[:1])}{order}.",
        date_sql.typed(cells, day_first, timed),
        lambda value: _written(parse_date(str(value).strip(), day_first), timed),
    )
    if in_doubt:
        one, other = (
            sorted(str(_written(parse_date(text, first), False)) for text in cells.present)
            for first in (day_first, not day_first)
        )
        mend.doubt = f"They run from {one[0]} to {one[-1]} if so, and from {other[0]} to {other[-1]} if not."
    return mend


def _counted(cells: Cells) -> Iterator[Mend]:
    """Programs write 0 or -1 where they have no date."""
    numbers = sorted(number for text in cells.present if (number := float(text)) not in (0, -1))
    name, said = cells.column.name, words(cells.column.name)
    named = (
        not _SAYS_WHEN.isdisjoint(said) or said[-1] in _ENDS_WHEN or said[-1].endswith(("date", "timestamp"))
    )
    if not numbers or names_a_quantity(name) or (names_a_code(name) and not named):
        return
    event = said[-1].endswith("ed") and said[-1] not in _AMOUNTS.split()
    if not (way := _way(cells, numbers, named)) or not (named or event or way.unmistakable):
        return

    def expected(value: Cell) -> Cell:
        missing = is_placeholder(text := str(value)) or float(text) in (0, -1)
        return None if missing else _written(way.moment(float(text)), way.timed)

    mend = Mend("dates", f"{cells.path} holds dates, as {way.how}.", way.sql, expected)
    if not named and len(numbers) < _FEW_VALUES:
        low, high = numbers[0], numbers[-1]
        mend.doubt = (
            f"They run from {expected(low)} to {expected(high)} if so, or from {low:.0f} to {high:.0f}."
        )
    yield mend


def _way(cells: Cells, numbers: list[float], named: bool) -> _Counted | None:
    low, high, whole = numbers[0], numbers[-1], all(number.is_integer() for number in numbers)
    if whole and low >= 19_000_101 and all(parse_date_number(f"{number:.0f}") for number in numbers):
        # Serial numbers that happen to start like a date do not pass from one month to another.
        months = len({number // 100 for number in numbers})
        sql = date_sql.run_together(cells)
        return _Counted(
            "year, month and day run together",
            sql,
            lambda n: parse_date_number(f"{n:.0f}"),
            False,
            months > 2,
        )
    scale = next((each for each in (1, 10**3, 10**6, 10**9) if high < _UNIX_RANGE[1] * each), 0)
    if scale and low >= _UNIX_RANGE[0] * scale:
        unit = {1: "", 10**3: "milli", 10**6: "micro", 10**9: "nano"}[scale]
        timed = any(number % (86_400 * scale) for number in numbers)
        sql = date_sql.since_1970(cells, scale, timed)
        return _Counted(
            f"{unit}seconds since 1970", sql, lambda n: _UNIX + timedelta(seconds=n // scale), timed
        )
    first, last = _SERIAL_RANGE if "date" in words(cells.column.name) else _RECENT_SERIALS
    # Under a name such as `time`, these may be seconds.
    if first <= low and high < last and (whole or named) and words(cells.column.name)[-1] != "time":
        sql = date_sql.spreadsheet_days(cells, not whole)
        return _Counted("a spreadsheet's count of days", sql, _from_serial, not whole)
    return None


def _from_serial(days: float) -> datetime:
    return datetime(1899, 12, 30) + timedelta(seconds=int(days * 86_400 + 0.5))
