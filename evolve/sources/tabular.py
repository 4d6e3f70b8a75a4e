"""Finds the tables of a source, on which notes can run."""

from evolve.sources.database import DatabaseSource
from evolve.sources.protocol import Source
from evolve.sources.text.source import TextSource


def tables_of(source: Source) -> DatabaseSource | None:
    """A database or a workbook itself, or the tables that stand in documents."""
    if isinstance(source, TextSource):
        return source.tables
    return source if isinstance(source, DatabaseSource) else None


def with_tables(source: Source, tables: DatabaseSource) -> Source:
    """The source, with its tables seen in this way."""
    return source.with_tables(tables) if isinstance(source, TextSource) else tables
