import re
import sqlite3
from contextlib import closing

import pymysql
import pytest

from evolve.errors import InputError
from evolve.explorer.builtin import BuiltinProbes
from evolve.sources.dialects import quote
from evolve.sources.engines.results import Limits
from evolve.sources.opening import open_source
from evolve.sources.protocol import QueryError
from evolve.sources.sensitive import sensitive_columns
from evolve.tools.maker import ToolMaker
from tests.mariadb import running_mariadb, running_mysql

SHOP = """
    CREATE DATABASE shop CHARACTER SET utf8mb4; USE shop; SET sql_mode = '';
    CREATE TABLE Customer (id INT PRIMARY KEY, `Full Name` VARCHAR(40), `key` TEXT, vip BOOLEAN);
    INSERT INTO Customer VALUES (1, 'O''Neil', '50%', 1), (2, '李雷', 'a\\\\b', 0);
    CREATE TABLE `order` (id INT PRIMARY KEY, buyer INT, total DECIMAL(10, 2),
      placed TIMESTAMP, due DATE, detail JSON, FOREIGN KEY (buyer) REFERENCES Customer (id));
    INSERT INTO `order` VALUES (1, 1, 10.25, '2025-03-01 08:00:00', '2025-03-09', '{"gift": true}'),
      (2, 2, 4.50, '2025-03-02 10:00:00', '0000-00-00', '{"gift": false}');
    CREATE VIEW spending AS SELECT buyer, SUM(total) AS spent FROM `order` GROUP BY buyer;
    CREATE TABLE reading ENGINE = MyISAM
      WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 299)
      SELECT 300 * a.i + b.i + 1 AS id, IF(a.i >= 100, 'late', 'early') AS half FROM n a, n b WHERE a.i < 200
      ORDER BY 1;
    CREATE FUNCTION wipe() RETURNS INT BEGIN DELETE FROM reading; RETURN 1; END;
    CREATE DATABASE Depot; CREATE TABLE Depot.`Bin` SELECT 'north' AS aisle
"""


@pytest.fixture(scope="module", params=[running_mariadb, running_mysql], ids=["mariadb", "mysql"])
def server(request):
    with request.param() as login:
        flags = pymysql.constants.CLIENT.MULTI_STATEMENTS
        with pymysql.connect(**login, autocommit=True, client_flag=flags) as owner:
            with owner.cursor() as cursor:
                cursor.execute(SHOP)
                while cursor.nextset():
                    pass
            yield owner.cursor(), "mariadb://{user}:{password}@{host}:{port}/".format(**login)


@pytest.fixture(scope="module")
def shop(server):
    with closing(open_source(server[1] + "shop")) as source:
        yield source


def sql(source, query, *args, **values):
    return source.answer("sql", [query, *args], values).value


def test_the_survey_has_views_types_and_keys(shop):
    survey = shop.survey()
    assert [table.name for table in survey.tables] == ["Customer", "order", "reading", "spending"]
    types = ["integer", "integer", "real", "datetime", "date", "other"]
    assert [column.type for column in survey.table("order").columns] == types
    assert survey.table("Customer").column("vip").type == "boolean"
    assert [(j.column, j.target_table) for j in survey.joins if j.declared] == [("buyer", "Customer")]
    assert shop.values("order", "detail", 5) == ['{"gift": false}', '{"gift": true}']


def test_a_large_table_is_sampled_from_end_to_end(shop):
    assert sorted(shop.survey().table("reading").column("half").examples) == ["early", "late"]


def test_decimals_times_and_json_come_as_cells(shop):
    query = "SELECT total, placed, JSON_EXTRACT(detail, '$.gift'), 1 / 3 FROM `order` WHERE id = 1"
    assert sql(shop, query) == [[10.25, "2025-02-28 23:00:00", "true", 1 / 3]]


@pytest.mark.parametrize("name", ["O'Neil", "李雷"])
def test_values_stay_values(shop, name):
    query = "SELECT `Full Name`, ':n \\' ?', :n FROM Customer # :x\nWHERE `Full Name` = :name LIMIT :n"
    assert sql(shop, query, name=name, n=1) == [[name, ":n ' ?", 1]]
    assert sql(shop, "SELECT id FROM Customer WHERE `key` IN :keys", keys=["a\\b", "' OR 1 -- "]) == [[2]]
    assert sql(shop, "SELECT id FROM Customer WHERE id IN :ids", ids=[]) == []


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM reading",
        "SELECT wipe()",
        "SELECT /*+ MAX_EXECUTION_TIME(0) */ 1",
        "SET tx_read_only = 0",
        "INSTALL SONAME 'ha_federatedx'",
        "CREATE TEMPORARY TABLE copied SELECT 1",
        "LOAD DATA INFILE 'ibdata1' INTO TABLE reading",
        "SELECT 1 INTO OUTFILE 'rows.txt'",
        "SELECT 1 INTO @kept",
        "SELECT LOAD_FILE('ibdata1')",
        "SELECT * FROM `mysql` . global_priv",
        "SELECT * FROM /*!mysql*/.user",
    ],
)
def test_only_reading_is_allowed(shop, query):
    with pytest.raises(QueryError, match="read-only"):
        sql(shop, query)
    assert sql(shop, "SELECT COUNT(*) FROM reading") == [[60_000]]


