"""A large database is sampled for trials, surveyed once, and spared."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing

import psycopg
import pytest

from evolve.explorer import builtin
from evolve.knowledge.applying import obeying
from evolve.knowledge.traps.finding import TrapFinder
from evolve.query.tree import Aggregate, Place, Query
from evolve.sources import database as database_module
from evolve.sources import sampling
from evolve.sources.access import AccessSettings
from evolve.sources.engines import budget
from evolve.sources.engines.deadline import TimeUpError, until
from evolve.sources.opening import open_source
from evolve.sources.protocol import QueryError
from evolve.sources.survey import profiles
from evolve.store.forms import Filter
from evolve.tools.maker import ToolMaker
from evolve.tools.programs import Program
from tests.knowledge.engines import database, note  # noqa: F401
from tests.postgres import postgres_url  # noqa: F401
from tests.sources.databases import make_database, sql
from toolstore import Example

NUMBERS = "WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 99)"
FARM = f"""
    CREATE TABLE field (id INTEGER PRIMARY KEY, name VARCHAR(20));
    INSERT INTO field VALUES (0, 'North'), (1, 'South');
    CREATE TABLE hive (id INTEGER PRIMARY KEY, field_id INTEGER, pin VARCHAR(9),
      FOREIGN KEY (field_id) REFERENCES field (id));
    INSERT INTO hive {NUMBERS} SELECT 100 * a.i + b.i, b.i % 2, 'x' FROM n a, n b WHERE a.i < 30;
    CREATE TABLE harvest (id INTEGER PRIMARY KEY, hive_id INTEGER, grade VARCHAR(9), kilos INTEGER,
      FOREIGN KEY (hive_id) REFERENCES hive (id));
    INSERT INTO harvest {NUMBERS} SELECT 100 * a.i + b.i, (100 * a.i + b.i) * 7 % 3000,
      CASE WHEN a.i = 77 AND b.i = 7 THEN 'FINEST' WHEN a.i < 50 THEN 'Finest' ELSE 'Plain' END,
      CASE WHEN a.i = 88 AND b.i = 8 THEN NULL ELSE b.i END FROM n a, n b;
    CREATE VIEW yields AS SELECT grade, COUNT(*) AS jars FROM harvest GROUP BY grade;
"""


@pytest.fixture
def farm(database, monkeypatch):  # noqa: F811
    for module in (database_module, profiles):
        monkeypatch.setattr(module, "LARGE_ROWS", 2_000)
    monkeypatch.setattr(profiles, "SAMPLE_ROWS", 300)
    monkeypatch.setattr(profiles, "COUNTED_CELLS", 0)
    monkeypatch.setattr(sampling, "DRAWN_ROWS", 100)
    return database(FARM)


@pytest.mark.parametrize("hidden", [[], ["hive.pin"]])
def test_a_sample_keeps_its_joins_views_rules_and_hidden_columns(farm, hidden):
    farm.hide(hidden)
    sample = farm.on_sample()
    ((drawn, first, last),) = sql(sample, "SELECT COUNT(*), MIN(id), MAX(id) FROM harvest")
    assert (50 < drawn <= 100, first < 3_000, last > 7_000) == (True, True, True)
    joined = "SELECT COUNT(*) FROM harvest JOIN hive ON hive.id = hive_id JOIN field ON field.id = field_id"
    assert sql(sample, joined) == sql(sample, "SELECT SUM(jars) FROM yields") == [[drawn]]
    assert sql(sample, "SELECT COUNT(*) FROM hive")[0][0] <= 200
    assert sql(farm, joined) == [[10_000]]
    assert [farm.is_costly(f"SELECT * FROM {name}") for name in ("field", "yields")] == [False, True]
    ruled = obeying(farm, [note(Filter(table="field", sql="name = 'North'", cascades=True))]).on_sample()
    assert sql(ruled, "SELECT COUNT(*) FROM harvest") == sql(sample, f"{joined} WHERE name = 'North'")
    if hidden:
        with pytest.raises(QueryError):
            sql(sample, "SELECT pin FROM hive")


def test_what_a_sample_misses_is_still_surveyed_and_mended(farm):
    harvest = farm.survey().table("harvest")
    assert (harvest.rows, harvest.column("kilos").nulls, harvest.column("id").high) == (10_000, 1, 9_999)
    notes = list(TrapFinder("farm", farm).notes())
    if farm.survey().dialect != "mysql":  # It compares text in any case, and so needs no view.
        assert notes[0].evidence.startswith("It changes 1 cell of harvest.grade")
    assert sql(obeying(farm, notes), "SELECT COUNT(*) FROM harvest WHERE grade = 'Finest'") == [[5_001]]


SLOW = {
    "postgres": "SELECT COUNT(*) AS endless FROM generate_series(1, 99999) a, generate_series(1, 99999) b",
    "mysql": "SELECT SUM(a.id * b.id + c.id) AS endless FROM harvest a, harvest b, harvest c",
}
RUNNING = {
    "postgres": "SELECT 1 FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'FETCH%' "
    "AND pid <> pg_backend_pid()",
    "mysql": "SELECT 1 FROM information_schema.processlist WHERE id <> CONNECTION_ID() "
    "AND command <> 'Sleep' AND user = 'owner'",
}


def stops(is_running):
    """Well before the query's own limit of 10 s."""
    return any(not is_running() or time.sleep(0.1) for _ in range(30))


