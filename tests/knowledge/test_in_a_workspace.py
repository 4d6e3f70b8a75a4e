"""What `explore` learns with no model is obeyed by answers and exports, and follows the source."""

import importlib.util
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

import evolve
from evolve.store.forms import Filter
from tests.knowledge.engines import note
from tests.sources.databases import make_database, sql

YARD = """
    CREATE TABLE boats (boat_id INTEGER PRIMARY KEY, name TEXT, hull TEXT, demo INTEGER, sunk INTEGER,
        st INTEGER, -- State: 1 = moored, 2 = sailing
        weight TEXT -- In kg
    );
    INSERT INTO boats VALUES (1, 'Gull', 'Steel', 0, 0, 1, '900'), (2, 'Tern', 'STEEL', 0, 1, 2, 'n/a'),
        (3, 'Skua', 'Wood', 1, 0, 2, '1500'), (4, 'Auk', 'Steel', 0, 0, 2, '80');
"""
FEW = {"explorer": {"probes": 20}}


@pytest.fixture
def yard(tmp_path):
    path = make_database(tmp_path, "sqlite", YARD)
    with evolve.open(tmp_path / "store.db") as workspace:
        yield workspace, path


def alter(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def source_of(workspace, name="shop"):
    return workspace.resources.bench(workspace.resources.record(name)).catalog.source


def test_answers_and_an_exported_module_obey_the_notes(yard, tmp_path):
    workspace, path = yard
    workspace.explore(path, model="none", config=FEW)
    assert workspace.ask("How many boats have a steel hull?").rows == [[3]]
    assert workspace.ask("How many boats are sailing?").rows == [[3]]
    assert workspace.ask("What is the total weight of boats?").sentence.endswith("2480 kg.")

    workspace.resources.store.save(rule := note(Filter(table="boats", sql="demo = 0")))
    assert workspace.ask("How many boats are sailing?").rows == [[2]]

    (tmp_path / "mine.py").write_text(
        'def heaviest(data):\n    """The most."""\n    return data.sql("SELECT MAX(weight) FROM boats")\n'
        'def built(data):\n    """Any."""\n    return data.sql(f"SELECT {1 + 1} FROM boats")\n'
    )
    workspace.tools.add(tmp_path / "mine.py")
    exported = workspace.tools.export(tmp_path / "out.py", "heaviest", "built", format="python")
    assert list(exported["left_out"]) == ["built"]
    spec = importlib.util.spec_from_file_location("out", tmp_path / "out.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    with closing(sqlite3.connect(path)) as connection:
        assert module.heaviest(SimpleNamespace(sql=lambda query: connection.execute(query).fetchall())) == [
            (900,)
        ]

    alter(path, "ALTER TABLE boats RENAME demo TO display")
    answer = workspace.ask("How many boats are sailing?")
    assert (answer.rows, answer.status) == ([[3]], "unsure")
    assert any(rule.id in doubt and "stale" in doubt for doubt in answer.doubts)


def test_the_next_explore_renews_the_views_and_keeps_what_the_owner_decided(yard):
    workspace, path = yard
    workspace.explore(path, model="none", config={"explorer": {"probes": 0}})
    views = {each.form.column: each for each in workspace.notes.list() if each.kind == "view"}
    workspace.notes.remove(views["hull"].id)
    alter(
        path, "UPDATE boats SET weight = 'about ' || name; UPDATE boats SET hull = 'WOOD' WHERE boat_id = 4"
    )
    workspace.explore(path, model="none", config={"explorer": {"probes": 0}})
    assert [each for each in workspace.notes.list() if each.kind == "view"] == []
    assert sql(source_of(workspace), "SELECT hull, weight FROM boats WHERE boat_id = 2") == [
        ["STEEL", "about Tern"]
    ]


def test_a_store_from_before_the_views_keeps_no_tool_that_they_make_wrong(tmp_path, monkeypatch):
    script = """
        CREATE TABLE trips (name TEXT, sailed INTEGER, fare TEXT);
        INSERT INTO trips VALUES ('Dawn', 20230105, '$9'), ('Noon', 20240212, '$10'),
            ('Dusk', 20240330, '$8'), ('Night', 20240401, '$7');
    """
    path = make_database(tmp_path, "sqlite", script)
    queries = {"cheap": "fare = '$7'", "late": "sailed > 20240300"}
    code = 'def {}(data):\n    """Trips."""\n    return data.sql("SELECT name FROM trips WHERE {}")\n'
    (tmp_path / "mine.py").write_text("".join(code.format(*each) for each in queries.items()))
    with evolve.open(tmp_path / "store.db") as workspace:
        with monkeypatch.context() as patch:
            patch.setattr("evolve.workspace.exploring.STUDIES", [])
            workspace.explore(path, model="none", config={"explorer": {"probes": 40}})
        workspace.tools.add(tmp_path / "mine.py")
        tools = workspace.resources.tools(workspace.resources.record("shop"))
        tools.save(tools.get("late").model_copy(update={"origin": "a model"}))
        comparing = [t.name for t in tools.all() if any(p.column == "trips.sailed" for p in t.parameters)]
        workspace.explore(path, model="none", config={"explorer": {"probes": 40}})

        assert comparing
        assert {tools.get(name).retired.cause for name in (*comparing, "late")} == {"outdated"}
        assert workspace.ask("How many trips sailed after 2023?").rows == [[3]]
        statuses = {each.form.column: each.status for each in workspace.notes.list() if each.kind == "view"}
        assert statuses == {"sailed": "holds", "fare": "proposed"}
