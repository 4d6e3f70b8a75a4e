"""Draws arguments that the data really holds, to try a tool on."""

import random
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from evolve.catalog import Catalog
from evolve.sources.database import DatabaseSource
from evolve.sources.dialects import quote
from evolve.sources.protocol import Cell, QueryError
from toolstore import Parameter

_ROWS_DRAWN_FROM = 400
_LONGEST_TEXT, _LARGEST_COUNT = 60, 100
# The first rows may all be of the first period, which has none before it to compare with.
_LATEST_TRY = 3


class Trials:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.rows = cache(self._read_rows)
        self._tables = {f"{t.name}.{c.name}": t.name for t in catalog.survey.tables for c in t.columns}

    def can_draw(self, parameter: Parameter, usual: object) -> bool:
        """Other values are known for a column, a document's name and a small count, but not for a year."""
        if parameter.column in self._tables:
            return True
        is_count = isinstance(usual, int) and 0 < usual <= _LARGEST_COUNT
        return is_count if parameter.domain == "number" else parameter.domain == "name"

    def arguments(self, parameters: Sequence[Parameter], seed: str, count: int) -> Iterator[dict[str, Any]]:
        """Up to `count` different sets."""
        chance = random.Random(seed)
        seen = []
        for attempt in range(count):
            drawn = self._draw(parameters, chance, rounded=attempt % 2 == 0, latest=attempt == _LATEST_TRY)
            if drawn not in seen and None not in drawn.values():
                seen.append(drawn)
                yield drawn

    def _draw(
        self, parameters: Sequence[Parameter], chance: random.Random, rounded: bool, latest: bool
    ) -> dict[str, Any]:
        # Values from one row go together, so that several conditions can hold at once.
        shared: dict[str, Cell] = {}
        drawn: dict[str, Any] = {}
        earlier: dict[str, str] = {}
        for parameter in parameters:
            if parameter.column not in self._tables:
                drawn[parameter.name] = self._free(parameter, chance)
                continue
            if parameter.column in earlier or not {parameter.column, parameter.domain} & shared.keys():
                rows = [
                    row
                    for row in self.rows(self._tables[parameter.column])
                    if row[parameter.column] is not None
                ]
                shared |= chance.choice(rows or [{}])
            value = shared.get(parameter.column, shared.get(parameter.domain))
            if latest and parameter.domain in ("year", "month"):
                value = self._catalog.columns[parameter.column].high or value
            value = _part(parameter, value, chance)
            if rounded and parameter.domain == "number" and isinstance(value, int | float):
                measure = self._catalog.columns[parameter.column].role == "measure"
                value = float(f"{value:.2g}") if measure else value
            drawn[parameter.name] = int(value) if isinstance(value, float) and value.is_integer() else value
            first = earlier.setdefault(parameter.column, parameter.name)
            if first != parameter.name and None not in (drawn[first], value):
                low, high = sorted(
                    (drawn[first], drawn[parameter.name]), key=lambda v: (isinstance(v, str), v)
                )
                drawn[first], drawn[parameter.name] = low, None if low == high else high
        return drawn

    def _free(self, parameter: Parameter, chance: random.Random) -> Cell:
        if parameter.domain == "number":
            return chance.choice([2, 3, 5])
        if parameter.domain == "name" and self._catalog.survey.documents:
            return chance.choice(self._catalog.survey.documents).title
        return None

    def _read_rows(self, name: str) -> list[dict[str, Cell]]:
        """Each row by `table.column` and by domain."""
        table, dialect = self._catalog.survey.table(name), self._catalog.survey.dialect
        columns = ", ".join(quote(column.name, dialect) for column in table.columns)
        query, source = f"SELECT {columns} FROM {quote(name, dialect)}", self._catalog.source
        try:
            rows = []
            if isinstance(source, DatabaseSource) and (large := source.large_tables()):
                # A value finds rows in the sample of a large table only if that sample refers to it.
                source, joins = source.on_sample(), self._catalog.survey.joins
                referring = [join for join in joins if join.target_table == name != join.table in large]
                for join in sorted(referring, key=lambda each: -large[each.table])[:1]:
                    keys = f"SELECT {quote(join.column, dialect)} FROM {quote(join.table, dialect)}"
                    referred = f"{query} WHERE {quote(join.target_column, dialect)} IN ({keys})"
                    rows = source.answer("sql", [f"{referred} LIMIT {_ROWS_DRAWN_FROM}"], {}).value
            rows = rows or source.answer("sql", [f"{query} LIMIT {_ROWS_DRAWN_FROM}"], {}).value
        except QueryError:
            rows = table.sample  # It is only a record of a function's calls.
        return [
            {
                **{column.domain: cell for column, cell in zip(table.columns, row, strict=True)},
                **{f"{name}.{column.name}": cell for column, cell in zip(table.columns, row, strict=True)},
            }
            for row in rows
        ]


def _part(parameter: Parameter, value: Cell, chance: random.Random) -> Cell:
    if not isinstance(value, str):
        return value
    if parameter.domain == "text":
        words: list[str] = re.findall(r"[^\W\d]{4,}", value)
        return chance.choice(words) if words else None
    text = value[: {"year": 4, "month": 7, "date": 10}.get(parameter.domain)]
    if parameter.type in ("int", "float"):
        return float(text) if re.fullmatch(r"-?\d+(\.\d+)?", text) else None
    return text if text.strip() and len(text) <= _LONGEST_TEXT else None
