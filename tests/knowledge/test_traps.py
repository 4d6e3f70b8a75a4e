"""The probes find traps in values and mend them, in every engine. They leave alone what is no trap."""

import random
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta

import pytest

from evolve.knowledge.applying import obeying
from evolve.knowledge.traps.finding import TrapFinder
from evolve.sources.opening import open_source
from tests.knowledge.engines import database  # noqa: F401
from tests.sources.databases import joins, make_database, sql

TEXT = "VARCHAR(90)"
DAYS = ["2023-12-28", "2024-01-05", "2024-03-02", "2025-02-14"]
TIMES = ["2023-12-28 00:05:00", "2024-01-05 12:30:00", "2024-03-02 19:07:09", "2025-02-14 09:00:00"]
SECONDS = [int((datetime.fromisoformat(time) - datetime(1970, 1, 1)).total_seconds()) for time in TIMES]
MENDED = {
    "stage": (
        TEXT,
        ["Done", "DONE", "done ", "Done", "Late", "", "Late"],
        [*["Done"] * 4, "Late", None, "Late"],
    ),
    "town": (
        TEXT,
        ["Évora", "ÉVORA", "Évora", "O'Fallon\xa0", "O'Fallon"],
        [*["Évora"] * 3, *["O'Fallon"] * 2],
    ),
    "mobile": (TEXT, ["020 555", " ", "021 555"], ["020 555", None, "021 555"]),
    "wage": (TEXT, ["900", "unknown", "12000", "-", "7.5"], [900, None, 12000, None, 7.5]),
    "fee": (TEXT, ["£1,200.50", "£85", "(£20)", "TBA"], [1200.5, 85, -20, None]),
    "preis": (TEXT, ["1.200,50 €", "85,10 €"], [1200.5, 85.1]),
    "uptake": (TEXT, ["7%", "12.5 %", "100%"], [7, 12.5, 100]),
    "joined": (TEXT, [DAYS[0], "", "n/a", DAYS[1]], [DAYS[0], None, None, DAYS[1]]),
    "logged_at": ("BIGINT", [*SECONDS, 0], [*TIMES, None]),
    "seen_ts": ("BIGINT", [1000 * second + 7 for second in SECONDS], TIMES),
    "posted": ("INTEGER", [int(day.replace("-", "")) for day in DAYS], DAYS),
    "ship_date": (TEXT, [*(day.replace("-", "") for day in DAYS), "?"], [*DAYS, None]),
    "returned": ("INTEGER", [45288, 45296, 45353, 45702], DAYS),
    "us": (TEXT, ["12/28/2023", "1/5/2024", "03/02/2024", "2/14/25", "TBD"], [*DAYS, None]),
    "german": (TEXT, ["28.12.2023", "05.01.2024", "2.3.2024", "2025-02-14"], DAYS),
    "spelt": (TEXT, ["28 Dec 2023", "January 5th, 2024", "02-Mar-24", "Fri, 14 Feb 2025"], DAYS),
    "chinese": (TEXT, ["2023年12月28日", "2024年1月5日", "2024/3/2", "2025/02/14"], DAYS),
    "clock": (
        TEXT,
        ["12/28/2023 12:05 AM", "1/5/2024 12:30 PM", "3/2/2024 7:07:09 PM", "2/14/2025 9:00"],
        TIMES,
    ),
    "zoned": (TEXT, [time.replace(" ", "T") + "+09:30" for time in TIMES], TIMES),
}
LEFT_ALONE = {
    "name": (TEXT, ["Ann de Vries", "Ann De Vries", "Bo Li", "Cy Oh", "Di Um"]),
    "token_id": (TEXT, ["aB3x", "Ab3x", "aB3x", "Ab3x"]),
    "zip": (TEXT, ["10001", "94103", "60601"]),
    "part": (TEXT, ["007", "120", "033"]),
    "release": (TEXT, ["1.1", "1.10", "1.2"]),
    "paid": (TEXT, ["$5", "€7", "$9"]),
    "population": ("BIGINT", [1_400_000_000, 1_380_000_000, 340_000_000, 1_200_000_000]),
    "earned": ("INTEGER", [45288, 45296, 45353, 45702]),
    "order_no": ("INTEGER", [20240101, 20240202, 20240303, 20240404]),
    "place": (TEXT, ["Lyon, France", "Nice, France", "Lyon, France", "Nice, France", "Rome, Italy"]),
    "firm": (TEXT, ["Oak, Inc.", "Elm, Inc.", "Oak", "Elm", "Oak", "Oak, Inc."]),
    "country": (TEXT, ["NA", "ZA", "NA", "ZA"]),
}
LISTS = {
    "skills": ["weld, paint", "paint", "Weld,saw", None, "saw, paint, weld"],
    "tools": ['["weld", "paint"]', '["paint"]', '["Weld", "saw"]', "[]", '["saw", "paint", "weld"]'],
    "trades": ["['weld', 'paint']", "['paint']", "['Weld', 'saw']", "[]", "['saw', 'paint', 'weld']"],
    "crafts": ["weld|paint", "paint", "Weld|saw", "", "saw|paint|weld"],
}


