"""Each built-in probe against SQL or Python that shares nothing with the grammar."""

import re
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import replace

import duckdb
import pytest

from evolve.explorer.builtin import BuiltinProbes
from evolve.grammar.shapes import columns_of, group_of, head_of, inner_of, operator_of, path_of, subject_of
from evolve.grammar.statements import statements
from evolve.query.schema import Schema
from evolve.query.writer import write
from evolve.tools.maker import ToolMaker
from tests.explorer.nursery import ROWS, SCHEMA, sales


def probes_of(env):
    return BuiltinProbes(env, ToolMaker(env.runner))


@pytest.fixture(scope="module")
def grammar(probed_nursery):
    return probes_of(probed_nursery).grammar


@pytest.fixture(scope="module")
def duck(open_env, tmp_path_factory):
    path = tmp_path_factory.mktemp("duck") / "nursery.duckdb"
    with duckdb.connect(path) as database:
        database.execute(re.sub(r" REFERENCES \w+", "", SCHEMA).replace("REAL", "DOUBLE"))
        for table, rows in {**ROWS, "sale": list(sales())}.items():
            database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
    return open_env(path)


def conditions_of(grammar, table, text):
    """Picks `height above, related branch (name equals)` from the conditions that the grammar offers."""
    found = []
    for first, second, inner in re.findall(r"(\w+) (\w+)(?: \((.*)\))?", text):
        offered = next(
            each
            for _, each in grammar.conditions(table)
            if (subject_of(each), operator_of(each)) == (first, second)
            or (operator_of(each) == first and [link.other_table for link in path_of(each)[-1:]] == [second])
        )
        has_inner = inner or inner_of(offered)
        found.append(
            replace(offered, conditions=conditions_of(grammar, second, inner)) if has_inner else offered
        )
    return tuple(found)


def query_of(grammar, asked, conditions):
    """Picks `sale sum_by revenue / sold_on year` from the grammar's heads: table, head, columns and group."""
    table, *wanted = asked.replace("/", " ").split()

    def words(head):
        group = group_of(head)
        period = [group.period] if head.groups and group.period else []
        return [head_of(head), *columns_of(head), *([group.column] if group else []), *period]

    head = next(head for _, head in grammar.heads(table) if words(head) == wanted)
    query = replace(head, where=conditions_of(grammar, table, conditions))
    assert grammar.fits(query)
    return query


def run(env, query, values):
    written = write(query, Schema(env.catalog))
    arguments = {parameter.name: value for parameter, value in zip(written.parameters, values, strict=True)}
    return env.catalog.source.answer("sql", [written.sql], arguments).value


def revenue(period, amount=sum):
    return amount(sale[5] for sale in sales() if sale[3].startswith(period))


def change(now, before, amount=sum):
    return [[100 * (revenue(now, amount) - revenue(before, amount)) / revenue(before, amount)]]


def record_days():
    days = defaultdict(list)
    for sale in sales():
        days[sale[3]].append(sale[5])
    peaks = [(day, max(days[day])) for day in sorted(days)]
    return [[day] for n, (day, peak) in enumerate(peaks) if n and all(peak > p for _, p in peaks[:n])]


def names(*each):
    return [[name] for name in each]


