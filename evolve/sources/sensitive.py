"""Finds the columns that hold credentials, or numbers such as those of cards and bank accounts."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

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
_MOST_SUSPECTS = 2_000
_SEARCHED_CHARACTERS = 20_000_000
"""How much of a table's text is searched for what the sample missed, if all of it takes too long."""


def sensitive_columns(source: Source) -> dict[str, str]:
    """Each such column as `table.column`, with a short reason that quotes no value.

    What it reads of a large table is the same each time. Only the reasons are stored.
    """
    if not isinstance(source, DatabaseSource):
        return {}
    engine, catalog = source.whole
    found: dict[str, str] = {}
    for table in catalog:
        try:
            what, relation = ["sensitive", table.name], quote(table.name, engine.dialect)
            reasons = engine.memory.recall(
                what, relation, partial(_of_table, engine, table), has_values=False
            )
        except QueryError:  # It is then judged by its names, and is read again next time.
            reasons = _reasons(engine, table, [], 0)
        found |= {f"{table.name}.{column}": reason for column, reason in reasons.items()}
    return found


def _of_table(engine: Engine, table: Declaration) -> dict[str, str]:
    return _reasons(engine, table, *_sample(engine, table))


def _reasons(engine: Engine, table: Declaration, rows: Rows, count: int) -> dict[str, str]:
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
    if unproven:
        depth = int(_SEARCHED_CHARACTERS / sum(max(SHORTEST, length) for length in unproven.values()))
        for column, suspects in _suspects(engine, table, list(unproven), depth).items():
            if kind := _kind_by_shape(suspects):
                reasons[column] = f"it holds {kind}"
    return reasons


def _sample(engine: Engine, table: Declaration) -> tuple[Rows, int]:
    """Long cells are read further than the survey reads them, unless that is too much to carry."""
    try:
        return read_sample(engine, table, _LONG_CELLS)
    except QueryError:
        return read_sample(engine, table, SURVEY_LIMITS)


def _suspects(engine: Engine, table: Declaration, columns: list[str], depth: int) -> dict[str, list[str]]:
    """The cells of each column that might hold a secret. The engine picks them out, in one scan for all."""
    found: dict[str, list[str]] = {column: [] for column in columns}
    limit = ""
    while columns:
        try:
            rows = engine.run(_search(table, columns, limit, engine.dialect), [HINT], _LONG_CELLS).value
        except QueryError:
            if limit:
                break
            limit = f" LIMIT {depth}"
            continue
        counts = [sum(row[place] is not None for row in rows) for place in range(len(columns))]
        for place, column in enumerate(columns):
            found[column] += _texts(row[place] for row in rows)
        # A column of long ids fills the result, so the search is repeated without those that did.
        rest = [column for column, count in zip(columns, counts, strict=True) if 2 * count < max(counts)]
        columns = rest if len(rows) == _MOST_SUSPECTS else []
    return found


def _search(table: Declaration, columns: list[str], limit: str, dialect: str) -> str:
    texts = [f"{as_text(quote(name, dialect), dialect)} AS c{at}" for at, name in enumerate(columns)]
    tests = [
        f"(LENGTH(c{at}) >= {SHORTEST} AND {matches(f'c{at}', placeholder(1, dialect), dialect)})"
        for at in range(len(columns))
    ]
    cells = ", ".join(f"CASE WHEN {test} THEN c{at} END" for at, test in enumerate(tests))
    rows = f"SELECT {', '.join(texts)} FROM {quote(table.name, dialect)}{limit}"
    return f"SELECT {cells} FROM ({rows}) t WHERE {' OR '.join(tests)} LIMIT {_MOST_SUSPECTS}"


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
