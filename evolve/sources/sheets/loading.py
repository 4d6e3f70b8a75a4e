"""Turns files into the tables of one database."""

import glob
import re
from pathlib import Path

import duckdb

from evolve.errors import InputError
from evolve.sources.sheets.delimited import read_delimited
from evolve.sources.sheets.grid import SEPARATOR, Grid
from evolve.sources.sheets.layout import find_regions
from evolve.sources.sheets.limits import enforce
from evolve.sources.sheets.names import quoted, table_name
from evolve.sources.sheets.settings import Reading
from evolve.sources.sheets.tables import write_table
from evolve.sources.sheets.workbooks import SIGNATURES, Workbook

_PARQUET = "read_parquet(?, hive_partitioning = false)"
# Only ISO dates are taken as dates, since DuckDB would settle 03/04/2025 without a word.
_JSON_LINES = """read_json(?, format = 'newline_delimited', records = true, sample_size = -1,
    dateformat = '%Y-%m-%d', timestampformat = 'iso',
    map_inference_threshold = -1, hive_partitioning = false)"""
_TYPED = {".parquet": _PARQUET, ".jsonl": _JSON_LINES, ".ndjson": _JSON_LINES}
_FRONT_SHEET = re.compile(
    r"(?i)read[ _-]?me|notes?|about|info|instructions?|cover|contents|.{0,2}说明|封面|目录"
)
_OFFLINE_AND_SMALL = {"autoinstall_known_extensions": "false", "memory_limit": "1GB"}


def build_database(database: Path, source: Path, files: list[Path], reading: Reading) -> list[str]:
    """Write the files' tables, and return the warnings. A folder's unreadable file is only a warning."""
    with duckdb.connect(database, config={**_OFFLINE_AND_SMALL}) as connection:
        connection.execute("SET enable_progress_bar = false")
        loader = _Loader(connection, reading, in_folder=source.is_dir())
        for file in files:
            try:
                loader.load(file)
            except InputError as error:
                if not loader.in_folder:
                    raise InputError(f"Cannot read {file}: {error}") from None
                loader.warnings.append(f"{file.name}: left out, since {error}")
        listed = connection.execute("SELECT column_name FROM duckdb_columns() WHERE NOT internal")
        columns = [name for (name,) in listed.fetchall()]
    typed = [column for sheet in (reading, *reading.sheet.values()) for column in sheet.types]
    for kind, named, known in (
        ("sheet", [*reading.sheet, *reading.skip], loader.names),
        ("column", typed, columns),
    ):
        if known and (unknown := [name for name in named if name not in known]):
            raise InputError(
                f"reading: {source} has no {kind} {unknown[0]!r}; it has {', '.join(known[:30])}."
            )
    if not columns:
        raise InputError(f"{source} has no rows of data. {' '.join(loader.warnings[:2])}".strip())
    return loader.warnings


def _is_front_sheet(title: str, grid: Grid) -> bool:
    """Whether a sheet is named for notes, and holds only lines of text."""
    named = _FRONT_SHEET.fullmatch(title.strip())
    return bool(named) and not any(SEPARATOR in row.lstrip(SEPARATOR) for row in grid.rows)


class _Loader:
    """Writes the tables of each file to one database, and collects their names and warnings."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, reading: Reading, in_folder: bool) -> None:
        self.connection = connection
        self.reading = reading
        self.in_folder = in_folder
        self.names: list[str] = []
        self.warnings: list[str] = []

    def load(self, file: Path) -> None:
        enforce("bytes", file.stat().st_size)
        with file.open("rb") as stream:
            signature = stream.read(4)
        stem = file.stem if self.in_folder else self.reading.table or file.stem
        if signature in SIGNATURES:
            self._load_workbook(file)
        elif (name := self._claim(stem)) in self.reading.skip:
            return
        elif reader := _TYPED.get(file.suffix.lower()):
            self._copy(name, file, reader)
        else:
            self._write_sheet(name, read_delimited(file, self.reading.of(name)))

    def _load_workbook(self, file: Path) -> None:
        book = Workbook(file)
        in_folder = "{stem} {title}" if len(book.titles) > 1 else "{stem}"
        pattern = in_folder if self.in_folder else "{title}"
        names = [self._claim(pattern.format(stem=file.stem, title=title)) for title in book.titles]
        for name, title in zip(names, book.titles, strict=True):
            reading = self.reading.of(name)
            if name in self.reading.skip:
                continue
            if title in book.hidden and reading.hidden_sheets == "skip":
                self.warnings.append(
                    f'{name}: left out as a hidden sheet (override: hidden_sheets = "read").'
                )
                continue
            grid = book.grid(title)
            if len(names) > 1 and _is_front_sheet(title, grid) and not reading.ranges:
                self.warnings.append(f"{name}: left out as a sheet of notes (override: ranges).")
            else:
                self._write_sheet(name, grid)

    def _claim(self, title: str) -> str:
        self.names.append(table_name(title, self.names))
        return self.names[-1]

    def _write_sheet(self, sheet: str, grid: Grid) -> None:
        reading = self.reading.of(sheet)
        regions = find_regions(grid, reading)
        if not regions and any(grid.rows):
            grid.warnings = ["found no rows under a header (override: ranges, header_rows)", *grid.warnings]
        self.warnings += [f"{sheet}: {warning}." for warning in dict.fromkeys(grid.warnings)]
        for position, region in enumerate(regions):
            name = self._claim(sheet) if position else sheet
            self.warnings += [
                f"{name}: {text}." for text in write_table(self.connection, name, region, reading)
            ]

    def _copy(self, name: str, file: Path, reader: str) -> None:
        path = [glob.escape(str(file))]
        try:
            enforce("columns", len(self.connection.execute(f"DESCRIBE FROM {reader}", path).fetchall()))
            self.connection.execute(f"CREATE TABLE {quoted(name)} AS FROM {reader}", path)
        except duckdb.Error as error:
            raise InputError(str(error).splitlines()[0]) from None
