import traceback
from contextlib import closing

import psutil
import psycopg
import pytest
from sqlalchemy.engine import make_url

from evolve.errors import InputError
from evolve.knowledge.applying import obeying
from evolve.knowledge.traps.finding import TrapFinder
from evolve.sources.dialects import quote
from evolve.sources.engines.results import Limits
from evolve.sources.opening import open_source
from evolve.sources.protocol import QueryError
from evolve.sources.sensitive import sensitive_columns
from tests.postgres import free_port, postgres_url, running_pgbouncer, running_postgres  # noqa: F401
from tests.sources.databases import joins, sql

PASSWORD = "p@ss/w:rd"
ESCAPED = "p%40ss%2Fw%3Ard"
FIRM = f"""
    CREATE TYPE mood AS ENUM ('calm', 'cross');
    CREATE TABLE "Client" ("ClientId" int PRIMARY KEY, "Name" text, mood mood, profile json, secret text);
    INSERT INTO "Client" VALUES
        (1, 'Ada', 'calm', '{{"tier": 1}}', 's'), (2, 'Bo', 'cross', '{{"tier": 2}}', 't');
    CREATE SCHEMA sales;
    CREATE TABLE sales.bill (id serial PRIMARY KEY, payer int REFERENCES "Client", total numeric(8, 2),
        paid timestamptz, due date, tags text[], wait interval);
    INSERT INTO sales.bill (payer, total, paid, due, tags, wait) VALUES
        (1, 10.25, '2024-01-01 09:00+09', '2024-02-01', '{{a}}', '2 min'),
        (1, 3, NULL, 'infinity', NULL, NULL);
    CREATE SCHEMA "Old Sales";
    CREATE TABLE "Old Sales".bill AS SELECT 7 AS id;
    CREATE VIEW owed AS SELECT payer, SUM(total) AS total FROM sales.bill GROUP BY payer;
    CREATE TABLE visit (n int, kind text) PARTITION BY RANGE (n);
    CREATE TABLE visit_all PARTITION OF visit DEFAULT;
    INSERT INTO visit SELECT n, CASE WHEN n > 20000 THEN 'late' ELSE 'early' END FROM generate_series(1,
        30000) n;
    CREATE FUNCTION total() RETURNS int LANGUAGE sql AS 'DELETE FROM sales.bill RETURNING 1';
    CREATE FUNCTION pretends_to_read() RETURNS int STABLE LANGUAGE sql AS 'SELECT total()';
    CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}';
    GRANT SELECT ("ClientId", "Name") ON "Client" TO reader;
    CREATE ROLE writer LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data, pg_write_all_data;
"""


def connect(url):
    return psycopg.connect(url.replace("+psycopg", ""), autocommit=True)


@pytest.fixture(scope="module")
def url(postgres_url):  # noqa: F811
    with connect(postgres_url) as connection:
        connection.execute("CREATE DATABASE firm")
    location = postgres_url.rpartition("/")[0] + "/firm"
    with connect(location) as connection:
        connection.execute(FIRM)
    return location


@pytest.fixture(scope="module")
def address(url):
    return url.partition("@")[2]


@pytest.fixture(scope="module")
def firm(url):
    with closing(open_source(url)) as source:
        yield source


@pytest.fixture(autouse=True)
def no_password_at_hand(monkeypatch):
    monkeypatch.delenv("EVOLVE_DATABASE_PASSWORD", raising=False)
    monkeypatch.delenv("PGPASSWORD", raising=False)


def test_schemas_views_and_keys_are_surveyed(firm):
    survey = firm.survey()
    assert (firm.name, survey.dialect, survey.warnings) == ("firm", "postgres", [])
    rows = {table.name: table.rows for table in survey.tables}
    assert rows == {"Client": 2, "visit": 30000, "owed": 1, "Old Sales.bill": 1, "sales.bill": 2}
    assert "sales.bill.payer > Client.ClientId" in joins(survey)
    assert survey.table("Client").primary_key == ["ClientId"]
    assert survey.table("visit").column("kind").examples == ["early", "late"]
    types = [column.type for column in survey.table("sales.bill").columns]
    assert types == ["integer", "integer", "real", "datetime", "date", "other", "other"]


