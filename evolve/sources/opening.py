"""Opens a source by what it holds, and failing that by its name."""

import os
import re
import unicodedata
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from evolve.errors import InputError
from evolve.sources import graph
from evolve.sources.access import AccessSettings
from evolve.sources.database import DatabaseSource
from evolve.sources.engines.parent import ChildEngine
from evolve.sources.masking import Masker
from evolve.sources.protocol import Source
from evolve.sources.sheets import SUFFIXES, load_sheets
from evolve.sources.text.files import RICH_SUFFIXES, TEXT_SUFFIXES, files_under, suffix_of

_URL = re.compile(r"[A-Za-z][\w+.-]*://")
_DATABASE_SUFFIXES = {".db", ".db3", ".sqlite", ".sqlite3", ".duckdb", ".ddb"}
_READABLE = "a database, a workbook, CSV, documents, an RDF graph or a Python module"
_SERVERS = {"postgresql": "postgres", "postgres": "postgres", "mariadb": "mysql", "mysql": "mysql"}
_WORKBOOK_SIGNATURES = (b"PK\3\4", b"\xd0\xcf\x11\xe0")


def open_source(
    location: str,
    reading: Mapping[str, Any] | None = None,
    access: AccessSettings | None = None,
    mask: bool = True,
) -> Source:
    """Open a file, a folder or a URL. `reading` corrects how a workbook is read.

    With `mask`, secrets are masked in the kinds of source that cannot hide columns.
    """
    masker = Masker(mask)
    if not location.strip():
        raise InputError("Name a source: a file, a folder or a URL.")
    if is_site(location):
        return _open_site(location, access or AccessSettings(), masker)
    if _URL.match(location):
        return _open_url(location, masker)
    return _open_path(location, reading, masker, access)


