"""A column's type, judged by its values: declarations are often missing or wrong."""

import re
from collections.abc import Collection

from evolve.sources.protocol import Cell, ColumnType

# A leading zero or plus sign, or more digits than a float holds, marks a code.
_NUMBER = re.compile(r"-?(?:(?:0|[1-9][0-9]{0,14})(\.[0-9]+)?|(\.[0-9]+))([eE][-+][0-9]{1,2})?")
_DAY = r"[0-9]{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12][0-9]|3[01])"
_ENDLESS = "|-?infinity"  # As PostgreSQL writes an open end.
_DATE = re.compile(_DAY + _ENDLESS)
_DATETIME = re.compile(
    _DAY + r"(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)? ?(?:Z|[-+]\d\d(?::?\d\d)?)?)?" + _ENDLESS
)
_MISSING = frozenset({"", "-", "?", "na", "n/a", "nan", "none", "null", "0000-00-00", "0000-00-00 00:00:00"})

_DECLARED: list[tuple[re.Pattern[str], ColumnType]] = [
    (re.compile(r"\[|ARRAY|BLOB|BYTEA|BINARY|JSON|STRUCT|MAP|UNION|INTERVAL|POINT|GEOM|RANGE|^BIT"), "other"),
    (re.compile(r"BOOL"), "boolean"),
    (re.compile(r"INT"), "integer"),
    (re.compile(r"REAL|FLOA|DOUB|DEC|NUM|MONEY"), "real"),
    (re.compile(r"TIMESTAMP|DATETIME"), "datetime"),
    (re.compile(r"DATE"), "date"),
]


def as_number(value: Cell) -> int | float | None:
    if not isinstance(value, str):
        return value
    if number := _NUMBER.fullmatch(value.strip()):
        return float(value) if any(number.groups()) else int(value)
    return None


def is_missing(value: Cell) -> bool:
    """Whether this stands for NULL, in a column of numbers or dates."""
    return isinstance(value, str) and value.strip().lower() in _MISSING


def column_type(declaration: str, values: Collection[Cell]) -> ColumnType:
    """The type of a column with these distinct values, none of them NULL."""
    declaration = "" if declaration.upper().startswith("ENUM") else declaration.upper()
    declared: ColumnType = next((kind for pattern, kind in _DECLARED if pattern.search(declaration)), "text")
    present = [value for value in values if not is_missing(value)]
    if not present:
        return "text" if values and declared not in ("date", "datetime") else declared
    if declared == "other" or any(isinstance(value, str) and value.startswith("\\x") for value in present):
        return "other"
    if all(isinstance(value, bool) or (declared == "boolean" and value in (0, 1)) for value in present):
        return "boolean"
    return _plain_type(present)


def _plain_type(values: list[Cell]) -> ColumnType:
    if all(as_number(value) is not None for value in values):
        return "integer" if all(isinstance(as_number(value), int) for value in values) else "real"
    if all(_DATE.fullmatch(str(value)) for value in values):
        return "date"
    return "datetime" if all(_DATETIME.fullmatch(str(value)) for value in values) else "text"