BY_BRANCH = "FROM sale s, branch b WHERE s.branch_id = b.id GROUP BY b.name"
COUNTED = "SELECT COUNT(*) FROM sale WHERE"
CASES = [
    # Filters on text, numbers and dates.
    ("plant list", "kind equals", ["tree"], names("Silver Birch", "Rowan", "Field Maple")),
    ("plant count", "kind differs", ["shrub"], [[7]]),
    ("plant count", "kind either", ["fern", "herb"], [[4]]),
    ("plant list", "name contains", ["WOOD"], names("Dogwood", "Boxwood")),
    ("branch show area", "name equals", ["St Bride's"], [[2300]]),
    ("plant list", "height above", [700], names("Silver Birch", "Field Maple")),
    ("plant count", "height at_least", [700], [[3]]),
    ("plant list", "height below", [50], names("Thyme", "Sage")),
    ("plant count", "height at_most", [50], [[3]]),
    ("plant list", "height between", [120, 300], names("Dogwood", "Boxwood", "Holly")),
    ("plant list", "kind equals, height above", ["shrub", 250], names("Witch Hazel", "Holly")),
    ("branch list", "opened_year equals", [2004], names("Millbrook", "Harrowfield")),
    ("sale sum revenue", "sold_on year", [2024], [[revenue("2024")]]),
    ("sale sum revenue", "sold_on month", ["2023-07"], [[revenue("2023-07")]]),
    ("sale count", "sold_on above", ["2024-06-15"], f"{COUNTED} date(sold_on) >= '2024-06-16'"),
    # Counts and aggregates.
    ("sale count", "", [], [[120]]),
    ("plant distinct kind", "", [], [[4]]),
    ("plant avg height", "kind equals", ["herb"], [[30]]),
    ("gardener max salary", "", [], [[52000]]),
    ("sale min sold_on", "", [], [[min(sale[3] for sale in sales())]]),
    ("branch range area", "", [], [[410, 2300]]),
    # Extremes keep their ties, and apply to what the other conditions leave.
    ("plant list", "height highest", [], names("Silver Birch", "Field Maple")),
    ("plant list", "kind equals, height lowest", ["shrub"], names("Lavender")),
    ("branch top area", "", [2], names("St Bride's", "Quarry Lane")),
    ("plant bottom height", "", [2], names("Thyme", "Sage")),
    ("plant ascending height", "kind equals", ["herb"], names("Thyme", "Sage", "Lady's Mantle")),
    ("gardener descending salary", "", [], "SELECT name FROM gardener ORDER BY -salary"),
    ("region list", "most branch", [], names("Varnby")),
    ("branch list", "fewest sale", [], names("Netherby")),
    ("branch list", "area above, fewest plant", [800], names("Quarry Lane")),
    ("branch list", "more_than plant", [2], names("Ashgate", "St Bride's")),
    # Grouping.
    ("plant count_by / kind", "", [], [["tree", 3], ["shrub", 5], ["herb", 3], ["fern", 1]]),
    ("sale sum_by quantity / branch_id", "", [], f"SELECT b.name, SUM(quantity) {BY_BRANCH}"),
    ("sale sum_by revenue / sold_on year", "", [], [[2023, revenue("2023")], [2024, revenue("2024")]]),
    ("branch avg_by area / region_id", "", [], [["Varnby", 820], ["Oster Vale", 1470], ["Kilmarth", 1750]]),
    ("plant max_by height / kind", "", [], [["tree", 900], ["shrub", 380], ["herb", 45], ["fern", 50]]),
    ("plant mode / kind", "", [], names("shrub")),
    ("branch leader area / region_id", "", [], names("Oster Vale")),
    ("sale having / branch_id", "", [20], f"SELECT b.name {BY_BRANCH} HAVING COUNT(s.id) >= 21"),
    # Shares and ratios.
    ("plant share", "kind equals", ["tree"], [[25]]),
    ("sale ratio revenue / quantity", "", [], [[revenue("") / sum(sale[4] for sale in sales())]]),
    # Change over time.
    ("sale yearly revenue / sold_on", "", [2024], change("2024", "2023")),
    ("sale monthly revenue / sold_on", "", ["2024-01"], change("2024-01", "2023-12")),
    ("sale month_yearly revenue / sold_on", "", ["2024-03"], change("2024-03", "2023-03")),
    ("sale peak_yearly revenue / sold_on", "", [2024], change("2024", "2023", max)),
    ("sale peak_monthly revenue / sold_on", "", ["2024-01"], change("2024-01", "2023-12", max)),
    ("sale peak_month_yearly revenue / sold_on", "", ["2024-03"], change("2024-03", "2023-03", max)),
    ("sale records revenue / sold_on", "", [], record_days()),
    # Joins.
    ("branch list", "related region (name equals)", ["Oster Vale"], names("St Bride's", "Harrowfield")),
    ("gardener list", "related branch (related region (name equals))", ["Kilmarth"], names("Ines O'Hara")),
    ("plant count", "related branch (related region (name equals))", ["Varnby"], [[5]]),
    (
        "sale count", "related branch (related gardener (name equals))", ["Ines O'Hara"],
        f"{COUNTED} branch_id IN (3, 5)",
    ),
    # Negation.
    ("region list", "unrelated branch", [], names("Dunlow")),
    ("gardener list", "unrelated branch", [], names("Mirela Voss", "Greta Sole")),
    ("branch list", "unrelated plant (kind equals)", ["shrub"], names("Harrowfield", "Netherby")),
    ("branch count", "unrelated region (name equals)", ["Varnby"], [[3]]),
    # Nesting.
    ("gardener list", "salary above_average", [], "SELECT name FROM gardener WHERE 7 * salary > 268000"),
    ("branch count", "area below_average", [], [[3]]),
    ("gardener show salary", "related branch (area lowest)", [], [[47000]]),
    ("branch sum area", "related region (most branch)", [], [[2460]]),
    # A trail has a row for each region that it crosses.
    ("trail count", "", [], [[5]]),
    ("trail list", "unrelated region (name equals)", ["Oster Vale"], names("Mill Path", "Drovers Loop")),
    ("trail list", "most region", [], names("Salt Road")),
    ("trail top length", "", [2], names("Salt Road", "Fox Way")),
    ("trail mode / region_id", "", [], names("Varnby")),
    ("trail count_by / grade", "", [], [["easy", 3], ["hard", 2]]),
    ("branch count", "related region (related trail (name equals))", ["Mill Path"], [[4]]),
    ("trail share", "grade equals", ["hard"], [[40]]),
]  # fmt: skip
HEADS = {asked.split()[1] for asked, *_ in CASES}


