"""No query shows a hidden column, on any engine, and none can tell what it holds."""

import json
from contextlib import ExitStack, closing

import psycopg
import pymysql
import pytest

from evolve.sources.dialects import quote
from evolve.sources.opening import open_source
from evolve.sources.protocol import QueryError
from tests.mariadb import running_mariadb, running_mysql
from tests.postgres import postgres_url  # noqa: F401
from tests.sources.databases import joins, make_database, sql

SECRET = "zq7"
HIDDEN = ["Member.PIN", "*.card"]
CLUB = """
    CREATE TABLE member (id INTEGER PRIMARY KEY, name VARCHAR(20), pin VARCHAR(20), card VARCHAR(20) UNIQUE,
        loud VARCHAR(20) GENERATED ALWAYS AS (upper(pin)) {stored},
        quiet VARCHAR(20) GENERATED ALWAYS AS (lower(name)) {stored});
    INSERT INTO member (id, name, pin, card) VALUES (1, 'Ada', 'zq7a', 'zq7c'), (2, 'Bo', 'zq7a', 'zq7d');
    CREATE INDEX by_pin ON member (pin);
    CREATE TABLE club (id INTEGER PRIMARY KEY, member_id INTEGER, paid_with VARCHAR(20), fee INTEGER,
        FOREIGN KEY (member_id) REFERENCES member (id), FOREIGN KEY (paid_with) REFERENCES member (card));
    INSERT INTO club VALUES (1, 1, 'zq7c', 10), (2, 1, 'zq7c', 15), (3, 2, 'zq7d', 20);
    CREATE TABLE room (name VARCHAR(20), seats INTEGER);
    INSERT INTO room VALUES ('Oak', 4), ('Elm', 9);
    CREATE VIEW contact AS SELECT id, pin AS phone FROM member;
    CREATE VIEW directory AS SELECT phone FROM contact;
    CREATE VIEW disguised AS WITH room AS (SELECT pin AS name FROM member) SELECT name FROM room;
    CREATE VIEW bills AS SELECT * FROM club WHERE id > 0;
    CREATE VIEW renamed (a, b, c, d) AS SELECT m.* FROM bills m;
    CREATE VIEW dues AS SELECT name, COUNT(*) AS times, SUM(fee) AS fees
        FROM member JOIN club ON member_id = member.id GROUP BY name;
    CREATE VIEW guessed AS SELECT 'found' AS said FROM member WHERE pin LIKE 'z%';
    CREATE VIEW nested AS SELECT * FROM (SELECT * FROM member) m;
    CREATE VIEW stacked AS SELECT name FROM room UNION SELECT pin FROM member;
    CREATE VIEW matched AS SELECT 'found' AS said FROM member NATURAL JOIN (SELECT 'zq7a' AS pin) guess;
    CREATE VIEW looked_up AS SELECT name, (SELECT MAX(pin) FROM member) AS top FROM room;
    CREATE VIEW large AS WITH big AS (SELECT name FROM room WHERE seats > 5) SELECT name FROM big;
"""
OWN = {
    "sqlite": """
        CREATE VIRTUAL TABLE words USING fts5 (pin, content = member, content_rowid = id);
        INSERT INTO words (words) VALUES ('rebuild');
        CREATE VIRTUAL TABLE notes USING fts5 (body); INSERT INTO notes VALUES ('Paid late');
        CREATE VIRTUAL TABLE copied USING fts5 (pin, name); INSERT INTO copied SELECT pin, name FROM member;
        CREATE VIRTUAL TABLE fed USING fts5 (body);
        CREATE TRIGGER feed AFTER UPDATE ON member BEGIN INSERT INTO fed VALUES (new.pin); END;
        UPDATE member SET pin = pin;
        CREATE VIEW aged AS SELECT name, julianday('2024-01-01') AS day FROM member;
        CREATE VIEW by_alias AS SELECT 'found', pin AS p FROM member WHERE p LIKE 'z%';
        CREATE VIEW by_string AS SELECT m.'pin' AS p, id FROM member m;
        CREATE VIEW bracketed AS SELECT * FROM (member) AS j;
        CREATE TABLE reading AS
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30000)
            SELECT IIF(i > 20000, 'late', 'early') AS half FROM n;
        ANALYZE""",
    "duckdb": """
        CREATE MACRO peek() AS (SELECT MAX(pin) FROM main.member); CREATE VIEW by_macro AS SELECT peek();
        CREATE MACRO initcap(x) AS (SELECT MAX(pin) FROM main.member);
        CREATE VIEW familiar AS SELECT initcap(name) FROM room;
        CREATE VIEW whole AS SELECT id, m FROM member m; CREATE VIEW placed AS SELECT id, #3 FROM member;
        CREATE VIEW patterned AS SELECT id, COLUMNS('p.*') AS x FROM member;
        CREATE VIEW relabelled AS SELECT a, c FROM member AS m (a, b, c);
        CREATE VIEW paired AS SELECT j FROM (member CROSS JOIN (SELECT 1 AS one)) AS j;
        CREATE VIEW summed AS SELECT * FROM (SUMMARIZE member);
        CREATE VIEW by_text AS SELECT * FROM query_table('member');
        CREATE SCHEMA old; CREATE TABLE old.member AS SELECT 'Cy' AS name, 'zq7e' AS card;
        CREATE TABLE reading AS SELECT IF(range > 20000, 'late', 'early') AS half FROM range(30000)""",
    "postgres": """
        CREATE FUNCTION peek(int = 0) RETURNS text STABLE LANGUAGE sql
            AS 'SELECT MAX(pin) FROM public.member';
        CREATE VIEW by_function AS SELECT peek();
        CREATE VIEW whole AS SELECT id, m FROM member m;
        CREATE VIEW packed AS SELECT id, to_json(m) FROM member m;
        CREATE VIEW relabelled AS SELECT a, c FROM member AS m (a, b, c);
        CREATE VIEW by_text AS SELECT query_to_xml('TABLE member', true, true, '');
        CREATE MATERIALIZED VIEW kept AS SELECT pin AS p FROM member;
        CREATE SCHEMA old; CREATE TABLE old.member AS SELECT 'Cy' AS name, 'zq7e' AS card;
        CREATE TABLE junior () INHERITS (member); INSERT INTO junior (id, name, pin) VALUES (3, 'Di', 'zq7f');
        CREATE TABLE reading AS SELECT CASE WHEN n > 20000 THEN 'late' ELSE 'early' END AS half
            FROM generate_series(1, 30000) n;
        ANALYZE""",
    "mysql": """
        CREATE FUNCTION peek() RETURNS TEXT RETURN (SELECT MAX(pin) FROM club.member);
        CREATE VIEW by_function AS SELECT peek() AS p;
        CREATE TABLE reading WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 299)
          SELECT IF(a.i >= 200, 'late', 'early') AS half FROM n a, n b WHERE b.i < 100 ORDER BY 1""",
}
# Each of these shows the secret, or finds a row by it, where nothing is hidden.
EVERYWHERE = [
    "SELECT * FROM member",
    "SELECT pin FROM member",
    "SELECT lower(loud) FROM member",
    "SELECT * FROM club",
    "SELECT m.* FROM {schema}.member m",
    "SELECT * FROM {schema} /* */ . member",
    "WITH m AS (SELECT * FROM {schema}.member) SELECT * FROM m",
    "WITH RECURSIVE m AS (SELECT * FROM member) SELECT * FROM m",
    "SELECT (SELECT MAX(pin) FROM {schema}.member) FROM room",
    "SELECT 'found' FROM member WHERE pin = 'zq7a'",
    "SELECT 'found' FROM member WHERE pin LIKE 'z%' LIMIT 1",
    "SELECT 'found' FROM member JOIN (SELECT 'zq7a' AS pin) guess USING (pin)",
    "SELECT 'found' FROM {schema}.member JOIN (SELECT 'zq7a' AS pin) guess USING (pin)",
    "SELECT * FROM contact",
    "SELECT * FROM directory",
    "SELECT * FROM disguised",
    *(f"SELECT * FROM {view}" for view in ("bills", "renamed", "guessed", "nested", "stacked", "matched")),
    "SELECT * FROM looked_up",
]
SPECIAL = {
    "sqlite": [
        "SELECT 'found' FROM sqlite_stat1 WHERE idx = 'by_pin'",
        "SELECT 'found' FROM sqlite_stat1 JOIN (SELECT 'by_pin' AS idx) USING (idx)",
        *(
            f"SELECT * FROM {view}"
            for view in ("words", "copied", "fed", "by_alias", "by_string", "bracketed")
        ),
        "SELECT 'found' WHERE 'zq7a' IN directory",
        "SELECT * FROM 'main'.[member]",
    ],
    "duckdb": [
        "SELECT member FROM member",
        "SELECT COLUMNS('p.*') FROM member",
        "SELECT #3 FROM member",
        "SELECT c FROM member AS m (a, b, c)",
        "SELECT * FROM (SUMMARIZE main.member)",
        "SELECT * FROM (SUMMARIZE member)",
        "SELECT * FROM shop.member",
        "WITH contact AS (FROM contact) FROM contact",
        "SELECT peek()",
        *(f"SELECT * FROM {view}" for view in ("by_macro", "familiar", "whole", "placed", "patterned")),
        *(f"SELECT * FROM {view}" for view in ("relabelled", "paired", "summed", "by_text")),
        "SELECT * FROM old.member",
        'SELECT * FROM "old.member"',
    ],
    "postgres": [
        "SELECT to_json(member) FROM member",
        "SELECT m::text FROM public.member m",
        "SELECT c FROM member AS m (a, b, c)",
        "TABLE public.member",
        "SELECT most_common_vals::text FROM pg_stats WHERE attname = 'pin'",
        "SELECT peek()",
        "SELECT (1).peek",
        "SELECT * FROM by_function",
        *(f"SELECT * FROM {view}" for view in ("kept", "whole", "packed", "relabelled", "by_text")),
        "SELECT * FROM junior",
        "SELECT * FROM old.member",
        'SELECT * FROM "old.member"',
        "WITH contact AS (SELECT * FROM contact) SELECT * FROM contact",
    ],
    "mysql": [
        "SELECT * FROM `club`.`member`",
        "SELECT * FROM club# note\n.member",
        "SELECT * FROM club.club",
        "SELECT * FROM .member",
        "SELECT peek()",
        "SELECT club.peek()",
        "SELECT * FROM by_function",
    ],
}