def test_every_surveyed_name_can_be_queried(firm):
    for table in firm.survey().tables:
        relation = quote(table.name, "postgres")
        for column in table.columns:
            counted = sql(firm, f"SELECT COUNT({relation}.{quote(column.name, 'postgres')}) FROM {relation}")
            assert counted == [[table.rows - column.nulls]]
            assert firm.values(table.name, column.name, 1)


def test_cells_are_plain_json_with_times_in_utc(firm):
    assert sql(firm, "SELECT total, paid, due, tags, wait FROM sales.bill ORDER BY id") == [
        [10.25, "2024-01-01 00:00:00+00:00", "2024-02-01", '["a"]', 120],
        [3.0, None, "infinity", None, None],
    ]
    query = """SELECT profile FROM "Client" WHERE (profile ->> 'tier')::int = :tier::int AND mood = :mood"""
    assert sql(firm, query, tier="2", mood="cross") == [['{"tier": 2}']]
    assert sql(firm, """SELECT COUNT(*) FROM "Client" WHERE profile::jsonb ? 'tier'""") == [[2]]


def test_a_parameter_may_be_grouped_by(firm):
    query = "SELECT n > :cut, COUNT(*) FROM visit GROUP BY n > :cut ORDER BY 1"
    assert sql(firm, query, cut=10) == [[False, 10], [True, 29990]]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT pg_read_file('PG_VERSION')",
        "SELECT \"pg_read_file\" /* */ ('PG_VERSION')",
        "SELECT ('PG_VERSION'::text).pg_read_file",
        "SELECT U&\"pg_read_fil\\0065\"('PG_VERSION')",
        "SELECT lo_import('PG_VERSION')",
        "SELECT set_config('transaction_read_only', 'off', false)",
        "SELECT query_to_xml('SELECT 1', true, true, '')",
        "SELECT table_to_xml(('pg_' || 'authid')::regclass, true, true, '')",
        "SELECT pg_advisory_lock(1)",
        "SELECT pg_terminate_backend(pg_backend_pid())",
        "SELECT passwd FROM pg_shadow",
        "SELECT nextval('sales.bill_id_seq')",
        "SELECT total()",
    ],
)
def test_even_a_superuser_can_only_read_tables(firm, query):
    with pytest.raises(QueryError, match=r"not available|Unicode escapes"):
        sql(firm, query)


def test_the_server_stops_a_write_that_the_query_hides(address):
    with closing(open_source(f"postgresql://writer:{ESCAPED}@{address}")) as source:
        for query in ("SELECT pretends_to_read()", "SELECT id FROM sales.bill FOR UPDATE"):
            with pytest.raises(QueryError, match="read-only"):
                sql(source, query)
        assert sql(source, "SELECT COUNT(*) FROM sales.bill") == [[2]]


def test_a_superuser_queries_as_a_reader(firm):
    assert sql(firm, "SELECT current_user") == [["pg_read_all_data"]]


def test_only_what_is_granted_is_surveyed(address):
    with closing(open_source(f"postgres://reader:{ESCAPED}@{address}")) as source:
        (table,) = source.survey().tables
    assert [column.name for column in table.columns] == ["ClientId", "Name"]


@pytest.mark.parametrize("form", ["postgresql://reader:{0}@{1}", "postgresql://reader@{1}?password={0}"])
def test_the_password_is_in_no_location_or_process_listing(address, form):
    with closing(open_source(form.format(ESCAPED, address))) as source:
        assert source.location == f"postgresql://reader@{address}"
        child = psutil.Process(source._engine._child.process.pid)
        assert "p@ss" not in str([child.cmdline(), child.environ(), source.survey()])


