"""Which files and folders are workbooks. They are explored as any tables are."""

from typing import TYPE_CHECKING

from evolve.errors import InputError
from evolve.sources.address import Address
from evolve.sources.database import DatabaseSource
from evolve.sources.engines.parent import ChildEngine
from evolve.sources.protocol import Source
from evolve.sources.sheets import SUFFIXES, load_sheets
from evolve.sources.text.files import RICH_SUFFIXES, TEXT_SUFFIXES

if TYPE_CHECKING:
    from evolve.sources.text.documents import Text

_PROSE = (TEXT_SUFFIXES | RICH_SUFFIXES) - {".log"}
_SIGNATURES = (b"PK\3\4", b"\xd0\xcf\x11\xe0")


def open_workbook(address: Address) -> Source | None:
    path, suffixes = address.path, SUFFIXES - TEXT_SUFFIXES
    sheets = sum(file.parent == path and file.suffix.lower() in suffixes for file in address.files)
    documents, plain = address.count(TEXT_SUFFIXES | RICH_SUFFIXES), address.count(TEXT_SUFFIXES - {".log"})
    # A README beside the tables does not make a folder one of text, nor an index.csv the reverse.
    is_folder_of_tables = sheets >= plain - 1 and documents < 10 * sheets
    is_misnamed = address.head.startswith(_SIGNATURES) and address.suffix in ("", ".txt")
    if path is None or not (address.suffix in suffixes or is_misnamed or is_folder_of_tables):
        return None
    loaded = load_sheets(path, address.reading)
    texts, unread = _documents_in(address) if documents else ({}, [])
    if deeper := address.count(suffixes) - sheets:
        unread.append(f"The tables in its folders are left out: {deeper}. Name each folder as a source too.")
    engine = ChildEngine("duckdb", str(path), {"path": str(loaded.path.absolute())}).hold(loaded)
    source = DatabaseSource(address.name, str(path), engine, "workbook", [*loaded.warnings, *unread])
    source.documents = texts
    return source


def _documents_in(address: Address) -> tuple[dict[str, "Text"], list[str]]:
    """The documents among the tables, which explain them, and warnings. Logs explain nothing."""
    from evolve.sources.text.documents import read_documents

    assert address.path
    try:
        texts, warnings = read_documents(address.path, address.masker, _PROSE)
    except InputError as error:
        texts, warnings = {}, [f"Its documents are left out: {error}"] * bool(address.count(_PROSE))
    warnings += [f"Documents that explain the tables: {', '.join(list(texts)[:20])}."] * bool(texts)
    if logs := address.count({".log"}):
        warnings.append(
            f"Logs are not read with tables: {logs} left out. Name them as a source of their own."
        )
    return texts, warnings
