"""Units in cell formats, hidden rows and columns, durations and zones."""

from datetime import datetime, time, timedelta
from zipfile import ZipFile

import duckdb
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from evolve.sources.sheets import load_sheets
from evolve.sources.sheets.comments import (
    HIDDEN_COLUMN,
    HIDDEN_ROW,
    HIDDEN_ROW_NOT_TOTALLED,
    MIXED_CURRENCIES,
)
from evolve.sources.sheets.durations import seconds_in
from evolve.sources.sheets.formats import Format, parse_format
from tests.sheets.files import read, write_csv

EURO, POUND, PERCENT, HOURS = "#,##0.00 [$€-407]", '"£"#,##0', "0.0%", "[h]:mm"


def xlsx(folder, rows, hidden_rows=(), hidden_columns=()):
    """A cell is a value, or a value with its format."""
    book = Workbook()
    sheet = book.active
    sheet.title = "jobs"
    for at, row in enumerate(rows, 1):
        for column, cell in enumerate(row, 1):
            value, code = cell if isinstance(cell, tuple) else (cell, "General")
            sheet.cell(at, column, value).number_format = code
        sheet.row_dimensions[at].hidden = at - 1 in hidden_rows
    for column in hidden_columns:
        sheet.column_dimensions[chr(65 + column)].hidden = True
    book.save(folder / "jobs.xlsx")
    return folder / "jobs.xlsx"


def xls(folder, rows, hidden_rows=(), hidden_columns=()):
    book = xlwt.Workbook()
    sheet = book.add_sheet("jobs")
    for at, row in enumerate(rows):
        for column, cell in enumerate(row):
            value, code = cell if isinstance(cell, tuple) else (cell, "General")
            sheet.write(at, column, value, xlwt.easyxf(num_format_str=code))
        sheet.row(at).hidden = at in hidden_rows
    for column in hidden_columns:
        sheet.col(column).hidden = True
    book.save(folder / "jobs.xls")
    return folder / "jobs.xls"


def ods(folder, rows, hidden_rows=(), hidden_columns=()):
    def written(cell):
        value, code = cell if isinstance(cell, tuple) else (cell, "")
        if isinstance(value, str):
            return f'office:value-type="string" office:string-value="{value}"'
        if code == HOURS:
            hours, minutes = divmod(round(value * 1440), 60)
            return f'office:value-type="time" office:time-value="PT{hours:02}H{minutes:02}M00S"'
        kinds = {EURO: 'currency" office:currency="EUR', POUND: 'currency" office:currency="GBP'}
        kind = (kinds | {PERCENT: "percentage"}).get(code, "float")
        return f'office:value-type="{kind}" office:value="{value}"'

    content = "".join(
        f'<table:table-column table:visibility="{"collapse" if at in hidden_columns else "visible"}"/>'
        for at in range(len(rows[0]))
    )
    for at, row in enumerate(rows):
        content += f'<table:table-row table:visibility="{"filter" if at in hidden_rows else "visible"}">'
        content += "".join(f"<table:table-cell {written(cell)}/>" for cell in row) + "</table:table-row>"
    with ZipFile(folder / "jobs.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            '<office:document-content><office:body><office:spreadsheet><table:table table:name="jobs">'
            f"{content}</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return folder / "jobs.ods"


def comments(path):
    with duckdb.connect(load_sheets(path).path, read_only=True) as connection:
        listed = "SELECT column_name, comment FROM duckdb_columns() WHERE comment <> '' AND NOT internal"
        return dict(connection.execute(listed).fetchall())


every_format = pytest.mark.parametrize("write", [xlsx, xls, ods])


@every_format
def test_formats_give_units(tmp_path, write):
    rows = [
        ["job", "fee", "refund", "done", "effort"],
        ["roof", (900.5, EURO), (12, EURO), (0.07, PERCENT), (26.5 / 24, HOURS)],
        ["gate", (40, EURO), (30, POUND), (1, PERCENT), (0.75 / 24, HOURS)],
    ]
    path = write(tmp_path, rows)
    assert read(path).table == {
        "job": ["roof", "gate"],
        "fee": [900.5, 40],
        "refund": ["€12", "£30"],
        "done": [7, 100],
        "effort": [26.5, 0.75],
    }
    mixed = f"{MIXED_CURRENCIES}: £, €"
    assert comments(path) == {"fee": "Unit: €", "refund": mixed, "done": "Unit: %", "effort": "Unit: hours"}


@every_format
@pytest.mark.parametrize(("total", "flag"), [(30, HIDDEN_ROW_NOT_TOTALLED), (730, None), (1, HIDDEN_ROW)])
def test_the_sheets_total_says_whether_hidden_rows_count(tmp_path, write, total, flag):
    rows = [["job", "fee", "was"], ["roof", 10, 1], ["moat", 700, 2], ["gate", 20, 4], ["Total", total]]
    path = write(tmp_path, rows, hidden_rows=[2], hidden_columns=[2])
    assert comments(path) == {"was": HIDDEN_COLUMN} | ({"hidden": flag} if flag else {})
    assert read(path).table.get("hidden") == (flag and [False, True, False])
    assert read(path, hidden_rows="skip").table == {"job": ["roof", "gate"], "fee": [10, 20], "was": [1, 4]}
    assert list(read(path, hidden_rows="read").table) == rows[0]


@pytest.mark.parametrize(
    ("code", "form"),
    [
        ('_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', Format("$")),
        ("[$$-409]#,##0.00", Format("$")),
        ("[$$-1009]#,##0.00", Format("CAD")),
        ("#,##0.00\\ [$THB];[Red]-#,##0.00\\ [$THB]", Format("THB")),
        ('#,##0\\ "zł"', Format("zł")),
        ("£#,##0.00", Format("£")),
        ("#,##0.00\\ _€", Format()),
        ("[$-409]d-mmm-yy", Format()),
        ('0.0"%"', Format("%")),
        ("+0%;-0%", Format("%", 100)),
        ("General", Format()),
    ],
)
def test_number_formats(code, form):
    assert parse_format(code) == form


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([(0.25, PERCENT), 0.5, "10%"], [25, 50, 10]),
        ([(0.25, PERCENT), 1200, (3, POUND)], [0.25, 1200, 3]),
        ([(5, POUND), 7, "GBP 2"], [5, 7, 2]),
        ([(5, "[$THB] 0"), (6, "[$PHP] 0")], ["5 THB", "6 PHP"]),
        ([(timedelta(hours=30), HOURS), (time(1, 30), "h:mm"), "0:15"], [30, 1.5, 0.25]),
    ],
)
def test_a_column_whose_cells_differ_in_format(tmp_path, cells, values):
    rows = [["job", "size"], *([f"job {at}", cell] for at, cell in enumerate(cells))]
    assert read(xlsx(tmp_path, rows)).table["size"] == values


