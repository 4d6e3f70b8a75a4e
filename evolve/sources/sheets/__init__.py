"""Workbooks and delimited text, read into a DuckDB file of clean, typed tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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


@dataclass(frozen=True)
class Loaded:
    database: Path
    """A DuckDB file, to be opened read-only."""
    warnings: list[str]
    """What was left out or guessed, each with the setting that overrides it."""


def load_sheets(path: Path, reading: Mapping[str, Any] | None = None) -> Loaded:
    """Read a file, or a folder of files, unless the cache holds that reading. Raises `InputError`."""
    from evolve.sources.sheets.cached import cached_database

    return Loaded(*cached_database(path, reading or {}))
