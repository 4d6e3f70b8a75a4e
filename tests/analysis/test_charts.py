"""The charts that a source gets with no model."""

import random

import pytest

from evolve.analysis.charts import plan_charts
from evolve.analysis.findings import Findings
from evolve.analysis.labels import labels_of
from tests.campaign.garden import make_database
from tests.composing.test_composing_on_servers import mariadb, postgres
from toolstore import Tool

MONTHS = ["January", "February", "March", "April", "May", "June"]


def findings_of(env):
    env.tools.save(Tool(name="any", code="def any(data): ...", description="Any", source=env.name))
    return {each.title: each for each in Findings(env).all()}


@pytest.mark.parametrize(
    ("name", "lines", "title", "first"),
    [
        (
            "household",
            ["Month,Income,Savings Rate", *(f"{m},{900 + 7 * n * n},{n + 3}%" for n, m in enumerate(MONTHS))],
            "Income by month",
            ["January", 900],
        ),
        (
            "gauge",
            ["Date,kWh", *(f"{n}/1/2031,{10 * n}" for n in range(1, 8))],
            "kWh by date",
            ["1/1/2031", 10],
        ),
        (
            "shifts",
            [
                "Name,Day,Hours",
                *(f"{who},2031-03-0{n},{n}" for n, who in enumerate(["Ada", "Bo", "Cy"] * 2, 1)),
            ],
            "Total hours by name",
            ["Cy", 9],
        ),
        (
            "account",
            ["Date,Kind,Amount", *(f"2031-0{1 + n % 5}-1{n},{'ab'[n % 2]},{n}.5" for n in range(10))],
            "Number of rows",
            [10],
        ),
    ],
)
def test_a_small_sheet_gets_charts_with_a_persons_titles(open_env, tmp_path, name, lines, title, first):
    (path := tmp_path / f"{name}.csv").write_text("\n".join(lines))
    found = findings_of(open_env(path))
    assert found[title].rows[0] == first
    assert not any(
        word in each.lower() for each in found for word in ("account", "household", "total savings")
    )


@pytest.fixture(scope="module")
def ferries(open_env, tmp_path_factory):
    """Two piers share a name, and some crossings have no pier, no weather or no date."""
    script = """
        CREATE TABLE pier (id INTEGER PRIMARY KEY, name TEXT, coast TEXT);
        CREATE TABLE crossing (
            id INTEGER PRIMARY KEY, pier_id INTEGER REFERENCES pier (id), weather TEXT, booked DATE,
            sailed DATE, revenue REAL
        );"""
    pick = random.Random(0).choice
    days = [f"2031-0{month}-15" for month in range(1, 9)]
    crossings = [
        (n, pick([None, 1, 2, 3, 4]), pick([None, "calm", "rough"]), pick(days), pick([None, *days]), n * 1.5)
        for n in range(60)
    ]
    piers = [(1, "Quay", "east"), (2, "Quay", "west"), (3, "Point", "east"), (4, "Sound", "west")]
    path = tmp_path_factory.mktemp("ferries") / "ferries.sqlite"
    return open_env(make_database(path, script, pier=piers, crossing=crossings)), crossings


def test_every_breakdown_adds_up_to_the_whole(ferries):
    env, crossings = ferries
    charts = {each.title: each for each in plan_charts(env.catalog) if each.kind == "breakdowns"}
    rows = {title: env.catalog.source.answer("sql", [c.sql], {}).value for title, c in charts.items()}
    counts = [each for title, each in rows.items() if title.startswith("Number of crossings")]
    assert len(counts) == 3 and all(sum(count for _, count in each) == len(crossings) for each in counts)
    assert [name for name, _ in rows["Number of crossings by pier"]].count("Quay") == 2


def test_a_trend_names_its_date_and_says_what_it_leaves_out(ferries):
    env, crossings = ferries
    trend = findings_of(env)["Total revenue of crossings by month (sailed)"]
    assert trend.columns == ["Month (sailed)", "Total revenue"] and trend.rows == sorted(trend.rows)
    assert trend.note.endswith(f"not shown: {sum(each[4] is None for each in crossings)}.")


def test_amounts_in_several_currencies_are_never_added_together(open_env, tmp_path):
    rows = (f"{'ab'[n % 2]},{['EUR', 'JPY', 'USD'][n % 3]},{n}.5" for n in range(12))
    (path := tmp_path / "invoices.csv").write_text("\n".join(["kind,currency,amount", *rows]))
    assert [title for title in findings_of(open_env(path)) if "amount" in title] == [
        "Total amount by currency"
    ]


@pytest.mark.parametrize("server", [postgres, mariadb])
def test_charts_run_on_servers(server, open_env):
    with server() as (cursor, url):
        cursor.execute(
            "CREATE TABLE toll (id INTEGER PRIMARY KEY, lane TEXT, paid TIMESTAMP, fee NUMERIC(6, 2))"
        )
        rows = [(n, "ab"[n % 2], f"2031-0{1 + n % 4}-1{n % 9} 09:30:00", n + 0.5) for n in range(12)]
        cursor.executemany("INSERT INTO toll VALUES (%s, %s, %s, %s)", rows)
        found = findings_of(open_env(url))
    assert found["Total fee by month"].rows[0] == ["2031-01", 13.5]
    assert found["Total fee by lane"].rows == [["b", 39], ["a", 33]]


def test_columns_are_labelled_from_their_query(ferries):
    sql = "SELECT pier_id, ROUND(AVG(revenue), 1), 100.0 * COUNT(*) / 60, 7 AS late_percent FROM crossing"
    code = f"def f(data):\n    return data.sql({sql!r})"
    labels = labels_of(ferries[0].catalog, code, ["value"] * 4, [[1, 2.5, 20.0, 7]])
    assert [(each.text, each.unit, each.amount) for each in labels] == [
        ("Pier id", "", False), ("Average revenue", "", True), ("Share", "%", True), ("Late", "%", True),
    ]  # fmt: skip
