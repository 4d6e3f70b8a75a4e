"""Finds numbers, money and percentages that are held as text, or that have placeholders among them."""

import re
from collections.abc import Iterator

from evolve.knowledge.traps.cells import Cells, Mend, some
from evolve.sources.dialects import matches
from evolve.sources.protocol import Cell
from evolve.sources.sheets.numbers import CURRENCY, Number, parse_number
from evolve.sources.survey.roles import names_a_code

_FEW_WORDS = 0.2
"""With more rows of words than this, it is a column of text."""
_UNITS = {
    "%",
    "kg",
    "g",
    "lb",
    "lbs",
    "km",
    "mi",
    "cm",
    "mm",
    "ml",
    "kWh",
    "min",
    "mins",
    "hrs",
    "hours",
    "days",
}
_PLAIN = r"^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?$"
_MONTH_OR_VERSION = re.compile(r"(19|20)\d\d\.(0[1-9]|1[0-2])")


def mend_numbers(cells: Cells) -> Iterator[Mend]:
    if not any(isinstance(value, str) for value in cells.counts) or names_a_code(cells.column.name):
        return
    if cells.column.stored_as_text and cells.column.role in ("key", "code", "constant"):
        return
    words = [text for text in cells.present if not re.search(r"\d", text)]
    numeric = [text for text in cells.present if re.search(r"\d", text)]
    if not numeric or cells.rows_of(words) > _FEW_WORDS * cells.counts.total():
        return
    read = {mark: {text: parse_number(text, mark) for text in numeric} for mark in ".,"}
    if not (marks := [mark for mark in ".," if all(read[mark].values())]):
        return
    numbers = {text: number for text, number in read[marks[0]].items() if number}
    units = {number.unit for number in numbers.values()} - {""}
    if len(units) > 1 or not all(unit in _UNITS or CURRENCY.fullmatch(unit) for unit in units):
        return
    unit = "".join(units)
    if _are_codes(numbers, unit) or (unit == "%" and any(_is_fraction(each) for each in numbers.values())):
        return
    text = f"{cells.path} holds numbers{f' in {unit}' * bool(unit)}"
    missing = [*cells.placeholders, *words]
    text += f", and has {some(missing)} where one is missing." if missing else ", written as text."

    def expected(value: Cell) -> Cell:
        number = parse_number(str(value).strip(), marks[0])
        return float(number.text) if number else None

    mend = Mend("numbers", text, _sql(cells, numeric, marks[0], unit), expected, unit)
    if words:
        mend.doubt = (
            f"{cells.rows_of(numeric):,} rows would have a number, and {cells.rows_of(words):,} would lose "
            f"words such as {some(words)}. As it is, all {cells.counts.total():,} are text."
        )
    elif len(marks) > 1 and unit in ("€", "EUR") and (odd := [t for t in numeric if re.search("[.,]", t)]):
        one, other = (parse_number(odd[0], mark) for mark in marks)
        mend.doubt = (
            f"{odd[0]!r} would be {one and one.text}, but is {other and other.text} with a decimal comma."
        )
    yield mend


def _is_fraction(number: Number) -> bool:
    """0.2 beside 25% may be either."""
    return not number.unit and 0 < abs(float(number.text)) < 1


def _are_codes(numbers: dict[str, Number], unit: str) -> bool:
    """Whether they are months, versions or telephone numbers, which would lose something as numbers."""
    if unit:
        return False
    twins = any(re.fullmatch(r"\d+\.[1-9]0", text) and text[:-1] in numbers for text in numbers)
    long = all(text.isdigit() and len(text) >= 9 for text in numbers) and len(set(map(len, numbers))) == 1
    return twins or long or all(map(_MONTH_OR_VERSION.fullmatch, numbers))


def _sql(cells: Cells, texts: list[str], decimal: str, unit: str) -> str:
    seen, bare = set("".join(texts)), cells.trimmed
    # Thousands may be marked in rows that come later.
    changes = {unit: ""} if unit else {}
    changes |= {",": ""} if decimal == "." else {".": "", ",": "."}
    changes |= {a: b for a, b in {" ": "", "'": "", "(": "-", ")": "", "−": "-"}.items() if a in seen}
    for old, new in changes.items():
        bare = f"REPLACE({bare}, {cells.literal(old)}, {cells.literal(new)})"
    if cells.dialect == "sqlite":  # It would cast any word to 0.
        test = f"{bare} GLOB '*[0-9]*' AND {bare} NOT GLOB '*[^-+0-9.eE]*'"
        return f"CAST(CASE WHEN {test} THEN {bare} END AS NUMERIC)"
    kind = "NUMERIC" if cells.dialect == "postgres" else "DOUBLE"
    if cells.column.role == "year":
        kind = "INTEGER"
    return f"CAST(CASE WHEN {matches(bare, cells.literal(_PLAIN), cells.dialect)} THEN {bare} END AS {kind})"
