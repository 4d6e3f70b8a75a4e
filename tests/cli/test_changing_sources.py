"""A workspace that stays open sees what changes in its sources."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg
import pymysql
import pytest

import evolve
from evolve.sources import servers
from evolve.workspace import opened
from tests.campaign.garden import query
from tests.cli.workspaces import VISITS, explore, select, write
from tests.mariadb import running_mariadb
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


@pytest.fixture(params=["sqlite", "wal", "postgres", "mariadb"])
def rooms(request):
    """Its location, and a function that runs a statement as its owner, who stays connected."""
    with ExitStack() as stack:
        if request.param == "postgres":
            server = request.getfixturevalue("postgres_url").replace("+psycopg", "")
            with psycopg.connect(server, autocommit=True) as admin:
                admin.execute("DROP DATABASE IF EXISTS rooms WITH (FORCE)").execute("CREATE DATABASE rooms")
            location = f"{server.rpartition('/')[0]}/rooms"
            execute = stack.enter_context(psycopg.connect(location, autocommit=True)).execute
        elif request.param == "mariadb":
            login = stack.enter_context(running_mariadb())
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


def test_a_slow_database_that_keeps_changing_is_read_again_at_once_only_for_its_columns(monkeypatch):
    monkeypatch.setattr(opened, "_SLOW_SECONDS", 0)
    monkeypatch.setattr(opened, "_REST_FOR_EACH_SECOND", 1e9)
    for statement in ROOMS:
        query("rooms.sqlite", statement)
    explore("rooms.sqlite")
    with evolve.open() as workspace:
        seen = [source_of(workspace)]
        for statement in ("DELETE FROM room WHERE seats = 2", "UPDATE room SET seats = 1"):
            query("rooms.sqlite", statement)
            seen.append(source_of(workspace))
        assert seen[0] is not seen[1] is seen[2]
        assert select(workspace, "SELECT SUM(seats) FROM room")["rows"] == [[3]]
        query("rooms.sqlite", "ALTER TABLE room ADD password TEXT")
        assert select(workspace, "SELECT * FROM room")["columns"] == ["name", "seats"]
