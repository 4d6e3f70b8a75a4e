"""Which files and folders are workbooks. They are explored as any tables are."""

from evolve.sources.address import Address
from evolve.sources.database import DatabaseSource
from evolve.sources.engines.parent import ChildEngine
from evolve.sources.protocol import Source
from evolve.sources.sheets import SUFFIXES, load_sheets
from evolve.sources.text.files import RICH_SUFFIXES, TEXT_SUFFIXES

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
    engine = ChildEngine("duckdb", str(path), {"path": str(loaded.path.absolute())}).hold(loaded)
    ignored = [f"Documents are not read with tables: {documents} left out."] if documents else []
    return DatabaseSource(address.name, str(path), engine, "workbook", [*loaded.warnings, *ignored])