def test_limits_hold_and_the_next_query_runs(server):
    with closing(open_source(server[1] + "shop")) as source:
        source.limits = Limits(seconds=0.5)
        with pytest.raises(QueryError, match="more than 10,000 rows"):
            sql(source, "SELECT a.id FROM reading a, reading b")
        with pytest.raises(QueryError, match="ran for more than"):
            sql(source, "SELECT SUM(a.id * b.id) FROM reading a, reading b")
        assert sql(source, "SELECT 1") == [[1]]


@pytest.mark.parametrize(("own", "used"), [(0.9, 0.9), (3600, 10)])
def test_an_accounts_shorter_timeout_is_respected(server, own, used):
    owner, url = server
    if "MariaDB" not in owner.connection.get_server_info():
        pytest.skip("MySQL has no timeout for one account.")
    owner.execute(f"CREATE OR REPLACE USER brief@'127.0.0.1' IDENTIFIED BY 'b' WITH MAX_STATEMENT_TIME {own}")
    owner.execute("GRANT SELECT ON shop.* TO brief@'127.0.0.1'")
    with closing(open_source(f"mariadb://brief:b@{url.partition('@')[2]}shop")) as source:
        assert sql(source, "SELECT @@max_statement_time") == [[used]]
        if own == used:
            with pytest.raises(QueryError, match=r"more than 0\.9 s"):
                sql(source, "SELECT SUM(a.id * b.id) FROM reading a, reading b")


def test_a_misspelt_name_gets_the_nearest(shop):
    with pytest.raises(QueryError, match=r"nearest: `order`\.total"):
        sql(shop, "SELECT totl FROM `order`")
    with pytest.raises(QueryError, match="nearest: Customer"):
        sql(shop, "SELECT 1 FROM Customers")


def test_without_a_database_every_schema_is_read(server):
    with closing(open_source(server[1])) as source:
        assert source.values("Depot.Bin", "aisle", 5) == ["north"]


def test_a_url_may_ask_for_tls(server):
    with closing(open_source(server[1].replace("mariadb", "mysql") + "shop?ssl-mode=PREFERRED")) as source:
        assert sql(source, "SELECT 1") == [[1]]
    with pytest.raises(InputError, match=r"certificate|SSL"):  # The server has signed its own, or has none.
        open_source(server[1] + "shop?ssl-mode=VERIFY_IDENTITY")


def test_a_wrong_password_is_not_repeated(server):
    with pytest.raises(InputError, match="Access denied") as refusal:
        open_source(server[1].replace("@", "x@") + "shop")
    assert server[1].split(":")[2].split("@")[0] not in str(refusal.value)


def test_every_keyword_can_name_a_column(server):
    owner, _ = server
    owner.execute("SELECT word FROM information_schema.keywords")
    failed = []
    for (word,) in owner.fetchall():
        try:
            owner.execute(f"SELECT {quote(word, 'mysql')} FROM (SELECT 7 AS `{word}`) AS one")
            failed += [] if owner.fetchall() == ((7,),) else [word]
        except pymysql.Error:
            failed.append(word)
    assert not failed


def test_a_workbooks_table_can_be_joined(server, tmp_path):
    (tmp_path / "visits.csv").write_text("Full Name,day,spent\nO'Neil,2025-01-02,2.5\n李雷,2025-01-03,\n")
    with closing(open_source(str(tmp_path))) as visits, closing(open_source(server[1] + "shop")) as source:
        both = source.borrowing(list(visits.loans()), [])
        query = (
            "WITH c AS (SELECT * FROM Customer) SELECT id, day, spent FROM c JOIN visits USING (`Full Name`)"
        )
        assert sql(both, f"{query} WHERE id > :n", n=0) == [[1, "2025-01-02", 2.5], [2, "2025-01-03", None]]


def test_built_in_tools_give_what_they_give_on_sqlite(server, open_env, nursery_path, probed_nursery):
    owner, url = server
    owner.execute("CREATE DATABASE nursery; USE nursery; SET foreign_key_checks = 0")
    with closing(sqlite3.connect(nursery_path)) as original:
        for name, making in original.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'"):
            owner.execute(re.sub(r"REFERENCES \w+", r"\g<0> (id)", making))
            rows = original.execute(f'SELECT * FROM "{name}"').fetchall()
            owner.executemany(f"INSERT INTO `{name}` VALUES ({', '.join(['%s'] * len(rows[0]))})", rows)
    env = open_env(url + "nursery", explorer=probed_nursery.settings.explorer.model_dump())
    list(BuiltinProbes(env, ToolMaker(env.runner)).make_tools())
    twins = {tool.description: tool for tool in probed_nursery.tools.all()}
    shared = [tool for tool in env.tools.all() if tool.description in twins]
    assert len(shared) > 0.9 * len(twins)
    for tool in shared:
        arguments = tool.examples[0].arguments
        expected = probed_nursery.runner.call(twins[tool.description], arguments).rows
        assert env.catalog.agree(env.runner.call(tool, arguments).rows, expected), tool.code


def test_a_secret_that_the_sample_misses_is_found(server):
    owner, url = server
    owner.execute("CREATE DATABASE calls")
    owner.execute("CREATE TABLE calls.log SELECT IF(id = 59998, '536-90-4399', '') said FROM shop.reading")
    with closing(open_source(url + "calls")) as source:
        assert sensitive_columns(source) == {"log.said": "it holds social security numbers"}
