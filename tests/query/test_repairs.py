import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolve.catalog import Catalog
from evolve.query.lookups import find_lookups
from evolve.query.repairs.repairer import Repairer
from evolve.query.schema import Schema
from tests.knowledge.engines import database  # noqa: F401
from tests.solver.freight import FREIGHT
from toolstore.embedding import SentenceEmbedder

REPAIRS = f"""{FREIGHT}
CREATE TABLE fuel_stop (
    id INTEGER PRIMARY KEY, town VARCHAR(20), home_town VARCHAR(20), brand VARCHAR(20), litres INTEGER,
    stopped_at TIMESTAMP
);
INSERT INTO fuel_stop VALUES
    (1, 'Aldby', 'Aldby', 'Red Star', 10, '2031-03-31 09:30:00'),
    (2, 'Aldby', 'Corsk', 'Blue Moon', 15, '2031-04-01 10:00:00'),
    (3, 'Brine', 'Brine', 'Red Star', NULL, '2032-01-05 11:00:00');
"""


@pytest.fixture(scope="module")
def repair(database):  # noqa: F811
    source = database(REPAIRS)
    catalog = Catalog("freight", source, "en", SentenceEmbedder())
    schema = Schema(catalog)

    def repair(sql, question=""):
        return Repairer(catalog, schema, find_lookups(schema)).repair(sql, question)

    repair.rows = lambda sql: sorted(map(tuple, source.answer("sql", [sql], {}).value), key=repr)
    return repair


@pytest.mark.parametrize(
    ("sql", "question", "rows"),
    [
        ("SELECT TOP 1 name FROM depot ORDER BY bays DESC", "", [("Heath",)]),
        ("SELECT id FROM depot WHERE name ILIKE 'qu%'", "", [(1,)]),
        ("SELECT HomeTown FROM FuelStops WHERE FuelStops.id = 2", "", [("Corsk",)]),
        ("SELECT name FROM driver WHERE driver_id = 2", "", [("Omar",)]),
        ("SELECT bays FROM depot WHERE name = 'quay'", "", [(14,)]),
        ("SELECT COUNT(*) FROM fuel_stop WHERE town = 'Red Star'", "", [(2,)]),
        ("SELECT COUNT(*) FROM fuel_stop WHERE brand = 'Blue'", "How many stops were at Blue Moon?", [(1,)]),
        ("SELECT COUNT(*) FROM fuel_stop WHERE brand = 'Blue'", "How many stops were at Blue?", [(1,)]),
        ("SELECT distance FROM trip WHERE driver_id = 'Omar'", "", [(40,)]),
        ("SELECT distance FROM trip WHERE driver_id = 1", "How far did Omar drive?", [(40,)]),
        ("SELECT distance FROM trip WHERE id = (SELECT id FROM driver WHERE name = 'Omar')", "", [(40,)]),
        ("SELECT weight FROM parcel WHERE trip_id = (SELECT id FROM trip WHERE distance < 30)", "",
         [(1,), (2,), (4,)]),
        ("SELECT SUM(weight) FROM parcel p JOIN driver d ON p.trip_id = d.id WHERE d.name = 'Omar'", "",
         [(8,)]),
        ("SELECT id FROM fuel_stop WHERE stopped_at BETWEEN '2031-03-01' AND '2031-03-31'", "", [(1,)]),
        ("SELECT id FROM fuel_stop WHERE stopped_at > '2031-03-31'", "", [(2,), (3,)]),
        ("SELECT id FROM fuel_stop WHERE stopped_at = 2032", "", [(3,)]),
        ("SELECT SUM(litres) / COUNT(litres) FROM fuel_stop", "", [(12.5,)]),
        ("SELECT id FROM fuel_stop ORDER BY litres LIMIT 1", "", [(1,)]),
        ("SELECT id FROM fuel_stop ORDER BY litres DESC LIMIT 1", "", [(2,)]),
        ("SELECT town, COUNT(*) FROM fuel_stop", "", [("Aldby", 2), ("Brine", 1)]),
        ("SELECT town, MIN(litres) FROM fuel_stop", "", [("Aldby", 10)]),
        ("SELECT town FROM fuel_stop WHERE COUNT(*) > 1 GROUP BY town", "", [("Aldby",)]),
        ("SELECT brand FROM fuel_stop GROUP BY brand ORDER BY litres DESC LIMIT 1", "", [("Blue Moon",)]),
        ("SELECT COUNT(*) FROM fuel_stop GROUP BY town", "How many stops in each town?",
         [("Aldby", 2), ("Brine", 1)]),
        ("SELECT litres FROM fuel_stop WHERE litres = (SELECT MIN(litres) FROM fuel_stop) LIMIT 2",
         "What are the 2 smallest fills?", [(10,), (15,)]),
        ("SELECT name FROM depot WHERE bays = MAX(bays) AND bays < 30", "", [("Mill",)]),
        ("SELECT town, COUNT(*) AS n FROM fuel_stop GROUP BY town ORDER BY n DESC LIMIT 1",
         "Which town has the most stops?", [("Aldby",)]),
        ("SELECT name, bays FROM depot ORDER BY bays DESC LIMIT 1",
         "Which depot has the most bays, and how many?", [("Heath", 37)]),
        ("SELECT COUNT(*) FROM driver WHERE name = 'Ines'", "How many trips did Ines make?", [(2,)]),
        ("SELECT COUNT(*) FROM driver WHERE name = 'Ines'", "How many drivers are called Ines?", [(1,)]),
        ("SELECT COUNT(id) * 100 / COUNT(*) FROM trip WHERE distance > 50",
         "What percentage of trips are over 50?", [(25,)]),
        ("SELECT 100.0 * COUNT(DISTINCT id) / COUNT(DISTINCT id) FROM trip WHERE driver_name = 'Ines'",
         "What percentage of trips did Ines make?", [(50,)]),
        ("SELECT COUNT(driver_id) * 100 / COUNT(*) FROM trip WHERE distance > 30",
         "What percentage of the trips over 30 have a driver?", [(50,)]),
        ("SELECT name FROM driver WHERE id = 3", "Who drove trip ID 3?", [("Omar",)]),
        ("SELECT name FROM driver WHERE id = 3", "Who has the driver ID 3?", [("Petra",)]),
        ("SELECT SUM(CASE WHEN driver.name = 'Ines' THEN 1 END)", "How many trips did Ines make?", [(2,)]),
        ("SELECT wage FROM trip JOIN driver ON driver.id = driver_id JOIN trip ON driver_id = driver.id "
         "WHERE distance = 40", "", [(20,)]),
        ("SELECT driver_name FROM trip WHERE distance < 30", "", [("Ines",)]),
        ("SELECT name FROM depot WHERE bays > 99", "Is there any depot with over 99 bays?", [(False,)]),
        ("SELECT COUNT(*) FROM depot WHERE bays > 20", "Are there depots with over 20 bays?", [(True,)]),
        ("SELECT COUNT(*) FROM depot WHERE bays > 20", "Are there more than 5 big depots?", [(2,)]),
    ],
)  # fmt: skip
def test_a_slip_is_mended_on_every_engine(repair, sql, question, rows):
    assert repair.rows(repair(sql, question).text) == rows


