"""Hidden sheets, in each format that has them. No library here writes xls, xlsb or ods, so the tests do."""

import struct
from zipfile import ZipFile

import pytest
from openpyxl import Workbook

from evolve.sources.sheets import cached
from tests.sheets.files import read, refusal

SHEETS = ["Stock", "Wages", "Bonus"]
"""Visible, hidden and very hidden, which the binary formats number from 0."""


def cells(title):
    return ["name", f"{title} one", f"{title} two"]


def xlsx(path):
    book = Workbook()
    book.remove(book.active)
    for title, state in zip(SHEETS, ("visible", "hidden", "veryHidden"), strict=True):
        sheet = book.create_sheet(title)
        sheet.sheet_state = state
        for cell in cells(title):
            sheet.append([cell])
    book.save(path)


def ods(path):
    styles = "".join(
        f'<style:style style:name="{name}" style:family="table">'
        f'<style:table-properties table:display="{shown}"/></style:style>'
        for name, shown in (("ta1", "true"), ("ta2", "false"))
    )
    row = (
        '<table:table-row><table:table-cell office:value-type="string"><text:p>{}</text:p>'
        "</table:table-cell></table:table-row>"
    )
    tables = "".join(
        f'<table:table table:name="{title}" table:style-name="ta{2 if state else 1}">'
        f"{''.join(map(row.format, cells(title)))}</table:table>"
        for state, title in enumerate(SHEETS)
    )
    with ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content><office:automatic-styles>{styles}</office:automatic-styles>"
            f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
            "</office:document-content>",
        )


def xlsb(path):
    def record(kind, body=b""):
        return bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7]) + bytes([len(body)]) + body

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    listed, links = b"", ""
    with ZipFile(path, "w") as archive:
        for state, title in enumerate(SHEETS):
            listed += record(156, struct.pack("<II", state, state + 1) + wide(f"r{state}") + wide(title))
            links += f'<Relationship Id="r{state}" Target="worksheets/{state}.bin"/>'
            rows = b"".join(
                record(0, struct.pack("<I13x", row)) + record(6, bytes(8) + wide(cell))
                for row, cell in enumerate(cells(title))
            )
            extent = record(148, struct.pack("<4I", 0, 2, 0, 0))
            archive.writestr(f"xl/worksheets/{state}.bin", extent + record(145) + rows + record(146))
        archive.writestr("xl/workbook.bin", listed + record(144) + record(132))
        archive.writestr("xl/_rels/workbook.bin.rels", f"<Relationships>{links}</Relationships>")
        archive.writestr(
            "_rels/.rels",
            '<Relationships><Relationship Id="r" Target="xl/workbook.bin" Type="http://schemas.openxmlformats.org'
            '/officeDocument/2006/relationships/officeDocument"/></Relationships>',
        )


def xls(path):
    def record(kind, body=b""):
        return struct.pack("<HH", kind, len(body)) + body

    def part(kind, records):
        return (record(0x809, struct.pack("<HH12x", 0x600, kind)) + b"".join(records) + record(10)).ljust(
            1024, b"\0"
        )

    def entry(name, kind, child, start, size):
        named = name.encode("utf-16-le")
        return struct.pack("<64sHBB3i36xiQ", named, len(named) + 2, kind, 1, -1, -1, child, start, size)

    listed = [
        struct.pack("<IBBBB", 1024 * (n + 1), n, 0, len(t), 0) + t.encode() for n, t in enumerate(SHEETS)
    ]
    stream = part(5, [record(0x85, each) for each in listed])
    for title in SHEETS:
        labels = [
            struct.pack("<4HB", row, 0, 0, len(c), 0) + c.encode() for row, c in enumerate(cells(title))
        ]
        stream += part(16, [record(0x204, each) for each in labels])
    # A compound file: its header, its table of sectors, its directory, and the stream in sectors 2 to 9.
    header = struct.pack(
        "<8s16x5H10x9i",
        b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
        62,
        3,
        0xFFFE,
        9,
        6,
        1,
        1,
        0,
        4096,
        -2,
        0,
        -2,
        0,
        0,
    )
    sectors = struct.pack("<10i", -3, -2, *range(3, 10), -2)
    directory = entry("Root Entry", 5, 1, -2, 0) + entry("Workbook", 2, -1, 2, 4096)
    path.write_bytes(
        header.ljust(512, b"\xff") + sectors.ljust(512, b"\xff") + directory.ljust(512, b"\0") + stream
    )


@pytest.mark.parametrize("write", [xlsx, ods, xlsb, xls])
def test_hidden_sheets_are_left_out_and_named_unless_asked_for(tmp_path, write):
    write(path := tmp_path / f"book.{write.__name__}")
    assert read(path, hidden_sheets="read").tables["bonus"] == {"name": ["Bonus one", "Bonus two"]}
    assert set(read(path, sheet={"wages": {"hidden_sheets": "read"}}).tables) == {"stock", "wages"}
    book = read(path)
    assert set(book.tables) == {"stock"}
    assert book.warnings.splitlines() == [
        f'{name}: left out as a hidden sheet (override: hidden_sheets = "read").'
        for name in ("wages", "bonus")
    ]
    assert set(read(tmp_path).tables) == {"book_stock"}


def test_a_copy_that_an_earlier_reader_made_is_deleted(tmp_path, monkeypatch):
    xlsx(path := tmp_path / "book.xlsx")
    (reader := tmp_path / "reader.py").write_text("# It reads hidden sheets.")
    with monkeypatch.context() as earlier:
        earlier.setattr(cached, "__file__", str(reader))
        earlier.setattr(
            cached.Reading, "checked", lambda _: cached.Reading.model_construct(set(), hidden_sheets="read")
        )
        old = cached.cached_database(path, {}).path
        assert "wages" in read(path).tables
    assert set(read(path).tables) == {"stock"} and not old.exists()


def test_a_workbook_whose_data_is_all_hidden_says_so(tmp_path):
    xlsx(path := tmp_path / "book.xlsx")
    assert 'hidden_sheets = "read"' in refusal(path, skip=["stock"])
