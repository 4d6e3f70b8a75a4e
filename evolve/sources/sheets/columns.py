"""Gives a column one type, where all of its values agree."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from evolve.sources.sheets.comments import MIXED_CURRENCIES, unit_comment
from evolve.sources.sheets.dates import are_of_one_place, parse_date, parse_date_number
from evolve.sources.sheets.durations import CLOCK, SECONDS, TIME_OF_DAY, duration_unit, seconds_in
from evolve.sources.sheets.grid import EXACT, excerpt
from evolve.sources.sheets.numbers import CURRENCY, parse_number
from evolve.sources.sheets.settings import SheetReading

MISSING = re.compile(r"(?i)[-–—.*?…/]+|n/?a|n\.a\.|nan|null|none|#n/a|#(div/0|value|ref|num|null)!|#name\?")
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,14})")
_NAMES_A_DATE = re.compile(r"(?i)(?<![a-z])(date|datum|fecha|dob)(?![a-z])|(?-i:[a-z]Date)|日期")
_YEAR_AND_MONTH = re.compile(r"(19|20)\d\d\.(0[1-9]|1[0-2])")
_SAME_CURRENCY = {"US$": "$", "USD": "$", "EUR": "€", "GBP": "£", "RMB": "CNY", "元": "CNY", "円": "JPY"}
_CODE = re.compile(r"\+?[0-9]+")


@dataclass
class Typed:
    """The type that a column gets, and how its values are written for it."""

    sql_type: str = "VARCHAR"
    spellings: dict[str, str] = field(default_factory=dict)
    """What each value becomes, if not itself. The empty string is NULL."""
    notes: list[str] = field(default_factory=list)
    comment: str = ""
    """What the database is to say of the column, such as its unit."""


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell proves: 1,5 does, and 1,500 does not."""
    readable = ([mark for mark in ".," if parse_number(cell, mark)] for cell in cells)
    return {marks[0] for marks in readable if len(marks) == 1}


def type_column(
    name: str, values: list[str], reading: SheetReading, marks: set[str], context: str = ""
) -> Typed:
    """Type a column of these distinct values, none empty.

    `marks` are its table's decimal marks, and `context` the names of that table and its columns.
    """
    wanted = reading.types.get(name)
    is_missing = MISSING.fullmatch if reading.missing is None else reading.missing.__contains__
    gaps = dict.fromkeys(filter(is_missing, values), "")
    present = [value for value in values if value not in gaps]
    typed = Typed()
    if wanted == "date":
        typed = _dates(present, reading, forced=True)
    elif wanted == "number":
        typed = _numbers(present, reading, marks, forced=True)
    elif wanted in SECONDS:
        typed = _durations(present, str(wanted))
    elif present and wanted is None:
        unit = duration_unit(name, present, context)
        typed = _durations(present, unit) if unit else _guess(name, present, reading, marks)
    if gaps and (typed.sql_type != "VARCHAR" or reading.missing):
        typed.spellings |= gaps
        if reading.missing is None:
            typed.notes.append(f"{_some(gaps)} read as empty (override: missing)")
    if typed.sql_type == "VARCHAR":
        typed.spellings |= {value: _shown(value) for value in present if value[0] == EXACT}
    return typed


def _shown(exact: str) -> str:
    """A workbook's number as text, with its unit where people write it."""
    number, _, unit = exact[1:].partition(" ")
    if unit in ("", "%"):
        return number + unit
    return f"{number} {unit}" if unit[-1].isalpha() else unit + number


def _durations(values: list[str], unit: str) -> Typed:
    seconds = {value: 0 if value == "0" else seconds_in(value, unit) for value in values}
    spellings = {value: f"{s / SECONDS[unit]:.15g}" for value, s in seconds.items() if s is not None}
    typed = Typed("DOUBLE", spellings, comment=unit_comment(unit))
    for value in [value for value in spellings if value[0] != EXACT][:1]:
        typed.notes.append(
            f"{excerpt(value)} is read as {float(spellings[value]):g} {unit} (override: types)"
        )
    return _without(typed, [value for value in values if value not in spellings])


