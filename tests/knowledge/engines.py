"""Makes one small database in each of the five engines."""

from contextlib import closing, nullcontext
from itertools import count

import psycopg
import pymysql
import pytest
from pymysql.constants import CLIENT

from evolve.sources.opening import open_source
from evolve.store.records import Note, key_of
from tests.mariadb import running_mariadb, running_mysql
from tests.postgres import running_postgres
from tests.sources.databases import make_database

_NUMBERS = count()


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgres", "mariadb", "mysql"])
def database(request, tmp_path_factory):
    """Gives `database(script)`, an open source. Its `dialect` says which engine this is."""
    dialect, opened = request.param.replace("mariadb", "mysql"), []

    def make(script):
        name = f"made{next(_NUMBERS)}"
        if dialect == "postgres":
            url = server.replace("+psycopg", "")
            with psycopg.connect(url, autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {name}")
            with psycopg.connect(location := url.removesuffix("postgres") + name) as connection:
                connection.execute(script)
        elif dialect == "mysql":
            with closing(
                pymysql.connect(**server, client_flag=CLIENT.MULTI_STATEMENTS, autocommit=True)
            ) as owner:
                cursor = owner.cursor()
                cursor.execute(f"CREATE DATABASE {name} CHARACTER SET utf8mb4; USE {name}; {script}")
                while cursor.nextset():
                    pass
            location = "mariadb://{user}:{password}@{host}:{port}/".format(**server) + name
        else:
            location = make_database(tmp_path_factory.mktemp(name), dialect, script)
        opened.append(open_source(str(location)))
        return opened[-1]

    make.dialect = dialect
    running = {"postgres": running_postgres, "mariadb": running_mariadb, "mysql": running_mysql}
    with running.get(request.param, nullcontext)() as server:
        yield make
        for source in opened:
            source.close()


def note(form, kind="rule", source="shop", author="user"):
    return Note(id=key_of(repr(form))[:8], source=source, kind=kind, text="A note", author=author, form=form)