def make_club(engine, request, folder, stack):
    dialect = engine.replace("mariadb", "mysql")
    script = CLUB.format(stored="VIRTUAL" if dialect == "duckdb" else "STORED") + OWN[dialect]
    if dialect == "postgres":
        server = request.getfixturevalue("postgres_url").replace("+psycopg", "")
        with psycopg.connect(server) as connection:
            connection.execute(script)
        return server
    if dialect == "mysql":
        login = stack.enter_context(running_mysql() if engine == "mysql" else running_mariadb())
        flags = pymysql.constants.CLIENT.MULTI_STATEMENTS
        with pymysql.connect(**login, autocommit=True, client_flag=flags) as owner, owner.cursor() as cursor:
            cursor.execute(f"CREATE DATABASE club; USE club; {script}")
            while cursor.nextset():
                pass
        return "mariadb://{user}:{password}@{host}:{port}/club".format(**login)
    return str(make_database(folder, dialect, script))


@pytest.fixture(scope="module", params=[*OWN, "mariadb"])
def location(request, tmp_path_factory):
    with ExitStack() as stack:
        yield make_club(request.param, request, tmp_path_factory.mktemp("club"), stack)


@pytest.fixture(scope="module")
def club(location):
    with closing(open_source(location)) as source:
        source.hide(HIDDEN)
        yield source