def _guess(name: str, values: list[str], reading: SheetReading, marks: set[str]) -> Typed:
    if all(value.lower() in ("true", "false") for value in values):
        return Typed("BOOLEAN")
    is_time = "time" in name.lower() or TIME_OF_DAY.search(name.lower())
    if is_time and all(map(CLOCK.fullmatch, values)):  # As text, 9:30 would come after 10:15.
        return Typed(spellings={value: f"0{value}" for value in values if value[1] == ":"})
    sample = values[:: len(values) // 200 + 1]
    dates = sum(bool(parse_date(value) or parse_date(value, False)) for value in sample)
    counts = sum(bool(parse_date_number(value.lstrip(EXACT))) for value in sample)
    if dates * 2 > len(sample) or (dates + counts == len(sample) and (dates or _NAMES_A_DATE.search(name))):
        typed = _dates(values, reading)
        if dates or typed.sql_type != "VARCHAR":
            return typed
    if sum(bool(parse_number(value) or parse_number(value, ",")) for value in sample) * 2 < len(sample):
        return Typed()
    if len(values) > 1 and all(map(_YEAR_AND_MONTH.fullmatch, values)):
        return _as_text(f"{_some(values[:1])} looks like a month (override: types)")
    typed = _numbers(values, reading, marks)
    typed.notes += _doubts_of_numbers(values, typed.sql_type, sample if counts == len(sample) > 2 else [])
    return typed


def _doubts_of_numbers(values: list[str], sql_type: str, serials: list[str]) -> Iterator[str]:
    # Versions and section numbers: as numbers, these two would be one.
    known = set(values) if sql_type == "DOUBLE" else set()
    if twin := next((v for v in values if re.fullmatch(r"\d+\.[1-9]0", v) and v[:-1] in known), None):
        yield f"{twin!r} and {twin[:-1]!r} are read as the same number (override: types)"
    if serials and all("43000" < value.lstrip(EXACT) < "48000" for value in serials):
        yield f"read as numbers, but {_some(serials[:1])} may be a date's serial (override: types)"


def _as_text(cause: str) -> Typed:
    return Typed(notes=[f"kept as text, since {cause}"])


def _numbers(values: list[str], reading: SheetReading, marks: set[str], forced: bool = False) -> Typed:
    if all(map(_INTEGER.fullmatch, values)):
        return Typed("BIGINT")
    marked = [value for value in values if value[0] != EXACT and ("," in value or "." in value)]
    proven = decimal_marks(marked[:: len(marked) // 5000 + 1])
    decimal = reading.decimal or ("," if (proven or marks) == {","} else ".")
    typed, units, odd = _parsed_numbers(values, decimal, forced)
    if len(units) > 1 and any(value[0] == EXACT and value[-1] == "%" for value in values):
        return _partly_percent(values, reading, marks, forced)
    formatted = {value.partition(" ")[2] for value in values if value[0] == EXACT} - {"%", *SECONDS}
    if not forced and (refusal := _unfit_for_numbers(units, odd, formatted)):
        return refusal
    if marked and not reading.decimal:
        typed = _with_mark_noted(typed, marked[0], decimal, None if proven else marks)
    if (named := sorted(units - {""})) and typed.sql_type != "VARCHAR":
        how = "read as percentage points" if named == ["%"] else f"{_some(named)} taken off the numbers"
        typed.notes.append(f"{how} (override: types)")
        typed.comment = unit_comment(named[0]) if len(named) == 1 else ""
    return typed if typed.sql_type == "VARCHAR" else _without(typed, odd)


def _partly_percent(values: list[str], reading: SheetReading, marks: set[str], forced: bool) -> Typed:
    """A column in which only some cells have a percent format. The others may be fractions that lost it."""
    numbers = {value: number for value in values if (number := parse_number(value))}
    others = {value: number for value, number in numbers.items() if number.unit != "%"}
    if fractions := all(not unit and abs(float(text)) <= 1 for text, unit in others.values()):
        alike = {value: f"{EXACT}{float(number.text) * 100:.15g} %" for value, number in others.items()}
    else:
        alike = {v: f"{EXACT}{float(n.text) / 100:.15g}" for v, n in numbers.items() if v not in others}
    typed = _numbers([alike.get(value, value) for value in values], reading, marks, forced)
    if typed.sql_type != "VARCHAR":
        typed.spellings |= {value: typed.spellings[other] for value, other in alike.items()}
        if not fractions:
            typed.notes.append("percentages among other numbers are read as fractions (override: types)")
    return typed


def _parsed_numbers(values: list[str], decimal: str, forced: bool) -> tuple[Typed, set[str], list[str]]:
    """The column as numbers, the units that they come with, and the values that are not numbers."""
    typed, units, odd = Typed("BIGINT"), set(), []
    for value in values:
        number = parse_number(re.sub(r"^0+(?=\d)", "", value) if forced else value, decimal)
        if number is None:
            odd.append(value)
            continue
        # Exports write whole numbers as 3.0 where some are missing.
        if (text := number.text.removesuffix(".0")) != value:
            typed.spellings[value] = text
        if not _INTEGER.fullmatch(text):
            typed.sql_type = "DOUBLE"
        if number.unit or float(number.text):
            units.add(number.unit)
    if len(units - {""}) > 1:
        units = {_SAME_CURRENCY.get(unit, unit) for unit in units}
    return typed, units, odd


def _unfit_for_numbers(units: set[str], odd: list[str], formatted: set[str]) -> Typed | None:
    """The column as text, if some values are not numbers or their units would be lost.

    `formatted` are the currencies that cell formats gave, which may be any in the world.
    """
    named = sorted(units - {""})
    currencies = [unit for unit in named if unit in formatted or CURRENCY.fullmatch(unit)]
    if len(currencies) > 1:
        typed = _as_text(f"numbers come with {_some(named)} (override: types)")
        typed.comment = f"{MIXED_CURRENCIES}: {', '.join(currencies)}"
        return typed
    if odd and all(map(_CODE.fullmatch, odd)):
        return Typed()
    if odd:
        return _as_text(f"{_some(odd)} is not a number (override: types, missing)")
    if named and units != {"%"} and named != currencies:
        return _as_text(f"numbers come with {_some(named)} (override: types)")
    return None


def _with_mark_noted(typed: Typed, example: str, decimal: str, marks: set[str] | None) -> Typed:
    """Say how the decimal mark was guessed. `marks` are the table's, or None if the column proves its own."""
    shown = excerpt(example)
    if marks is None or marks == {"."} or parse_number(example) == parse_number(example, ","):
        if decimal == ",":
            typed.notes.append(f"read with a decimal comma, as in {shown} (override: decimal, types)")
    elif len(marks) > 1:
        return _as_text(f'{shown} is ambiguous: set decimal = "." or ","')
    elif marks or "," in example:
        read = typed.spellings.get(example, example)
        typed.notes.append(f"{shown} is ambiguous, and read as {read} (override: decimal)")
    return typed


def _dates(values: list[str], reading: SheetReading, forced: bool = False) -> Typed:
    moments = {value: parse_date(value, reading.dates != "month-first") for value in values}
    typed = Typed("DATE") if reading.dates else _settle_order(moments)
    if typed.sql_type == "VARCHAR":
        return typed
    counted = {v: parse_date_number(v.lstrip(EXACT)) for v, moment in moments.items() if not moment}
    odd = [value for value, moment in counted.items() if not moment]
    if odd and not forced:
        return _as_text(f"{_some(odd)} is not a date (override: types, missing)")
    if counted and not forced:
        typed.notes.append(f"numbers such as {_some(list(counted)[:1])} read as dates (override: types)")
    read = {value: moment for value, moment in (moments | counted).items() if moment}
    typed.notes += _doubts_of_dates(read, counted)
    if not are_of_one_place(read.values()):
        read = {value: moment.astimezone(UTC) if moment.tzinfo else moment for value, moment in read.items()}
        typed.notes.append("times of several zones are given in UTC (override: types)")
    typed.spellings = {value: str(moment.replace(tzinfo=None)) for value, moment in read.items()}
    if not all(text.endswith(" 00:00:00") for text in typed.spellings.values()):
        typed.sql_type = "TIMESTAMP"
    return _without(typed, odd)


def _settle_order(moments: dict[str, datetime | None]) -> Typed:
    """Read these dates month first if only that fits. Where nothing tells the order, the column is text."""
    # Only a date that starts with its day or month can be read the other way round.
    swapped = {value: parse_date(value, False) for value in moments if re.match(r"\d\d?[-/.]\d", value)}
    differing = [value for value, moment in swapped.items() if moment != moments[value]]
    fits_day, fits_month = all(map(moments.get, differing)), all(map(swapped.get, differing))
    if not differing or fits_day != fits_month:
        moments.update({} if fits_day else swapped)
        return Typed("DATE")
    ambiguous = f"{excerpt(differing[0])} is ambiguous"
    if fits_day and re.match(r"\d+\.", differing[0]):
        return Typed("DATE", notes=[f"{ambiguous}, and read day first (override: dates)"])
    cause = ambiguous if fits_day else "day and month come in both orders"
    return _as_text(f'{cause}: set dates = "day-first" or "month-first"')


def _doubts_of_dates(read: dict[str, datetime], counted: Collection[str]) -> Iterator[str]:
    for value, moment in read.items():
        if moment.year > 2035 and value not in counted and str(moment.year) not in value:
            yield f"{value!r} is read as in {moment.year}: write years in full if that is wrong"
            break


def _without(typed: Typed, odd: list[str]) -> Typed:
    if odd:
        typed.spellings |= dict.fromkeys(odd, "")
        typed.notes.append(f"{_some(odd)} does not fit the type that was set, and is read as empty")
    return typed


def _some(values: Collection[str]) -> str:
    return excerpt(next(iter(values))) + (f" (and {len(values) - 1:,} more)" if len(values) > 1 else "")