@pytest.mark.parametrize("variable", ["EVOLVE_DATABASE_PASSWORD", "PGPASSWORD"])
def test_a_stored_location_takes_its_password_from_the_environment(firm, url, monkeypatch, variable):
    with pytest.raises(InputError, match="EVOLVE_DATABASE_PASSWORD"):
        open_source(firm.location)
    monkeypatch.setenv(variable, make_url(url).password)
    with closing(open_source(firm.location)) as source:
        assert sql(source, "SELECT total FROM owed") == [[13.25]]


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ("postgresql://reader:hunter2@{address}", "password authentication failed"),
        ("postgresql://reader:hunter2@127.0.0.1:{closed}/firm", "Connection refused"),
        ("postgresql://reader:hunter2@{address}?colour=red", "colour"),
        ("postgresql://reader:x@hunter2@{address}", "%40"),
        ("postgresql://reader:hunter2/firm", "must look like"),
        ("postgresql:/reader:hunter2:x@{address}", "does not exist"),
        ("user=reader password=hunter2", "does not exist"),
        ("oracle://reader:hunter2@{address}", "oracle://"),
    ],
)
def test_a_failure_is_one_line_without_the_password(address, form, cause):
    with pytest.raises(InputError, match=cause) as failure:
        open_source(form.format(address=address, closed=free_port()))
    assert "\n" not in str(failure.value)
    assert "hunter2" not in "".join(traceback.format_exception(failure.value))


def test_a_dropped_connection_is_made_again(firm, url):
    ((backend,),) = sql(firm, "SELECT pg_backend_pid()")
    with connect(url) as connection:
        connection.execute("SELECT pg_terminate_backend(%s, 5000)", [backend])
    assert sql(firm, "SELECT pg_backend_pid()") != [[backend]]


def test_an_empty_database_and_a_server_that_stops():
    with running_postgres() as location:
        with pytest.raises(InputError, match="has no tables"):
            open_source(location)
        with connect(location) as connection:
            connection.execute("CREATE TABLE one AS SELECT 1 AS n")
        source = open_source(location)
    with closing(source), pytest.raises(InputError, match="Cannot read"):
        sql(source, "SELECT n FROM one")


def test_a_workbooks_table_can_be_joined(url, tmp_path):
    (tmp_path / "visits.csv").write_text("guest,day,spent\nO'Neil,2025-01-02,2.5\n李雷,2025-01-03,\n")
    with closing(open_source(str(tmp_path))) as visits, closing(open_source(url)) as source:
        both = source.borrowing(list(visits.loans()), [])
        joined = both.answer("sql", ["SELECT * FROM visits WHERE day > :day"], {"day": "2025-01-01"})
        assert joined.value == [["O'Neil", "2025-01-02", 2.5], ["李雷", "2025-01-03", None]]


def test_nothing_outlasts_a_transaction_through_a_pooler(url):
    state = """SELECT pg_backend_pid(), current_user,
        (SELECT json_object_agg(name, setting ORDER BY name)::text FROM pg_settings),
        (SELECT COUNT(*) FROM pg_prepared_statements), (SELECT COUNT(*) FROM pg_cursors),
        (SELECT COUNT(*) FROM pg_locks WHERE locktype = 'advisory' OR relation = '"Client"'::regclass)"""
    # The pool has one connection, so both clients get the same.
    with running_pgbouncer(url) as pooled, connect(pooled) as other:
        other.prepare_threshold = None
        before = other.execute(state).fetchall()
        with closing(open_source(f"{pooled}?pgbouncer=true")) as source:
            source.hide(["Client.secret"])
            source.limits = Limits(seconds=0.5)
            for number in range(8):  # The driver prepares a statement that it has seen five times.
                assert sql(source, 'SELECT COUNT(*) FROM "Client" WHERE 9 > :n', n=number) == [[2]]
            slow = "SELECT COUNT(*) FROM visit a, visit b"
            for query in (slow, "SELECT 1 / 0", "SELECT n FROM visit", "SELECT secret FROM public.owed"):
                with pytest.raises(QueryError):
                    sql(source, query)
                assert other.execute(state).fetchall() == before
            other.execute("INSERT INTO visit VALUES (0, 'pooled')")
            other.execute("DELETE FROM visit WHERE kind = 'pooled'")
            # Nor does what another client leaves behind change an answer.
            other.execute("SET IntervalStyle = 'iso_8601'; SET TimeZone = 'Asia/Tokyo'")
            query = 'SELECT current_user, paid, wait FROM "sales.bill" WHERE id = 1'
            assert sql(source, query) == [["pg_read_all_data", "2024-01-01 00:00:00+00:00", 120]]


