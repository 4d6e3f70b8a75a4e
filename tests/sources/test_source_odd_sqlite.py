"""No odd table costs the rest of a SQLite file."""

from contextlib import closing

import apsw
import pytest

from evolve.sources.opening import open_source
from evolve.sources.protocol import QueryError
from tests.sources.databases import sql

ODD = """
    CREATE TABLE town (id INTEGER PRIMARY KEY, name TEXT);
    INSERT INTO town VALUES (1, 'Ely'), (2, CAST(x'4e696d65f3' AS TEXT)), (3, 'Rye');
    CREATE VIRTUAL TABLE bounds USING rtree (id, west, east); INSERT INTO bounds VALUES (1, 0, 1), (2, 5, 6);
    CREATE VIEW western AS SELECT name FROM town JOIN bounds USING (id) WHERE east < 2;
    CREATE VIRTUAL TABLE old_words USING fts4 (body); INSERT INTO old_words VALUES ('fen land');
    CREATE VIRTUAL TABLE new_words USING fts5 (body); INSERT INTO new_words VALUES ('salt marsh');
    CREATE TABLE street (name TEXT COLLATE backwards UNIQUE, houses INTEGER);
    CREATE TABLE lane (name TEXT); CREATE INDEX by_name ON lane (name COLLATE backwards) WHERE name > '';
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500)
        INSERT INTO street SELECT 'Road ' || i, i FROM n;
    INSERT INTO lane SELECT name FROM street;
    CREATE TABLE plot (side REAL, area REAL AS (squared(side))); INSERT INTO plot VALUES (2), (3);
    CREATE TABLE deed (owner TEXT, noted TEXT); INSERT INTO deed VALUES ('Ada', 'yes');
    PRAGMA writable_schema = ON;
    UPDATE sqlite_schema SET sql = replace(sql, 'noted', CAST(x'6e6f74e9' AS TEXT)) WHERE name = 'deed';
    INSERT INTO sqlite_schema VALUES
        ('table', 'nearest', 'nearest', 0, 'CREATE VIRTUAL TABLE nearest USING VirtualKNN()'),
        ('table', 'stems', 'stems', 0, 'CREATE VIRTUAL TABLE stems USING fts5 (body, tokenize = theirs)'),
        ('view', 'broken', 'broken', 0, 'CREATE VIEW broken AS SELECT * FROM nearest');
"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("odd") / "map.gpkg"
    with closing(apsw.Connection(str(path))) as connection:
        connection.create_collation("backwards", lambda a, b: (a < b) - (a > b))
        connection.create_scalar_function("squared", lambda x: x * x, 1, deterministic=True)
        connection.execute(ODD).fetchall()
    return path


@pytest.fixture(scope="module")
def odd(path):
    with closing(open_source(str(path))) as source:
        yield source


def test_all_that_can_be_read_is_surveyed_and_the_rest_is_named(odd):
    survey = odd.survey()
    rows = {"town": 3, "bounds": 2, "western": 1, "old_words": 1, "new_words": 1, "street": 500, "lane": 500}
    assert {table.name: table.rows for table in survey.tables} == rows | {"plot": 2, "deed": 1}
    named = ["street", "lane", "plot.area", "deed.not\ufffd", "nearest", "stems", "broken"]
    assert [warning.split()[0] for warning in survey.warnings] == named
    assert "no such module: VirtualKNN" in survey.warnings[4]


def test_virtual_tables_answer(odd):
    assert sql(odd, "SELECT id FROM bounds WHERE west > :west", west=2) == [[2]]
    assert sql(odd, "SELECT body FROM old_words WHERE body MATCH 'fen'") == [["fen land"]]
    assert sql(odd, "SELECT body FROM new_words WHERE new_words MATCH 'salt'") == [["salt marsh"]]


def test_bytes_that_are_not_utf8_are_replaced(odd):
    answer = odd.answer(
        "sql", ["SELECT name, id, x'ff' AS raw FROM town WHERE id > :n ORDER BY id DESC; -- x"], {"n": 1}
    )
    assert answer.value == [["Rye", 3, "\\xff"], ["Nime\ufffd", 2, "\\xff"]]
    assert answer.columns == ("name", "id", "raw")


def test_an_index_in_an_unknown_order_gives_no_wrong_rows(odd):
    assert sql(odd, "SELECT houses FROM street WHERE name = 'Road 77'") == [[77]]
    assert sql(odd, "SELECT MIN(name), COUNT(DISTINCT name) FROM street") == [["Road 1", 500]]
    assert sql(odd, "SELECT COUNT(*) FROM lane WHERE name > '' AND name = 'Road 77'") == [[1]]


@pytest.mark.parametrize(
    "query",
    [
        "INSERT INTO bounds VALUES (3, 0, 1)",
        "DELETE FROM bounds_node",
        "INSERT INTO new_words (new_words) VALUES ('rebuild')",
        "SELECT optimize(old_words) FROM old_words",
    ],
)
def test_it_is_still_only_read(odd, path, query):
    before = path.read_bytes()
    with pytest.raises(QueryError):
        sql(odd, query)
    assert path.read_bytes() == before and [*path.parent.iterdir()] == [path]


def test_a_damaged_table_costs_only_itself(tmp_path):
    path = tmp_path / "torn.db"
    with closing(apsw.Connection(str(path))) as connection:
        connection.execute("CREATE TABLE torn AS SELECT 1 AS n; CREATE TABLE whole AS SELECT 2 AS n")
    content = path.read_bytes()
    path.write_bytes(content[:4096] + b"\xff" * 4096 + content[8192:])
    with closing(open_source(str(path))) as source:
        assert [table.name for table in source.survey().tables] == ["whole"]


def test_columns_can_still_be_hidden(path):
    with closing(open_source(str(path))) as source:
        source.hide(["street.houses"])
        assert sql(source, "SELECT * FROM street WHERE name = 'Road 77'") == [["Road 77"]]
        assert sql(source, "SELECT name FROM town WHERE id = 2") == [["Nime\ufffd"]]
        assert sql(source, "SELECT * FROM western") == [["Ely"]]
        with pytest.raises(QueryError):
            sql(source, "SELECT houses FROM temp.street")