@pytest.mark.parametrize(
    ("asked", "conditions", "values", "expected"), CASES, ids=[f"{c[0]}: {c[1]}" for c in CASES]
)
def test_a_probe_gives_what_was_computed_independently(
    probed_nursery, duck, grammar, nursery_sql, asked, conditions, values, expected
):
    query = query_of(grammar, asked, conditions)
    expected = nursery_sql(expected) if isinstance(expected, str) else expected
    arranged = list if query.order or head_of(query) == "records" else sorted

    for env in (probed_nursery, duck):
        found = arranged(run(env, query, values))
        assert found and found == [pytest.approx(row) for row in arranged(expected)]


def test_the_cases_cover_the_whole_grammar(grammar):
    said = {word for asked, conditions, *_ in CASES for word in re.findall(r"\w+", f"{asked} {conditions}")}
    heads = {head_of(head) for table in grammar.entities for _, head in grammar.heads(table)}
    operators = {operator_of(each) for table in grammar.entities for _, each in grammar.conditions(table)}
    assert heads == HEADS and len(operators) == 20 and operators <= said


@pytest.fixture(scope="module")
def sampled(grammar):
    return [query for _, query in grammar.sample(2_500, seed=0)]


def written(env, grammar, query):
    each = write(query, grammar.schema)
    return each.sql, each.parameters, statements(query, each, env.catalog.prompts)


def test_every_sampled_probe_runs_and_its_statement_names_each_value_once(probed_nursery, grammar, sampled):
    assert set(map(head_of, sampled)) == HEADS
    for query in sampled:
        sql, parameters, said = written(probed_nursery, grammar, query)
        probed_nursery.catalog.source.answer("sql", [sql], {parameter.name: 1 for parameter in parameters})
        assert sorted(re.findall(r"\{(\w+)\}", said[0])) == sorted(p.name for p in parameters), said[0]
        assert not re.search(r"_|\bid\b", re.sub(r"\{\w+\}", "", " ".join(said)))


