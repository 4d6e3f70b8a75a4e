"""Reads what a database's own comments say of its tables and columns: words, units and codes."""

import re
from collections.abc import Iterator
from contextlib import suppress

from evolve.knowledge.checking import as_code
from evolve.sources.database import DatabaseSource
from evolve.sources.masking import Masker
from evolve.sources.protocol import Column, QueryError
from evolve.store.forms import Meaning
from evolve.store.records import Note, key_of

COMMENT = "comment"
"""The author of the notes that are made from comments."""

_LONGEST_COMMENT = 1_000
_MOST_CODES = 200
_EXPLAINED = 2 / 3
"""With fewer of its values explained, a comment gives the ends of a scale, as in "1 = worst, 5 = best"."""
_WORDS = r"[^\W\d_][^,;=:()\[\]|\n，；：、（）。]*?"
_SIGN = r"\s*(?:=>?|->|→|[:：)）]|[-–—]|\s(?:for|means|is)\s)\s*"
_UNITS = """
    cents pence pennies dollars euros pounds USD EUR GBP CNY JPY CHF CAD AUD INR yuan yen
    milliseconds ms seconds sec minutes min hours days weeks months years
    mg grams g kilograms kg tonnes tons lb lbs ounces oz mm cm metres meters m kilometres kilometers km miles
    feet inches ml litres liters gallons bytes KB MB GB watts kW kWh MW MWh km/h mph °C °F Celsius Fahrenheit
    percent % bps
"""
_UNIT = "|".join(map(re.escape, sorted([*_UNITS.split(), "basis points"], key=len, reverse=True)))
_SAYS_UNIT = [
    re.compile(r"(?i)(?:\bunits?|单位)\s*[:：=为]\s*(?P<unit>[^\s,;.()，；。（）]+)"),
    re.compile(
        rf"(?i)(?:\bin\s+(?:whole\s+|US\s+|euro\s+|degrees\s+)?|[(\[,]\s*|^)"
        rf"(?P<unit>(?:(?:thousands|millions|billions) of )?(?:{_UNIT})(?: per \w+)?|thousands|millions)"
        r"(?=\s*(?:$|[)\].,;(])|\s+(?:of|at|before|after|with|without|incl\w*|excl\w*)\b)"
    ),
    re.compile(r"(?i)\b(?P<unit>percent)(?:age)?\b(?!ile)"),
    re.compile(r"[（(](?P<unit>万?元|分|秒|分钟|小时|天|米|公里|克|千克)[）)]"),
]


def comment_notes(name: str, source: DatabaseSource) -> Iterator[Note]:
    """A note for each comment on one of the source's own visible tables and columns."""
    source = source.as_stored
    declared = source.views.tables
    for table in source.survey().tables:
        comments = {} if table.lender else declared[table.name].comments
        columns = {column.name: column for column in table.columns}
        for place in filter(comments.get, ["", *columns]):
            comment = Masker().text(comments[place].strip())[:_LONGEST_COMMENT]
            form = Meaning(table=table.name, column=place, description=" ".join(comment.split()))
            if place:
                _understand(form, comment, columns[place], _held(source, table.name, columns[place]))
            path = f"{table.name}.{place}".removesuffix(".")
            yield Note(
                id=key_of(name, COMMENT, path)[:8],
                source=name,
                kind="column",
                text=f"{path}: {form.description}",
                author=COMMENT,
                form=form,
            )


def _held(source: DatabaseSource, table: str, column: Column) -> list[str]:
    """The column's values, if they are few enough to be codes."""
    if column.distinct <= len(column.examples):
        return list(map(as_code, column.examples))
    with suppress(QueryError):
        if column.distinct <= _MOST_CODES:
            return list(map(as_code, source.values(table, column.name, _MOST_CODES)))
    return []


def _understand(form: Meaning, comment: str, column: Column, held: list[str]) -> None:
    form.codes, start = codes_in(comment, held)
    if not form.codes and column.type in ("integer", "real"):
        form.unit = unit_in(comment, column)
    heading = re.split(r"(?i)[:：(（.,;，\n]|(?:^|\s)in\s", comment[:start] if form.codes else comment)[
        0
    ].strip(" -")
    heading = re.sub(r"(?i)^(?:the|an?)\s+", "", heading)
    if heading and len(heading.split()) <= 3 and heading.lower() not in (form.unit.lower(), "unit", "单位"):
        if _abbreviates(column.name, heading):
            form.label = heading.lower()
        elif form.codes or not heading.isascii():
            form.synonyms = [heading.lower()]


def codes_in(comment: str, held: list[str]) -> tuple[dict[str, str], int]:
    """What each code stands for, and where in the comment the codes start. `held` are the column's values."""
    known = "|".join(re.escape(value) for value in sorted(held, key=len, reverse=True) if value)
    code = rf"(?<![A-Za-z0-9_.])['\"(（]?(?P<code>{known or '(?!)'}|-?\d+|[A-Z])['\"]?(?![A-Za-z0-9_])"
    following = code.replace("?P<code>", "?:")
    end = rf"(?=['\"]?\s*(?:$|[,;()\[\]|\n，；、（）。]|\.(?:\s|$)|(?:/|\b(?:and|or))?\s*{following}{_SIGN}))"
    layouts = [
        rf"{code}{_SIGN}['\"]?(?P<words>{_WORDS}){end}",
        rf"(?P<words>{_WORDS})\s*(?:=\s*|(?=[(（])){code}",
        rf"{code}\s*(?P<words>{_WORDS})(?=\s*(?:$|[,;.()\n，；、（）。]|{following}))",
    ]
    for layout in layouts:
        found = list(re.finditer(layout, comment))
        codes = {each["code"]: re.sub(r"^(?:and|or) ", "", each["words"].strip()) for each in found}
        explained = len(codes.keys() & set(held))
        if len(codes) > 1 and explained and explained >= _EXPLAINED * len(held):
            return codes, found[0].start()
    return {}, 0


def unit_in(comment: str, column: Column) -> str:
    for pattern in _SAYS_UNIT:
        if found := pattern.search(comment):
            unit = "%" if found["unit"].lower() == "percent" else found["unit"]
            # A comment may well say "percentage" of a fraction.
            small = isinstance(column.high, int | float) and column.high <= 1 and pattern is not _SAYS_UNIT[0]
            return "" if unit == "%" and small else unit.lower() if unit.istitle() else unit
    return ""


def _abbreviates(name: str, words: str) -> bool:
    """Whether the name is these words with letters left out."""
    short, full = (re.sub(r"[\W_]", "", each.lower()) for each in (name, words))
    letters = iter(full)
    return short != full and short[:1] == full[:1] and all(letter in letters for letter in short)
