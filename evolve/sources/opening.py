"""Opens a source by what it holds, and failing that by its name."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from evolve.errors import InputError
from evolve.sources.database import DatabaseSource
from evolve.sources.engines.embedded import EmbeddedEngine
from evolve.sources.protocol import Source

_URL = re.compile(r"[A-Za-z][\w+.-]*://")
_DATABASE_SUFFIXES = {".db", ".db3", ".sqlite", ".sqlite3", ".duckdb", ".ddb"}
_WORKBOOK_SIGNATURES = (b"PK\3\4", b"\xd0\xcf\x11\xe0")


def open_source(location: str, reading: Mapping[str, Any] | None = None) -> Source:
    """Open a file, a folder or a database URL. `reading` corrects how a workbook is read."""
    if not location.strip():
        raise InputError("Name a source: a file, a folder or a database URL.")
    if _URL.match(location):
        return _open_url(location)
    return _open_path(location, reading)


def _open_url(location: str) -> Source:
    from evolve.sources.engines.urls import parse_url, without_password

    url = parse_url(location)
    if url.get_backend_name() in ("sqlite", "duckdb"):
        if url.database in (None, "", ":memory:"):
            raise InputError(f"{without_password(url)} names no file.")
        return _open_path(str(url.database), None)
    from evolve.sources.engines.servers import connect

    return DatabaseSource(_slug(url.database or url.get_backend_name()), without_password(url), connect(url))


def _open_path(location: str, reading: Mapping[str, Any] | None) -> Source:
    # A mistyped URL, or a driver's connection string, ends up here.
    shown = re.sub(r"(?i)(?<=password=).*|(?<=:)[^:]*(?=@)", "***", location)
    try:
        path = Path(location).expanduser().resolve()
        if path.is_dir():
            return _open_folder(path, reading)
        if not path.exists():
            raise InputError(f"{shown} does not exist.")
        if not path.is_file():
            raise InputError(f"{shown} is neither a regular file nor a folder.")
        return _open_file(path, reading)
    except OSError as error:
        raise InputError(f"Cannot read {shown}: {error.strerror or error}.") from None


def _open_file(path: Path, reading: Mapping[str, Any] | None) -> Source:
    with path.open("rb") as file:
        head = file.read(16)
    if not head:
        raise InputError(f"{path} is empty.")
    if dialect := _embedded_dialect(head):
        return DatabaseSource(_slug(path.stem), str(path), EmbeddedEngine(dialect, path))
    suffix = path.suffix.lower()
    if suffix in _DATABASE_SUFFIXES:
        raise InputError(f"{path} is not a SQLite or DuckDB database, or it is damaged or encrypted.")
    from evolve.sources.sheets import SUFFIXES
    from evolve.sources.text.documents import TEXT_SUFFIXES

    if suffix in SUFFIXES - TEXT_SUFFIXES or (
        head.startswith(_WORKBOOK_SIGNATURES) and suffix in ("", ".txt")
    ):
        return _open_workbook(path, reading)
    if suffix in TEXT_SUFFIXES or not suffix:
        return _open_text(path)
    raise InputError(f"Cannot read {suffix} files such as {path}: give a database, a workbook, CSV or text.")


def _embedded_dialect(head: bytes) -> Literal["sqlite", "duckdb"] | None:
    if head == b"SQLite format 3\0":
        return "sqlite"
    return "duckdb" if head[8:12] == b"DUCK" and b"\0" in head else None


def _open_folder(path: Path, reading: Mapping[str, Any] | None) -> Source:
    from evolve.sources.sheets import SUFFIXES
    from evolve.sources.text.documents import TEXT_SUFFIXES, document_files

    sheets = [
        file
        for file in path.iterdir()
        if file.suffix.lower() in SUFFIXES - TEXT_SUFFIXES and not file.name.startswith((".", "~$"))
    ]
    documents = document_files(path)
    # A README beside the tables does not make this a folder of text, nor an index.csv the reverse.
    if sheets and len(sheets) >= len(documents) - 1:
        ignored = [f"Text files are not read with tables: {len(documents)} left out."] if documents else []
        return _open_workbook(path, reading, *ignored)
    if documents:
        ignored = (
            [f"Workbooks and CSV files are not read with text: {len(sheets)} left out."] if sheets else []
        )
        return _open_text(path, *ignored)
    raise InputError(f"{path} holds no workbooks, CSV, text or Markdown files. Name a database by its file.")


def _open_workbook(path: Path, reading: Mapping[str, Any] | None, *warnings: str) -> Source:
    from evolve.sources.sheets import load_sheets

    loaded = load_sheets(path, reading)
    engine = EmbeddedEngine("duckdb", loaded.database.absolute())
    return DatabaseSource(_slug(path.stem), str(path), engine, "workbook", [*loaded.warnings, *warnings])


def _open_text(path: Path, *warnings: str) -> Source:
    from evolve.sources.text.source import TextSource

    return TextSource(_slug(path.stem), path, warnings)


def _slug(name: str) -> str:
    slug = re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", name).lower()).strip("_")[:40].rstrip("_")
    return slug if slug.isidentifier() else f"source_{slug}".rstrip("_")
