"""Finds lists that are held in a cell, and gives their items as the rows of a table of their own."""

import ast
import json
import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass

from evolve.knowledge.traps.cells import Cells
from evolve.language.plurals import singular
from evolve.sources.dialects import as_text, quote
from evolve.sources.protocol import Column, Table
from evolve.sources.survey.names import IDENTIFYING, entity
from evolve.store.forms import DerivedTable

_SEPARATORS = "|;,、，"
_LONGEST_ITEM, _MOST_WORDS = 50, 5
_SEVERAL = 0.1
"""The share of the cells that must hold more than one item."""
_REUSED = 0.6
"""Items come from a vocabulary: there are at most this many different ones for each that is written."""
_ANYWHERE = 0.5
"""This share of the later items must also come first somewhere. In `Lyon, France` they never do."""


@dataclass
class Items:
    """A table of the items of one column's lists."""

    form: DerivedTable
    rows: int
    """How many it must have, worked out without SQL. It is 0 if only some cells were read."""


def split_lists(cells: Cells, declared: str, taken: Collection[str]) -> Items | None:
    """`declared` is the column's type in the engine's words, and `taken` are the names of the tables."""
    texts = Counter(
        {value: n for value, n in cells.counts.items() if isinstance(value, str) and value.strip()}
    )
    if not texts or (key := _key(cells.table, cells.column)) is None:
        return None
    if all(_bracketed(text, json.loads) is not None for text in texts):
        lists = {text: _bracketed(text, json.loads) or [] for text in texts}
        source, item = _of_json(cells, native=declared.endswith("]"))
    elif all(_bracketed(text, ast.literal_eval) is not None or text[0] + text[-1] == "{}" for text in texts):
        # As Python prints a list, or PostgreSQL an array that was saved as text.
        if any(":" in text for text in texts):
            return None
        lists = {
            text: _split(re.sub(r"""[\[\]{}"]|'(?=[,\]])|(?<=[\[ ,])'""", "", text), ",") for text in texts
        }
        source, item = _of_text(cells, ",", bracketed=True)
    elif mark := next((mark for mark in _SEPARATORS if _are_lists(texts, mark)), ""):
        lists = {text: _split(text, mark) for text in texts}
        source, item = _of_text(cells, mark, bracketed=False)
    else:
        return None
    every = [each for items in lists.values() for each in items]
    if not any(re.search(r"[^\W\d]", each) for each in every):  # They are vectors or coordinates.
        return None
    table, column, dialect = cells.table.name, cells.column.name, cells.dialect
    name = column if column.lower() not in map(str.lower, taken) else f"{table.rpartition('.')[2]}_{column}"
    one = singular(column) if column.isascii() else column
    owner = (
        key.name
        if key.name.lower() not in {*IDENTIFYING, "name", one.lower()}
        else f"{'_'.join(entity(table))}_{key.name}"
    )
    sql = (
        f"SELECT DISTINCT whole.{quote(key.name, dialect)} AS {quote(owner, dialect)}, "
        f"{item} AS {quote(one, dialect)} "
        f"FROM {quote(table, dialect)} AS whole, {source} WHERE {item} <> ''"
    )
    form = DerivedTable(name=name, sql=sql, refers={owner: (table, key.name)}, splits=column)
    rows = sum(len(set(items) - {""}) * texts[text] for text, items in lists.items())
    return Items(form, rows if cells.complete else 0)


def _key(table: Table, lists: Column) -> Column | None:
    """The column that tells which row an item belongs to."""
    if len(table.primary_key) == 1:
        return table.column(table.primary_key[0])
    unique = [column for column in table.columns if column.distinct == table.rows and column is not lists]
    ranks = {"key": 0, "label": 1, "code": 2, "text": 3}
    return min(
        (each for each in unique if each.role in ranks), key=lambda each: ranks[each.role], default=None
    )


def _bracketed(text: str, load: Callable[[str], object]) -> list[str] | None:
    try:
        items = load(text) if text.lstrip().startswith("[") else None
    except (ValueError, SyntaxError, RecursionError, TypeError):
        return None
    if isinstance(items, list) and all(isinstance(item, str) for item in items):
        return [item.strip(" ") for item in items]
    return None


def _split(text: str, mark: str) -> list[str]:
    return [item for each in text.split(mark) if (item := each.strip(" "))]


def _are_lists(texts: Counter[str], mark: str) -> bool:
    lists = {text: items for text in texts if (items := _split(text, mark))}
    several = [text for text, items in lists.items() if len(items) > 1]
    if len(several) < 2 or sum(texts[text] for text in several) < _SEVERAL * texts.total():
        return False
    every = [item for text, items in lists.items() for item in items * texts[text]]
    different = set(map(str.lower, every))
    wordy = [item for item in different if len(item) > _LONGEST_ITEM or len(item.split()) > _MOST_WORDS]
    unbalanced = any(item.count("(") != item.count(")") for item in different)
    if len(wordy) > len(different) / 20 or unbalanced or len(different) > _REUSED * len(every):
        return False
    first = {items[0].lower() for items in lists.values()}
    later = [item.lower() for items in lists.values() for item in items[1:]]
    # Cells that all have two parts are pairs, such as a surname and a first name.
    pairs = all(len(items) == 2 for items in lists.values())
    return not pairs and sum(item in first for item in later) >= _ANYWHERE * len(later)


def _of_json(cells: Cells, native: bool) -> tuple[str, str]:
    """What to put after FROM for a row for each item, and the item."""
    cell = f"whole.{cells.name}"
    if native:
        return f"unnest({cell}) AS part (item)", f"TRIM({as_text('part.item', cells.dialect)})"
    text = as_text(cell, cells.dialect)
    return _each_of(cells, f"CASE WHEN TRIM({text}) LIKE '[%' THEN {text} ELSE '[]' END")


def _of_text(cells: Cells, mark: str, bracketed: bool) -> tuple[str, str]:
    text = as_text(f"whole.{cells.name}", cells.dialect)
    if bracketed:
        changes = {"['": "", "']": "", "',": ",", ", '": ",", ",'": ","} | dict.fromkeys('[]{}"', "")
        for old, new in changes.items():
            text = f"REPLACE({text}, {cells.literal(old)}, '{new}')"
    if cells.dialect in ("duckdb", "postgres"):
        return f"unnest(string_to_array({text}, '{mark}')) AS part (item)", "TRIM(part.item)"
    items = f"""REPLACE(JSON_QUOTE({text}), '{mark}', '","')"""
    return _each_of(
        cells, f"'[' || {items} || ']'" if cells.dialect == "sqlite" else f"CONCAT('[', {items}, ']')"
    )


def _each_of(cells: Cells, array: str) -> tuple[str, str]:
    if cells.dialect == "sqlite":
        return f"json_each({array}) AS part", "TRIM(part.value)"
    source = {
        "duckdb": f"""unnest(from_json({array}, '["VARCHAR"]')) AS part (item)""",
        "postgres": f"json_array_elements_text(CAST({array} AS JSON)) AS part (item)",
        "mysql": f"JSON_TABLE({array}, '$[*]' COLUMNS (item VARCHAR(500) PATH '$')) AS part",
    }
    return source[cells.dialect], "TRIM(part.item)"
