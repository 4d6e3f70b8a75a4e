"""What a small model is shown with a question about tables, and what becomes of its query."""

import pytest

from evolve.matching.matcher import Matcher
from evolve.prompts.formats import FORMATS
from evolve.solver.dfsdt import Problem
from evolve.solver.solve import Solver
from evolve.tools.maker import ToolMaker
from evolve.tools.programs import read_program
from tests.solver.freight import FREIGHT
from tests.solver.scripted import Scripted, gateway, learnt, store_tool
from tests.sources.databases import make_database

LOAD = "SELECT SUM(weight) FROM parcel JOIN trip ON trip_id = trip.id WHERE distance > 15"


@pytest.fixture
def freight(open_env, tmp_path):
    return open_env(make_database(tmp_path, "sqlite", FREIGHT), explorer={"probes": 20})


def search(env, question, *queries, without=""):
    model = Scripted([f"```sql\n{query}\n" for query in queries], steerable=True)
    calls = gateway(env, model)
    solver = Solver(env, calls, Matcher(env.catalog, env.tools), ToolMaker(env.runner))
    (found,) = calls.run(solver.search(Problem(question, without=without))).searches
    return found, model


def test_the_nearest_taught_tool_is_the_last_example_and_the_shared_part_is_the_same(freight):
    store_tool(learnt(freight), "load", "What load went on trips longer than 15?", LOAD)
    store_tool(freight, "pay", "What does Ines earn?", "SELECT wage FROM driver WHERE name = 'Ines'")
    question = "What load went on trips shorter than 30?"

    found, model = search(freight, question, "SELECT SUM(weight) FROM parcel WHERE trip.distance < 30")
    hidden, _ = search(freight, question, LOAD.replace("> 15", "< 30"), without=found.prompt.tools[0].name)

    system, asked = found.prompt.messages
    short = "SELECT SUM(weight) FROM parcel WHERE distance > 15"
    assert asked.content.endswith(f"longer than 15?\n```sql\n{short}\n```\n\nQuestion: {question}")
    assert 0.8 < found.prompt.nearness < 1 and len(found.prompt.tools) <= 3
    assert [each.rows for each in found.candidates.values()] == [[[7]]]
    assert not model.requests("solve")[0].pattern
    assert hidden.prompt.messages[0] == system and short not in hidden.prompt.messages[1].content


def test_a_tool_that_says_yes_or_no_is_shown_as_its_query(freight):
    maker, asked = ToolMaker(freight.runner), "Did any trip go over 70?"
    code = "def far(data):\n    return bool(data.sql('SELECT COUNT(*) FROM trip WHERE distance > 70')[0][0])"
    maker.admit(*maker.draft(read_program(code), "earlier", asked), [asked])
    _, model = search(
        freight, "Did any trip go over 50?", "SELECT COUNT(*) > 0 FROM trip WHERE distance > 50"
    )
    assert "SELECT COUNT(*) > 0 FROM trip WHERE distance > 70" in model.prompts()[0]


def test_a_query_that_fails_is_corrected_once(freight):
    found, model = search(
        freight, "What is the top pay?", "SELECT pay FROM driver", "SELECT bonus FROM driver"
    )
    assert "no such column: pay" in model.prompts()[1]
    assert len(found.trajectory.nodes) == 2 and not found.candidates


def test_a_tip_comes_only_with_its_kind_of_question(freight):
    found, model = search(freight, "Is there any trip over 50?", "SELECT id FROM trip WHERE distance > 50")
    (candidate,) = found.candidates.values()
    assert (candidate.rows, candidate.effect.repairs) == ([[True]], ("yes or no",))
    assert "true or false" in model.prompts()[0] and "percentage" not in model.prompts()[0]


@pytest.mark.parametrize("query", ['SELECT "a b"', "SELECT '\\', '\"\"\"'\nFROM t"])
def test_a_block_of_sql_is_a_step_that_runs_it_unless_an_answer_is_given(query):
    class Data:
        sql = staticmethod(lambda text: text)

    exec(FORMATS["code"].parse(f"```sql\n{query};\n```").arguments["code"], names := {})
    assert names["answer"](Data) == query
    assert FORMATS["code"].parse(f"Answer: 5\n```sql\n{query}\n```").action == "finish"


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("What is the total fee of the loans?", [[100]]),
        ("What is the total fee of the settled loans?", [[40]]),
        ("What is the total fee of the returned loans?", [[40]]),
    ],
)
def test_a_condition_that_was_only_copied_from_an_example_is_dropped(open_env, tmp_path, question, rows):
    loans = ", ".join(f"({n}, '{'returned' if n < 8 else 'overdue'}', 5)" for n in range(20))
    script = "CREATE TABLE loan (id INTEGER PRIMARY KEY, state TEXT, fee INTEGER);\n"
    script += f"INSERT INTO loan VALUES {loans};"
    env = open_env(make_database(tmp_path, "sqlite", script), explorer={"probes": 0})
    tested = "FROM loan WHERE state = 'returned'"
    store_tool(env, "mean", "What is the mean fee of the settled loans?", f"SELECT AVG(fee) {tested}")
    store_tool(env, "top", "What is the top total fee of the loans?", "SELECT MAX(fee) FROM loan")

    found, _ = search(env, question, f"SELECT SUM(fee) {tested}")

    assert [each.rows for each in found.candidates.values()] == [rows]
