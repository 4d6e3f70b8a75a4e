import re

import pytest

from tests.solver.test_easy_queries import overview_of
from tests.sources.databases import make_database

SCRIPT = f"""
CREATE TABLE hotel (id INTEGER PRIMARY KEY, name TEXT, cost INTEGER, blurb TEXT);
CREATE TABLE guest (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE link7 (a INTEGER REFERENCES hotel (id), b INTEGER REFERENCES guest (id));
CREATE TABLE sensor ({", ".join(f"reading_{n} INTEGER" for n in range(90))}, humidity INTEGER);
INSERT INTO hotel VALUES (1, 'Alder', 90, '{"long " * 20_000}'), (2, 'Birch', 70, 'short');
INSERT INTO guest VALUES (1, 'Wanda Quill'), (2, 'Yusuf Reed');
INSERT INTO link7 VALUES (1, 1), (1, 2), (2, 2);
""" + "".join(f"CREATE TABLE ledger_{n} (name TEXT, cost INTEGER);" for n in range(300))


@pytest.fixture(scope="module")
def overview(open_env, tmp_path_factory):
    return overview_of(open_env(make_database(tmp_path_factory.mktemp("large"), "sqlite", SCRIPT)))


def test_a_small_model_sees_the_tables_that_a_question_names_and_those_that_join_them(overview):
    brief = overview.brief("What did the hotels cost in which Wanda Quill slept?")
    assert {"hotel", "guest", "link7"} <= set(re.findall(r"CREATE TABLE (\w+)", brief))
    assert len(brief) < 3_000


def test_a_wide_table_keeps_the_columns_that_are_asked_about(overview):
    brief = overview.brief("What is the highest humidity of a sensor?")
    assert "humidity integer" in brief and brief.count("reading_") < 30


def test_a_capable_model_sees_keys_and_the_name_of_every_table_but_no_huge_cell(overview):
    full = overview.full("Which hotel has the highest cost?", ["link7"])
    assert "a integer REFERENCES hotel(id)" in full and "Its other tables are" in full
    assert all(re.search(rf"\bledger_{n}\b", full) for n in range(300))
    assert "long " * 20 not in full
