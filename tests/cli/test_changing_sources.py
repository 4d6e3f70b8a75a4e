"""A workspace that stays open sees what changes in its sources."""

import re
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg
import pymysql
import pytest
from sqlalchemy.engine import make_url

import evolve
from evolve.sources import database, servers
from evolve.sources.engines.parent import ChildEngine
from evolve.sources.survey import profiles
from tests.campaign.garden import query
from tests.cli.workspaces import VISITS, explore, select, write
from tests.mariadb import running_mariadb, running_mysql
from tests.postgres import postgres_url  # noqa: F401

ROOMS = [
    "CREATE TABLE room (name VARCHAR(20), seats INTEGER)",
    "INSERT INTO room VALUES ('Attic', 4), ('Hall', 90), ('Study', 2), ('Library', 12)",
]
MORE = {"explorer": {"probes": 30}}


def source_of(workspace, name=None):
    return workspace.resources.environment(workspace.resources.record(name)).catalog.source


def is_closed(source):
    return source.whole[0]._child.process.poll() is not None


@pytest.fixture(params=["sqlite", "wal", "postgres", "mariadb", "mysql"])
def rooms(request):
    """Its location, and a function that runs a statement as its owner, who stays connected."""
    with ExitStack() as stack:
        if request.param == "postgres":
            server = request.getfixturevalue("postgres_url").replace("+psycopg", "")
            with psycopg.connect(server, autocommit=True) as admin:
                admin.execute("DROP DATABASE IF EXISTS rooms WITH (FORCE)").execute("CREATE DATABASE rooms")
            location = f"{server.rpartition('/')[0]}/rooms"
            execute = stack.enter_context(psycopg.connect(location, autocommit=True)).execute
        elif request.param in ("mariadb", "mysql"):
            login = stack.enter_context(running_mysql() if request.param == "mysql" else running_mariadb())
            execute = stack.enter_context(pymysql.connect(**login, autocommit=True)).cursor().execute
            execute("CREATE DATABASE rooms")
            execute("USE rooms")
            location = "mariadb://{user}:{password}@{host}:{port}/rooms".format(**login)
        else:
            location = "rooms.sqlite"
            execute = stack.enter_context(closing(sqlite3.connect(location, isolation_level=None))).execute
            execute(f"PRAGMA journal_mode = {'WAL' if request.param == 'wal' else 'DELETE'}")
        for statement in ROOMS:
            execute(statement)
        yield location, execute


def test_a_database(rooms, monkeypatch):
    location, execute = rooms
    with evolve.open() as workspace:
        workspace.explore(location, model="none", config=MORE)
        assert workspace.ask("What are the seats of Hall?", mode="fast").rows == [[90]]
        first = source_of(workspace)
        if "://" in location:
            execute("CREATE DATABASE unrelated")
            execute("DROP DATABASE unrelated")
        assert workspace.ask("What are the seats of Attic?", mode="fast").rows == [[4]]
        assert source_of(workspace) is first

        execute("INSERT INTO room VALUES ('Orangery', 33)")
        assert workspace.ask("What are the seats of Orangery?", mode="fast").rows == [[33]]
        assert is_closed(first)
        execute("UPDATE room SET name = 'Solarium' WHERE seats = 33")
        assert workspace.ask("What are the seats of Solarium?", mode="fast").rows == [[33]]

        tool = next(tool for tool in workspace.tools.list() if "room.seats" in tool.reads)
        execute("ALTER TABLE room RENAME COLUMN seats TO capacity")
        with pytest.raises(evolve.EvolveError, match=r"stale.*room\.seats"):
            workspace.tools.call(tool.name, **tool.examples[0].arguments)
        assert workspace.ask("What is the capacity of Hall?", mode="fast").rows == [[90]]

        if "://" in location:  # A table that is too large to hash.
            monkeypatch.setattr(servers, "_MOST_ROWS_HASHED", 3)
            workspace.resources.sources.forget("rooms")
            before = source_of(workspace)
            execute("INSERT INTO room VALUES ('Cellar', 7)")
            assert any(source_of(workspace) is not before or time.sleep(0.2) for _ in range(300))


def test_a_replaced_file_under_several_threads():
    for name in ("rooms.sqlite", "next.sqlite"):
        for statement in ROOMS:
            query(name, statement)
    query("next.sqlite", "UPDATE room SET seats = 1")
    explore("rooms.sqlite")
    write("own.py", 'def total(data):\n    """Seats?"""\n    return data.sql("SELECT SUM(seats) FROM room")')
    with evolve.open() as workspace, ThreadPoolExecutor(4) as threads:
        workspace.tools.add("own.py")
        total = workspace.tools.function("total")
        early = [threads.submit(total) for _ in range(8)]
        Path("next.sqlite").replace("rooms.sqlite")
        assert list(threads.map(lambda _: total(), range(8))) == [[[4]]] * 8
        assert all(each.result() in ([[108]], [[4]]) for each in early)