def test_a_query_is_cancelled_on_the_server(database):  # noqa: F811
    if database.dialect not in SLOW:
        pytest.skip("It has no server.")
    source = database(FARM)
    engine = source.whole[0]

    def is_running():
        if database.dialect == "mysql":
            return sql(source, RUNNING["mysql"])
        with psycopg.connect(
            **{k.replace("database", "dbname"): v for k, v in engine._settings.items()}
        ) as own:
            return own.execute(RUNNING["postgres"]).fetchall()

    with until(time.monotonic() + 0.5), pytest.raises(TimeUpError):
        sql(source, SLOW[database.dialect])
    assert stops(is_running)
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        sql(source, SLOW[database.dialect])
    assert stops(is_running)


def test_a_killed_process_leaves_no_query_running(postgres_url):  # noqa: F811
    script = "import sys; from evolve.sources.opening import open_source as o; o(input()).run(sys.argv[1])"
    with psycopg.connect(postgres_url.replace("+psycopg", ""), autocommit=True) as owner:
        owner.execute("CREATE TABLE IF NOT EXISTS one AS SELECT 1 AS n")
        asking = [sys.executable, "-c", script, SLOW["postgres"]]
        with subprocess.Popen(asking, stdin=subprocess.PIPE, text=True) as process:
            print(postgres_url, file=process.stdin, flush=True)
            slow = f"{RUNNING['postgres']} AND now() - query_start > '0.3 s'"
            while not owner.execute(slow).fetchall():
                assert process.poll() is None
                time.sleep(0.1)
            process.kill()
        assert stops(lambda: owner.execute(RUNNING["postgres"]).fetchall())


def test_queries_wait_once_the_servers_budget_is_spent(postgres_url, monkeypatch, capsys):  # noqa: F811
    with psycopg.connect(postgres_url.replace("+psycopg", ""), autocommit=True) as owner:
        owner.execute("CREATE TABLE IF NOT EXISTS one AS SELECT 1 AS n")
    with closing(open_source(postgres_url, access=AccessSettings(server_seconds_an_hour=60))) as source:
        with source.in_one_go():
            source.whole[0].budget.spend(120)
            assert sql(source, "SELECT n FROM one") == [[1]]
        with until(time.monotonic() + 0.2), pytest.raises(TimeUpError):
            sql(source, "SELECT n FROM one")
        assert "server_seconds_an_hour" in capsys.readouterr().err
        monkeypatch.setattr(budget, "_HOUR", 0.01)
        assert sql(source, "SELECT n FROM one") == [[1]]


@pytest.mark.parametrize("hidden", [[], ["crop.pin"]])
def test_duckdbs_plain_pivot_runs(tmp_path, hidden):
    script = """CREATE TABLE crop (farm TEXT, year INT, tons INT, pin TEXT);
        INSERT INTO crop VALUES ('Oak', 2030, 1, ''), ('Oak', 2031, 2, ''), ('Elm', 2031, 4, '')"""
    with closing(open_source(str(make_database(tmp_path, "duckdb", script)))) as source:
        source.hide(hidden)
        plain = source.answer("sql", ["PIVOT crop ON year USING SUM(tons) GROUP BY farm ORDER BY farm"], {})
        assert (plain.columns, plain.value) == (("farm", "2030", "2031"), [["Elm", None, 4], ["Oak", 1, 2]])
        query = """WITH big AS (SELECT farm, tons FROM crop WHERE tons > :least)
            SELECT * FROM (PIVOT big ON farm USING SUM(tons))"""
        assert sql(source, query, least=1) == [[4, 2]]


def test_probes_run_on_the_sample_and_show_none_of_its_figures(open_env, tmp_path, monkeypatch):
    for module in (database_module, profiles, builtin):
        monkeypatch.setattr(module, "LARGE_ROWS", 5_000)
    monkeypatch.setattr(sampling, "DRAWN_ROWS", 200)
    env = open_env(make_database(tmp_path, "sqlite", FARM), explorer={"probes": 40})
    whole, answer = [], env.catalog.source.answer
    env.runner.on_sample  # noqa: B018 (it copies the source, so it is made before the source is watched)
    probes = builtin.BuiltinProbes(env, maker := ToolMaker(env.runner))
    for table in env.catalog.survey.tables:
        maker.trials.rows(table.name)
    monkeypatch.setattr(
        env.catalog.source, "answer", lambda *asked: whole.append(asked[1][0]) or answer(*asked)
    )
    tools = [tool for batch in probes.make_tools() for tool in batch]
    assert whole
    assert not [query for query in whole if "harvest" in query]
    for tool in tools:
        is_large = not {"harvest", "yields"}.isdisjoint(tool.reads)
        assert (tool.examples[0].sampled, bool(tool.examples[0].rows)) == (is_large, not is_large)
    found = probes.find(Query("harvest", (Aggregate("count", Place("harvest")),)))
    assert found.rows == found.tool.examples[0].rows == [[10_000]]
    code = "def answer(data):\n    return data.sql(\"SELECT COUNT(*) FROM harvest WHERE grade = 'Plain'\")"
    tool, _ = maker.draft(Program(code, "answer"), "model")
    assert [each.rows for each in tool.examples if not each.sampled] == [[[4_999]]]


def test_an_example_shortens_a_huge_cell():
    example = Example.of({}, [["x" * 1_000_000]])
    assert example.rows == [["x" * 1_000 + "… (1,000,000 characters)"]]
    assert example.digest != Example.of({}, [["x" * 999_999 + "y"]]).digest
