import os
import re
import zipfile
from contextlib import closing
from datetime import date
from pathlib import Path

import duckdb
import pytest

from evolve.sources.encodings import decoded
from evolve.sources.opening import open_source
from evolve.sources.sheets import cached, load_sheets
from evolve.sources.sheets.limits import LIMITS
from tests.sheets.files import read, refusal, write_csv, write_xlsx

OLD_BOOK = Path(__file__).parents[3] / "shared" / "data" / "messy" / "datasets.xls"
ROWS = [["item", "count"], ["tea", 4], ["rice", 10]]
TEXT = "item,count\ntea,4\nrice,10\n"
STOCK = {"item": ["tea", "rice"], "count": [4, 10]}
WESTERN = ["Café crème à emporter", "Bäckerei Müller", "Señor José"]
CHINESE = ["杭州龙井茶叶", "云南普洱茶饼", "福建武夷山大红袍"]


@pytest.mark.parametrize(
    "text",
    [
        *(TEXT.replace(",", mark) for mark in (";", "\t", "|", ", ")),
        *(TEXT.replace("\n", end) for end in ("\r\n", "\r", ",\n")),
        "sep=;\n" + TEXT.replace(",", ";"),
        re.sub(r"\w+", r'"\g<0>"', TEXT.strip()),
    ],
)
def test_delimiters_and_line_ends(tmp_path, text):
    assert read(write_csv(tmp_path, text)).table == STOCK


def test_quoted_fields_keep_their_marks(tmp_path):
    found = read(write_csv(tmp_path, 'item,count\n"tea, ""green""\nloose",4\nrice;white,10\n'))
    assert found.table["item"] == ['tea, "green"\nloose', "rice;white"]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [("utf-8", CHINESE), ("utf-8-sig", WESTERN), ("utf-16", CHINESE), ("cp1252", WESTERN), ("gbk", CHINESE)],
)
def test_encodings(tmp_path, encoding, names):
    text = "item,count\n" + "".join(f"{name},{len(name)}\n" for name in names)
    found = read(write_csv(tmp_path, text, encoding=encoding))
    assert found.table["item"] == names
    assert ("override: encoding" in found.warnings) != encoding.startswith("utf")


@pytest.mark.parametrize(("encoding", "name"), [("utf-8", "€6"), ("utf-8", "−2 ℃"), ("cp1252", "José")])
def test_one_odd_character_does_not_change_the_encoding(tmp_path, encoding, name):
    assert read(write_csv(tmp_path, TEXT + f"{name},5\n", encoding=encoding)).table["item"][-1] == name


def test_valid_utf8_is_never_taken_for_another_encoding(tmp_path):
    text = "[('Bië Tésé-Taçrüfü', 1200.5, datetime.date(2024, 1, 31), '4111111111111111'), ('Bo', 3.25, "
    text += "datetime.date(2024, 2, 13), '5555555555554444'), ('Cy', 17.0, datetime.date(2024, 3, 20), "
    text += "'378282246310005')]\n"
    assert str(decoded(write_csv(tmp_path, text))) == text


def test_an_encoding_and_a_delimiter_can_be_set(tmp_path):
    path = write_csv(tmp_path, "item~count\nお茶~4\n米~10\n", encoding="shift_jis")
    assert read(path, encoding="shift_jis", delimiter="~").table["item"] == ["お茶", "米"]
    assert "not utf-8 text" in refusal(path, encoding="utf-8")


def test_rows_of_the_wrong_length_are_named(tmp_path):
    assert "more fields than headings in row 4" in read(write_csv(tmp_path, TEXT + "salt,1,5\n")).warnings
    assert "cut short" in read(write_csv(tmp_path, "a,b,c\nx,1,2\ny,3,4\nz,5")).warnings


def test_each_sheet_is_a_table(tmp_path):
    path = write_xlsx(tmp_path, ROWS, **{"2024 Q1": ROWS, "Order": ROWS, "Blank": []})
    assert read(path).tables == dict.fromkeys(["stock", "table_2024_q1", "order_table"], STOCK)
    assert list(read(path, skip=["order_table", "table_2024_q1"]).tables) == ["stock"]


def test_a_sheet_of_notes_is_no_table(tmp_path):
    lines = [["From the ledger"], ["Ask Ann about gaps"]]
    path = write_xlsx(tmp_path, ROWS, **{"Read me": lines, "Notes": ROWS, "Tasks": lines})
    found = read(path)
    assert sorted(found.tables) == ["notes", "stock", "tasks"]
    assert "read_me: left out as a sheet of notes" in found.warnings
    assert "read_me" in read(path, sheet={"read_me": {"ranges": ["A1:A"]}}).tables


def test_a_name_does_not_decide_the_format(tmp_path):
    assert read(write_xlsx(tmp_path, ROWS, name="book.csv")).table == STOCK
    assert read(write_csv(tmp_path, TEXT, "text.xls")).table == STOCK


def test_a_sheet_that_misstates_its_extent(tmp_path):
    with zipfile.ZipFile(write_xlsx(tmp_path, ROWS)) as old, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new:
        assert b'ref="A1:B3"' in old.read("xl/worksheets/sheet1.xml")
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'ref="A1:B3"', b'ref="A1:A1"'))
    assert read(tmp_path / "b.xlsx").table == STOCK


@pytest.mark.skipif(not OLD_BOOK.exists(), reason="needs a real xls file from ../shared")
def test_xls():
    tables = read(OLD_BOOK).tables
    assert len(tables["quakes"]["depth"]) == 1000
    assert (tables["chickwts"]["weight"][0], tables["chickwts"]["feed"][0]) == (179, "horsebean")