@pytest.mark.parametrize(("own", "used"), [("900ms", "900ms"), ("1h", "10s"), ("0", "10s")])
def test_a_roles_shorter_timeout_is_respected(url, address, own, used):
    with connect(url) as connection:
        connection.execute(f"ALTER ROLE writer SET statement_timeout = '{own}'")
    with closing(open_source(f"postgresql://writer:{ESCAPED}@{address}")) as source:
        assert sql(source, "SELECT current_setting('statement_timeout')") == [[used]]
        if own == used:
            with pytest.raises(QueryError, match=r"more than 0\.9 s"):
                sql(source, "SELECT COUNT(*) FROM visit a, visit b")


def test_a_secret_that_the_sample_misses_is_found(url):
    with connect(url) as connection:
        connection.execute("UPDATE visit SET kind = 'SSN 536-90-4399' WHERE n = 29998")
        with closing(open_source(url)) as source:
            found = sensitive_columns(source)
        connection.execute("UPDATE visit SET kind = 'late' WHERE n = 29998")
    assert found["visit.kind"] == "it holds social security numbers"


def test_harmless_names_and_texts_are_not_taken_for_withheld_functions(url):
    with connect(url) as connection:
        connection.execute("CREATE DATABASE rota")
    with connect(location := url.replace("/firm", "/rota")) as connection:
        connection.execute("""
            CREATE SCHEMA cron;
            CREATE FUNCTION cron.schedule(regclass, bigint) RETURNS bigint LANGUAGE internal AS 'setval_oid';
            CREATE FUNCTION round(float, int) RETURNS numeric LANGUAGE sql AS 'SELECT round($1::numeric, $2)';
            CREATE FUNCTION peek(float) RETURNS text LANGUAGE sql AS $$SELECT pg_read_file('PG_VERSION')$$;
            CREATE TABLE schedule (schedule text, hours float, pin text);
            INSERT INTO schedule VALUES ('calls setval', 1.26, 'x')""")
    query = "SELECT s.schedule, round(hours, 1) FROM schedule s WHERE schedule LIKE '%setval%'"
    for hidden in ([], ["schedule.pin"]):
        with closing(open_source(location)) as source:
            source.hide(hidden)
            assert sql(source, query) == [["calls setval", 1.3]]
            for refused in ("SELECT cron.schedule('schedule', 1)", "SELECT peek(1)"):
                with pytest.raises(QueryError, match="not available"):
                    sql(source, refused)


def test_money_row_security_and_the_options_of_other_clients(url, address):
    with connect(url) as connection:
        connection.execute("CREATE DATABASE till")
    with connect(url.replace("/firm", "/till")) as connection:
        connection.execute("""
            CREATE SCHEMA shop; GRANT USAGE ON SCHEMA shop TO reader;
            CREATE TABLE shop.takings AS SELECT n AS id, (n * -1000.25)::numeric::money AS amount
              FROM generate_series(-1, 2) n;
            CREATE TABLE shop.wage AS SELECT 1 AS id; ALTER TABLE shop.wage ENABLE ROW LEVEL SECURITY;
            GRANT SELECT ON ALL TABLES IN SCHEMA shop TO reader""")
    location = f"postgresql://reader:{ESCAPED}@{address.replace('/firm', '/till')}?schema=shop&ssl="
    with closing(open_source(f"{location}false&connection_limit=1")) as source:
        assert [each.partition(":")[0] for each in source.survey().warnings] == ["wage has row security"]
        assert sql(source, "SELECT SUM(amount) FROM takings") == [[-2000.5]]
        seen = obeying(source, list(TrapFinder("till", source).notes()))
        assert seen.survey().table("takings").column("amount").role == "measure"
        assert sql(seen, "SELECT AVG(amount) FROM takings WHERE amount < :most", most=0) == [[-1500.375]]
    with pytest.raises(InputError, match="SSL was required"):
        open_source(f"{location}true")