def test_no_probe_does_arithmetic_on_ids_codes_years_or_repeated_rows(probed_nursery, grammar, sampled):
    totalled = set()
    for query in sampled:
        sql = written(probed_nursery, grammar, query)[0]
        totalled |= set(re.findall(r"(SUM|AVG)\((?:\w+\.)?(\w+)\)", sql))
    quantities = {"area", "salary", "height", "quantity", "revenue"}
    assert {column for _, column in totalled} == quantities
    assert ("SUM", "height") not in totalled


@pytest.mark.parametrize(
    ("asked", "conditions", "wanted", "unwanted"),
    [
        ("gardener show salary", "related branch (name equals)", "gardener that is", "that are"),
        ("gardener list", "related branch (area above)", "gardeners that are", "that is"),
        ("gardener list", "salary lowest, unrelated branch", "those that are not", "salary that are"),
        ("trail mode / region_id", "", "most trails", "most common"),
    ],
)
def test_a_statement_fits_one_thing_or_many(probed_nursery, grammar, asked, conditions, wanted, unwanted):
    said = " ".join(written(probed_nursery, grammar, query_of(grammar, asked, conditions))[2])
    assert wanted in said and unwanted not in said


def database_of(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"BEGIN; {script}; COMMIT")
    return path


def test_things_that_have_a_row_for_every_year_get_no_mode_and_no_count_by_year(open_env, tmp_path):
    farms = {
        "Elm Croft": "clay",
        "Low Acre": "clay",
        "Far Fold": "sand",
        "Hob Hill": "peat",
        "Tarn End": "clay",
    }
    rows = [
        (farm, soil, year, season, 7 * year % 90 + len(farm))
        for farm, soil in farms.items()
        for year in (2021, 2022, 2023)
        for season in ("spring", "autumn")
    ]
    script = "CREATE TABLE farm (name TEXT, soil TEXT, year INTEGER, crop_type TEXT, weight INTEGER);"
    path = database_of(tmp_path / "farms.sqlite", f"{script} INSERT INTO farm VALUES {str(rows)[1:-1]}")

    sampled = probes_of(open_env(path)).grammar.sample(400, seed=0)

    counts = {
        (head_of(q), group_of(q).column) for _, q in sampled if head_of(q) in ("mode", "count_by", "having")
    }
    assert counts == {("count_by", "soil"), ("count_by", "crop_type")}


def test_a_schema_of_200_tables_keeps_to_the_budget_and_shares_it_among_50(open_env, tmp_path):
    rows = str([(n, f"Item {'abcdef'[n] * 3}", "ab"[n % 2] * 4, 17 * n + 3, n // 2) for n in range(6)])[1:-1]
    script = ";".join(
        f"CREATE TABLE depot{n} (id INTEGER PRIMARY KEY, name TEXT, kind TEXT, weight INTEGER,"
        f" parent_id INTEGER REFERENCES depot{n // 2}); INSERT INTO depot{n} VALUES {rows}"
        for n in range(200)
    )
    grammar = probes_of(open_env(database_of(tmp_path / "wide.sqlite", script))).grammar

    tables = Counter(query.table for _, query in grammar.sample(600, seed=0))

    assert (tables.total(), len(tables)) == (600, 50)
    assert max(tables.values()) <= 2 * min(tables.values())


def test_stored_probes_keep_to_the_budget_and_run_in_the_sandbox_as_they_did_outside(probed_nursery):
    tools = probed_nursery.tools.all()
    assert (
        0.8 * probed_nursery.settings.explorer.probes < len(tools) <= probed_nursery.settings.explorer.probes
    )
    for tool in tools[::7]:
        (example,) = tool.examples
        assert probed_nursery.runner.call(tool, example.arguments).rows[:3] == example.rows
