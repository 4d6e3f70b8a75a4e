"""Workbooks and delimited text, read into a DuckDB file of clean, typed tables."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evolve.sources.copies import Copy

SUFFIXES = frozenset(
    {
        ".xlsx",
        ".xlsm",
        ".xlsb",
        ".xls",
        ".ods",
        ".csv",
        ".tsv",
        ".psv",
        ".ssv",
        ".parquet",
        ".jsonl",
        ".ndjson",
    }
)
"""Lower case: compare with `path.suffix.lower()`."""


def load_sheets(path: Path, reading: Mapping[str, Any] | None = None) -> Copy:
    """A DuckDB file of a file or a folder, with warnings of what was left out or guessed. It is cached."""
    from evolve.sources.sheets.cached import cached_database

    return cached_database(path, reading or {})
