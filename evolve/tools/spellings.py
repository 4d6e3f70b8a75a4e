"""Reads a date, a month, a year or a period as people usually spell it."""

import re
from contextlib import suppress
from datetime import date, datetime

from evolve.catalog import Catalog
from evolve.linking.periods import Period
from evolve.sources.protocol import Cell

EXAMPLES = {
    "date": "a date, such as 2031-05-17",
    "month": "a month, such as 2031-05",
    "year": "a year, such as 2031",
    "period": "a period, such as Q2 2031, or 2031-04-01/2031-07-01, which ends before its second day",
}
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})")


def read_time(catalog: Catalog, domain: str, text: str) -> Cell:
    """Its value in one of the domains of `EXAMPLES`. None if it has no such meaning, or several."""
    text = text.strip()
    if domain == "date" and re.match(r"\d{4}-\d\d-\d\d[ T]\d", text):
        with suppress(ValueError):
            return datetime.fromisoformat(text).isoformat(" ")
        return None
    with suppress(ValueError, OverflowError):
        if period := _in_figures(text):
            return period.values.get(domain) if period.first < period.after else None
        whole = (m for m in catalog.values.mentions(text) if (m.start, m.end) == (0, len(text)))
        return next((m.values[domain] for m in whole if domain in m.values and not m.lacks_year), None)
    return None


def _in_figures(text: str) -> Period | None:
    if re.fullmatch(r"\d{4}-\d\d-\d\d/\d{4}-\d\d-\d\d", text):
        return Period.of("period", text)
    if re.fullmatch(r"\d{4}", text):
        return Period.of("year", text)
    if match := re.fullmatch(r"(\d{4})[-/](\d\d?)|(\d\d?)[-/](\d{4})", text):
        return Period.around(date(int(match[1] or match[4]), int(match[2] or match[3]), 1), "month")
    if match := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(\d{4})(\d\d)(\d\d)", text):
        return Period.around(date(*map(int, filter(None, match.groups()))), "day")
    if match := _DAY_AND_MONTH.fullmatch(text):
        month, day = sorted((int(match[1]), int(match[3])))
        if month != day <= 12:
            raise ValueError("either number may be the month")
        return Period.around(date(int(match[4]), month, day), "day")
    return None