def literal(value):
    return (
        "NULL" if value is None else "'" + value.replace("'", "''") + "'" if isinstance(value, str) else value
    )


def table(column, kind, values, name=""):
    name = name or f"of_{column}"
    rows = ", ".join(f"({number + 1}, {literal(value)})" for number, value in enumerate(values))
    column = column + "_" * (column == "release")
    return f"CREATE TABLE {name} (id INTEGER PRIMARY KEY, {column} {kind}); INSERT INTO {name} VALUES {rows};"


def mended(stored):
    notes = list(TrapFinder("shop", stored).notes())
    return obeying(stored, [note for note in notes if note.status == "holds"]), notes


@pytest.fixture(scope="module")
def found(database):  # noqa: F811
    tables = [table(name, kind, values) for name, (kind, values, *_) in (MENDED | LEFT_ALONE).items()]
    tables += [table(name, TEXT, values) for name, values in LISTS.items()]
    return mended(database("".join(tables)))


@pytest.mark.parametrize("column", MENDED)
def test_a_trap_is_mended(found, column):
    seen, notes = found
    assert [value for (value,) in sql(seen, f"SELECT {column} FROM of_{column} ORDER BY id")] == MENDED[
        column
    ][2]
    (note,) = (note for note in notes if getattr(note.form, "table", "") == f"of_{column}")
    assert " becomes " in note.evidence


def test_what_only_looks_like_a_trap_is_left_alone(found):
    assert [note.text for note in found[1] if any(f"of_{name}." in note.text for name in LEFT_ALONE)] == []


def test_the_survey_has_the_mended_types_and_units(found):
    columns = {column.name: column for table in found[0].survey().tables for column in table.columns}
    assert (columns["uptake"].unit, columns["uptake"].role, columns["fee"].unit) == ("%", "measure", "£")
    assert [columns[name].role for name in ("logged_at", "us", "posted")] == ["date"] * 3
    assert not any(columns[name].stored_as_text for name in MENDED)


@pytest.mark.parametrize("column", LISTS)
def test_lists_become_rows_that_are_joined_to_their_owner(found, column):
    seen, item = found[0], column.removesuffix("s")
    counts = sql(seen, f"SELECT {item}, COUNT(*) FROM {column} GROUP BY 1 ORDER BY 1")
    assert counts == [["paint", 3], ["saw", 2], ["weld", 3]]
    assert f"{column}.of_{item}_id > of_{column}.id" in joins(seen.survey())
    assert seen.survey().table(f"of_{column}").column(column).split_into == column


def test_an_engines_own_arrays(database):  # noqa: F811
    if database.dialect not in ("duckdb", "postgres"):
        pytest.skip("It has no arrays.")
    script = "CREATE TABLE post (id INTEGER PRIMARY KEY, tags TEXT[]);"
    seen, _ = mended(database(f"{script} INSERT INTO post VALUES (1, ARRAY['a, b', 'cd']), (2, ARRAY['cd'])"))
    assert sql(seen, "SELECT * FROM tags ORDER BY 1, 2") == [[1, "a, b"], [1, "cd"], [2, "cd"]]


@pytest.fixture
def sqlite(tmp_path):
    opened = []

    def make(script):
        opened.append(open_source(str(make_database(tmp_path, "sqlite", script))))
        return opened[0]

    yield make
    opened[0].close()


def test_a_reading_in_doubt_is_proposed_with_both_figures(sqlite):
    stored = sqlite(
        table("due", TEXT, ["01/02/2024", "03/04/2024"])
        + table("power", TEXT, ["mW", "MW", "MW", "mW"])
        + table("price", TEXT, ["4", "5", "6", "7", "8", "free"])
    )
    seen, notes = mended(stored)
    assert [note.status for note in notes if note.form.table != "of_price"] == ["proposed"] * 3
    assert sql(seen, "SELECT MIN(due) FROM of_due") == [["01/02/2024"]]
    assert "2024-02-01 to 2024-04-03 if so, and from 2024-01-02 to 2024-03-04" in notes[0].evidence
    assert "4 rows if letter case means nothing, and 2 if it does" in notes[2].evidence
    assert (notes[3].status, "words such as 'free'" in notes[3].evidence) == ("proposed", True)
    # Once one reading is accepted, the other changes nothing.
    assert sql(obeying(stored, notes[:2]), "SELECT MIN(due) FROM of_due") == [["2024-02-01"]]


