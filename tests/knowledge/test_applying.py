"""Notes that hold are obeyed under `data.sql`, in every engine, however a query is spelt."""

from contextlib import closing

import apsw
import pytest

from evolve.errors import InputError
from evolve.knowledge.applying import obeying
from evolve.knowledge.checking import check_among
from evolve.language.words import Lexicon
from evolve.linking import spellings, values
from evolve.prompts import Prompts
from evolve.sources.opening import open_source
from evolve.sources.protocol import QueryError
from evolve.sources.survey import profiles
from evolve.store.forms import DerivedTable, Filter, Meaning, Rewrite
from tests.knowledge.engines import database, note  # noqa: F401
from tests.sources.databases import joins, make_database, sql

SHOP = """
    CREATE TABLE buyer (id INTEGER PRIMARY KEY, name VARCHAR(20), area VARCHAR(20), fake INTEGER,
        gone INTEGER, pin VARCHAR(20), referrer INTEGER, FOREIGN KEY (referrer) REFERENCES buyer (id));
    INSERT INTO buyer VALUES (1, 'Ada', 'North', 0, 0, 'zq7a', NULL), (2, 'Bo', 'South', 0, 1, 'zq7b', NULL),
        (3, 'Robot', 'North', 1, 0, 'zq7c', NULL);
    INSERT INTO buyer VALUES (4, 'Cy', 'South', 0, 0, 'zq7d', 2);
    CREATE TABLE sale (id INTEGER PRIMARY KEY, buyer_id INTEGER, pence INTEGER, state INTEGER,
        FOREIGN KEY (buyer_id) REFERENCES buyer (id));
    INSERT INTO sale VALUES (1, 1, 100, 1), (2, 2, 200, 2), (3, 2, 400, 2), (4, 3, 800, 7),
        (5, NULL, 1600, 7);
    CREATE TABLE rebate (id INTEGER PRIMARY KEY, sale_id INTEGER, FOREIGN KEY (sale_id) REFERENCES sale (id));
    INSERT INTO rebate VALUES (1, 1), (2, 4), (3, 2);
    CREATE TABLE shelf (name VARCHAR(20)); INSERT INTO shelf VALUES ('Top');
"""
NOTES = [
    note(
        DerivedTable(
            name="big", sql="SELECT id AS ref FROM sale WHERE pence > 300", refers={"ref": ("sale", "id")}
        )
    ),
    note(Rewrite(table="sale", column="who", sql="(SELECT name FROM buyer WHERE buyer.id = sale.buyer_id)")),
    note(Meaning(table="sale", column="state", label="stage", codes={"1": "open", "2": "paid"})),
    note(Filter(table="buyer", sql="fake = 0 -- No robots", cascades=True)),
    note(Filter(table="Buyer", sql="gone = 0")),
    note(Rewrite(table="sale", column="pounds", sql="pence / 100.0", replaces="pence", unit="£")),
    note(Rewrite(table="buyer", column="area", sql="UPPER(area)")),
]


@pytest.fixture(scope="module", params=[[], ["buyer.pin"]], ids=["open", "screened"])
def shop(database, request):  # noqa: F811
    stored = database(SHOP)
    stored.hide(request.param)
    seen = obeying(stored, NOTES)
    assert seen.stale == []
    return seen


def test_a_filter_cascades_and_keeps_rows_that_refer_to_nothing(shop):
    assert sql(shop, "SELECT id FROM sale ORDER BY id") == [[1], [2], [3], [5]]
    assert sql(shop, "SELECT id FROM rebate ORDER BY id") == [[1], [3]]
    assert sql(shop, "SELECT * FROM big ORDER BY 1") == [[3], [5]]
    assert sql(shop.as_stored, "SELECT COUNT(*) FROM sale") == [[5]]


