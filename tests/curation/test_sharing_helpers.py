"""Helpers that several tools repeat become one tool, only where that changes no result."""

import pytest

from evolve.curation.curator import Curator
from evolve.models.gateway import Gateway
from evolve.tools.adding import module_tools

SALES = '''
def {helper}(data, {name}):
    """A branch's sales."""
    return data.{method}(
        "SELECT quantity, revenue FROM sale JOIN branch ON branch.id = branch_id WHERE branch.name = :b",
        b={name},
    )
'''
BAND = """
def _band(quantity):
    if quantity > 30:
        return "a very large sale"
    return "a middling sale" if quantity > 10 else "a small sale"
"""


def add(env, name, helper, body, origin="openai/test"):
    code = f'{helper}\ndef {name}(data, branch: str = "Ashgate"):\n    """The {name}."""\n    return {body}\n'
    env.tools.save(*module_tools(env.runner, code, origin))


def curate(env, dry_run=False):
    changes = Curator(env, Gateway([], env.store)).in_full(dry_run)
    return {(change.action, change.tool) for change in changes}


def results(env, *names):
    calls = [
        (env.tools.get(name), {"branch": branch}) for name in names for branch in ("Ashgate", "Millbrook")
    ]
    return [env.runner.call(*call).rows for call in calls]


@pytest.mark.parametrize(
    ("method", "total", "most"),
    [
        ("sql", "sum(r for _, r in _sales(data, branch))", "max(q for q, _ in _rows(data, shop=branch))"),
        ("frame", "_sales(data, branch).revenue.sum()", "_rows(data, shop=branch).quantity.max()"),
    ],
)
def test_a_repeated_helper_becomes_a_tool_that_the_others_call(nursery, method, total, most):
    sales = SALES.format(helper="_sales", name="branch", method=method)
    add(nursery, "takings", sales, total)
    add(nursery, "top_sale", SALES.format(helper="_rows", name="shop", method=method), most)
    add(nursery, "owners", sales, "len(_sales(data, branch))", "user")
    before = results(nursery, "takings", "top_sale")
    expected = {("added", "sales"), ("rewritten", "takings"), ("rewritten", "top_sale")}
    if method == "sql":
        assert curate(nursery, dry_run=True) == expected and nursery.tools.get("sales") is None
    assert curate(nursery) == expected
    assert results(nursery, "takings", "top_sale") == before and all(before)
    copies = {tool.name for tool in nursery.tools.all() if "SELECT" in tool.code}
    assert copies == {"sales", "owners"} and len(nursery.tools.versions("takings")) == 2
    assert nursery.tools.get("sales").parameters[0].column == "branch.name"
    if method == "sql":
        add(nursery, "later", sales, "min(_sales(data, branch))")
        assert curate(nursery) == {("rewritten", "later")}


def test_a_helper_that_runs_for_every_row_stays(nursery):
    rows = 'data.sql("SELECT quantity FROM sale, branch b WHERE b.id = branch_id AND name = :b", b=branch)'
    add(nursery, "bands", BAND, f"sorted({{_band(q) for (q,) in {rows}}})")
    add(nursery, "small", BAND, f"sum('small' in _band(q) for (q,) in {rows})")
    assert curate(nursery) == set()
