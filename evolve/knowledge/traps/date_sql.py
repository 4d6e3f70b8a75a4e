"""Writes the SQL that turns a column's other ways of holding dates into real ones, in each dialect.

SQLite has neither a parser of dates nor regular expressions. So each dialect reads a typed date as a row
of numbers, whose order depends on how it starts. What is no date becomes NULL.
"""

import re
from collections.abc import Sequence

from evolve.knowledge.traps.cells import Cells
from evolve.sources.dialects import as_text, matches

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_SECONDS_FROM_1899_TO_1970 = 25_569 * 86_400


def iso(cells: Cells, offsets: Sequence[str], timed: bool) -> str:
    """The offsets are taken off, so that no engine moves the times to UTC."""
    text = cells.trimmed
    for offset in offsets:
        text = f"REPLACE({text}, {cells.literal(offset)}, '')"
    text = f"REPLACE({text}, 'T', ' ')" if offsets else text
    dated = f"CASE WHEN {_starts_with_year(cells)} THEN {text} END"
    # A time that keeps its offset stays text, as it was.
    if cells.dialect == "sqlite" or (timed and not offsets):
        return dated
    return f"CAST({dated} AS {_type(cells, timed)})"


def run_together(cells: Cells) -> str:
    parts = [
        _integer(cells, f"SUBSTR({as_text(_number(cells), cells.dialect)}, {at})")
        for at in ("1, 4", "5, 2", "7, 2")
    ]
    return _assembled(cells, parts)


def since_1970(cells: Cells, scale: int, timed: bool) -> str:
    number = _number(cells)
    return _from_seconds(cells, number if scale == 1 else f"{number} / {scale}", timed)


def spreadsheet_days(cells: Cells, timed: bool) -> str:
    return _from_seconds(cells, f"ROUND({_number(cells)} * 86400.0) - {_SECONDS_FROM_1899_TO_1970}", timed)


def typed(cells: Cells, day_first: bool, timed: bool) -> str:
    lower = f"LOWER({cells.trimmed})"
    one, two, *rest = (_nth_number(cells, place) for place in range(1, 7))

    def date(year: str, month: str, day: str, clock: Sequence[str]) -> str:
        if any(not re.search(r"\d{4}", text) for text in cells.present):
            year = f"({year} + CASE WHEN {year} < 69 THEN 2000 WHEN {year} < 100 THEN 1900 ELSE 0 END)"
        hour, minute, second = (f"COALESCE({part}, 0)" for part in clock[:3])
        if any(re.search("(?i)[ap]m$", text) for text in cells.present):
            halves = f"WHEN {lower} LIKE '%pm' THEN {hour} % 12 + 12 WHEN {lower} LIKE '%am' THEN {hour} % 12"
            hour = f"CASE {halves} ELSE {hour} END"
        return _assembled(cells, [year, month, day, *([hour, minute, second] if timed else [])])

    # The year may always come first, so that reading a column twice does no harm.
    cases = {_starts_with_year(cells): date(one, two, rest[0], rest[1:])}
    if any(month in text.lower() for text in cells.present for month in _MONTHS):
        named = " ".join(f"WHEN {lower} LIKE '%{name}%' THEN {n}" for n, name in enumerate(_MONTHS, 1))
        cases[f"CASE {named} END > 0"] = date(two, f"CASE {named} END", one, rest)
    if any(re.match(r"(?i)(?:[a-z]+,? )?\d\d?[-/.]\d", text) for text in cells.present):
        cases[f"{rest[0]} >= 0"] = date(rest[0], *((two, one) if day_first else (one, two)), rest[1:])
    return f"CASE {' '.join(f'WHEN {test} THEN {value}' for test, value in cases.items())} END"


def _type(cells: Cells, timed: bool) -> str:
    return "DATE" if not timed else "DATETIME" if cells.dialect == "mysql" else "TIMESTAMP"


def _starts_with_year(cells: Cells) -> str:
    if cells.dialect == "sqlite":
        return f"{cells.trimmed} GLOB '[1-9][0-9][0-9][0-9][^0-9]*'"
    return matches(cells.trimmed, "'^[1-9][0-9]{3}[^0-9]'", cells.dialect)


def _number(cells: Cells) -> str:
    """The cell if it is a number above 0."""
    number = cells.name
    if cells.dialect == "sqlite":
        number = f"CAST({number} AS NUMERIC)"
    elif any(isinstance(value, str) for value in cells.counts):
        digits = matches(cells.trimmed, "'^[0-9]+([.][0-9]+)?$'", cells.dialect)
        number = f"CAST(CASE WHEN {digits} THEN {cells.trimmed} END AS DECIMAL(30, 8))"
    return f"CASE WHEN {number} > 0 THEN {number} END"


def _integer(cells: Cells, text: str) -> str:
    return f"CAST(NULLIF({text}, '') AS {'SIGNED' if cells.dialect == 'mysql' else 'INTEGER'})"


def _nth_number(cells: Cells, place: int) -> str:
    """The first, second or later run of digits in the cell."""
    text = cells.trimmed
    if cells.dialect == "sqlite":
        others = cells.literal("".join(sorted({*"".join(cells.present), *" -/.:"} - set("0123456789"))))
        rest = f"LTRIM({text}, {others})"
        for _ in range(place - 1):
            rest = f"LTRIM(LTRIM({rest}, '0123456789'), {others})"
        return _integer(cells, rest)
    before = f"^[^0-9]*(?:[0-9]+[^0-9]+){{{place - 1}}}"
    found = {
        "duckdb": f"regexp_extract({text}, '{before}([0-9]+)', 1)",
        "postgres": f"substring({text} FROM '{before}([0-9]+)')",
        "mysql": f"REGEXP_SUBSTR(REGEXP_SUBSTR({text}, '{before}[0-9]+'), '[0-9]+$')",
    }
    return _integer(cells, found[cells.dialect])


def _assembled(cells: Cells, parts: list[str]) -> str:
    """From the year, month and day, and perhaps the hour, minute and second."""
    timed = len(parts) > 3
    if cells.dialect == "sqlite":
        layout = "%04d-%02d-%02d" + " %02d:%02d:%02d" * timed
        return f"{'datetime' if timed else 'date'}(printf('{layout}', {', '.join(parts)}))"
    parts = [parts[0], f"NULLIF({parts[1]}, 0)", *parts[2:]]
    if cells.dialect == "mysql":
        pieces = ", ".join(f"{part}, '{mark}'" for part, mark in zip(parts, "-- ::", strict=False))
        return f"CAST(CONCAT({pieces}{f', {parts[-1]}' * timed}) AS {_type(cells, timed)})"
    made = f"{'make_timestamp' if timed else 'make_date'}({', '.join(parts)})"
    return f"TRY({made})" if cells.dialect == "duckdb" else made


def _from_seconds(cells: Cells, seconds: str, timed: bool) -> str:
    if cells.dialect == "sqlite":
        return f"{'datetime' if timed else 'date'}(CAST({seconds} AS INTEGER), 'unixepoch')"
    moment = {
        "duckdb": f"make_timestamp(CAST(FLOOR({seconds}) AS BIGINT) * 1000000)",
        "postgres": f"TIMESTAMP '1970-01-01' + FLOOR({seconds}) * INTERVAL '1 second'",
        "mysql": f"TIMESTAMP '1970-01-01 00:00:00' + INTERVAL FLOOR({seconds}) SECOND",
    }
    return f"CAST({moment[cells.dialect]} AS {_type(cells, timed)})"