def test_ods(tmp_path):
    def cell(value):
        kind = f'"float" office:value="{value}"' if isinstance(value, int) else '"string"'
        return f"<table:table-cell office:value-type={kind}><text:p>{value}</text:p></table:table-cell>"

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in ROWS)
    spaces = " ".join(
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "stock.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Stock">{rows}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert read(tmp_path / "stock.ods").tables == {"stock": STOCK}


def test_parquet_and_json_lines(tmp_path):
    duckdb.sql("FROM (VALUES ('tea', 4), ('rice', 10)) t(item, count)").write_parquet(
        str(tmp_path / "a.parquet")
    )
    assert read(tmp_path / "a.parquet").table == STOCK
    lines = '{"due": "2024-01-31", "paid": "03/04/2025"}\n{"due": "2024-02-01", "late": 2}\n'
    assert read(write_csv(tmp_path, lines, "b[1].jsonl")).table == {
        "due": [date(2024, 1, 31), date(2024, 2, 1)],
        "paid": ["03/04/2025", None],
        "late": [None, 2],
    }


def test_a_folder_is_one_database_with_joins_and_a_bad_file_is_named(tmp_path):
    write_xlsx(tmp_path, [["id", "name"], [1, "tea"], [2, "rice"], [3, "salt"]], name="items.xlsx")
    write_csv(tmp_path, "item_id,amount\n1,2.5\n1,4\n3,1\n", "sales.csv")
    write_csv(tmp_path, "PK\3\4 and no more", "torn.xlsx")
    write_csv(tmp_path, "a lock", "~$items.xlsx")
    with closing(open_source(str(tmp_path))) as source:
        survey = source.survey()
    assert [(join.table, join.column, join.target_table) for join in survey.joins] == [
        ("sales", "item_id", "items")
    ]
    (warning,) = survey.warnings
    assert warning.startswith("torn.xlsx: left out, since it is damaged")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "item,count\n", "no rows"),
        ("a.csv", "\n\n,,\n", "no rows"),
        ("a.csv", TEXT + '"salt,3\noil,1\n', "row 4 is never closed"),
        ("a.xls", "<html><table><tr><td>1</td></tr></table>", "HTML"),
        ("a.xlsx", "PK\3\4 and no more", "damaged"),
        ("a.parquet", TEXT, "a.parquet"),
        ("a.jsonl", '{"a": 1}\n{"a": \n', "JSON"),
    ],
)
def test_a_bad_file_gets_one_line(tmp_path, name, text, cause):
    assert cause in refusal(write_csv(tmp_path, text, name))


@pytest.mark.parametrize(
    ("reading", "cause"),
    [
        ({"date": "day-first"}, "reading.date: no such setting"),
        ({"dates": "british"}, "'day-first' or 'month-first'"),
        ({"ranges": ["B9:A1"]}, "not a range"),
        ({"encoding": "klingon"}, "not an encoding"),
        ({"skip": ["stok"]}, "no sheet 'stok'; it has stock"),
        ({"types": {"cuont": "text"}}, "no column 'cuont'"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, reading, cause):
    assert cause in refusal(write_csv(tmp_path, TEXT), **reading)


def test_input_past_the_limits_is_refused(tmp_path, monkeypatch):
    assert "2,000 columns" in refusal(write_csv(tmp_path, "a," * 2001 + "\n" + "1," * 2001))
    os.truncate(large := write_csv(tmp_path, TEXT), LIMITS["bytes"] + 1)
    assert "500,000,000 bytes" in refusal(large)
    stray = write_xlsx(tmp_path, ROWS)
    with zipfile.ZipFile(stray) as old, zipfile.ZipFile(tmp_path / "far.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'r="B3"', b'r="ALL1000000"'))
    assert "30,000,000 cells" in refusal(tmp_path / "far.xlsx")
    monkeypatch.setitem(LIMITS, "bytes unpacked", 1000)
    assert "bytes unpacked" in refusal(stray)


def test_a_file_is_read_once_and_again_when_it_changes(tmp_path):
    path = write_csv(tmp_path, TEXT)
    before, first = path.stat(), load_sheets(path).path
    made = first.stat().st_mtime_ns
    assert load_sheets(path).path.stat().st_mtime_ns == made
    assert (list(tmp_path.iterdir()), path.stat().st_mtime_ns) == ([path], before.st_mtime_ns)
    write_csv(tmp_path, TEXT.replace("4", "5"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read(path).table["count"] == [5, 10]
    assert not first.exists()


def test_a_copy_is_private_and_goes_with_its_source(tmp_path):
    gone = write_csv(tmp_path, TEXT, "gone.csv")
    copy = load_sheets(gone).path
    assert copy.stat().st_mode & 0o077 == 0
    gone.unlink()
    load_sheets(write_csv(tmp_path, TEXT))
    assert not copy.exists()


def test_a_copy_that_is_in_use_outlasts_another_readers_copy(tmp_path, monkeypatch):
    path = write_csv(tmp_path, TEXT)
    with closing(open_source(str(path))) as first:
        tables = first.survey().tables
        monkeypatch.setattr(cached, "fingerprint", lambda *_: "of another version")
        other = load_sheets(path).path
        assert first.run(f'SELECT COUNT(*) FROM "{tables[0].name}"').value == [[tables[0].rows]]
        assert len(list(other.parent.glob("*.duckdb"))) == 2
    assert list(load_sheets(path).path.parent.glob("*.duckdb")) == [other]
