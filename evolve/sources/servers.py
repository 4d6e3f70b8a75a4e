"""Asks a database server which database it is, and which of its tables have changed."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate

from evolve.sources.database import DatabaseSource
from evolve.sources.dialects import quote
from evolve.sources.engines.parent import ChildEngine
from evolve.sources.engines.protocol import Declaration
from evolve.sources.engines.results import Limits
from evolve.sources.memory import digest
from evolve.sources.protocol import QueryError, Source

_MOST_ROWS_HASHED = 50_000
"""Of one table, and half of those of all tables together."""
_HASHED_TOGETHER = 200
_ROW_HASH = {"postgres": "hashtext(ROW({})::text)", "mysql": "CRC32(CONCAT_WS(0x1f, {}))"}


def identity(source: Source) -> str:
    """The same for every address of one database, until its server restarts. Empty for a file."""
    return source.whole[0].state.get("identity", "") if isinstance(source, DatabaseSource) else ""


def hashes(engine: ChildEngine, catalog: Sequence[Declaration]) -> dict[str, str]:
    """A hash of the rows of each of the smallest tables. The statistics, which lag, speak for the others."""
    tables = sorted((each for each in catalog if not each.view), key=lambda each: each.estimated_rows)
    small = [
        table
        for table, total in zip(tables, accumulate(each.estimated_rows for each in tables), strict=True)
        if table.estimated_rows < _MOST_ROWS_HASHED and total < 2 * _MOST_ROWS_HASHED
    ]
    groups = (small[at : at + _HASHED_TOGETHER] for at in range(0, len(small), _HASHED_TOGETHER))
    return {name: hashed for group in groups for name, hashed in _hashed(engine, group).items()}


def _hashed(engine: ChildEngine, tables: list[Declaration]) -> dict[str, str]:
    parts = []
    for place, table in enumerate(tables):
        row = _ROW_HASH[engine.dialect].format(", ".join(quote(c, engine.dialect) for c in table.columns))
        rows = f"SELECT {row} AS hash FROM {quote(table.name, engine.dialect)} LIMIT {_MOST_ROWS_HASHED}"
        parts.append(f"SELECT {place}, COUNT(*), SUM(hash) FROM ({rows}) AS hashed")
    with suppress(QueryError):  # One of them cannot be read.
        found = engine.run(" UNION ALL ".join(parts), [], Limits()).value
        return {tables[at].name: digest([n, total]) for at, n, total in found if n < _MOST_ROWS_HASHED}
    return {}