def test_no_spelling_gets_round_a_rule(shop):
    dialect, path = shop.views.dialect, ".".join(shop.views.tables["sale"].path)
    quoted = "`sale`" if dialect == "mysql" else '"sale"'
    for query in (
        f"SELECT SUM({path}.pounds) FROM {path}",
        f"SELECT SUM(sale.pounds) FROM {quoted}",
        "SELECT SUM(s.pounds) FROM /* a */ SALE s WHERE id > :least",
        f"WITH sale AS (SELECT * FROM {path}) SELECT SUM(sale.pounds) FROM sale",
        "WITH buyer AS (SELECT 0 AS fake, 3 AS id) SELECT SUM(pounds) FROM sale, buyer",
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9) "
        "SELECT SUM(pounds) FROM n JOIN sale ON id = i",
        shop.views.apply("SELECT SUM(pounds) FROM sale"),
    ):
        assert sql(shop, query, least=0) == [[23]], query
    with pytest.raises(QueryError, match="pence"):
        sql(shop, "SELECT pence FROM sale")


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("SELECT COUNT(*) FROM buyer", [[2]]),
        (
            "SELECT area, SUM(pounds) FROM sale JOIN buyer b ON b.id = buyer_id GROUP BY 1 ORDER BY 1",
            [["NORTH", 1], ["SOUTH", 6]],
        ),
        ("SELECT COUNT(*) FROM sale WHERE buyer_id IN (SELECT id FROM buyer WHERE area = 'SOUTH')", [[2]]),
        ("WITH b AS (SELECT * FROM buyer) SELECT COUNT(*) FROM b JOIN sale ON b.id = buyer_id", [[3]]),
        ("SELECT who FROM sale WHERE id = 2", [["Bo"]]),
        ("SELECT r.name FROM buyer b JOIN buyer r ON r.id = b.referrer", [["Bo"]]),
        ("SELECT name FROM buyer WHERE id IN (SELECT buyer_id FROM sale)", [["Ada"]]),
        ("SELECT COUNT(DISTINCT b.id) FROM buyer b JOIN sale ON b.id = buyer_id", [[1]]),
        ("SELECT name, COUNT(*) FROM sale JOIN buyer b ON b.id = buyer_id GROUP BY b.id, name", [["Ada", 1]]),
        ("SELECT COUNT(*), (SELECT COUNT(*) FROM buyer) FROM sale", [[4, 2]]),
    ],
)
def test_a_filter_that_does_not_cascade_hides_only_the_subject(shop, query, rows):
    assert sql(shop, query) == rows


def test_the_survey_and_the_values_see_the_result(shop):
    survey = shop.survey()
    sale = survey.table("sale")
    assert (sale.rows, sale.column("pounds").high, sale.column("pounds").unit) == (4, 16, "£")
    assert "pence" not in [column.name for column in sale.columns]
    assert (sale.column("state").role, sale.column("state").label) == ("category", "stage")
    assert {"big.ref > sale.id", "sale.buyer_id > buyer.id"} <= joins(survey)
    assert shop.values("buyer", "name", 9) == ["Ada", "Cy"]


def test_an_untouched_table_costs_nothing(shop):
    assert shop.views.apply("SELECT * FROM shelf") == "SELECT * FROM shelf"


def test_evidence(shop):
    assert check_among(shop, NOTES, NOTES[3]) == (
        "It leaves out 1 of the 3 rows of buyer, and 1 of the 3 rows of big, and 1 of the 3 rows of rebate, "
        "and 1 of the 5 rows of sale."
    )
    said = check_among(shop, NOTES, NOTES[6])
    assert said.startswith("It changes 2 cells of buyer.area: ")
    assert "'North' becomes 'NORTH'" in said


@pytest.mark.parametrize(
    "form",
    [
        Filter(table="nobody", sql="id = 1"),
        Filter(table="buyer", sql="faked = 0"),
        Filter(table="buyer", sql="1 = 1"),
        Filter(table="buyer", sql="id < 0"),
        Filter(table="buyer", sql="id = 1) OR (id = 2"),
        Filter(table="buyer", sql="id = 1; DROP TABLE buyer"),
        Filter(table="buyer", sql="id = :id"),
        Rewrite(table="sale", column="total", sql="SUM(pence)"),
        Rewrite(table="sale", column="total", sql="pence, id"),
        DerivedTable(name="Sale", sql="SELECT * FROM buyer"),
        DerivedTable(name="emptied", sql="DELETE FROM buyer"),
        Meaning(table="sale", column="state", codes={"x": "none"}),
    ],
)
def test_a_note_that_cannot_hold_is_refused(shop, form):
    with pytest.raises(InputError, match="The note does not fit"):
        check_among(shop, [note(form)], note(form))


def test_a_note_cannot_read_a_hidden_column(database):  # noqa: F811
    stored = database(SHOP)
    stored.hide(["buyer.pin"])
    path = ".".join(stored.views.tables["buyer"].path)
    named = [
        note(Rewrite(table="buyer", column="code", sql="pin")),
        note(Rewrite(table="shelf", column="code", sql=f"(SELECT MAX(pin) FROM {path})")),
    ]
    seen = obeying(stored, [*named, note(DerivedTable(name="copied", sql="SELECT * FROM buyer"))])
    assert [stale.note for stale in seen.stale] == [each.id for each in named]
    assert seen.survey().table("copied").rows == 4
    assert "zq7" not in seen.survey().model_dump_json()