def test_a_workbook_and_the_source_that_borrows_its_table():
    growers = write("growers.csv", "grower,town\nAshdown,Leeds\nBirchall,York\nCowley,Bath\n")
    explore(write("visits.csv", VISITS), growers)
    with evolve.open() as workspace:
        before = [source_of(workspace, name) for name in ("visits", "growers")]
        assert before == [source_of(workspace, name) for name in ("visits", "growers")]
        write(growers, growers.read_text().replace("Leeds", "Derby"))
        assert select(workspace, "SELECT town FROM growers", "visits")["rows"][0] == ["Derby"]
        after = [source_of(workspace, name) for name in ("visits", "growers")]
        assert after == [source_of(workspace, name) for name in ("visits", "growers")]
        # The borrower is shown the new table through the engine that it already has.
        assert [is_closed(each) for each in before] == [False, True]
        assert after[0].whole[0] is before[0].whole[0]


def test_a_folder_of_documents_that_holds_its_store():
    write("notes/bees.md", "# Bees\n\nThe hives stand behind the barn.")
    explore("notes", store="notes/evolve.db")
    with evolve.open("notes/evolve.db") as workspace:
        first = source_of(workspace)
        workspace.notes.add("Honey is sold in jars.")
        assert source_of(workspace) is first
        write("notes/more/goats.md", "# Goats\n\nThe goats are milked at dawn.")
        assert "dawn" in str(workspace.ask("When are the goats milked?", mode="fast").rows)


def test_a_large_table_is_surveyed_again_only_for_a_question_that_needs_it(rooms, monkeypatch):
    location, execute = rooms
    for module in (database, profiles):
        monkeypatch.setattr(module, "LARGE_ROWS", 3)
    execute("CREATE TABLE porter (name VARCHAR(20), wage INTEGER)")
    execute("INSERT INTO porter VALUES ('Ines', 20), ('Otto', 30)")
    if "://" in location:
        monkeypatch.setenv("EVOLVE_DATABASE_PASSWORD", make_url(location).password)
    explore(location, **MORE)
    sent, exchange = [], ChildEngine._exchange
    monkeypatch.setattr(
        ChildEngine, "_exchange", lambda *args: sent.append(args[1].get("query", "")) or exchange(*args)
    )

    def ask(question):
        """As a new process would. It also gives what it sent, other than its check for changes."""
        sent.clear()
        with evolve.open() as workspace:
            rows = workspace.ask(question, mode="fast").rows
        return rows, [sql for sql in sent if sql and not re.search("AS hashed|^SELECT 1 .* LIMIT 1$", sql)]

    rows, queries = ask("What is the wage of Ines?")
    assert (rows, [sql for sql in queries if "WHERE" not in sql or "room" in sql]) == ([[20]], [])
    execute("INSERT INTO room VALUES ('Orangery', 33), ('Attick', NULL)")
    execute("INSERT INTO porter VALUES ('Pia', 40)")
    rows, queries = ask("What is the wage of Pia?")
    assert (rows, [sql for sql in queries if "room" in sql]) == ([[40]], [])
    assert ask("Which room has the fewest seats?")[0] == [["Study"]]
    assert ask("What are the seats of Orangery?")[0] == [[33]]
    execute("INSERT INTO room VALUES ('Orangerie', 34)")
    assert ask("What are the seats of Orangerie?")[0] == [[34]]
    execute("ALTER TABLE room ADD password TEXT")
    with evolve.open() as workspace:
        assert select(workspace, "SELECT * FROM room")["columns"] == ["name", "seats"]


def test_the_stored_survey_holds_no_secret_and_no_hidden_value(tmp_path, monkeypatch):
    monkeypatch.setenv("EVOLVE_CACHE", str(tmp_path / "cache"))
    query("staff.sqlite", "CREATE TABLE clerk (name TEXT, ailment TEXT, password TEXT)")
    query(
        "staff.sqlite", "INSERT INTO clerk VALUES ('Ines', 'gout', 'tulip99'), ('Otto', 'mumps', 'daisy77')"
    )

    def stored(store, **config):
        explore("staff.sqlite", store=store, **config)
        with evolve.open(store) as workspace:
            workspace.ask("Which clerk is called Ines?", mode="fast")
        kept = b"".join(file.read_bytes() for file in (tmp_path / "cache").rglob("*") if file.is_file())
        return [word for word in ("Ines", "gout", "tulip99") if word.encode() in kept]

    assert stored("plain.db") == ["Ines", "gout"]
    assert stored("hiding.db", hidden_columns=["clerk.ailment"]) == ["Ines"]
    assert stored("showing.db", shown_columns=["*"]) == []
