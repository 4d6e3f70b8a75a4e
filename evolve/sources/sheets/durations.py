"""Lengths of time as people type them, and how to tell them from times of day."""

import re

from evolve.sources.sheets.grid import EXACT

CLOCK = re.compile(r"(-?)([0-9]{1,5}):([0-5][0-9])(?::([0-5][0-9]))?(\.[0-9]+)?")
_AMOUNT = r"(?:([0-9]{1,6}(?:\.[0-9]+)?) ?(?:%s),? ?)?"
_WORDED = re.compile(
    "(?i)(?:PT)?"
    + "".join(_AMOUNT % w for w in ("h|hrs?|hours?|小时", "m|mins?|minutes?|分钟?", "s|secs?|seconds?|秒"))
)
SECONDS = {"hours": 3600, "minutes": 60}


def _any_of(words: str, chinese: str = "(?!)") -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{'|'.join(words.split())})s?(?![a-z])|{chinese}")


_LENGTH = _any_of(
    "duration spent hours hrs minutes mins elapsed length worked taken logged billed billable overtime total "
    "runtime downtime uptime playtime running lap pace split delay wait waiting effort estimate estimated "
    "travel driving prep cook cooking response resolution handling talk sleep dauer",
    "时长|用时|耗时|工时",
)
TIME_OF_DAY = _any_of(
    "start started begin end ended finish open opening close closing arrival arrive departure depart "
    "from until at clock",
    "开始|结束",
)
_SHORT = _any_of("song track artist album lap pace split call video clip minutes min mm:ss m:ss")
_LONG = _any_of("hours hrs hh:mm h:mm")


def seconds_in(text: str, unit: str = "hours") -> float | None:
    """`unit` is that of the first part of `1:30`, which may be an hour and a half or a minute and a half."""
    if text.startswith(EXACT):
        number, _, held = text[1:].partition(" ")
        return float(number) * SECONDS[held] if held in SECONDS else None
    if clock := CLOCK.fullmatch(text):
        sign, first, second, third, fraction = clock.groups("")
        size = 3600 if third else 60 if fraction else SECONDS[unit]
        total = (int(first) + int(second) / 60) * size + int(third or 0) + float(fraction or 0)
        return -total if sign else total
    if text and (worded := _WORDED.fullmatch(text)):
        hours, minutes, seconds = map(float, worded.groups("0"))
        return hours * 3600 + minutes * 60 + seconds
    return None


def duration_unit(name: str, values: list[str], context: str) -> str:
    """The unit in which to give a column of durations, or nothing if it is not one.

    `context` holds the names of its table and of the other columns.
    """
    if any(seconds_in(value) is None and value != "0" for value in values):
        return ""
    name, clocks = _spaced(name), [clock for value in values if (clock := CLOCK.fullmatch(value))]
    held = any(value[0] == EXACT for value in values)
    # Alone, "5m" may be metres or millions.
    worded = any(not CLOCK.fullmatch(v) and re.search(r"(?i)h|min|sec|m.*s|[时分]", v) for v in values)
    named = bool(clocks and _LENGTH.search(name) and not TIME_OF_DAY.search(name))
    # A score or a verse looks the same, so the heading must at least speak of time.
    past_a_day = any(clock[1] or int(clock[2]) > 24 or clock[5] for clock in clocks)
    timed = re.search("time|时间", name) and not TIME_OF_DAY.search(name)
    if not (held or worded or named or (timed and (past_a_day or _SHORT.search(_spaced(context))))):
        return ""
    if _LONG.search(name) or held:
        return "hours"
    if not clocks:
        return "hours" if any(re.search("(?i)h|小时", value) for value in values) else "minutes"
    short = _SHORT.search(f"{name} {_spaced(context)}") or any(c[5] and not c[4] for c in clocks)
    return "minutes" if short else "hours"


def _spaced(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