def test_another_column_settles_the_order_of_day_and_month(sqlite):
    seen, _ = mended(sqlite("CREATE TABLE stay AS SELECT '01/02/2024' AS arrival, '25/02/2024' AS leaving"))
    assert sql(seen, "SELECT * FROM stay") == [["2024-02-01", "2024-02-25"]]


def test_a_reference_takes_the_spelling_of_what_it_refers_to(sqlite):
    script = """
        CREATE TABLE port (name TEXT PRIMARY KEY); INSERT INTO port VALUES ('Oslo'), ('Kiel');
        CREATE TABLE trip (port TEXT REFERENCES port); INSERT INTO trip VALUES ('OSLO'), ('OSLO'), ('Kiel');
    """
    assert sql(mended(sqlite(script))[0], "SELECT COUNT(*) FROM trip JOIN port ON name = port") == [[3]]


def test_a_later_value_that_a_view_cannot_read_is_said(sqlite):
    stored = sqlite(table("fee", TEXT, ["$5", "n/a", "$9"]))
    seen, notes = mended(stored)
    assert seen.survey().stale == []
    with closing(sqlite3.connect(stored.location)) as connection:
        connection.executescript("INSERT INTO of_fee VALUES (4, '€7')")
    (stale,) = obeying(stored, notes).survey().stale
    assert str(stale).startswith("of_fee.fee has new values")


def test_a_word_among_sqlites_integers(sqlite):
    seen, _ = mended(sqlite(table("wage", "INTEGER", [5, "n/a", 9])))
    assert sql(seen, "SELECT MAX(wage), AVG(wage) FROM of_wage WHERE wage > '1'") == [[9, 7]]


@pytest.mark.parametrize("layout", ["%d/%m/%Y %H:%M:%S", "%b %d, %Y %I:%M:%S %p", "%m-%d-%y %H:%M:%S"])
def test_any_moment_survives_its_spelling(database, layout):  # noqa: F811
    draw = random.Random(0)
    moments = [datetime(1970, 1, 1) + timedelta(seconds=draw.randrange(3 * 10**9)) for _ in range(200)]
    seen, _ = mended(database(table("moment", TEXT, [moment.strftime(layout) for moment in moments])))
    assert sql(seen, "SELECT moment FROM of_moment ORDER BY id") == [[str(moment)] for moment in moments]


def test_a_column_with_too_many_values_to_read_loses_none_unseen(tmp_path):
    script = """CREATE TABLE fee AS SELECT '$' || range AS clean,
        IF(range = 29999, 'waived', '$' || range) AS odd FROM range(30000)"""
    with closing(open_source(str(make_database(tmp_path, "duckdb", script)))) as stored:
        assert [note.form.column for note in mended(stored)[1] if note.status == "holds"] == ["clean"]


def test_the_items_of_a_list_are_not_joined_to_the_list(tmp_path):
    cells = ["red,tan", "tan,blue", "red", "tan", "blue", "blue,red", "tan,red,blue", "red,blue"]
    rows = ", ".join(f"({number}, '{cell}')" for number, cell in enumerate(cells))
    script = f"CREATE TABLE kite (kite_id INTEGER PRIMARY KEY, hues TEXT); INSERT INTO kite VALUES {rows}"
    with closing(open_source(str(make_database(tmp_path, "sqlite", script)))) as stored:
        survey = obeying(stored, list(TrapFinder("kites", stored).notes())).survey()
    assert [(join.table, join.column, join.target_column) for join in survey.joins] == [
        ("hues", "kite_id", "kite_id")
    ]


def test_text_that_is_not_utf8_can_be_filtered_on(tmp_path):
    script = """CREATE TABLE stop (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO stop VALUES
        (1, CAST(X'436166E9' AS TEXT)), (2, CAST(X'436166E8' AS TEXT)), (3, 'Gäste')"""
    with closing(open_source(str(make_database(tmp_path, "sqlite", script)))) as stored:
        seen = obeying(stored, list(TrapFinder("stops", stored).notes()))
        assert sql(seen, "SELECT id FROM stop WHERE name IN ('Café', 'Gäste')") == [[1], [3]]
