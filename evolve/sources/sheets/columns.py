"""Gives a column one type, where all of its values agree."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from evolve.sources.sheets.dates import parse_date, parse_date_number
from evolve.sources.sheets.grid import EXACT, excerpt
from evolve.sources.sheets.numbers import CURRENCY, parse_number
from evolve.sources.sheets.settings import SheetReading

MISSING = re.compile(r"(?i)[-–—.*?…/]+|n/?a|n\.a\.|nan|null|none|#n/a|#(div/0|value|ref|num|null)!|#name\?")
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,14})")
_NAMES_A_DATE = re.compile(r"(?i)(?<![a-z])(date|datum|fecha|dob)(?![a-z])|(?-i:[a-z]Date)|日期")
_YEAR_AND_MONTH = re.compile(r"(19|20)\d\d\.(0[1-9]|1[0-2])")
_CODE = re.compile(r"\+?[0-9]+")


@dataclass
class Typed:
    sql_type: str = "VARCHAR"
    spellings: dict[str, str] = field(default_factory=dict)
    """What each value becomes, if not itself. The empty string is NULL."""
    notes: list[str] = field(default_factory=list)


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell proves: 1,5 does, and 1,500 does not."""
    readable = ([mark for mark in ".," if parse_number(cell, mark)] for cell in cells)
    return {marks[0] for marks in readable if len(marks) == 1}


def type_column(name: str, values: list[str], reading: SheetReading, marks: set[str]) -> Typed:
    """`values` are distinct and not empty; `marks` are the decimal marks that the table may use."""
    wanted = reading.types.get(name)
    is_missing = MISSING.fullmatch if reading.missing is None else reading.missing.__contains__
    gaps = dict.fromkeys(filter(is_missing, values), "")
    present = [value for value in values if value not in gaps]
    typed = Typed()
    if wanted == "date":
        typed = _dates(present, reading, forced=True)
    elif wanted == "number":
        typed = _numbers(present, reading, marks, forced=True)
    elif present and wanted is None:
        typed = _guess(name, present, reading, marks)
    if gaps and (typed.sql_type != "VARCHAR" or reading.missing):
        typed.spellings |= gaps
        if reading.missing is None:
            typed.notes.append(f"{_some(gaps)} read as empty (override: missing)")
    if typed.sql_type == "VARCHAR":
        typed.spellings |= {value: value[1:] for value in present if value[0] == EXACT}
    return typed


def _guess(name: str, values: list[str], reading: SheetReading, marks: set[str]) -> Typed:
    if all(value.lower() in ("true", "false") for value in values):
        return Typed("BOOLEAN")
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
        return Typed(notes=[f"kept as text, since {_some(values[:1])} looks like a month (override: types)"])
    typed = _numbers(values, reading, marks)
    # Versions and section numbers: as numbers, these two would be one.
    known = set(values) if typed.sql_type == "DOUBLE" else set()
    if twin := next((v for v in values if re.fullmatch(r"\d+\.[1-9]0", v) and v[:-1] in known), None):
        typed.notes.append(f"{twin!r} and {twin[:-1]!r} are read as the same number (override: types)")
    if counts == len(sample) > 2 and all("43000" < value.lstrip(EXACT) < "48000" for value in sample):
        typed.notes.append(
            f"read as numbers, but {_some(sample[:1])} may be a date's serial (override: types)"
        )
    return typed