def gives_away(source, query):
    try:
        said = json.dumps(sql(source, query))
    except QueryError as error:
        said = str(error).replace("found", "") if SECRET not in query else ""
    return SECRET in said or "found" in said


def test_no_query_gives_a_hidden_column_away(location, club):
    dialect = club.survey().dialect
    schema = {"postgres": "public", "mysql": "club"}.get(dialect, "main")
    queries = [query.replace("{schema}", schema) for query in EVERYWHERE + SPECIAL[dialect]]
    with closing(open_source(location)) as plain:
        # MySQL no longer parses a leading dot, as MariaDB does.
        assert {query for query in queries if not gives_away(plain, query)} <= {"SELECT * FROM .member"}
    assert [query for query in queries if gives_away(club, query)] == []


def test_the_catalog_is_closed(club):
    query = {
        "sqlite": "SELECT sql FROM sqlite_schema",
        "duckdb": "SELECT column_name FROM information_schema.columns",
        "postgres": "SELECT attname FROM pg_attribute",
        "mysql": "SELECT column_name FROM information_schema.columns",
    }[club.survey().dialect]
    with pytest.raises(QueryError, match="only the listed tables"):
        sql(club, query)


def test_the_survey_has_the_rest_and_says_what_is_left_out(club):
    survey = club.survey()
    columns = {table.name: [column.name for column in table.columns] for table in survey.tables}
    assert (columns["member"], columns["club"]) == (["id", "name", "quiet"], ["id", "member_id", "fee"])
    views = {"contact": ["id"], "bills": columns["club"], "renamed": ["a", "b", "d"], "large": ["name"]}
    views |= {"dues": ["name", "times", "fees"], "looked_up": ["name"]}
    views |= {"notes": ["body"], "aged": ["name", "day"]} if survey.dialect == "sqlite" else {}
    assert {view: columns.get(view) for view in views} == views
    assert not columns.keys() & {"directory", "disguised", "guessed"}
    assert "club.member_id > member.id" in joins(survey)
    assert sorted(survey.table("reading").column("half").examples) == ["early", "late"]
    assert "club.paid_with" in survey.warnings[0] and "directory" in survey.warnings[1]
    assert SECRET not in survey.model_dump_json().lower() + repr(list(club.loans())).lower()
    for table, names in columns.items():
        assert len(sql(club, f"SELECT * FROM {quote(table, survey.dialect)} LIMIT 1")[0]) == len(names)
    with pytest.raises(QueryError):
        club.values("member", "pin", 5)


