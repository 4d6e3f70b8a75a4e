"""What holds on every engine: parameters, names, limits, and that nothing can be changed."""

import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import apsw
import duckdb
import psutil
import psycopg
import pytest

from evolve.errors import InputError
from evolve.sources.dialects import quote
from evolve.sources.engines.results import Limits
from evolve.sources.opening import open_source
from evolve.sources.protocol import QueryError
from tests.postgres import postgres_url  # noqa: F401
from tests.sources.databases import make_database, sql

SHOP = """
    CREATE TABLE item (id INTEGER PRIMARY KEY, name TEXT, price DOUBLE PRECISION, updated_at DATE,
        dropoff TEXT);
    INSERT INTO item VALUES (1, 'a;1', 2.5, '2024-01-31', 'gate'), (2, 'it''s :x ?', 4, NULL, '100%'),
        (3, '茶', 4, '2024-03-01', NULL);
    CREATE TABLE "order" ("3pointplay" INTEGER, "a.b" TEXT, "order" TEXT, "2024" INTEGER,
        "Say ""hi"" now" TEXT);
    INSERT INTO "order" VALUES (1, 'x', 'y', 5, 'z');
"""
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT 1 - i FROM n) SELECT COUNT(*) FROM n"


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgres"])
def shop(request, tmp_path_factory):
    if request.param == "postgres":
        server = request.getfixturevalue("postgres_url").replace("+psycopg", "")
        with psycopg.connect(server, autocommit=True) as connection:
            connection.execute("CREATE DATABASE engines")
        location = server.rpartition("/")[0] + "/engines"
        with psycopg.connect(location) as connection:
            connection.execute(SHOP + "CREATE EXTENSION dblink")
    else:
        location = str(make_database(tmp_path_factory.mktemp("shop"), request.param, SHOP))
    with closing(open_source(location)) as source:
        yield source


def test_parameters_come_by_name_in_a_dict_or_in_a_sequence(shop):
    named = "SELECT id FROM item WHERE price = :price AND name = :name"
    marked = "SELECT id FROM item WHERE price = ? AND name = ?"
    assert sql(shop, named, price=4, name="茶") == [[3]]
    assert sql(shop, named, {"price": 4, "name": "茶"}) == [[3]]
    assert sql(shop, named, params={"price": 4, "name": "茶"}) == [[3]]
    assert sql(shop, marked, [4, "茶"]) == [[3]]
    assert sql(shop, marked, 4, "茶") == [[3]]


def test_a_list_fills_in(shop):
    assert sql(shop, "SELECT id FROM item WHERE id IN :ids ORDER BY id", ids=[1, 3]) == [[1], [3]]
    assert sql(shop, "SELECT id FROM item WHERE name IN (:names)", names=["茶", "none"]) == [[3]]
    assert sql(shop, "SELECT id FROM item WHERE id IN :ids", ids=[]) == []
    assert sql(shop, "SELECT COUNT(*) FROM item WHERE id NOT IN (:ids)", ids=[]) == [[3]]


def test_text_that_looks_like_syntax_is_only_text(shop):
    answer = shop.answer("sql", ["SELECT updated_at, dropoff FROM item WHERE name = 'a;1'; -- done"], {})
    assert (answer.value, answer.columns) == ([["2024-01-31", "gate"]], ("updated_at", "dropoff"))
    assert sql(shop, "SELECT id FROM item WHERE name = 'it''s :x ?' AND dropoff LIKE '100%'") == [[2]]
    assert sql(shop, "SELECT id FROM item WHERE name = :name", name="' OR 1 = 1; --") == []


def test_dates_and_limits_may_be_parameters(shop):
    assert sql(shop, "SELECT id FROM item WHERE updated_at > :day LIMIT :n", day="2024-02-01", n=1) == [[3]]


def test_awkward_names_are_usable(shop):
    survey = shop.survey()
    names = [column.name for column in survey.table("order").columns]
    assert names == ["3pointplay", "a.b", "order", "2024", 'Say "hi" now']
    selected = ", ".join(quote(name, survey.dialect) for name in names)
    assert sql(shop, f"SELECT {selected} FROM {quote('order', survey.dialect)}") == [[1, "x", "y", 5, "z"]]


