"""Dates as people type them. Nothing that is absent is filled in, so `March 2024` is not a date."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from itertools import pairwise

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:end]: n for n, name in enumerate(_MONTHS.split(), 1) for end in (3, 4, None)}
_DAY, _NAME, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<name>[a-z]{3,9})\.?", r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>z|utc|[-+]\d\d(?::?\d\d)?)?)?"
)
_SPELLINGS = [
    re.compile(rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{day}{_TIME}")
    for day in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        rf"(?P<first>\d\d?)(?P<mark>[-/])(?P<other>\d\d?)(?P=mark){_YEAR}",
        r"(?P<first>\d\d?)\.(?P<other>\d\d?)\.(?P<year>\d{4})",
        rf"(?P<first>\d\d)\.(?P<other>\d\d)\.{_YEAR}",
        r"(?P<year>\d{4}) ?年 ?(?P<month>\d\d?) ?月 ?(?P<day>\d\d?) ?[日号]?",
        rf"{_DAY}\.?[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
        rf"{_NAME}[- ]{_DAY}(?:, ?|[- ]){_YEAR}",
    )
]


def parse_date(text: str, day_first: bool = True) -> datetime | None:
    """A time with a zone keeps its offset. Years of two digits fall between 1969 and 2068."""
    text = text.lower()
    match = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    if not match:
        return None
    part = match.groupdict("")
    if "first" in part:
        part["day"], part["month"] = (part["first"], part["other"])[:: 1 if day_first else -1]
    month = _MONTH_NUMBERS.get(part["name"], 0) if "name" in part else int(part["month"])
    year, hour = int(part["year"]), int(part["hour"] or 0)
    if len(part["year"]) == 2:
        year += 1900 if year >= 69 else 2000
    if part["half"]:
        hour = hour % 12 + (12 if part["half"] == "pm" else 0)
    clock = (
        hour,
        int(part["minute"] or 0),
        int(part["second"] or 0),
        int(part["fraction"].ljust(6, "0")[:6]),
    )
    try:
        moment = datetime(year, month, int(part["day"]), *clock)
        if part["zone"]:
            zone = "Z" if part["zone"].isalpha() else part["zone"]
            moment = datetime.fromisoformat(moment.isoformat() + zone)
            moment.astimezone(UTC)  # In the first or last day of the calendar, this overflows.
    except (ValueError, OverflowError):
        return None
    return moment


def are_of_one_place(moments: Iterable[datetime]) -> bool:
    """Whether the times share one offset, or two that take turns as summer and winter time do."""
    zoned = [moment for moment in moments if moment.tzinfo]
    offsets = {moment.utcoffset() or timedelta() for moment in zoned}
    if len(offsets) != 2 or max(offsets) - min(offsets) != timedelta(hours=1):
        return len(offsets) < 2
    changes = [b for a, b in pairwise(sorted(zoned)) if a.utcoffset() != b.utcoffset()]
    return all(later - earlier > timedelta(days=28) for earlier, later in pairwise(changes))


def parse_date_number(text: str) -> datetime | None:
    """20240131, or a spreadsheet's count of days."""
    if re.fullmatch(r"(19|20)\d{6}", text):
        return parse_date(f"{text[:4]}-{text[4:6]}-{text[6:]}")
    if re.fullmatch(r"[1-6]\d{4}(\.\d+)?", text):
        return datetime(1899, 12, 30) + timedelta(seconds=round(float(text) * 86400))
    return None
