"""Reads the sheets of a workbook, whatever its name says it is."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from evolve.errors import InputError
from evolve.sources.sheets.formats import Format, Markup
from evolve.sources.sheets.grid import EXACT, Area, Grid
from evolve.sources.sheets.limits import enforce
from evolve.sources.sheets.markup import scan_markup
from evolve.sources.sheets.other_markup import scan_ods, scan_xls

SIGNATURES = (b"PK\3\4", b"\xd0\xcf\x11\xe0")


class Workbook:
    """A workbook in any format, which gives each of its worksheets as a grid."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with _named_failures(), path.open("rb") as file:
            self._zipped = file.read(2) == b"PK"
            self._is_ods = False
            if self._zipped:
                with zipfile.ZipFile(file) as archive:
                    enforce("bytes unpacked", sum(part.file_size for part in archive.infolist()))
                    self._is_ods = "content.xml" in archive.namelist()
            file.seek(0)
            self._book = CalamineWorkbook.from_filelike(file)
        sheets = [sheet for sheet in self._book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        self.titles = [sheet.name for sheet in sheets]
        self.hidden = {sheet.name for sheet in sheets if sheet.visible != SheetVisibleEnum.Visible}

    def grid(self, title: str) -> Grid:
        with _named_failures():
            markup = self._markup(title)
            sheet = self._book.get_sheet_by_name(title)
        grid = Grid(
            warnings=markup.warnings, hidden_rows=markup.hidden_rows, hidden_columns=markup.hidden_columns
        )
        if sheet.start is None:
            return grid
        margin = [""] * sheet.start[1]
        # Rows come from the top of the sheet, but columns from the first that is used.
        for index, row in enumerate(sheet.iter_rows()):
            cells = margin + [cell if type(cell) is str else _text(cell) for cell in row]
            for column, formats in markup.formats.items():
                if index < len(formats) and len(margin) <= column < len(cells):
                    cells[column] = _formatted(row[column - len(margin)], cells[column], formats[index])
            for column in markup.placeholders.get(index, ()):
                cells[column] = ""
            grid.append(cells)
        merges = sheet.merged_cell_ranges or []
        grid.merges = [Area(top, left, bottom + 1, right + 1) for (top, left), (bottom, right) in merges]
        return grid

    def _markup(self, title: str) -> Markup:
        if self._zipped and not self._is_ods:
            return scan_markup(self._path, title)
        return self._all_markup[title]

    @cached_property
    def _all_markup(self) -> dict[str, Markup]:
        return scan_ods(self._path) if self._is_ods else scan_xls(self._path)


def _formatted(cell: object, text: str, form: Format) -> str:
    if form.unit and isinstance(cell, int | float) and not isinstance(cell, bool):
        return f"{EXACT}{cell * form.scale:.15g} {form.unit}"
    return text.zfill(form.digits) if text.isdecimal() else text


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e15 else f"{EXACT}{cell:.15g}"
    if isinstance(cell, timedelta):
        return f"{EXACT}{round(cell.total_seconds(), 3) / 3600:.15g} hours"
    return str(cell)


@contextmanager
def _named_failures() -> Iterator[None]:
    try:
        yield
    except PasswordError:
        raise InputError("it has a password. Save a copy without one.") from None
    except (
        CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        ParseError,
        ExpatError,
        EOFError,
        KeyError,
    ) as error:
        raise InputError(f"it is damaged, has a password, or is not a workbook ({error}).") from None
