"""Tools that use pandas, and tools that read many rows."""

from evolve.tools.maker import ToolMaker
from evolve.tools.module import module_of
from evolve.tools.programs import read_program
from toolstore import Tool

MANY = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30000) SELECT i FROM n"
AREAS = """
import pandas as pd

def answer(data) -> pd.DataFrame:
    branches = data.frame("SELECT name, area FROM branch WHERE name <> 'Ashgate'")
    return branches.set_index("name").area.nlargest(2)
"""


def run(env, body):
    return env.runner.run(f"def f(data):\n    {body}\n", "f", {})


def test_a_tool_in_pandas_is_lifted_named_and_exported(nursery, nursery_sql):
    question, maker = "What are the largest branches but for Ashgate?", ToolMaker(nursery.runner)
    tool, arguments = maker.draft(read_program(AREAS), "model", question)
    assert [parameter.column for parameter in tool.parameters] == ["branch.name"]
    result = nursery.runner.call(tool, arguments)
    largest = "SELECT name, area FROM branch WHERE name <> 'Ashgate' ORDER BY area DESC LIMIT 2"
    assert (result.columns, result.rows) == (["name", "area"], nursery_sql(largest))
    maker.admit(tool, arguments, [question])
    module = module_of(nursery.runner, nursery.tools.all(nursery.name))
    assert module.left_out == {} and module.cases[0][-1] == result.rows


def test_many_rows_may_be_read_but_not_returned(nursery):
    total = [[30_000 * 30_001 // 2]]
    assert run(nursery, f"return sum(i for (i,) in data.sql({MANY!r}))").rows == total
    assert run(nursery, f"return data.frame({MANY!r}).i.sum()").rows == total
    code = f"def many(data):\n    return data.sql({MANY!r})"
    nursery.tools.save(Tool(name="many", code=code, description="Many.", source=nursery.name))
    assert run(nursery, "return sum(i for (i,) in data.call('many'))").rows == total
    for method in ("sql", "frame"):
        assert "more than 10,000 rows" in run(nursery, f"return data.{method}({MANY!r})").error


def test_a_computed_column_does_not_take_the_name_of_the_querys(nursery):
    code = "def tool(data):\n    return [(a, b * 7) for a, b in data.sql('SELECT 1 AS kind, 2 AS revenue')]"
    assert nursery.runner.run(code, "tool", {}).columns == ["kind", "value_2"]
