"""What an xlsx sheet's XML tells and the cell reader does not: its extent, failed formulas, padded ids."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

from evolve.sources.sheets.grid import column_index
from evolve.sources.sheets.limits import enforce

_ADDRESS = re.compile(rb'<c r="([A-Z]{1,3})(\d+)"[^>/]*>(?!</c>)')
_FORMULA = re.compile(rb'<c r="([A-Z]+)(\d+)"([^>/]*)><f\b[^>]*?(?:/>|>[^<]*</f>)(?:<v>([^<]*)</v>)?')
_ERROR = re.compile(rb'<c r="(\w+)"[^>]* t="e"')
_STYLED = re.compile(rb'<c r="([A-Z]+)\d+"[^>]*? s="(\d+)"[^>/]*>')


@dataclass
class Markup:
    """What one sheet's XML adds to its cells."""

    warnings: list[str] = field(default_factory=list)
    padded: dict[int, int] = field(default_factory=dict)
    """The number of digits of each column that has a format such as 00000."""
    placeholders: dict[int, list[int]] = field(default_factory=dict)
    """The columns of each row whose 0 stands for a result that was never calculated."""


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
        paddings = _paddings(archive)
        awaits_calculation = re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml"))
        for xml in _whole_rows(archive, part):
            width = _checked_width(xml, width)
            errors += _ERROR.findall(xml) if b't="e"' in xml else []
            formulas.scan(xml)
            styled = set(_STYLED.findall(xml)) if paddings else set()
            markup.padded |= {
                column_index(c.decode()): paddings[int(s)] for c, s in styled if int(s) in paddings
            }
    placeholders = formulas.zeros if awaits_calculation and not formulas.any_calculated else []
    for letters, number in placeholders:
        markup.placeholders.setdefault(number - 1, []).append(column_index(letters))
    markup.warnings += _warnings(formulas.empty + placeholders, errors)
    return markup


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


def _paddings(archive: ZipFile) -> dict[int, int]:
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = {form.get("numFmtId"): form.get("formatCode", "") for form in styles.iterfind("{*}numFmts/*")}
    formats = [codes.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/*")]
    return {index: len(code) for index, code in enumerate(formats) if re.fullmatch("00+", code)}


def _whole_rows(archive: ZipFile, part: str) -> Iterator[bytes]:
    with archive.open(part) as file:
        rest = b""
        while block := file.read(1 << 22):
            rows, end, rest = (rest + block).rpartition(b"row>")
            yield rows + end