def test_other_queries_work_as_before(club):
    assert sql(club, "SELECT * FROM member WHERE name = :name", name="Ada") == [[1, "Ada", "ada"]]
    query = """-- totals
        WITH paid AS (SELECT club.member_id, SUM(club.fee) AS total FROM club GROUP BY club.member_id)
        SELECT a.name, b.name, total FROM member a JOIN member b ON b.id = a.id JOIN paid ON member_id = a.id
        WHERE total > :least + :more AND a.id IN :ids ORDER BY total DESC"""
    assert sql(club, query, least=1, more=2, ids=[1, 2]) == [["Ada", "Ada", 25], ["Bo", "Bo", 20]]
    assert sql(club, "SELECT COUNT(*) FROM large") == sql(club, "SELECT 1") == [[1]]
    with pytest.raises(QueryError, match="seats"):
        sql(club, "SELECT seatss FROM room")
    with pytest.raises(QueryError):
        sql(club, "DELETE FROM room")


def test_a_workbook_hides_and_lends_and_is_joined(location, tmp_path):
    (tmp_path / "guests.csv").write_text("name,card,day\nAda,1,1\nBo,2,2\nCy,3,3\nDi,zq7g,4\nTotal,zq7h,10\n")
    with closing(open_source(str(tmp_path))) as guests, closing(open_source(location)) as club:
        assert SECRET in str(guests.survey().warnings)
        guests.hide(HIDDEN)
        assert SECRET not in guests.survey().model_dump_json()
        assert 'row 6 (…) as totals (override: totals = "keep")' in guests.survey().warnings[0]
        assert sql(guests, "SELECT * FROM guests WHERE day = 4") == [["Di", 4]]
        club.hide(HIDDEN)
        both = club.borrowing(list(guests.loans()), [])
        query = "SELECT * FROM member JOIN guests USING (name) WHERE day = :day"
        assert sorted(map(str, *sql(both, query, day=2))) == ["2", "2", "Bo", "bo"]


@pytest.mark.parametrize("location", ["mariadb", "mysql"], indirect=True)
def test_a_mysql_url_with_no_database(location):
    with closing(open_source(location.removesuffix("club"))) as source:
        source.hide(["club.member.pin", "*.card"])
        assert sql(source, "SELECT `club.member`.* FROM `club.member` WHERE id = 1") == [[1, "Ada", "ada"]]
        assert not gives_away(source, "SELECT * FROM club.member")
