from contextlib import closing
from pathlib import Path

import pytest

from evolve.sources.opening import open_source
from evolve.sources.survey import profiles
from tests.sources.databases import joins, make_database

SHARED = Path(__file__).parents[3] / "shared" / "data"


def numbers(count):
    return (
        f"(WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {count}) SELECT n FROM s)"
    )


ORCHARD = f"""
    CREATE TABLE valley (valley_name TEXT, country TEXT, rainfall DOUBLE);
    INSERT INTO valley VALUES
        ('Avon', 'UK', 1.5), ('Eden', 'UK', 2.5), ('Tamar', 'UK', 3.5), ('Wye', 'UK', 2.0);
    CREATE TABLE growers (id INTEGER, name TEXT, home TEXT, founded INTEGER, zip INTEGER, acres TEXT);
    INSERT INTO growers VALUES
        (1, 'Ash Farm', 'Avon', 1890, 10001, '12'), (2, 'Birch Hall', 'Eden', 1955, 10007, '7'),
        (3, 'Cedar Row', 'Wye', 2001, 20003, '100'), (4, 'Dove Hill', 'Avon', 1890, 30004, 'n/a');
    CREATE TABLE harvest AS SELECT n AS id, n % 4 + 1 AS grower_id, n % 3 + 1 AS crates, n % 4 + 1 AS rating,
        CASE WHEN n % 5 = 0 THEN 'pear' ELSE 'apple' END AS fruit, '2024-09-' || (10 + n % 9) AS picked
        FROM {numbers(30)};
"""


@pytest.fixture(params=["sqlite", "duckdb"])
def dialect(request):
    return request.param


def surveyed(folder, dialect, script):
    with closing(open_source(str(make_database(folder, dialect, script)))) as source:
        return source.survey()


def test_roles_joins_and_domains_without_a_declared_key(tmp_path, dialect):
    survey = surveyed(tmp_path, dialect, ORCHARD)
    assert {table.name: [column.role for column in table.columns] for table in survey.tables} == {
        "valley": ["label", "constant", "measure"],
        "growers": ["key", "label", "key", "year", "code", "measure"],
        "harvest": ["key", "key", "measure", "measure", "category", "date"],
    }
    assert joins(survey) == {"growers.home > valley.valley_name", "harvest.grower_id > growers.id"}
    assert not any(join.declared for join in survey.joins)
    assert survey.table("growers").column("home").domain == "valley.valley_name"
    assert survey.table("harvest").column("fruit").examples == ["apple", "pear"]
    acres = survey.table("growers").column("acres")
    assert (acres.type, acres.stored_as_text, acres.low, acres.high, acres.nulls) == (
        "integer",
        True,
        7,
        100,
        1,
    )


def test_declared_keys_in_a_chain_a_circle_and_together(tmp_path):
    script = """
        CREATE TABLE a (id INTEGER PRIMARY KEY REFERENCES B);
        CREATE TABLE b (id INTEGER PRIMARY KEY REFERENCES a);
        CREATE TABLE c (x REFERENCES b (ID), y REFERENCES gone, FOREIGN KEY (x, y) REFERENCES d (x, y));
        CREATE TABLE d (x, y, PRIMARY KEY (y, x));
        INSERT INTO a VALUES (1), (2); INSERT INTO b VALUES (1), (2); INSERT INTO c VALUES (1, 1), (2, 1);
    """
    survey = surveyed(tmp_path, "sqlite", script)
    assert joins(survey) == {"a.id > b.id", "b.id > a.id", "c.x > b.id", "c.y > d.y"}
    assert len({survey.table(name).columns[0].domain for name in "abc"}) == 1
    assert survey.table("d").primary_key == ["y", "x"]
    assert [join.pairs() for join in survey.joins if join.also] == [[("y", "y"), ("x", "x")]]


