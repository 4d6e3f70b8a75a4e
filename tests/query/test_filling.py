import random

import pytest

from evolve.catalog import Catalog
from evolve.query.filling import filled_in
from evolve.query.lookups import find_lookups
from evolve.query.schema import Schema
from evolve.query.shortening import shortened
from evolve.query.ways import Ways
from tests.knowledge.engines import database  # noqa: F401
from tests.solver.freight import FREIGHT
from toolstore.embedding import SentenceEmbedder


@pytest.fixture(scope="module")
def freight(database):  # noqa: F811
    source = database(FREIGHT)
    catalog = Catalog("freight", source, "en", SentenceEmbedder())
    schema = Schema(catalog)

    def fill(sql):
        return filled_in(sql, catalog.survey, fill.lookups, Ways(schema))

    fill.lookups = find_lookups(schema)
    fill.shorten = lambda sql: shortened(sql, catalog.survey, fill.lookups, Ways(schema))
    fill.rows = lambda sql, **values: sorted(map(tuple, source.answer("sql", [sql], values).value), key=repr)
    return fill


def test_a_subquery_needs_no_name_to_have_its_joins_filled_in(freight):
    assert "JOIN driver" in freight("SELECT wage FROM (SELECT wage, distance FROM trip) WHERE distance = 40")


def test_a_table_looks_names_up_by_their_role_and_keeps_each_row_once(freight):
    names = {table: {each.name for each in lookups} for table, lookups in freight.lookups.items()}
    assert names["trip"] == {"from_depot_name", "to_depot_name", "driver_name"}
    assert names["parcel"] == {"driver_name"}
    assert names["driver"] == {"mentor_name"}
    assert names["depot"] == set()
    for table, own in names.items():
        wide = freight(f"SELECT {', '.join(['id', *sorted(own)])} FROM {table}")
        assert [row[:1] for row in freight.rows(wide)] == freight.rows(f"SELECT id FROM {table}")


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("SELECT to_depot_name FROM trip WHERE from_depot_name = 'Quay' AND id = 1", [("Mill",)]),
        ("SELECT t.from_depot_name FROM trip t WHERE id = 3", [("Mill",)]),
        ("SELECT name FROM driver WHERE mentor_name = 'Ines'", [("Omar",), ("Petra",)]),
        ("SELECT driver_name FROM trip WHERE id = 4", [(None,)]),
        ("SELECT * FROM parcel WHERE driver_name = 'Omar'", [(4, 3, 8)]),
        ("SELECT SUM(weight) FROM parcel WHERE wage > 25", [(7,)]),
        ("SELECT SUM(weight * distance) FROM parcel", [(30 + 80 + 320,)]),
        ("SELECT MAX(wage) FROM parcel", [(30,)]),
        ("SELECT COUNT(*) FROM (SELECT trip.driver_id FROM parcel GROUP BY trip.driver_id) AS t", [(2,)]),
        ("SELECT COUNT(*) FROM parcel WHERE driver.name = 'Ines'", [(3,)]),
        ("SELECT d.distance FROM driver d JOIN trip t ON t.driver_id = d.id WHERE t.id = 3", [(40,)]),
        ("SELECT x.driver_name FROM (SELECT driver_name FROM trip WHERE id = 3) AS x", [("Omar",)]),
        ("SELECT driver_name AS who FROM trip WHERE id < 4 ORDER BY who DESC LIMIT 1", [("Omar",)]),
        (
            "SELECT driver_name FROM trip WHERE id = 1 UNION SELECT name FROM depot WHERE id = 1",
            [("Ines",), ("Quay",)],
        ),
        # Each trip counts once, however many of its parcels pass the test.
        ("SELECT SUM(distance) FROM trip WHERE weight < 5", [(30,)]),
        ("SELECT COUNT(*) FROM driver WHERE weight < 5 AND wage > 0", [(1,)]),
        ("SELECT distance, COUNT(*) FROM driver GROUP BY distance", [(10, 1), (20, 1), (40, 1)]),
        ("SELECT name, SUM(weight) FROM driver GROUP BY name", [("Ines", 7), ("Omar", 8)]),
        ("SELECT name FROM driver GROUP BY name HAVING COUNT(weight) = 0", [("Petra",)]),
        (
            "SELECT SUM(weight) FROM driver d JOIN parcel p ON p.driver_id = d.id WHERE name = 'Ines'",
            [(7,)],
        ),
        # The inner name is the parcel's own, though the outer table looks up one like it.
        (
            "SELECT id FROM trip WHERE driver_name IN (SELECT driver_name FROM parcel WHERE weight > 5)",
            [(3,)],
        ),
    ],
)
def test_a_column_is_fetched_along_the_keys(freight, sql, rows):
    assert freight.rows(filled := freight(sql)) == rows
    assert freight(filled) == filled


