"""Today's date, as a question or a campaign sees it. No other code reads the calendar."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import date

from evolve.errors import InputError

Day = date | str | None
"""A date, or its ISO spelling. None leaves today as it is."""

_YEARS = range(1000, 9000)
_fixed: ContextVar[date | None] = ContextVar("today", default=None)


def today() -> date:
    return _fixed.get() or date.today()


@contextmanager
def on(day: Day) -> Iterator[None]:
    """Within this block it is that day, even past midnight."""
    token = _fixed.set(checked(day) or today())
    try:
        yield
    finally:
        _fixed.reset(token)


def checked(day: Day) -> date | None:
    if day is None:
        return None
    try:
        found = date.fromisoformat(day.isoformat()[:10] if isinstance(day, date) else day.strip())
    except (ValueError, AttributeError):
        found = date.min
    if found.year not in _YEARS:
        raise InputError(f"today must be a date such as 2031-05-17, and not {day!r}.")
    return found
