import sqlite3
from contextlib import closing

import pytest

from tests.composing.test_composing_on_servers import mariadb, mysql, postgres
from tests.query.ferries import SCRIPT
from tests.sources.databases import make_database


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgres", "mariadb", "mysql"])
def ferries(request, open_env, tmp_path_factory):
    """An environment on each engine in turn."""
    if server := {"postgres": postgres, "mariadb": mariadb, "mysql": mysql}.get(request.param):
        with server() as (cursor, url):
            for statement in SCRIPT.split(";")[:-1]:
                cursor.execute(statement)
            yield open_env(url)
    else:
        yield open_env(make_database(tmp_path_factory.mktemp("ferries"), request.param, SCRIPT))


@pytest.fixture(scope="module")
def plain_sql():
    """Runs a query on SQLite, with none of the product's code."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(SCRIPT)
        yield lambda query, arguments=(): [list(row) for row in database.execute(query, arguments)]
