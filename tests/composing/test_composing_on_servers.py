"""Composed queries give on PostgreSQL, MariaDB and MySQL what they give on SQLite."""

import re
from contextlib import contextmanager

import psycopg
import pymysql
import pytest

from evolve.answering.asker import Asker
from evolve.answers import same_rows
from tests.composing import test_traps
from tests.composing.questions import ANSWERS, IN_ORDER
from tests.explorer.nursery import ROWS, SCHEMA, sales
from tests.mariadb import running_mariadb, running_mysql
from tests.postgres import running_postgres


@contextmanager
def postgres():
    with running_postgres() as url, psycopg.connect(url.replace("+psycopg", ""), autocommit=True) as owner:
        yield owner.cursor(), url


@contextmanager
def mariadb(running=running_mariadb):
    with running() as login, pymysql.connect(**login, autocommit=True) as owner:
        owner.cursor().execute("CREATE DATABASE nursery")
        owner.select_db("nursery")
        yield owner.cursor(), "mariadb://{user}:{password}@{host}:{port}/nursery".format(**login)


def mysql():
    return mariadb(running_mysql)


@pytest.mark.parametrize("server", [postgres, mariadb, mysql])
def test_each_composed_answer_is_right(server, open_env, nursery_sql):
    with server() as (cursor, url):
        for table, rows in {**ROWS, "sale": list(sales())}.items():
            making = re.search(rf"(?s)CREATE TABLE {table} .*?;", SCHEMA)[0]
            cursor.execute(re.sub(r"REFERENCES \w+", r"\g<0> (id)", making))
            cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(rows[0]))})", rows)
        asker = Asker(open_env(url))
        wrong = [
            question
            for question, query in (ANSWERS | IN_ORDER).items()
            if not same_rows(asker.fast(question)[0].rows, nursery_sql(query), question in IN_ORDER)
        ]
    assert wrong == []


@pytest.mark.parametrize("server", [postgres, mariadb])
def test_the_right_reading_wins(server, open_env):
    with server() as (cursor, url):
        for statement in test_traps.SCRIPT.split(";")[:-1]:
            cursor.execute(statement)
        asker, answers = Asker(open_env(url)), test_traps.ANSWERS
        wrong = [each for each in answers if not same_rows(asker.fast(each)[0].rows, answers[each])]
    assert wrong == []
