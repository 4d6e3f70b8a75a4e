"""Keeps one DuckDB file for each source."""

import csv
import hashlib
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import duckdb
from python_calamine import CalamineWorkbook

from evolve.cache import cache_folder
from evolve.errors import InputError
from evolve.sources.sheets import SUFFIXES
from evolve.sources.sheets.names import quoted, table_name


def cached_database(path: Path, reading: Mapping[str, Any]) -> tuple[Path, list[str]]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    files = sorted(f for f in path.iterdir() if f.suffix.lower() in SUFFIXES) if path.is_dir() else [path]
    folder = cache_folder() / "sheets" / hashlib.sha256(bytes(path.resolve())).hexdigest()[:16]
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    database = folder / "tables.duckdb"
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        draft = Path(scratch) / "draft.duckdb"
        texts: dict[str, Path] = {}
        for file in files:
            if file.suffix.lower().endswith("sv"):
                texts[table_name(file.stem, texts)] = file
                continue
            book = CalamineWorkbook.from_path(file)
            for sheet in book.sheet_names:
                name = table_name(sheet, texts)
                texts[name] = Path(scratch) / f"{name}.csv"
                with texts[name].open("w", newline="", encoding="utf-8") as out:
                    csv.writer(out).writerows(
                        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
                        for row in book.get_sheet_by_name(sheet).iter_rows()
                    )
        with duckdb.connect(draft) as connection:
            for name, text in texts.items():
                connection.execute(
                    f"CREATE TABLE {quoted(name)} AS FROM read_csv(?, header = true)", [str(text)]
                )
        draft.replace(database)
    return database, []
