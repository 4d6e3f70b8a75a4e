"""Tools that differ only where a value is NULL stay apart, though the data has none."""

import sqlite3
from contextlib import closing

import duckdb
import pytest

from evolve.tools.adding import module_tools
from evolve.tools.harness import SourceHarness
from evolve.tools.maker import ToolMaker
from toolstore.duplicates import stand_in

KILNS = """
CREATE TABLE kiln (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE pot (
    id INTEGER PRIMARY KEY, kiln_id INTEGER, glaze TEXT, lining TEXT, weight DOUBLE, shelf INTEGER
);
INSERT INTO kiln VALUES (1, 'Anagama'), (2, 'Raku'), (3, 'Salt'), (4, 'Cold'), (5, 'Spare');
INSERT INTO pot VALUES
    (1, 1, 'ash', 'ash', 4, 1), (2, 1, 'tin', 'ash', 9, 1), (3, 2, 'ash', 'tin', 2, 2),
    (4, 2, 'tin', 'tin', 7, 2), (5, 3, 'ash', 'ash', 5, 3), (6, 3, 'lead', 'tin', 1, 3),
    (7, 1, 'ash', 'tin', 8, 3), (8, 2, 'lead', 'lead', 6, 1);
"""
POTS = "FROM pot WHERE glaze = :glaze"
JOINED = "SELECT p.id FROM pot AS p JOIN kiln AS k ON k.id = p.kiln_id WHERE glaze = :glaze"
UNUSED = "SELECT name FROM kiln WHERE id NOT IN (SELECT kiln_id FROM pot WHERE glaze = :glaze)"
APART = {
    "count": (f"SELECT COUNT(*) {POTS}", f"SELECT COUNT(weight) {POTS}"),
    "unequal": (
        "SELECT id FROM pot WHERE glaze != :glaze",
        "SELECT id FROM pot WHERE glaze IS DISTINCT FROM :glaze",
    ),
    "not in": (
        UNUSED,
        "SELECT name FROM kiln WHERE NOT EXISTS "
        "(SELECT 1 FROM pot WHERE kiln_id = kiln.id AND glaze = :glaze)",
    ),
    "mean": (f"SELECT AVG(weight) {POTS}", f"SELECT SUM(weight) / COUNT(*) {POTS}"),
    "order": tuple(f"SELECT id {POTS} ORDER BY weight NULLS {end}" for end in ("FIRST", "LAST")),
    "lightest": tuple(f"SELECT id {POTS} ORDER BY weight NULLS {end} LIMIT 1" for end in ("FIRST", "LAST")),
    "zero": (f"SELECT MAX(weight) {POTS}", f"SELECT MAX(COALESCE(weight, 0)) {POTS}"),
    "both null": tuple(
        f"SELECT id {POTS} AND shelf {test} kiln_id" for test in ("=", "IS NOT DISTINCT FROM")
    ),
    "join": tuple(
        f"SELECT DISTINCT p.id FROM pot AS p {join} pot AS q ON q.shelf = p.shelf WHERE p.glaze = :glaze"
        for join in ("JOIN", "LEFT JOIN")
    ),
}
ALIKE = {
    "key": (f"SELECT COUNT(*) {POTS}", f"SELECT COUNT(id) {POTS}"),
    "mean": (f"SELECT AVG(weight) {POTS}", f"SELECT SUM(weight) / COUNT(weight) {POTS}"),
    "subquery": (
        JOINED,
        f"SELECT id {POTS} AND kiln_id IN (SELECT id FROM kiln)",
    ),
    "alias": (f"SELECT weight {POTS}", "SELECT p.weight FROM pot AS p WHERE :glaze = p.glaze"),
}


@pytest.fixture(scope="module", params=["sqlite", "duckdb"])
def env(request, open_env, tmp_path_factory):
    path = tmp_path_factory.mktemp("kilns") / f"kilns.{request.param}"
    with closing((sqlite3 if request.param == "sqlite" else duckdb).connect(str(path))) as database:
        getattr(database, "executescript", database.execute)(KILNS)
    return open_env(path)


def tools(env, *bodies):
    code = "".join(
        f'def tool_{number}(data, glaze: str = "ash"):\n    """Of {{glaze}}?"""\n    return {body}\n'
        for number, body in enumerate(bodies)
    )
    return module_tools(env.runner, code, "model")


def verdicts(env, bodies, monkeypatch):
    """Whether they merge in curation, when a model's tool is admitted, and if nulls are not tried."""
    first, second = tools(env, *bodies)
    harness = SourceHarness(env.runner, ToolMaker(env.runner).trials)
    found = [bool(stand_in(first, second, harness, same)) for same in (None, env.catalog.agree)]
    monkeypatch.setattr(harness, "with_nulls", lambda *_: [])
    return *found, bool(stand_in(first, second, harness))


def querying(queries):
    return [f"data.sql({query!r}, glaze=glaze)" for query in queries]


@pytest.mark.parametrize("name", APART)
def test_a_null_parts_them(env, name, monkeypatch):
    assert verdicts(env, querying(APART[name]), monkeypatch) == (False, False, True)


@pytest.mark.parametrize("name", ALIKE)
def test_those_that_treat_nulls_alike_still_merge(env, name, monkeypatch):
    assert verdicts(env, querying(ALIKE[name]), monkeypatch) == (True, True, True)


def test_python_that_drops_nulls_from_every_column_is_seen(env, monkeypatch):
    (rows,) = querying([f"SELECT * {POTS}"])
    bodies = [f"[row[0] for row in {rows}{test}]" for test in ("", " if None not in row")]
    assert verdicts(env, bodies, monkeypatch) == (False, False, True)
