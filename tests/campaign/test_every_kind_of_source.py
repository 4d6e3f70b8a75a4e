"""Each kind of source, from its probes to an answer."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import evolve
from tests.sources.graphs import ZOO
from tests.sources.test_source_documents import application_log

LIBRARY = Path(__file__).parents[2] / "examples" / "library.py"
GUIDE = """# Ferry guide

## Times

The ferry leaves Varnby at noon. It was built in 1987 by Holm Yards.

## Banned goods

- Fireworks
- Loose fuel
- Live bees

Ask the purser about anything else.
"""


@pytest.fixture
def explored(tmp_path):
    with evolve.open(tmp_path / "store.db") as workspace:

        def explored(*sources, **config):
            workspace.explore(*sources, model="none", config={"explorer": {"probes": 250}, **config})
            return workspace

        yield explored


def rows(workspace, question):
    return workspace.ask(question, mode="fast").rows


def test_documents_give_lists_and_cite_their_passages(tmp_path, explored):
    (tmp_path / "guide.md").write_text(GUIDE)
    workspace = explored(tmp_path / "guide.md")
    listed = workspace.ask("What are the banned goods?", mode="fast")
    assert listed.rows == [["Fireworks"], ["Loose fuel"], ["Live bees"]]
    assert [(each.document, each.passage) for each in listed.citations] == [("guide.md", 2)]
    # No word of this question is in the text.
    (cited,) = workspace.ask("When does a boat depart?", mode="fast").citations
    assert cited.passage == 1
    before = len(workspace.tools.list())
    assert len(explored(tmp_path / "guide.md").tools.list()) == before


def test_a_log_gives_parsing_tools_and_counts(tmp_path, explored):
    (tmp_path / "app.log").write_text("\n".join(lines := list(application_log())))
    workspace = explored(tmp_path / "app.log")
    errors = sum("ERROR" in line for line in lines)
    assert len(workspace.tools.call("parse_entry", containing="ERROR")["rows"]) == errors
    assert rows(workspace, "How many entries have the level ERROR?") == [[errors]]


def test_a_graph_is_followed_along_its_paths(tmp_path, explored):
    (tmp_path / "zoo.ttl").write_text(ZOO)
    workspace = explored(tmp_path / "zoo.ttl")
    assert rows(workspace, "What is the salary of the keeper of Tusk?") == [[2800]]
    assert workspace.tools.call("find_zoo", name="finch")["rows"][0][0] == "http://zoo.example/ada"


def test_functions_are_chained_and_act_only_when_called(explored):
    workspace = explored(LIBRARY, access={"side_effects": ["reserve_book"]})
    assert rows(workspace, "What is the country of the author of Night Ferries?") == [["Japan"]]
    assert rows(workspace, "How many books does Mei Okada have?") == [[3]]
    rows(workspace, "Reserve a book: Night Ferries")
    workspace.tools.curate(model="none")
    assert workspace.tools.call("reserve_book", title="Night Ferries")["rows"] == [
        ["Reservation 1: Night Ferries"]
    ]


def test_a_tool_joins_a_workbook_to_a_database(tmp_path, explored):
    with closing(sqlite3.connect(database := tmp_path / "staff.sqlite")) as staff:
        staff.executescript("""
            CREATE TABLE driver (driver_id INTEGER PRIMARY KEY, name TEXT, salary INTEGER);
            INSERT INTO driver VALUES (11, 'Ada Finch', 3100), (12, 'Bo Lind', 2800), (13, 'Cy Moor', 2500);
        """)
    (trips := tmp_path / "trips.csv").write_text("driver_id,distance\n11,40\n12,7\n11,25\n13,90\n12,3\n")
    workspace = explored(database, trips)
    question = "What is the total distance of the trips of Ada Finch?"
    assert rows(workspace, question) == [[65]]
    trips.write_text(trips.read_text() + "11,5\n")
    with evolve.open(tmp_path / "store.db") as later:
        assert [later.ask(question, mode="fast", source=name).rows for name in ("staff", "trips")] == [
            [[70]]
        ] * 2