def test_every_keyword_can_name_a_table_and_a_column(shop):
    dialect = shop.survey().dialect
    if dialect == "sqlite":
        keywords = apsw.keywords
    elif dialect == "duckdb":
        keywords = [word for word, _ in duckdb.sql("FROM duckdb_keywords()").fetchall()]
    else:
        keywords = [word for (word,) in sql(shop, "SELECT word FROM pg_get_keywords()")]
    broken = []
    for word in sorted(map(str.lower, keywords)):
        name = quote(word, dialect)
        query = f'WITH "{word}" AS (SELECT 7 AS "{word}") SELECT {name}, {name}.{name} FROM {name} '
        try:
            assert sql(shop, f"{query} WHERE {name} = 7 ORDER BY {name}") == [[7, 7]]
        except (QueryError, AssertionError):
            broken.append(word)
    assert broken == []
    assert quote("price", dialect) == "price"


def test_two_result_columns_may_share_a_name(shop):
    assert sql(shop, "SELECT a.id, b.id FROM item a JOIN item b ON b.id = a.id + 2") == [[1, 3]]


def test_values_are_distinct_and_ordered(shop):
    assert shop.values("item", "price", 10) == [2.5, 4]
    assert shop.values("item", "updated_at", 1) == ["2024-01-31"]


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM item",
        "UPDATE item SET price = 0 RETURNING id",
        "INSERT INTO item (id) VALUES (9)",
        "WITH gone AS (DELETE FROM item RETURNING id) SELECT * FROM gone",
        "DROP TABLE item",
        "CREATE TEMP TABLE item AS SELECT 1",
        "SELECT * INTO copied FROM item",
        "SELECT 1; DELETE FROM item",
        "COMMIT",
        "PRAGMA query_only = OFF",
        "SET enable_external_access = true",
        "ATTACH '{folder}/new.db' AS other",
        "VACUUM INTO '{folder}/new.db'",
        "COPY item TO '{folder}/new.csv'",
        "SELECT * FROM '{folder}/private.csv'",
        "SELECT * FROM read_text('{folder}/private.csv')",
        "SELECT load_extension('{folder}/private.csv')",
        "LOAD '{folder}/private.csv'",
    ],
)
def test_nothing_is_changed_and_no_file_is_touched(shop, tmp_path, query):
    (tmp_path / "private.csv").write_text("word\nsecret\n")
    with pytest.raises(QueryError):
        sql(shop, query.format(folder=tmp_path))
    assert sql(shop, "SELECT COUNT(*), SUM(price) FROM item") == [[3, 10.5]]
    assert os.listdir(tmp_path) == ["private.csv"]  # noqa: PTH208


def test_no_query_calls_out(shop):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        port = listener.getsockname()[1]
        for query in (
            f"SELECT * FROM 'http://127.0.0.1:{port}/a.csv'",
            f"SELECT * FROM read_csv('http://127.0.0.1:{port}/a.csv')",
            f"ATTACH 'http://127.0.0.1:{port}/a.db' AS other",
            f"INSTALL httpfs FROM 'http://127.0.0.1:{port}'",
            f"SELECT * FROM dblink('host=127.0.0.1 port={port}', 'SELECT 1') AS t (n int)",
            f"COPY (SELECT 1) TO PROGRAM 'bash -c \"cat > /dev/tcp/127.0.0.1/{port}\"'",
        ):
            with pytest.raises(QueryError):
                sql(shop, query)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_write_is_told_why(shop):
    with pytest.raises(QueryError, match="read-only"):
        sql(shop, "delete from item")


def test_the_engine_itself_refuses_a_second_statement(shop):
    with pytest.raises(QueryError):
        shop._engine.run("SELECT 1; SELECT 2", [], Limits())


@pytest.mark.parametrize(
    ("limits", "query", "message"),
    [
        (Limits(seconds=0.3), ENDLESS, "more than 0.3 s"),
        (Limits(rows=2), "SELECT id FROM item", "more than 2 rows"),
        (Limits(bytes=10), "SELECT name FROM item", "larger than 10 bytes"),
    ],
)
def test_a_query_past_a_limit_is_refused_and_the_next_runs(shop, monkeypatch, limits, query, message):
    with monkeypatch.context() as patch, pytest.raises(QueryError, match=message):
        patch.setattr(shop, "limits", limits)
        sql(shop, query)
    assert sql(shop, "SELECT COUNT(*) FROM item") == [[3]]


