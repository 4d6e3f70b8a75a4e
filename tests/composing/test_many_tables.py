"""Questions go to the right table where hundreds share their columns' names and values."""

import sqlite3
from contextlib import closing
from itertools import product

import pytest

from evolve.answering.asker import Asker

_THINGS = "invoice depot vendor campaign ticket parcel machine course permit garden vessel hotel"
_KINDS = """archived audited backup billing branch budget claim coastal contract digital draft eastern export
    foreign general import inland legacy mobile municipal national northern partner planned private public
    regional rental reserve retail rural seasonal shared southern staging student transit urban western
    winter wholesale"""
THINGS, KINDS = _THINGS.split(), _KINDS.split()
ANSWERS = {
    "Which hotel has the highest cost?": "SELECT name FROM hotel ORDER BY cost DESC LIMIT 1",
    "What is the average cost of the vessels?": "SELECT AVG(cost) FROM vessel",
    "How many hotels have the status closed?": "SELECT COUNT(*) FROM hotel WHERE status = 'closed'",
    "What is the total cost of the open gardens?": "SELECT SUM(cost) FROM garden WHERE status = 'open'",
    "What is the cost of Tavolin?": "SELECT cost FROM hotel WHERE name = 'Tavolin'",
    "What are the names of the hotels with a weight above 20?": "SELECT name FROM hotel WHERE weight > 20",
    "What is the total cost of the hotels in Norland?": "SELECT SUM(cost) FROM hotel WHERE region_id = 1",
}


def make_tables(path, count):
    """Each refers to the same table of regions, and has figures of its own."""
    names = [*(f"{kind}_{thing}" for kind, thing in product(KINDS, THINGS))][: count - len(THINGS)] + THINGS
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE region (id INTEGER PRIMARY KEY, name TEXT)")
        database.execute("INSERT INTO region VALUES (1, 'Norland'), (2, 'Suthering')")
        for number, table in enumerate(names):
            database.execute(
                f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, name TEXT, status TEXT, cost REAL, "
                "weight REAL, region_id INTEGER REFERENCES region (id))"
            )
            rows = [
                (n, f"Q{number}x{n}", ("open", "closed")[n % 3 > 0], 1.5 * n + number, 3.5 * n, 1 + n % 2)
                for n in range(1, 14 if table == "hotel" else 10)
            ]
            database.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?, ?)", rows)
        database.execute("UPDATE hotel SET name = 'Tavolin' WHERE id = 4")
    return path


@pytest.mark.parametrize("count", [12, 500])
def test_the_named_table_is_read(count, open_env, tmp_path):
    path = make_tables(tmp_path / "many.sqlite", count)
    asker, wrong = Asker(env := open_env(path)), {}
    assert len(env.catalog.survey.joins) == count
    with closing(sqlite3.connect(path)) as database:
        for question, query in ANSWERS.items():
            answer = asker.fast(question)[0]
            if not env.catalog.agree(answer.rows, [list(row) for row in database.execute(query)]):
                wrong[question] = [call.code for call in answer.calls]
    assert wrong == {}
