"""The formats and the hidden rows and columns of ods and xls, which the cell reader does not tell."""

import io
from collections import defaultdict
from pathlib import Path
from xml.parsers import expat
from zipfile import ZipFile

import xlrd

from evolve.sources.sheets.formats import BUILT_IN, PERCENT, PLAIN, Format, Markup, parse_format
from evolve.sources.sheets.limits import LIMITS, enforce

_MOST_ROWS = 1 << 20
_SIGNS = {"USD": "$", "EUR": "€", "GBP": "£"}


def scan_ods(path: Path) -> dict[str, Markup]:
    """By the sheet's title."""
    scanner, parser = _OdsScanner(), expat.ParserCreate()
    parser.StartElementHandler = scanner.start
    with ZipFile(path) as archive, archive.open("content.xml") as content:
        parser.ParseFile(content)
    return scanner.sheets


class _OdsScanner:
    """Follows the rows and cells of an ods file, where one element may stand for many."""

    def __init__(self) -> None:
        self.sheets: dict[str, Markup] = {}
        self._markup, self._rows, self._column, self._width = Markup(), range(0), 0, 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        hidden = attributes.get("table:visibility", "visible") != "visible"
        if tag == "table:table":
            self._markup = self.sheets[attributes.get("table:name", "")] = Markup()
            self._rows, self._column, self._width = range(0), 0, 0
        elif tag == "table:table-row":
            end = self._rows.stop + int(attributes.get("table:number-rows-repeated", 1))
            self._rows, self._column = range(self._rows.stop, min(end, _MOST_ROWS)), 0
            self._markup.hidden_rows.update(self._rows if hidden else ())
        elif tag in ("table:table-column", "table:table-cell", "table:covered-table-cell"):
            end = self._column + int(attributes.get("table:number-columns-repeated", 1))
            columns, self._column = range(self._column, min(end, LIMITS["columns"])), end
            self._markup.hidden_columns.update(columns if hidden else ())
            kind, code = attributes.get("office:value-type"), attributes.get("office:currency", "")
            if kind == "percentage" or (kind == "currency" and code):
                self._width = max(self._width, columns.stop)
                enforce("cells", self._rows.stop * self._width)
                form = PERCENT if kind == "percentage" else Format(_SIGNS.get(code, code))
                for row in self._rows:
                    for column in columns:
                        self._markup.set_format(row, column, form)


def scan_xls(path: Path) -> dict[str, Markup]:
    """By the sheet's title."""
    try:
        book = xlrd.open_workbook(path, formatting_info=True, ragged_rows=True, logfile=io.StringIO())
    except Exception:  # The library has many errors for a file that the cell reader may still read.
        return defaultdict(lambda: Markup(["its formats and hidden rows cannot be read: save it as xlsx"]))
    known = BUILT_IN | {key: parse_format(f.format_str) for key, f in book.format_map.items() if f.format_str}
    formats = [known.get(style.format_key, PLAIN) for style in book.xf_list]
    sheets = {}
    for sheet in book.sheets():
        markup = sheets[sheet.name] = Markup(
            hidden_rows={row for row, facts in sheet.rowinfo_map.items() if facts.hidden},
            hidden_columns={column for column, facts in sheet.colinfo_map.items() if facts.hidden},
        )
        for row in range(sheet.nrows):
            for column, cell in enumerate(sheet.row(row)):
                if cell.ctype == xlrd.XL_CELL_NUMBER and formats[cell.xf_index] != PLAIN:
                    markup.set_format(row, column, formats[cell.xf_index])
    return sheets