def test_chinese_names(tmp_path, dialect):
    script = """
        CREATE TABLE 客户表 (客户编号 INTEGER, 客户名称 TEXT, 电话 BIGINT);
        INSERT INTO 客户表 VALUES
            (11, '华星', 13800000001), (12, '远航', 13800000002), (15, '东升', 13900000003);
        CREATE TABLE 订单 (客户编号 INTEGER, 金额 DOUBLE);
        INSERT INTO 订单 VALUES (11, 1.5), (11, 2.5), (15, 9);
    """
    survey = surveyed(tmp_path, dialect, script)
    assert [column.role for column in survey.table("客户表").columns] == ["key", "label", "code"]
    assert joins(survey) == {"订单.客户编号 > 客户表.客户编号"}


def test_a_date_in_words_does_not_name_a_row(tmp_path):
    script = """
        CREATE TABLE t (held TEXT, regatta TEXT);
        INSERT INTO t VALUES
            ('3 May 2001', 'Spring Cup'), ('June 9, 2002', 'Bay Race'), ('1 July 2003', 'Open');
    """
    assert [column.role for column in surveyed(tmp_path, "sqlite", script).tables[0].columns] == [
        "text",
        "label",
    ]


def test_what_cannot_be_read_is_named_and_the_rest_is_kept(tmp_path):
    script = (
        ORCHARD + "CREATE VIEW broken AS SELECT * FROM gone; CREATE VIEW names AS SELECT name FROM growers;"
    )
    survey = surveyed(tmp_path, "sqlite", script)
    assert [table.name for table in survey.tables] == ["valley", "growers", "harvest", "names"]
    assert survey.warnings == ["broken is left out: no such table: main.gone"]


LARGE = f"""
    CREATE TABLE parcel AS SELECT n AS id, CASE WHEN n > 40000 THEN 'late' ELSE 'early' END AS status
        FROM {numbers(60000)};
    CREATE TABLE claim AS SELECT n * 599 AS parcel_id FROM {numbers(100)};
"""


def test_a_large_table_is_sampled_throughout_and_still_joined(tmp_path, dialect, monkeypatch):
    with closing(open_source(str(make_database(tmp_path, dialect, LARGE)))) as source:
        run, pulled = source._engine.run, []

        def counting(*arguments):
            answer = run(*arguments)
            pulled.append(len(answer.value))
            return answer

        monkeypatch.setattr(source._engine, "run", counting)
        survey = source.survey()
    assert sum(pulled) < 11_000
    parcel = survey.table("parcel")
    assert (parcel.rows, parcel.column("id").distinct, parcel.column("id").high) == (60000, 60000, 60000)
    assert parcel.column("status").examples == ["early", "late"]
    assert joins(survey) == {"claim.parcel_id > parcel.id"}
    with closing(open_source(source.location)) as again:
        assert again.survey() == survey


def test_estimates_are_called_so(tmp_path, monkeypatch):
    monkeypatch.setattr(profiles, "COUNTED_CELLS", 1000)
    survey = surveyed(tmp_path, "sqlite", LARGE)
    assert survey.warnings == ["parcel is large: its counts of distinct values are estimated from a sample."]
    assert [column.distinct for column in survey.table("parcel").columns] == [60000, 2]
    assert joins(survey) == {"claim.parcel_id > parcel.id"}


def test_two_hundred_tables_of_small_integers_join_only_as_named(tmp_path):
    script = "".join(
        f"CREATE TABLE part{n} AS SELECT n AS id, n % 7 + 1 AS part{n - 1}_id, n % 5 + 1 AS size "
        f"FROM {numbers(20)};"
        for n in range(1, 201)
    )
    survey = surveyed(tmp_path, "sqlite", f"BEGIN; {script} COMMIT;")
    assert joins(survey) == {f"part{n}.part{n - 1}_id > part{n - 1}.id" for n in range(2, 201)}