def test_a_query_that_needs_too_much_memory_is_refused(shop):
    query = {
        "sqlite": "SELECT length(randomblob(900000000))",
        "duckdb": "SELECT length(repeat(name, 1000000000)) FROM item",
        "postgres": "SELECT length(repeat(name, 1000000000)) FROM item",
    }[shop.survey().dialect]
    with pytest.raises(QueryError, match=r"memory|too large"):
        sql(shop, query)
    assert sql(shop, "SELECT COUNT(*) FROM item") == [[3]]


def test_a_misspelt_name_gets_the_nearest(shop):
    with pytest.raises(QueryError, match="price"):
        sql(shop, 'SELECT "pricee" FROM item')
    with pytest.raises(QueryError, match=r"item\b"):
        sql(shop, "SELECT * FROM items")


def test_json_can_be_unpacked(shop):
    function = "json_array_elements" if shop.survey().dialect == "postgres" else "json_each"
    assert sql(shop, f"SELECT COUNT(*) FROM {function}('[4, 5]')") == [[2]]


def test_threads_get_their_own_answers(shop):
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda n: sql(shop, "SELECT 1 + :n", n=n), range(40)))
    assert answers == [[[n + 1]] for n in range(40)]


def test_only_sql_is_served(shop):
    with pytest.raises(QueryError, match=r"use data\.sql"):
        shop.answer("search", ["tea"], {})


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_the_engine_dies_with_its_parent(tmp_path, dialect):
    program = (
        "import sys; from evolve.sources.opening import open_source; source = open_source(sys.argv[1]);"
        "print(flush=True); source.answer('sql', [sys.argv[2]], {})"
    )
    command = [sys.executable, "-c", program, make_database(tmp_path, dialect, SHOP), ENDLESS]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        (child,) = psutil.Process(parent.pid).children()
        idle = child.cpu_times().user
        while child.cpu_times().user < idle + 0.1:
            time.sleep(0.02)
        parent.send_signal(signal.SIGKILL)
    for _ in range(600):
        try:
            if child.status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.05)
    child.kill()
    pytest.fail("The engine outlived its parent.")


def test_a_write_ahead_database_is_read_live_and_left_as_found(tmp_path):
    path = make_database(tmp_path, "sqlite", "PRAGMA journal_mode = WAL;" + SHOP)
    before = path.read_bytes()
    with closing(open_source(str(path))) as source:
        source.survey()
        assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)
        with closing(sqlite3.connect(path, isolation_level=None)) as writer:
            writer.execute("INSERT INTO item (id) VALUES (4)")
            assert sql(source, "SELECT COUNT(*) FROM item") == [[4]]
        assert sql(source, "SELECT COUNT(*) FROM item") == [[4]]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_a_file_that_has_gone_is_not_the_fault_of_the_query(tmp_path, dialect):
    path = make_database(tmp_path, dialect, SHOP)
    with closing(open_source(str(path))) as source:
        path.unlink()
        with pytest.raises(InputError, match="No such file"):
            sql(source, "SELECT 1")


def test_duckdb_schemas_and_types(tmp_path):
    script = """
        CREATE SCHEMA sales;
        CREATE TABLE sales.buyer (id INTEGER PRIMARY KEY); INSERT INTO sales.buyer VALUES (1), (2);
        CREATE TABLE sales.bill (payer INTEGER REFERENCES sales.buyer (id), total DECIMAL(6, 2),
            paid TIMESTAMPTZ,
            tags TEXT[]);
        INSERT INTO sales.bill VALUES (1, 1.25, '2024-01-01 09:00+09', ['a']), (1, 3, NULL, NULL);
    """
    with closing(open_source(str(make_database(tmp_path, "duckdb", script)))) as source:
        bill = source.survey().table("sales.bill")
        assert [column.type for column in bill.columns] == ["integer", "real", "datetime", "other"]
        assert bill.column("payer").domain == "sales.buyer.id"
        rows = sql(source, f"SELECT * FROM {quote(bill.name, 'duckdb')} LIMIT 1")
        assert rows == [[1, 1.25, "2024-01-01 00:00:00+00:00", '["a"]']]
