import pytest

from evolve.answering.asker import Asker
from evolve.matching.chaining import chains
from evolve.matching.matcher import Matcher
from tests.solver.scripted import Scripted, finish, search_for, sql, store_tool

IN_REGION = "FROM branch b JOIN region r ON r.id = b.region_id WHERE"
TOOLS = {
    "area_of": ("What is the area of the branch Ashgate?", "SELECT area FROM branch WHERE name = 'Ashgate'"),
    "branches_of": (
        "What are the branches of the region Varnby?",
        f"SELECT b.name {IN_REGION} r.name = 'Varnby'",
    ),
    "region_of": (
        "What is the region of the branch Ashgate?",
        f"SELECT r.name {IN_REGION} b.name = 'Ashgate'",
    ),
    "largest": (
        "What is the branch with the highest area?",
        "SELECT name FROM branch ORDER BY area DESC LIMIT 1",
    ),
    "sales_of": (
        "What is the number of sales of the branch Ashgate?",
        "SELECT COUNT(*) FROM sale WHERE branch_id = (SELECT id FROM branch WHERE name = 'Ashgate')",
    ),
    "height_of": ("What is the height of the plant Rowan?", "SELECT height FROM plant WHERE name = 'Rowan'"),
}


@pytest.fixture(scope="module")
def env(open_env, nursery_path):
    env = open_env(nursery_path)
    for name, (question, query) in TOOLS.items():
        store_tool(env, name, question, query)
    return env


def chained(env, question, without=""):
    return [
        env.runner.call(m.tool, m.arguments)
        for m in chains(env.runner, Matcher(env.catalog, env.tools), question, without)
    ]


@pytest.mark.parametrize(
    ("question", "query", "tools"),
    [
        (
            "What is the region of the branch with the highest area?",
            "SELECT 'Oster Vale'",
            ["largest", "region_of"],
        ),
        (
            "What is the number of sales of the branch with the highest area?",
            "SELECT COUNT(*) FROM sale WHERE branch_id = 3",
            ["largest", "sales_of"],
        ),
        (
            "What is the area of the branches of the region Oster Vale?",
            "SELECT area FROM branch WHERE region_id = 2",
            ["branches_of", "area_of", "area_of"],
        ),
        (
            "What are the branches of the region of the branch with the highest area?",
            "SELECT name FROM branch WHERE region_id = 2",
            ["largest", "region_of", "branches_of"],
        ),
    ],
)
def test_an_argument_is_filled_by_a_tool_whose_result_has_its_domain(
    env, nursery_sql, question, query, tools
):
    made = [([access.subject for access in each.accesses], each.rows) for each in chained(env, question)]
    assert (tools, nursery_sql(query)) in made


@pytest.mark.parametrize(
    ("question", "without"),
    [
        ("What is the height of the branch with the highest area?", ""),
        ("What is the number of sales of the branches of the region Varnby?", ""),
        ("What is the region of the branch with the highest area?", "largest"),
        ("Area?", ""),
    ],
    ids=["other domain", "a count over several", "hidden tool", "nothing to cut"],
)
def test_no_chain_is_made_of_tools_that_do_not_fit(env, question, without):
    assert chained(env, question, without) == []


def test_a_chain_that_a_search_confirms_becomes_a_tool(open_env, nursery_path, env):
    env = open_env(nursery_path, copy_of=env)
    asker = Asker(env)
    fast, guess = asker.fast("What is the area of the branches of the region Oster Vale?")
    assert [made.tool for made in fast.calls] == ["branches_of", "area_of", "area_of"]
    steps = [sql(f"SELECT area {IN_REGION} r.name = 'Oster Vale'"), finish("2300 and 640.")]

    search_for(env, fast, guess, *(Scripted(steps, name) for name in "abc"), learn=True)

    answer, _ = Asker(env).fast("What is the area of the branches of the region Kilmarth?")
    (made,) = answer.calls
    assert answer.rows == [[1750]] and made.tool not in TOOLS
    assert env.tools.get(made.tool).description.startswith("What is the area of the branches")
