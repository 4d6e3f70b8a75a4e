import re
import sqlite3
from contextlib import closing

import pytest

from evolve.knowledge.applying import as_if
from evolve.matching.matcher import Matcher
from evolve.prompts.formats import FORMATS
from evolve.solver.policies.choice import Policies
from evolve.store.forms import Meaning
from evolve.store.records import Trajectory
from evolve.tools.programs import with_queries
from tests.knowledge.engines import note
from tests.solver.freight import FREIGHT
from tests.solver.scripted import Scripted, give_up, learnt, solve, sql
from tests.sources.databases import make_database


@pytest.fixture
def freight(open_env, tmp_path):
    return open_env(make_database(tmp_path, "sqlite", FREIGHT), explorer={"probes": 0})


def overview_of(env):
    return Policies(env, Matcher(env.catalog, env.tools)).free.materials.overview


def test_the_brief_overview_is_sql_that_makes_the_tables_with_their_looked_up_names(freight):
    meaning = Meaning(table="trip", column="distance", label="length", description="By\nroad.", unit="km")
    codes = Meaning(table="depot", column="bays", codes={"14": "small", "26": "large"})
    env = as_if(learnt(freight), note(meaning, "column"), note(codes, "column"), surveyed=True)
    brief = overview_of(env).brief("")
    with closing(sqlite3.connect(":memory:")) as made:
        made.executescript(brief[brief.index("CREATE") : brief.rindex(");") + 2])
        columns = [row[1] for row in made.execute("PRAGMA table_info(trip)")]
    assert set(columns[5:]) == {"from_depot_name", "to_depot_name", "driver_name"}
    assert re.search(r"distance integer, -- length: By road; km; \d+", brief)
    assert "-- 14 = small, 26 = large" in brief
    assert "to_depot integer REFERENCES depot(id)" in brief and "refers to" not in brief
    full = overview_of(env).full("")
    assert "distance: length: By road; km" in full and "bays: 14 = small, 26 = large" in full
    assert "to_depot integer REFERENCES depot(id)" in full and "10 .. 80" in full
    assert "driver_name" not in full and "trip.driver_name" not in env.catalog.columns


def test_the_step_that_is_taught_and_the_tool_that_is_kept_have_the_joins_that_ran(freight):
    written = "SELECT to_depot_name FROM trip WHERE driver_name = 'Omar'"
    model = Scripted([sql(written)], steerable=True, summarise="Answer: Heath")
    question, _ = solve(freight, "Which depot did Omar drive to?", [["Heath"]], model)

    (trajectory,) = freight.store.all(Trajectory)
    node = trajectory.nodes[0]
    assert "JOIN depot ON trip.to_depot = depot.id" in node.reply
    assert FORMATS["code"].parse(node.reply).arguments == node.step.arguments
    assert freight.runner.run(node.step.arguments["code"], "answer", {}).rows == [["Heath"]]

    tool = freight.tools.get(question.tool)
    (parameter,) = tool.parameters
    assert parameter.column == "driver.name"
    assert {"trip.to_depot", "trip.driver_id", "depot.name", "driver.name"} <= set(tool.reads)
    assert freight.catalog.missing(tool) == []
    assert sorted(freight.runner.call(tool, {parameter.name: "Ines"}).rows) == [["Heath"], ["Mill"]]


def test_a_capable_model_s_code_runs_as_it_is_written(freight):
    model = Scripted([sql("SELECT wage FROM trip"), *[give_up()] * 8])
    solve(freight, "What wages were paid for trips?", [[30], [20]], model)
    assert "no such column: wage" in model.prompts()[1]


@pytest.mark.parametrize("new", ['SELECT "a b"', "SELECT '\\n', '\"\"\"' FROM t", "SELECT 'é'\nFROM t"])
def test_a_rewritten_query_stays_one_string(new):
    seen = []
    code = with_queries("def f(data):  # é\n    return data.sql('old', n=1)", lambda _: new)
    assert with_queries(code, lambda query: seen.append(query) or query) == code
    assert seen == [new] and code.endswith(", n=1)")
