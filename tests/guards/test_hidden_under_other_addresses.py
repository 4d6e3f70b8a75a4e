"""What a store hides stays hidden when the same data comes under another address."""

import shutil
from pathlib import Path

import psycopg
import pymysql
import pytest

import evolve
from evolve.sources.urls import database_at, parse_url
from tests.campaign.garden import make_database, make_garden, query
from tests.cli.workspaces import VISITS, explore, select, write
from tests.mariadb import running_mariadb
from tests.postgres import postgres_url  # noqa: F401

NO_PROBES = {"explorer": {"probes": 0}}
STAFF = [
    "CREATE TABLE staff (name VARCHAR(20), team VARCHAR(20), salary INTEGER)",
    "INSERT INTO staff VALUES ('Ada', 'ops', 71234), ('Bo', 'dev', 82345)",
]


def columns(table, source=None):
    with evolve.open() as workspace:
        return select(workspace, f"SELECT * FROM {table}", source)["columns"]


@pytest.mark.parametrize(
    ("other", "same"),
    [
        ("postgres://ann:secret@DB:5432/shop?sslmode=prefer&application_name=x", True),
        ("postgresql+psycopg://ann@/shop?host=db&connect_timeout=3", True),
        ("postgresql://ann@db:5433/shop", False),
        ("postgresql://ann@db/shop?options=-csearch_path%3Dother", False),
        ("postgresql://ann@db/shop?dbname=other", False),
        ("mariadb://ann@db:5432/shop", False),
    ],
)
def test_only_some_parts_of_a_url_choose_the_data(other, same):
    assert (database_at(parse_url("postgresql://ann@db/shop")) == database_at(parse_url(other))) is same


def test_a_postgres_database_is_one_source_under_any_address(postgres_url, monkeypatch):  # noqa: F811
    url = parse_url(postgres_url.replace("+psycopg", ""))
    with psycopg.connect(url.render_as_string(False), autocommit=True) as admin:
        admin.execute("CREATE DATABASE payroll").execute("CREATE USER clerk PASSWORD 'made-up'")
        with psycopg.connect(url.set(database="payroll").render_as_string(False)) as owner:
            owner.execute("; ".join([*STAFF, "GRANT SELECT ON staff TO clerk"]))
        admin.execute("CREATE DATABASE payroll_copy TEMPLATE payroll")
    first, clerk = f"postgresql://postgres@127.0.0.1:{url.port}/payroll", f"clerk@localhost:{url.port}"
    monkeypatch.setenv("EVOLVE_DATABASE_PASSWORD", url.password)
    explore(first, hidden_columns=["staff.salary"], **NO_PROBES)
    assert explore(f"{first}?sslmode=prefer", **NO_PROBES)["sources"] == ["payroll"]
    query("evolve.db", "UPDATE sources SET record = json_set(record, '$.server', 'before a restart')")
    assert explore(first.replace("127.0.0.1", "localhost"), **NO_PROBES)["sources"] == ["payroll"]

    monkeypatch.setenv("EVOLVE_DATABASE_PASSWORD", "made-up")
    assert explore(f"postgresql://{clerk}/payroll", **NO_PROBES)["sources"] == ["payroll"]
    assert explore(f"postgresql://{clerk}/payroll_copy", **NO_PROBES)["sources"] == [
        "payroll",
        "payroll_copy",
    ]
    assert columns("staff", "payroll") == columns("staff", "payroll_copy") == ["name", "team"]


def test_a_mariadb_database_is_one_source_under_another_host_name():
    with running_mariadb() as login, pymysql.connect(**login, autocommit=True) as owner:
        for statement in ("CREATE DATABASE payroll", "USE payroll", *STAFF):
            owner.cursor().execute(statement)
        url = "mariadb://{user}:{password}@{host}:{port}/payroll".format(**login)
        explore(url, hidden_columns=["staff.salary"], **NO_PROBES)
        with evolve.open() as workspace:
            status = workspace.explore(url.replace("127.0.0.1", "localhost"), model="none")
            assert status["sources"] == ["payroll"]
            assert select(workspace, "SELECT * FROM staff")["columns"] == ["name", "team"]


def test_a_copy_hides_the_same_even_once_the_original_is_removed(capsys):
    explore(
        make_garden(Path("garden.sqlite")),
        write("visits.csv", VISITS),
        hidden_columns=["*.town", "visits.phone"],
    )
    Path("copy").mkdir()
    explore(shutil.copy("garden.sqlite", "copy"), shutil.copy("visits.csv", "copy/visits old.csv"))
    assert "grower.town is hidden in garden_2" in capsys.readouterr().err
    with evolve.open() as workspace:
        workspace.sources.remove("garden")
        workspace.sources.remove("visits")
    assert columns("grower", "garden_2") == ["id", "name"]
    assert columns("visits_old", "visits_old") == ["grower", "hours"]
    assert b"Leeds" not in Path("evolve.db").read_bytes()


def test_a_source_that_was_explored_earlier_hides_it_from_then_on(capsys):
    explore(make_garden(Path("garden.sqlite")), explorer={"probes": 60})
    with evolve.open() as running:
        assert "Leeds" in str(running.tools.schemas())
        assert "town" in select(running, "SELECT * FROM grower")["columns"]
        explore(shutil.copy("garden.sqlite", "backup.sqlite"), hidden_columns=["grower.town"])
        assert "Leeds" not in str(running.tools.schemas())
        assert select(running, "SELECT * FROM grower", "garden")["columns"] == ["id", "name"]
    assert "may hold such values" in capsys.readouterr().err


def test_tables_that_are_merely_alike_are_not_copies():
    script = "CREATE TABLE {} (id INTEGER, name TEXT); CREATE TABLE {} (id INTEGER, name TEXT)"
    rows = [(1, "Ada"), (2, "Bo")]
    first = make_database("a.sqlite", script.format("patient", "ward"), patient=rows, ward=rows)
    explore(first, hidden_columns=["patient.name"], **NO_PROBES)
    explore(make_database("b.sqlite", script.format("city", "river"), city=rows, river=rows), **NO_PROBES)
    assert columns("ward", "a") == columns("city", "b") == ["id", "name"]
