import csv
import io

import pytest

from tests.sheets.files import read, write_csv, write_xlsx

HEADER = ["item", "count", "price"]
ROWS = [["tea", 4, 2.5], ["rice", 10, 1.25], ["salt", 7, 0.5]]
STOCK = {"item": ["tea", "rice", "salt"], "count": [4, 10, 7], "price": [2.5, 1.25, 0.5]}


@pytest.fixture(params=["csv", "xlsx"])
def sheet(request, tmp_path):
    """Reads rows after saving them in each format."""

    def saved_and_read(rows, **reading):
        if request.param == "xlsx":
            return read(write_xlsx(tmp_path, rows), **reading)
        text = io.StringIO()
        csv.writer(text).writerows(rows)
        return read(write_csv(tmp_path, text.getvalue()), **reading)

    return saved_and_read


def test_a_clean_table_gets_no_warning(sheet):
    found = sheet([HEADER, *ROWS])
    assert (found.tables, found.warnings) == ({"stock": STOCK}, "")


@pytest.mark.parametrize(
    ("rows", "warning"),
    [
        ([["Stock in May"], HEADER, *ROWS], "row 1 ('Stock in May') as titles"),
        ([["Stock"], ["Printed:", "2024-05-01"], [], HEADER, *ROWS], "rows 1-2"),
        ([[], [], *([None, None, *row] for row in [HEADER, *ROWS])], ""),
        ([HEADER, ROWS[0], [], ROWS[1], [], [], ROWS[2]], ""),
        ([HEADER, *ROWS, [], ["Counted by the night shift"]], "row 6"),
        ([HEADER, *ROWS, ["Source: the ledger"]], "row 5"),
        ([HEADER, *ROWS, ["Total", 21, 4.25]], "as totals"),
        ([HEADER, *ROWS, ["合计", 21, None], ["注：含税"]], "as totals"),
        ([HEADER, *ROWS, [None, 21, 4.25]], "as totals"),
        ([HEADER, *ROWS[:2], HEADER, ROWS[2]], "repeats of the header"),
    ],
)
def test_what_surrounds_a_table_is_left_out_and_named(sheet, rows, warning):
    found = sheet(rows)
    assert found.table == STOCK
    assert warning in found.warnings


def test_subtotals_are_not_summed_twice_unless_asked(sheet):
    rows = [HEADER, *ROWS[:2], ["Subtotal", 14, 3.75], ROWS[2], ["oil", 1, 3], ["Subtotal", 8, 3.5]]
    rows.append(["Grand total", 22, 7.25])
    assert sheet(rows).table["count"] == [4, 10, 7, 1]
    assert sheet(rows, totals="keep").table["count"] == [4, 10, 14, 7, 1, 8, 22]


def test_a_group_that_heads_its_parts_is_a_total(sheet):
    rows = [["place", "men", "women"], ["North", 30, 12], ["Ayr", 10, 5], ["Wick", 20, 7]]
    rows += [["South", 9, 11], ["Bath", 4, 8], ["Rye", 5, 3]]
    found = sheet(rows)
    assert found.table["place"] == ["Ayr", "Wick", "Bath", "Rye"]
    assert "rows 2, 5 ('North 30 12') as totals" in found.warnings
    assert len(sheet([*rows[:-1], ["Rye", 6, 4]]).table["place"]) == 6


def test_a_name_with_the_word_total_is_data(sheet):
    found = sheet([HEADER, *ROWS, ["Total Eclipse", 3, 9.5]])
    assert (found.table["item"][-1], found.warnings) == ("Total Eclipse", "")


def test_a_total_that_does_not_add_up_is_kept_with_a_warning(sheet):
    rows = [HEADER, *ROWS[:2], ["Total", 99, 99], ROWS[2]]
    found = sheet(rows)
    assert len(found.table["item"]) == 4 and "may be totals" in found.warnings
    assert sheet(rows, totals="drop").table == STOCK


def test_tables_above_and_beside_each_other(sheet):
    staff = [["name", "age"], ["Ann", 31], ["Bo", 45]]
    expected = {"stock": STOCK, "stock_2": {"name": ["Ann", "Bo"], "age": [31, 45]}}
    assert sheet([HEADER, *ROWS, [], [], *staff]).tables == expected
    beside = [[*left, None, *right] for left, right in zip([HEADER, *ROWS], [*staff, []], strict=True)]
    assert sheet(beside).tables == expected
    assert sheet(beside, ranges=["E1:F"]).table == expected["stock_2"]


def test_no_heading_is_lost(sheet):
    header = ["3pointplay", "a.b", "order", 2024, "name", "Name", None, 'say "hi"']
    found = sheet([header, [1, 2, 3, 4, "a", "b", 7, 8], [11, 12, 13, 14, "c", "d", 17, 18]])
    assert list(found.table) == [*header[:3], "2024", "name", "Name_2", "column_7", 'say "hi"']
    assert [values[0] for values in found.table.values()] == [1, 2, 3, 4, "a", "b", 7, 8]
    assert "F is 'Name_2', G is 'column_7'" in found.warnings


def test_years_as_headings(sheet):
    found = sheet([["town", 2022, 2023], ["Ayr", 5, 6], ["Rye", 7, 8]])
    assert found.table == {"town": ["Ayr", "Rye"], "2022": [5, 7], "2023": [6, 8]}


def test_without_a_header_the_first_row_is_data(sheet):
    found = sheet(ROWS)
    assert list(found.table.values()) == list(STOCK.values())
    assert "found no header" in found.warnings
    assert sheet([["tea", "green"], ["rice", "white"]], header_rows=0).table["column_1"] == ["tea", "rice"]


def test_a_header_of_two_rows_without_merges(sheet):
    rows = [[None, "May", None, "June", None], ["item", "in", "out", "in", "out"]]
    found = sheet([*rows, ["tea", 1, 2, 3, 4], ["rice", 5, 6, 7, 8]])
    assert list(found.table) == ["item", "May in", "May out", "June in", "June out"]


def test_a_row_of_units_joins_the_header(sheet):
    assert list(sheet([HEADER, [None, "-", "$"], *ROWS]).table) == ["item", "count", "price $"]


def test_the_corner_of_a_pivot_table_names_no_column(sheet):
    rows = [[None, "shop", "Quay", "Mill"], ["year", "item"], ["y1", "tea", 1, 2], ["y1", "rice", 5, 9]]
    assert list(sheet(rows).table) == ["year", "item", "Quay", "Mill"]


def test_merged_headings_and_row_labels(tmp_path):
    rows = [["shop", "item", "sales", None], [None, None, "May", "June"]]
    rows += [["Quay", "tea", 1, 2], [None, "rice", 3, 4], ["Mill", "tea", 5, 6]]
    path = write_xlsx(tmp_path, rows, ["A1:A2", "B1:B2", "C1:D1", "A3:A4"])
    found = read(path).table
    assert list(found) == ["shop", "item", "sales May", "sales June"]
    assert found["shop"] == ["Quay", "Quay", "Mill"]
    assert read(path, merged="once").table["shop"] == ["Quay", None, "Mill"]
