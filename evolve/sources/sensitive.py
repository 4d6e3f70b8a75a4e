"""Finds the columns that hold credentials, or numbers such as those of cards and bank accounts."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from evolve.sources.database import DatabaseSource
from evolve.sources.dialects import as_text, matches, placeholder, quote
from evolve.sources.engines.protocol import Declaration, Engine
from evolve.sources.engines.results import Rows
from evolve.sources.protocol import Cell, QueryError, Source
from evolve.sources.secret_names import kind_by_name
from evolve.sources.secret_shapes import HINT, SHORTEST, find_secrets
from evolve.sources.survey.column_types import column_type
from evolve.sources.survey.names import words
from evolve.sources.survey.profiles import SURVEY_LIMITS, read_sample

_LONG_CELLS = replace(SURVEY_LIMITS, clip=10_000, bytes=50_000_000)
_SEARCHED_CHARACTERS = 20_000_000
"""How much of a large table's text the engine searches for what the sample missed."""


def sensitive_columns(source: Source) -> dict[str, str]:
    """Each such column as `table.column`, with a short reason that quotes no value.

    What it reads of a large table is bounded, and is the same each time.
    """
    if not isinstance(source, DatabaseSource):
        return {}
    engine, catalog = source.whole
    return {
        f"{table.name}.{column}": reason
        for table in catalog
        for column, reason in _reasons(engine, table).items()
    }


def _reasons(engine: Engine, table: Declaration) -> dict[str, str]:
    rows, count = _sample(engine, table)
    context = {word for name in (table.name, *table.columns) for word in words(name)}
    reasons, unproven = {}, {}
    for place, (column, declared) in enumerate(table.columns.items()):
        cells = [row[place] for row in rows if row[place] is not None]
        values = _texts(cells)
        if kind := kind_by_name(column, values, context):
            reasons[column] = f"its name says that it holds {kind}"
        elif kind := _kind_by_shape(values):
            reasons[column] = f"it holds {kind}"
        elif _holds_secret_settings(table, place, rows):
            reasons[column] = "it holds settings that are named as credentials"
        elif 0 < len(rows) < count and column_type(declared, cells[:100]) in ("text", "other"):
            unproven[column] = sum(len(str(cell)) for cell in cells) / len(rows)
    for column in unproven:
        depth = int(_SEARCHED_CHARACTERS / sum(max(SHORTEST, length) for length in unproven.values()))
        if kind := _kind_by_shape(_suspects(engine, table, column, depth)):
            reasons[column] = f"it holds {kind}"
    return reasons


def _sample(engine: Engine, table: Declaration) -> tuple[Rows, int]:
    """Long cells are read further than the survey reads them, unless that is too much to carry."""
    for limits in (_LONG_CELLS, SURVEY_LIMITS):
        with suppress(QueryError):
            return read_sample(engine, table, limits)
    return [], 0


def _suspects(engine: Engine, table: Declaration, column: str, depth: int) -> list[str]:
    """The cells among a table's first rows that might hold a secret. The engine picks them out."""
    dialect = engine.dialect
    cells = f"SELECT {as_text(quote(column, dialect), dialect)} AS c FROM {quote(table.name, dialect)}"
    test = f"LENGTH(c) >= {SHORTEST} AND {matches('c', placeholder(1, dialect), dialect)}"
    with suppress(QueryError):
        query = f"SELECT c FROM ({cells} LIMIT {depth}) t WHERE {test} LIMIT 2000"
        return _texts(cell for (cell,) in engine.run(query, [HINT], _LONG_CELLS).value)
    return []


def _kind_by_shape(values: list[str]) -> str:
    text = "\n".join(value for value in values if len(value) >= SHORTEST)
    return next((kind for *_, kind in find_secrets(text)), "")


def _holds_secret_settings(table: Declaration, place: int, rows: Rows) -> bool:
    """Whether this is the value in a table of names and values, with a row such as `smtp_password`."""
    columns = list(table.columns)
    if not place or words(columns[place])[-1] not in ("value", "val"):
        return False
    if words(columns[place - 1])[-1] not in ("name", "key", "setting", "option", "parameter", "variable"):
        return False
    settings = {row[place - 1]: row[place] for row in rows if isinstance(row[place], str) and row[place]}
    return any(kind_by_name(str(name), _texts([value]), set()) for name, value in settings.items())


def _texts(cells: Iterable[Cell]) -> list[str]:
    return [_text(cell) for cell in dict.fromkeys(cells) if cell is not None]


def _text(cell: Cell) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, str) and re.fullmatch(r"\\x(?:[2-7][0-9a-f]|0[9ad])+", cell):
        return bytes.fromhex(cell[2:]).decode()  # Hashes and keys are often stored as bytes.
    return str(cell)