@pytest.mark.parametrize(
    "sql",
    [
        "select  name from driver -- it lacks nothing",
        "SELECT weight AS wage FROM parcel ORDER BY wage",
        "SELECT name FROM driver WHERE EXISTS (SELECT 1 FROM trip WHERE distance > wage)",
        "WITH trip AS (SELECT 1 AS wage) SELECT wage FROM trip",
        "SELECT colour FROM trip",
        "SELECT FROM WHERE (",
        # There are two ways to a depot.
        "SELECT bays FROM trip",
        "SELECT 1 FROM trip JOIN depot ON trip.depot_id = depot.id",
        "SELECT name FROM driver WHERE distance IS NULL",
        # Each of these would add an amount twice.
        "SELECT SUM(wage) FROM trip",
        "SELECT AVG(distance) FROM parcel",
        "SELECT SUM(weight + distance) FROM parcel",
        "SELECT SUM(CASE WHEN weight > 0 THEN distance END) FROM parcel",
        "SELECT SUM(distance), MAX(weight) FROM trip",
        "SELECT SUM(distance) FROM trip WHERE weight < 5 OR distance > 30",
        "SELECT SUM(pay) FROM (SELECT wage AS pay FROM trip) AS paid",
        "SELECT SUM(wage) FROM driver d JOIN parcel p ON p.driver_id = d.id",
    ],
)
def test_a_query_that_is_whole_unclear_or_would_double_a_sum_is_left_as_it_is(freight, sql):
    assert freight(sql) == sql


def test_placeholders_stay(freight):
    filled = freight("SELECT distance FROM trip WHERE driver_name = :who")
    assert freight.rows(filled, who="Omar") == [(40,)]


def test_no_sum_that_is_filled_in_passes_its_column_s_total(freight):
    chance, owners = random.Random(0), {"wage": "driver", "distance": "trip", "weight": "parcel"}
    totals = {column: freight.rows(f"SELECT SUM({column}) FROM {t}")[0][0] for column, t in owners.items()}
    filled = 0
    for _ in range(80):
        summed, tested, grouped, start = (chance.choice(list(owners)) for _ in range(4))
        sql = f"SELECT SUM({summed}) FROM {owners[start]} WHERE {tested} > 0"
        sql += chance.choice(["", f" GROUP BY {grouped} > 0", f" AND {grouped} > 0", f" OR {grouped} > 0"])
        if (whole := freight(sql)) != sql:
            filled += 1
            assert sum(row[0] or 0 for row in freight.rows(whole)) <= totals[summed], sql
    assert filled > 20


@pytest.mark.parametrize(
    ("sql", "short"),
    [
        (
            "SELECT d.name, SUM(p.weight) FROM driver d JOIN trip t ON t.driver_id = d.id "
            "JOIN parcel p ON p.trip_id = t.id WHERE t.distance > 5 GROUP BY d.name",
            "SELECT driver_name, SUM(weight) FROM parcel WHERE distance > 5 GROUP BY driver_name",
        ),
        ("SELECT d.bays FROM trip t JOIN depot d ON d.id = t.to_depot", None),
        (
            "SELECT d.name, COUNT(t.id) FROM driver d LEFT JOIN trip t ON t.driver_id = d.id GROUP BY d.name",
            None,
        ),
        ("SELECT d.name FROM trip t JOIN driver d ON d.wage = t.distance", None),
        ("SELECT COUNT(*) FROM trip t JOIN driver d ON d.id = t.driver_id", None),
    ],
)
def test_an_example_loses_only_the_joins_that_would_be_filled_in_again(freight, sql, short):
    assert freight.shorten(sql) == (short or sql)
    assert freight.rows(freight(freight.shorten(sql))) == freight.rows(sql)