def test_the_databases_own_views_obey_the_filters(database):  # noqa: F811
    stored = database(f"""{SHOP}
        CREATE VIEW areas (place, heads) AS SELECT area, COUNT(*) FROM buyer GROUP BY area;
        CREATE VIEW takings AS SELECT SUM(pence) AS pence FROM sale;
        CREATE VIEW all_heads AS SELECT SUM(heads) AS heads FROM areas;
    """)
    seen = obeying(stored, [note(Rewrite(table="takings", column="pence", sql="pence + 1")), *NOTES])
    assert sql(seen, "SELECT * FROM areas ORDER BY 1") == [["North", 1], ["South", 1]]
    assert sql(seen, "SELECT * FROM takings, all_heads") == [[2301, 2]]


def test_a_cascade_ends_where_the_joins_run_in_a_circle(tmp_path):
    script = """
        CREATE TABLE team (id INTEGER PRIMARY KEY, fake INTEGER, captain INTEGER REFERENCES player);
        CREATE TABLE player (id INTEGER PRIMARY KEY, team INTEGER REFERENCES team);
        INSERT INTO team VALUES (1, 0, 2), (2, 1, 2); INSERT INTO player VALUES (1, 1), (2, 2);
    """
    with closing(open_source(str(make_database(tmp_path, "sqlite", script)))) as stored:
        seen = obeying(stored, [note(Filter(table="team", sql="fake = 0", cascades=True))])
        assert sql(seen, "SELECT team.id, player.id FROM team, player") == [[1, 1]]


def test_a_view_that_the_filters_cannot_reach_is_said(tmp_path):
    script = f"{SHOP} CREATE VIEW named AS SELECT COUNT(*) AS n FROM buyer WHERE 'Top' IN shelf"
    with closing(open_source(str(make_database(tmp_path, "sqlite", script)))) as stored:
        (stale,) = obeying(stored, [NOTES[3]]).stale
    assert str(stale).startswith("The view named may show rows that a rule leaves out")


def test_a_view_keeps_the_indexes_of_its_other_columns(tmp_path):
    path = make_database(tmp_path, "sqlite", f"{SHOP} CREATE INDEX by_state ON sale (state)")
    with closing(open_source(str(path))) as stored, closing(apsw.Connection(str(path))) as connection:
        query = obeying(stored, NOTES).views.apply("SELECT pounds FROM sale WHERE state = 2")
        assert "USING INDEX by_state" in str(connection.execute(f"EXPLAIN QUERY PLAN {query}").fetchall())


@pytest.mark.parametrize("hidden", [[], ["visit.pin"]])
@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_a_large_table_is_sampled_from_all_over_and_its_rare_values_are_known(
    tmp_path, dialect, hidden, monkeypatch
):
    monkeypatch.setattr(profiles, "COUNTED_CELLS", 0)
    monkeypatch.setattr(spellings, "MOST_VALUES", 100)
    script = """CREATE TABLE visit AS
        WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300)
        SELECT a.i AS day, 'x' AS pin, CASE WHEN a.i = 299 AND b.i = 7 THEN 'Zanzibar' ELSE 'Home' END
            AS port, 'Guest ' || (1000 * a.i + b.i) AS guest FROM n a, n b ORDER BY 1"""
    with closing(open_source(str(make_database(tmp_path, dialect, script)))) as stored:
        stored.hide(hidden)
        seen = obeying(stored, [note(Rewrite(table="visit", column="day", sql="day + 1000"))])
        visit = seen.survey().table("visit")
        assert visit.column("day").high > 1290
        assert (visit.column("port").examples, visit.column("port").role) == (
            ["Home", "Zanzibar"],
            "category",
        )
        index = values.ValueIndex(seen, Lexicon(Prompts("en"), []), Prompts("en"))
        found = [each.values for each in index.mentions("Did guest 299007 go to Zanzibar?") if each.columns]
        assert found == [{"visit.guest": "Guest 299007"}, {"visit.port": "Zanzibar"}]


def test_a_note_that_fails_on_some_rows_goes_stale(tmp_path):
    with closing(open_source(str(make_database(tmp_path, "duckdb", SHOP)))) as stored:
        failing = note(Rewrite(table="buyer", column="name", sql="CAST(name AS INTEGER)"))
        survey = obeying(stored, [failing, NOTES[3]]).survey()
    assert survey.table("buyer").rows == 3
    assert [stale.note for stale in survey.stale] == [failing.id]
    assert "is stale" in survey.warnings[-1]


def test_a_table_in_another_schema(tmp_path):
    script = """CREATE SCHEMA old; CREATE TABLE old.sale AS SELECT range AS n FROM range(5);
        CREATE TABLE sale AS SELECT 9 n"""
    with closing(open_source(str(make_database(tmp_path, "duckdb", script)))) as stored:
        seen = obeying(stored, [note(Filter(table="old.sale", sql='"old.sale".n > 2'))])
        for name in ("old.sale", '"old.sale"'):
            assert sql(seen, f"SELECT SUM({name}.n) FROM {name}") == [[7]]
        assert sql(seen, "SELECT n FROM sale") == [[9]]
