"""Keeps one DuckDB file for each source and its settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evolve.errors import InputError
from evolve.sources.copies import Copy, cached_copy, fingerprint
from evolve.sources.sheets import SUFFIXES
from evolve.sources.sheets.limits import LIMITS
from evolve.sources.sheets.loading import build_database
from evolve.sources.sheets.settings import Reading


def cached_database(path: Path, settings: Mapping[str, Any]) -> Copy:
    reading = Reading.checked(settings)
    try:
        files = _files(path.absolute())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}.") from None
    return cached_copy(
        "sheets",
        path.absolute(),
        reading.model_dump_json(exclude_unset=True),
        f"{fingerprint(files, __file__, LIMITS['bytes'])}.duckdb",
        lambda draft: build_database(draft, path.resolve(), files, reading),
    )


def _files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"{path}: no such file or folder.")
    visible = (file for file in path.iterdir() if file.is_file() and not file.name.startswith((".", "~$")))
    return sorted(file for file in visible if file.suffix.lower() in SUFFIXES)