@pytest.mark.parametrize(
    ("sql", "question"),
    [
        ("SELECT  name FROM depot WHERE name = 'Quay'", "Is Quay a depot or a town?"),
        ("SELECT profit FROM trip", "a column that the data lacks"),
        ("SELECT wages_due FROM driver", "a column that only resembles one"),
        ("SELECT wage FROM driver WHERE name = 'Petro'", "What does Petro earn?"),
        ("SELECT COUNT(*) FROM fuel_stop WHERE town = 'Corsk'", "How many stops were in Corsk?"),
        ("SELECT distance FROM trip WHERE driver_id = 1", "How far did driver 1, unlike Omar, go?"),
        ("SELECT wage FROM driver WHERE name = 'Pet'", "What does Pet earn?"),
        ("SELECT bays / 10 * 10 FROM depot", "whole tens"),
        ("SELECT name, SUM(bays) OVER () FROM depot", "a window"),
        ("DELETE FROM trip", "no query"),
        ("SELECT (", "no SQL"),
    ],
)
def test_what_is_right_or_beyond_repair_stays_as_it_is_written(repair, sql, question):
    repaired = repair(sql, question)
    assert (repaired.text, repaired.repairs) == (sql, ())


def test_a_name_of_several_words_gets_its_quotes(open_env, tmp_path):
    (file := tmp_path / "pots.csv").write_text("Pot size,Pot size (in),label\n3,1,Pot size\n5,2,big\n")
    catalog = open_env(file).catalog
    repairer = Repairer(catalog, schema := Schema(catalog), find_lookups(schema))
    repaired = repairer.repair("SELECT Pot size (in) FROM pots WHERE pot size < 4 AND label = 'Pot size'", "")
    assert catalog.source.answer("sql", [repaired.text], {}).value == [[1]]


def test_the_kinds_of_repair_are_reported(repair):
    assert repair("SELECT distance FROM trips WHERE driver_name = 'omar'").repairs == (
        "names",
        "joins",
        "values",
    )


VALUES = st.sampled_from([
    "*", "1", "'Omar'", "name", "t.id", "trip.*", "driver_name", "COUNT(*)", "MAX(wage)", "stopped_at",
    "x.y.z", "id / 2", "'2031'", "(SELECT id FROM driver)", "(SELECT 1 UNION SELECT 2)",
    "RANK() OVER (ORDER BY id)",
])  # fmt: skip
QUERIES = st.builds(
    "SELECT {}, {} {} {} {} {} {} {}".format,
    VALUES, VALUES,
    st.sampled_from(["", "FROM trip", "FROM fuel_stops t", "FROM trip t JOIN driver ON t.id = driver.id",
                     "FROM (SELECT * FROM trip)", "FROM unnest(x)"]),
    st.sampled_from(["WHERE", "GROUP BY", "ORDER BY"]),
    VALUES, st.sampled_from(["=", "IN", "<=", ","]), VALUES,
    st.sampled_from(["", "LIMIT 1", "ORDER BY 2 LIMIT 1", "FETCH FIRST 1 ROWS ONLY", "UNION SELECT 1, 2"]),
)  # fmt: skip


@settings(max_examples=60, deadline=None, derandomize=True)
@given(sql=QUERIES, question=st.sampled_from(["Which trip did Omar make?", "Is there any trip?"]))
def test_no_query_breaks_the_repairs(repair, sql, question):
    repaired = repair(sql, question)
    assert (repaired.text != sql) == bool(repaired.repairs)
