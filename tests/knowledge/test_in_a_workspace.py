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
    return workspace.resources.environment(workspace.resources.record(name)).catalog.source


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

        dated = [t.name for t in tools.all() if any(p.column == "trips.sailed" for p in t.parameters)]
        workspace.notes.remove(
            next(each.id for each in workspace.notes.list() if "sailed holds" in each.text)
        )
        assert {tools.get(name).retired.cause for name in dated} == {"outdated"}


def test_a_lenders_filters_reach_the_rows_that_refer_to_its_tables(yard, tmp_path):
    workspace, path = yard
    (tmp_path / "repairs.csv").write_text("boat_id,cost\n1,10\n2,20\n3,40\n4,80\n4,160\n")
    workspace.explore(path, tmp_path / "repairs.csv", model="none", config={"explorer": {"probes": 0}})
    assert sql(source_of(workspace, "repairs"), "SELECT SUM(cost) FROM repairs") == [[310]]
    workspace.resources.store.save(
        note(Filter(table="boats", sql="demo = 0", cascades=True)),
        note(Filter(table="boats", sql="sunk = 0")),
    )
    by_hull = "SELECT hull, SUM(cost) FROM repairs JOIN boats USING (boat_id) GROUP BY hull"
    for source in (source_of(workspace), source_of(workspace, "repairs")):
        assert sql(source, "SELECT SUM(cost) FROM repairs") == [[270]]
        assert sql(source, by_hull) == [["Steel", 270]]
        assert [row[1:3] + row[6:] for row in sql(source, "SELECT * FROM boats")] == [
            ["Gull", "Steel", 900],
            ["Auk", "Steel", 80],
        ]


def test_a_column_that_is_hidden_later_leaves_no_note(yard):
    workspace, path = yard
    workspace.explore(path, model="none", config={"explorer": {"probes": 0}})
    (path.parent / "spares.csv").write_text("part,hull,st\nKeel,a,1\n")
    hiding = {"explorer": {"probes": 0}, "hidden_columns": ["*.hull", "*.st"]}
    workspace.explore(path.parent / "spares.csv", model="none", config=hiding)
    assert source_of(workspace).survey().stale == []
    assert {each.form.column for each in workspace.notes.list() if each.kind in ("view", "column")} == {
        "weight"
    }


def test_the_owner_settles_the_order_of_day_and_month(tmp_path):
    (tmp_path / "dues.csv").write_text("due,fee\n01/02/2024,10\n03/02/2024,20\n02/04/2024,40\n")
    with evolve.open(tmp_path / "store.db") as workspace:
        workspace.explore(tmp_path / "dues.csv", model="none", config=FEW)
        question = "What is the total fee in February 2024?"
        assert workspace.ask(question).status != "answered"
        day_first, _ = workspace.notes.proposals()
        workspace.notes.accept(day_first.id)
        workspace.explore(tmp_path / "dues.csv", model="none", config=FEW)
        answer = workspace.ask(question)
        assert (answer.rows, answer.doubts, workspace.notes.proposals()) == ([[30]], [], [])