@pytest.mark.skipif(not SHARED.exists(), reason="needs the benchmark data in ../shared")
def test_declared_joins_are_found_again_without_their_declarations():
    right = wrong = declared = 0
    for path in sorted([*SHARED.glob("spider/*.sqlite"), *SHARED.glob("chinook/*.sqlite")]):
        with closing(open_source(str(path))) as source, closing(open_source(str(path))) as bare:
            for table in bare._catalog:
                table.primary_key, table.foreign_keys = [], []
            known, found = source.survey(), bare.survey().joins
        declared += sum(join.declared for join in known.joins)
        domains = {
            (table.name, column.name): column.domain for table in known.tables for column in table.columns
        }
        same = [domains[j.table, j.column] == domains[j.target_table, j.target_column] for j in found]
        right, wrong = right + sum(same), wrong + same.count(False)
    print(f"{right} of {declared} declared joins found, and {wrong} others")
    assert right >= 0.75 * declared
    assert wrong <= 0.1 * right


def test_numbers_that_are_not_quantities(tmp_path):
    script = f"""
        CREATE TABLE probe AS SELECT n % 2 AS sign_of_rust, 80 + n % 9 AS buildyear, n % 9 + 1 AS years,
            1700000000 + 977 * n AS created_at, n * 0.5 AS lat, n * 0.7 AS long, 400 + n % 7 AS checked_by,
            n % 28 + 1 AS day, n % 28 + 1 AS days FROM {numbers(40)};
    """
    assert {
        column.name: column.role for column in surveyed(tmp_path, "sqlite", script).tables[0].columns
    } == {
        **dict.fromkeys(["sign_of_rust", "buildyear", "day"], "category"),
        **dict.fromkeys(["created_at", "lat", "long"], "code"),
        **dict.fromkeys(["years", "days"], "measure"),
        "checked_by": "key",
    }


def test_a_row_goes_by_its_own_name_and_not_by_its_owners(tmp_path):
    script = """
        CREATE TABLE boat (owner_name TEXT, name TEXT);
        INSERT INTO boat VALUES ('Ann Lee', 'Tern'), ('Bo Chen', 'Petrel'), ('Cy Diaz', 'Skua');
    """
    assert [column.role for column in surveyed(tmp_path, "sqlite", script).tables[0].columns] == [
        "text",
        "label",
    ]


def test_tables_of_one_layout_do_not_refer_to_each_other(tmp_path):
    script = """
        CREATE TABLE may (fruit TEXT, crates INTEGER);
        INSERT INTO may VALUES ('Pear', 4), ('Plum', 9), ('Fig', 7);
        CREATE TABLE june AS SELECT fruit, crates + 5 AS crates FROM may;
    """
    survey = surveyed(tmp_path, "sqlite", script)
    assert survey.joins == []
    assert [table.column("fruit").role for table in survey.tables] == ["label", "label"]


def test_short_keys_that_share_a_name_are_joined(tmp_path):
    script = """CREATE TABLE ship (name TEXT, sid INT); CREATE TABLE voyage (miles INT, sid INT);
        CREATE TABLE payment (note TEXT, paid INT); CREATE TABLE fine (paid INT);
        INSERT INTO ship VALUES ('Tern', 1), ('Gull', 2), ('Skua', 3);
        INSERT INTO voyage VALUES (70, 1), (80, 1), (95, 3);
        INSERT INTO payment VALUES ('a', 100), ('b', 250), ('c', 900);
        INSERT INTO fine VALUES (100), (250), (100)"""
    assert list(joins(surveyed(tmp_path, "sqlite", script))) == ["voyage.sid > ship.sid"]


def test_an_empty_column_of_dates_is_no_text(tmp_path):
    script = """CREATE TABLE lease (id INT, ends DATE, end_date TEXT, cancelled_at, remark TEXT);
        INSERT INTO lease VALUES (1, '', NULL, NULL, NULL), (2, NULL, NULL, NULL, NULL)"""
    columns = surveyed(tmp_path, "sqlite", script).table("lease").columns
    assert [column.type for column in columns] == ["integer", "date", "date", "date", "text"]
