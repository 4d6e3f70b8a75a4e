"""Asks a database server which database it is, and whether its data has changed."""

from collections.abc import Iterator
from contextlib import suppress

from evolve.sources.database import DatabaseSource
from evolve.sources.dialects import quote
from evolve.sources.engines.protocol import Declaration
from evolve.sources.engines.results import Limits
from evolve.sources.protocol import QueryError, Source

_MOST_ROWS_HASHED = 50_000
_LIMITS = Limits(seconds=10, rows=1_000_000)

# The moment at which a server started tells it from its clones, and from others behind the same proxy.
_IDENTITY = {
    "postgres": "SELECT pg_postmaster_start_time()::text, current_database(), current_schemas(false)::text",
    "mysql": "SELECT UUID_SHORT() >> 24, @@hostname, @@port, @@datadir, DATABASE()",
}
_WRITES = {
    "postgres": "SELECT txid_current_snapshot()::text",
    "mysql": """SELECT variable_value FROM information_schema.global_status WHERE variable_name REGEXP
        '^(INNODB_LSN_CURRENT|HANDLER_(WRITE|UPDATE|DELETE)$|COM_(COMMIT|ALTER|CREATE|DROP|RENAME|TRUNCATE))'
        ORDER BY variable_name""",
}
_STATISTICS = {
    # A replica counts no writes, so there any transaction is taken for one.
    "postgres": """SELECT schemaname, relname, n_tup_ins + n_tup_upd + n_tup_del, pg_relation_filenode(relid),
        CASE current_setting('in_hot_standby', true) WHEN 'on' THEN txid_current_snapshot()::text END
        FROM pg_stat_user_tables ORDER BY 1, 2""",
    # The time is in whole seconds, so a table that changed just now may change again under the same one.
    "mysql": """SELECT table_schema, table_name, update_time, IF(update_time >= NOW(), NOW(6), NULL)
        FROM information_schema.tables WHERE table_schema = COALESCE(DATABASE(), table_schema)
        AND table_type = 'BASE TABLE' ORDER BY 1, 2""",
}
_ROW_HASH = {"postgres": "hashtext(ROW({})::text)", "mysql": "CRC32(CONCAT_WS(0x1f, {}))"}


def identity(source: Source) -> str:
    """The same for every address of one database, until its server restarts. Empty if it cannot be had."""
    if isinstance(source, DatabaseSource) and (engine := source.whole[0]).dialect in _IDENTITY:
        with suppress(QueryError):
            return " ".join(map(str, engine.run(_IDENTITY[engine.dialect], [], _LIMITS).value[0]))
    return ""


def writes(source: DatabaseSource) -> object:
    """It changes with every write to any database of the server, and costs one short query."""
    return _rows(source, _WRITES[source.whole[0].dialect])


def contents(source: DatabaseSource) -> object:
    """It changes with this database's rows. Small tables are hashed, and statistics speak for the others."""
    engine, catalog = source.whole
    hashes = dict(_hashes(source, [table for table in catalog if not table.view]))
    if all(tuple(table.path) in hashes for table in catalog if not table.view):
        return hashes
    statistics = _rows(source, _STATISTICS[engine.dialect])
    return hashes, [row for row in statistics if tuple(row[:2]) not in hashes]


def _hashes(source: DatabaseSource, tables: list[Declaration]) -> Iterator[tuple[tuple[str, ...], object]]:
    dialect = source.whole[0].dialect
    for table in tables:
        if table.estimated_rows < _MOST_ROWS_HASHED:
            row = _ROW_HASH[dialect].format(", ".join(quote(column, dialect) for column in table.columns))
            rows = f"SELECT {row} AS hash FROM {quote(table.name, dialect)} LIMIT {_MOST_ROWS_HASHED}"
            for count, total in _rows(source, f"SELECT COUNT(*), SUM(hash) FROM ({rows}) AS hashed"):
                if count != _MOST_ROWS_HASHED:
                    yield tuple(table.path), (count, total)


def _rows(source: DatabaseSource, query: str) -> list[list[object]]:
    """There are no rows where the server refuses the query, or is too slow."""
    try:
        return list(source.whole[0].run(query, [], _LIMITS).value)
    except QueryError:
        return []
