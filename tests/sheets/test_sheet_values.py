from datetime import date, datetime

import pytest

from tests.sheets.files import read, write_csv, write_xlsx


def column(folder, cells, heading="value", **reading):
    """The values and warnings of a column typed beside a column of names."""
    lines = [f"item\t{heading}", *(f"thing {chr(97 + at)}\t{cell}" for at, cell in enumerate(cells))]
    found = read(write_csv(folder, "\n".join(lines), "stock.tsv"), **reading)
    return found.table[heading], found.warnings


@pytest.mark.parametrize(
    ("cells", "values", "warning"),
    [
        (["1,234.50", "7", "-2,000,000"], [1234.5, 7, -2_000_000], ""),
        (["1.234,50", "7,25"], [1234.5, 7.25], "decimal comma"),
        (["1 234,5", "1\u202f000"], [1234.5, 1000], "decimal comma"),
        (["1'234.5", "12,34,567"], [1234.5, 1_234_567], ""),
        (["$1,200.00", "($35.50)", "-$2"], [1200, -35.5, -2], "'$' taken off"),
        (["12元", "１３元"], [12, 13], "'元' taken off"),
        (["12.5%", "100%"], [12.5, 100], "percentage points"),
        (["1e3", "−2", "5-"], [1000, -2, -5], ""),
        (["4", "n/a", "-", "", "6"], [4, None, None, None, 6], "read as empty"),
        (["1,234", "5,678"], [1234, 5678], "ambiguous"),
        (["1.10", "1.1"], [1.1, 1.1], "the same number"),
        (["13/02/55", "14/02/99"], [date(2055, 2, 13), date(1999, 2, 14)], "read as in 2055"),
        (["TRUE", "false"], [True, False], ""),
        (
            ["2024-01-31", "2024/2/1", "2024年3月5日"],
            [date(2024, 1, 31), date(2024, 2, 1), date(2024, 3, 5)],
            "",
        ),
        (
            ["31 Jan 2024", "Feb 1st, 2024", "5-Mar-24"],
            [date(2024, 1, 31), date(2024, 2, 1), date(2024, 3, 5)],
            "",
        ),
        (["03/04/2025", "13/04/2025"], [date(2025, 4, 3), date(2025, 4, 13)], ""),
        (["03/04/2025", "04/13/2025"], [date(2025, 3, 4), date(2025, 4, 13)], ""),
        (["2024-01-31 2:05 PM", "2024-02-01"], [datetime(2024, 1, 31, 14, 5), datetime(2024, 2, 1)], ""),
        (["2024-01-31T09:00+09:00", "2024-02-01T00:00Z"], [date(2024, 1, 31), date(2024, 2, 1)], "UTC"),
    ],
)
def test_values_as_people_type_them(tmp_path, cells, values, warning):
    found, warnings = column(tmp_path, cells)
    assert found == values
    assert warning in warnings if warning else not warnings


@pytest.mark.parametrize(
    ("cells", "warning"),
    [
        (["00123", "45678"], ""),
        (["12345678901234567890", "12345678901234567891"], ""),
        (["+441632960001", "+441632960002"], ""),
        (["NA", "EU", "None"], ""),
        (["March 2024", "April 2024"], ""),
        (["2024.10", "2024.01"], "looks like a month"),
        (["$5", "€6"], "come with '$'"),
        (["5 kg", "600 g"], "come with"),
        (["1", "2", "about 3"], "'about 3' is not a number"),
        (["2024-01-31", "2024-02-01", "2024-02-30"], "'2024-02-30' is not a date"),
        (["03/04/2025", "05/06/2025"], "'03/04/2025' is ambiguous: set dates"),
        (["13/04/2025", "04/13/2025"], "both orders"),
    ],
)
def test_what_a_type_would_change_stays_text(tmp_path, cells, warning):
    found, warnings = column(tmp_path, cells)
    assert found == cells
    assert warning in warnings if warning else not warnings


@pytest.mark.parametrize(
    ("cells", "reading", "values"),
    [
        (["03/04/2025", "05/06/2025"], {"dates": "day-first"}, [date(2025, 4, 3), date(2025, 6, 5)]),
        (["03/04/2025", "05/06/2025"], {"dates": "month-first"}, [date(2025, 3, 4), date(2025, 5, 6)]),
        (["1,234", "5,678"], {"decimal": ","}, [1.234, 5.678]),
        (["1.234", "5.678"], {"decimal": ","}, [1234, 5678]),
        (["5", "-999"], {"missing": ["-999"]}, [5, None]),
        (["5", "6"], {"types": {"value": "text"}}, ["5", "6"]),
        (["007", "5 kg", "some"], {"types": {"value": "number"}}, [7, 5, None]),
        (
            ["45322", "20240201"],
            {"sheet": {"stock": {"types": {"value": "date"}}}},
            [date(2024, 1, 31), date(2024, 2, 1)],
        ),
    ],
)
def test_a_setting_overrides_each_guess(tmp_path, cells, reading, values):
    assert column(tmp_path, cells, **reading)[0] == values


def test_serial_numbers_are_dates_only_under_such_a_heading(tmp_path):
    serials = ["45322", "45323", "45400"]
    assert column(tmp_path, serials, "due date")[0][0] == date(2024, 1, 31)
    values, warnings = column(tmp_path, serials)
    assert values[0] == 45322 and "may be a date's serial" in warnings


def test_a_point_among_semicolons_is_not_guessed(tmp_path):
    found = read(write_csv(tmp_path, "item;count\ntea;1.234\nrice;5.678\n"))
    assert found.table["count"] == ["1.234", "5.678"] and "set decimal" in found.warnings


def test_whole_numbers_with_a_point_are_integers(tmp_path):
    assert list(map(repr, column(tmp_path, ["1001.0", "", "7.0"])[0])) == ["1001", "None", "7"]


def test_a_single_column_is_not_split_at_its_decimal_commas(tmp_path):
    assert read(write_csv(tmp_path, "price\n1,5\n2,25\n3\n")).table == {"price": [1.5, 2.25, 3]}


def test_a_late_word_is_seen(tmp_path):
    text = "n,size\n" + "".join(f"{n},{n % 7}\n" for n in range(25_000)) + "25000,large\n"
    found = read(write_csv(tmp_path, text))
    assert found.table["size"][-1] == "large" and "'large' is not a number" in found.warnings


def test_a_workbooks_own_types(tmp_path):
    rows = [
        ["id", "weight", "day", "sold"],
        [7, 1.234, date(2024, 3, 4), True],
        [12, "2,5", "2024-03-05", False],
    ]
    found = read(write_xlsx(tmp_path, rows, formats={"A2": "00000", "A3": "00000"}))
    assert found.table == {
        "id": ["00007", "00012"],
        "weight": [1.234, 2.5],
        "day": [date(2024, 3, 4), date(2024, 3, 5)],
        "sold": [True, False],
    }


def test_formulas_never_calculated_and_errors_are_named(tmp_path):
    rows = [["item", "count", "twice"], ["tea", 4, "=B2*2"], ["rice", "#DIV/0!", "=B3*2"], ["salt", 1, 2]]
    found = read(write_xlsx(tmp_path, rows))
    assert (found.table["count"], found.table["twice"]) == ([4, None, 1], [None, None, 2])
    assert "never calculated are read as empty (2, from C2)" in found.warnings
    assert "error cells are read as empty (1, from B3)" in found.warnings