def is_site(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def path_of(location: str) -> Path | None:
    """The file or folder that a location names. None for a server or a site."""
    if location.lower().startswith(("sqlite", "duckdb")) and _URL.match(location):
        from evolve.sources.urls import parse_url

        location = parse_url(location).database or ""
    return None if _URL.match(location) else Path(os.path.realpath(os.path.expanduser(location)))  # noqa: PTH111


def _open_site(location: str, access: AccessSettings, masker: Masker) -> Source:
    import httpx2

    from evolve.sources.web.source import WebSource
    from toolstore.database import is_secret

    try:
        start = httpx2.URL(location).copy_with(fragment=None)
    except (httpx2.InvalidURL, ValueError):
        start = httpx2.URL()
    if not start.host or start.userinfo or any(map(is_secret, start.params)):
        raise InputError("A site's address must look like https://host/path, with no user name or password.")
    start = start.copy_with(raw_path=start.raw_path)
    named = start.host.removeprefix("www.").partition(".")[0]
    return WebSource(
        _slug(named) if named[0].isalpha() and named != "localhost" else "site", start, access, masker
    )


def _open_url(location: str, masker: Masker) -> Source:
    from evolve.sources.urls import PASSWORD_VARIABLE, connection_settings, parse_url, without_password

    url = parse_url(location)
    backend, shown = url.get_backend_name(), without_password(url)
    if backend in ("sqlite", "duckdb"):
        if url.database in (None, "", ":memory:"):
            raise InputError(f"{shown} names no file.")
        return _open_path(str(url.database), None, masker)
    if backend not in _SERVERS:
        raise InputError(
            f"Cannot read {backend}:// sources: give a postgresql, mariadb, sqlite or duckdb URL, or a path."
        )
    if _SERVERS[backend] == "postgres" and not find_spec("psycopg"):
        raise InputError("Reading PostgreSQL needs its driver: pip install 'evolve-tools[postgres]'.")
    engine = ChildEngine(_SERVERS[backend], shown, connection_settings(url))
    try:
        return DatabaseSource(_slug(url.database or backend), shown, engine)
    except InputError as error:
        if not re.search("no password supplied|using password: NO", str(error)):
            raise
        raise InputError(f"{shown} needs a password: set {PASSWORD_VARIABLE}.") from None


def _open_path(
    location: str, reading: Mapping[str, Any] | None, masker: Masker, access: AccessSettings | None = None
) -> Source:
    # A mistyped URL, or a driver's connection string, ends up here.
    shown = re.sub(r"(?is)(?:(?<=password=)|(?<=pwd=)).*|(?<=:).*(?=@)", "***", location)
    try:
        path = Path(location).expanduser().resolve()
        if path.is_dir():
            return _open_folder(path, reading, masker)
        if not path.exists():
            raise InputError(f"{shown} does not exist.")
        if not path.is_file():
            raise InputError(f"{shown} is neither a regular file nor a folder.")
        if path.suffix == ".py":
            from evolve.sources.functions.source import FunctionSource

            return FunctionSource(_slug(path.stem), path, access or AccessSettings(), masker)
        return _open_file(path, reading, masker)
    except OSError as error:
        raise InputError(f"Cannot read {shown}: {error.strerror or error}.") from None


def _open_file(path: Path, reading: Mapping[str, Any] | None, masker: Masker) -> Source:
    with path.open("rb") as file:
        head = file.read(16)
    if not head:
        raise InputError(f"{path} is empty.")
    if dialect := _embedded_dialect(head):
        engine = ChildEngine(dialect, str(path), {"path": str(path)})
        return DatabaseSource(_slug(path.stem), str(path), engine)
    suffix = suffix_of(path)
    if suffix in _DATABASE_SUFFIXES:
        raise InputError(f"{path} is not a SQLite or DuckDB database, or it is damaged or encrypted.")
    if suffix in graph.SUFFIXES:
        return _open_graph(path, [path], masker)
    if suffix in SUFFIXES - TEXT_SUFFIXES or (
        head.startswith(_WORKBOOK_SIGNATURES) and suffix in ("", ".txt")
    ):
        return _open_workbook(path, reading)
    if suffix in TEXT_SUFFIXES | RICH_SUFFIXES or not suffix:
        return _open_text(path, masker)
    advice = "save it as .docx" if suffix in (".doc", ".odt", ".rtf") else f"give {_READABLE}"
    raise InputError(f"Cannot read {suffix} files such as {path}: {advice}.")


def _embedded_dialect(head: bytes) -> Literal["sqlite", "duckdb"] | None:
    if head == b"SQLite format 3\0":
        return "sqlite"
    return "duckdb" if head[8:12] == b"DUCK" and b"\0" in head else None


def _open_folder(path: Path, reading: Mapping[str, Any] | None, masker: Masker) -> Source:
    files = files_under(path)
    sheets = sum(file.parent == path and file.suffix.lower() in SUFFIXES - TEXT_SUFFIXES for file in files)
    plain = sum(suffix_of(file) in TEXT_SUFFIXES - {".log"} for file in files)
    documents = sum(suffix_of(file) in TEXT_SUFFIXES | RICH_SUFFIXES for file in files)
    # A README beside the tables does not make this a folder of text, nor an index.csv the reverse.
    if sheets and sheets >= plain - 1 and documents < 10 * sheets:
        ignored = [f"Documents are not read with tables: {documents} left out."] if documents else []
        return _open_workbook(path, reading, *ignored)
    graphs = [file for file in files if file.suffix.lower() in graph.SUFFIXES]
    if graphs and len(graphs) >= documents - 1:
        return _open_graph(path, graphs, masker)
    if documents:
        return _open_text(path, masker)
    raise InputError(f"{path} holds no workbooks, CSV, documents or RDF files. Name a database by its file.")


def _open_workbook(path: Path, reading: Mapping[str, Any] | None, *warnings: str) -> Source:
    loaded = load_sheets(path, reading)
    engine = ChildEngine("duckdb", str(path), {"path": str(loaded.database.absolute())})
    return DatabaseSource(_slug(path.stem), str(path), engine, "workbook", [*loaded.warnings, *warnings])


def _open_graph(path: Path, files: list[Path], masker: Masker) -> Source:
    from evolve.sources.graph.source import GraphSource

    return GraphSource(_slug(path.stem), path, files, masker)


def _open_text(path: Path, masker: Masker) -> Source:
    from evolve.sources.text.documents import read_documents
    from evolve.sources.text.source import TextSource

    return TextSource(_slug(path.stem), str(path), *read_documents(path, masker))


def _slug(name: str) -> str:
    slug = re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", name).lower()).strip("_")[:40].rstrip("_")
    return slug if slug.isidentifier() else f"source_{slug}".rstrip("_")
