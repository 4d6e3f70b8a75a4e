"""Builds small databases for the tests."""

import sqlite3
from contextlib import closing

import duckdb


def make_database(folder, dialect, script):
    path = folder / f"shop.{dialect}"
    if dialect == "sqlite":
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(script)
    else:
        with duckdb.connect(path) as connection:
            connection.execute(script)
    return path


def sql(source, query, /, *args, **kwargs):
    return source.answer("sql", [query, *args], kwargs).value


def joins(survey):
    return {f"{join.table}.{join.column} > {join.target_table}.{join.target_column}" for join in survey.joins}
