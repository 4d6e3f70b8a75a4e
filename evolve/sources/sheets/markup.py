"""What an xlsx sheet's XML adds to its values: extent, formulas, formats, hidden rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

from evolve.sources.sheets.formats import BUILT_IN, PLAIN, Format, Markup, parse_format
from evolve.sources.sheets.grid import column_index
from evolve.sources.sheets.limits import LIMITS, enforce

_ADDRESS = re.compile(rb'<c r="([A-Z]{1,3})(\d+)"[^>/]*>(?!</c>)')
_FORMULA = re.compile(rb'<c r="([A-Z]+)(\d+)"([^>/]*)><f\b[^>]*?(?:/>|>[^<]*</f>)(?:<v>([^<]*)</v>)?')
_ERROR = re.compile(rb'<c r="(\w+)"[^>]* t="e"')
_STYLED = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*? s="(\d+)"[^>/]*>(?!</c>)')
_HIDDEN = re.compile(rb'<(row|col)( [^>]*?\bhidden="(?:1|true)"[^>]*)>')


@dataclass
class _Formulas:
    """Where a sheet's formulas have no result, or may have none."""

    empty: list[tuple[str, int]] = field(default_factory=list)
    zeros: list[tuple[str, int]] = field(default_factory=list)
    any_calculated: bool = False

    def scan(self, xml: bytes) -> None:
        for column, row, attributes, value in _FORMULA.findall(xml) if b"<f" in xml else []:
            if value == b"0":
                self.zeros.append((column.decode(), int(row)))
            elif value or b't="str"' in attributes:
                self.any_calculated = True
            else:
                self.empty.append((column.decode(), int(row)))


def scan_markup(path: Path, title: str) -> Markup:
    markup, formulas, errors, width = Markup(), _Formulas(), [], 0
    with ZipFile(path) as archive:
        if not (part := _part(archive, title)):
            return markup
        formats = _formats(archive)
        awaits_calculation = re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml"))
        for xml in _whole_rows(archive, part):
            width = _checked_width(xml, width)
            errors += _ERROR.findall(xml) if b't="e"' in xml else []
            formulas.scan(xml)
            _note_hidden(xml, markup)
            for column, row, style in _STYLED.findall(xml) if formats else []:
                if form := formats.get(style):
                    markup.set_format(int(row) - 1, column_index(column.decode()), form)
    placeholders = formulas.zeros if awaits_calculation and not formulas.any_calculated else []
    for letters, number in placeholders:
        markup.placeholders.setdefault(number - 1, []).append(column_index(letters))
    markup.warnings += _warnings(formulas.empty + placeholders, errors)
    return markup


def _note_hidden(xml: bytes, markup: Markup) -> None:
    """A filter and a collapsed group hide rows in the same way as a person does."""
    for tag, attributes in _HIDDEN.findall(xml) if b"hidden=" in xml else []:
        at = {name: int(number) for name, number in re.findall(rb' (r|min|max)="(\d+)"', attributes)}
        if tag == b"row" and b"r" in at:
            markup.hidden_rows.add(at[b"r"] - 1)
        elif tag == b"col":
            markup.hidden_columns.update(range(at[b"min"] - 1, min(at[b"max"], LIMITS["columns"])))


def _checked_width(xml: bytes, width: int) -> int:
    """The sheet's width so far. For one stray cell, the reader would allocate the whole rectangle."""
    if addresses := _ADDRESS.findall(xml):
        width = max(width, *(column_index(c.decode()) + 1 for c in {c for c, _ in addresses}))
        enforce("columns", width)
        enforce("cells", width * int(addresses[-1][1]))
    return width


def _warnings(empty: list[tuple[str, int]], errors: list[bytes]) -> Iterator[str]:
    if empty:
        yield (
            f"formulas never calculated are read as empty ({len(empty):,}, from {empty[0][0]}{empty[0][1]}): "
            "open the workbook in a spreadsheet program and save it"
        )
    if errors:
        yield f"error cells are read as empty ({len(errors):,}, from {errors[0].decode()})"


def _part(archive: ZipFile, title: str) -> str | None:
    if "xl/workbook.xml" not in archive.namelist():
        return None
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    ids = [v for sheet in sheets if sheet.get("name") == title for k, v in sheet.items() if k.endswith("}id")]
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = [
        "xl/" + re.sub("^/?xl/", "", link.get("Target", "")) for link in links if link.get("Id") in ids
    ]
    return next((target for target in targets if target in archive.namelist()), None)


def _formats(archive: ZipFile) -> dict[bytes, Format]:
    """The formats that add something to a value, by the number of their style."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    known = {str(key): form for key, form in BUILT_IN.items()}
    for each in styles.iterfind("{*}numFmts/*"):
        known[each.get("numFmtId", "")] = parse_format(each.get("formatCode", ""))
    formats = [known.get(style.get("numFmtId", ""), PLAIN) for style in styles.iterfind("{*}cellXfs/*")]
    return {b"%d" % index: form for index, form in enumerate(formats) if form != PLAIN}


def _whole_rows(archive: ZipFile, part: str) -> Iterator[bytes]:
    with archive.open(part) as file:
        rest = b""
        while block := file.read(1 << 22):
            rows, end, rest = (rest + block).rpartition(b"row>")
            yield rows + end