def test_a_year_with_its_columns_format_is_still_a_heading(tmp_path):
    rows = [["job", (2023, POUND), (2024, POUND)], ["roof", (1, POUND), (2, POUND)], ["gate", 3, 4]]
    assert list(read(xlsx(tmp_path, rows)).table) == ["job", "2023", "2024"]


@pytest.mark.parametrize(
    ("header", "cells", "values", "unit"),
    [
        ("task,Duration", ["1:30", "10:15"], [1.5, 10.25], "hours"),
        ("task,Time", ["31:30", "2:00:36"], [31.5, 2.01], "hours"),
        ("song,Length", ["3:45", "1:02:00"], [3.75, 62], "minutes"),
        ("task,size", ["1h 30m", "45 min"], [1.5, 0.75], "hours"),
        ("task,Start time", ["9:30", "14:00"], ["09:30", "14:00"], None),
        ("match,Score", ["25:21", "9:25"], ["25:21", "9:25"], None),
        ("rope,Length", ["5m", "12m"], ["5m", "12m"], None),
    ],
)
def test_durations_are_told_from_what_looks_like_them(tmp_path, header, cells, values, unit):
    path = write_csv(tmp_path, f"{header}\na,{cells[0]}\nb,{cells[1]}\n")
    name = header.split(",")[1]
    assert read(path).table[name] == values
    assert comments(path).get(name) == (unit and f"Unit: {unit}")


def test_a_total_of_durations_is_left_out_and_the_unit_can_be_set(tmp_path):
    path = write_csv(tmp_path, "task,hours\na,1:30\nb,2:45\nTotal,4:15\n")
    assert read(path).table["hours"] == [1.5, 2.75]
    assert read(path, types={"hours": "text"}).table["hours"] == ["1:30", "2:45"]


@settings(derandomize=True, max_examples=60)
@given(st.integers(0, 10**7))
def test_every_spelling_gives_the_same_seconds(seconds):
    parts = (seconds // 3600, seconds // 60 % 60, seconds % 60)
    for spelling in ("{}:{:02}:{:02}", "{}h {}m {}s", "{} hours, {} minutes, {} seconds"):
        assert seconds_in(spelling.format(*parts)) == pytest.approx(seconds)


@pytest.mark.parametrize(
    ("times", "first"),
    [
        (["2023-12-31T22:00:00-05:00", "2024-01-02T08:00:00-05:00"], datetime(2023, 12, 31, 22)),
        (["2024-01-01T00:30:00+01:00", "2024-07-01T08:00:00+02:00"], datetime(2024, 1, 1, 0, 30)),
        (["2023-12-31T22:00:00-05:00", "2024-01-02T08:00:00+09:00"], datetime(2024, 1, 1, 3)),
    ],
)
def test_times_of_one_place_keep_their_own_days(tmp_path, times, first):
    assert read(write_csv(tmp_path, "\n".join(["at", *times]))).table["at"][0] == first