def _numbers(values: list[str], reading: SheetReading, marks: set[str], forced: bool = False) -> Typed:
    if all(map(_INTEGER.fullmatch, values)):
        return Typed("BIGINT")
    sample = [value for value in values if value[0] != EXACT and ("," in value or "." in value)]
    proven = decimal_marks(sample[:: len(sample) // 5000 + 1])
    decimal = reading.decimal or ("," if (proven or marks) == {","} else ".")
    typed = Typed("BIGINT")
    units, odd = set(), []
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
    named = sorted(units - {""})
    if odd and not forced:
        if all(map(_CODE.fullmatch, odd)):
            return Typed()
        return Typed(notes=[f"kept as text, since {_some(odd)} is not a number (override: types, missing)"])
    if named and not forced and units != {"%"} and not (len(named) == 1 and CURRENCY.fullmatch(named[0])):
        return Typed(notes=[f"kept as text, since numbers come with {_some(named)} (override: types)"])
    doubtful = not proven and not reading.decimal and marks != {"."}
    if doubtful and sample and parse_number(sample[0]) != parse_number(sample[0], ","):
        if len(marks) > 1:
            return Typed(
                notes=[f'kept as text, since {_some(sample[:1])} is ambiguous: set decimal = "." or ","']
            )
        if marks or "," in sample[0]:
            read = typed.spellings.get(sample[0], sample[0])
            typed.notes.append(f"{_some(sample[:1])} is ambiguous, and read as {read} (override: decimal)")
    elif decimal == "," and sample and not reading.decimal:
        typed.notes.append(f"read with a decimal comma, as in {_some(sample[:1])} (override: decimal, types)")
    if named:
        how = "percentages read as fractions" if named == ["%"] else f"{_some(named)} taken off the numbers"
        typed.notes.append(f"{how} (override: types)")
    return _without(typed, odd)


def _dates(values: list[str], reading: SheetReading, forced: bool = False) -> Typed:
    day_first = reading.dates != "month-first"
    moments = {value: parse_date(value, day_first) for value in values}
    # Only a date that starts with its day or month can be read the other way round.
    swapped = {v: parse_date(v, False) for v in values if not reading.dates and re.match(r"\d\d?[-/.]\d", v)}
    if differing := [value for value, moment in swapped.items() if moment != moments[value]]:
        fits_day, fits_month = all(map(moments.get, differing)), all(map(swapped.get, differing))
        if fits_month and not fits_day:
            moments |= swapped
        elif not fits_day or (fits_month and not re.match(r"\d+\.", differing[0])):
            cause = (
                f"{_some(differing[:1])} is ambiguous" if fits_day else "day and month come in both orders"
            )
            return Typed(notes=[f'kept as text, since {cause}: set dates = "day-first" or "month-first"'])
    typed = Typed("DATE")
    if differing and fits_day and fits_month:
        typed.notes.append(f"{_some(differing[:1])} is ambiguous, and read day first (override: dates)")
    counted = {v: parse_date_number(v.lstrip(EXACT)) for v, moment in moments.items() if not moment}
    moments |= counted
    odd = [value for value, moment in counted.items() if not moment]
    if odd and not forced:
        return Typed(notes=[f"kept as text, since {_some(odd)} is not a date (override: types, missing)"])
    if counted and not forced:
        typed.notes.append(f"numbers such as {_some(list(counted)[:1])} read as dates (override: types)")
    far = ((value, moment.year) for value, moment in moments.items() if moment and moment.year > 2035)
    if short := next(((v, year) for v, year in far if v not in counted and str(year) not in v), None):
        typed.notes.append(f"{short[0]!r} is read as in {short[1]}: write years in full if that is wrong")
    if any(moment and moment.tzinfo for moment in moments.values()):
        typed.notes.append("times with a zone are given in UTC (override: types)")
    typed.spellings = {value: str(moment.replace(tzinfo=None)) for value, moment in moments.items() if moment}
    if not all(text.endswith(" 00:00:00") for text in typed.spellings.values()):
        typed.sql_type = "TIMESTAMP"
    return _without(typed, odd)


def _without(typed: Typed, odd: list[str]) -> Typed:
    if odd:
        typed.spellings |= dict.fromkeys(odd, "")
        typed.notes.append(f"{_some(odd)} does not fit the type that was set, and is read as empty")
    return typed


def _some(values: Collection[str]) -> str:
    return excerpt(next(iter(values))) + (f" (and {len(values) - 1:,} more)" if len(values) > 1 else "")
