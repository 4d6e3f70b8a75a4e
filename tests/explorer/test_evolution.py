import random

import pytest

from evolve.explorer.builtin import BuiltinProbes
from evolve.explorer.evolve import OPERATIONS, evolve, evolve_by_grammar
from evolve.explorer.explore import Explorer
from evolve.grammar.shapes import head_of, inner_of, operator_of, size
from evolve.matching.matcher import Matcher
from evolve.query.tree import Query
from evolve.solver.policies.choice import Policies
from evolve.store.records import Finding
from evolve.tools.maker import ToolMaker
from tests.explorer.test_probes import query_of, run
from tests.solver.scripted import Scripted, gateway, question_of, store_tool
from toolstore.records import filled


@pytest.fixture(scope="module")
def probes(probed_nursery):
    return BuiltinProbes(probed_nursery, ToolMaker(probed_nursery.runner))


@pytest.fixture(scope="module")
def parent(probed_nursery, probes):
    found = probes.find(
        query := query_of(probes.grammar, "branch list", "related region (name equals)"), {"region": "Varnby"}
    )
    text = filled(found.tool.description, found.arguments)
    return question_of(
        probed_nursery,
        text,
        finding=Finding(query=query.to_json()),
        arguments=found.arguments,
        rows=found.rows,
        depth=1,
    )


def leaves(conditions):
    return [leaf for each in conditions for leaf in leaves(inner_of(each)) or [operator_of(each)]]


def is_narrowed(old, new):
    return (head_of(new), new.where[:-1]) == (head_of(old), old.where)


DOES = {
    "constrain": lambda old, new: is_narrowed(old, new) and "equals" not in leaves(new.where[-1:]),
    "concretise": lambda old, new: is_narrowed(old, new) and "equals" in leaves(new.where[-1:]),
    "deepen": lambda old, new: new.where[:1] == old.where and (head_of(new) != "list" or len(new.where) > 1),
    "reason": lambda old, new: size(new.where) > size(old.where) or "equals" not in leaves(new.where),
    "complicate": lambda old, new: operator_of(new.where[0]) == "unrelated",
    "breadth": lambda old, new: head_of(new) == head_of(old) and new.where != old.where,
}


@pytest.mark.parametrize("operation", OPERATIONS)
def test_each_operation_gives_a_new_question_with_its_own_witness_and_lineage(
    probed_nursery, probes, parent, operation
):
    child = evolve_by_grammar(probed_nursery.catalog, probes, parent, operation, set(), random.Random(0))

    old, new = Query.from_json(parent.finding.query), Query.from_json(child.finding.query)
    assert DOES[operation](old, new), child.finding.statement
    assert (child.parent, child.operation) == (parent.id, operation)
    assert child.depth == (1 if operation == "breadth" else 2)
    assert child.witness == run(probed_nursery, new, child.arguments.values()) != parent.rows
    tool = child.finding.probe or probed_nursery.tools.get(child.tool)
    assert probed_nursery.runner.call(tool, child.arguments).rows == child.witness
    if operation in ("constrain", "concretise", "deepen", "complicate"):
        assert "Varnby" in child.finding.statement


def test_a_finding_is_not_evolved_again_once_its_probe_is_stored(open_env, nursery_path, parent):
    env = open_env(nursery_path)
    probes = BuiltinProbes(env, maker := ToolMaker(env.runner))
    first = evolve_by_grammar(env.catalog, probes, parent, "constrain", set(), random.Random(0))
    maker.admit(first.finding.probe, first.arguments, [first.finding.statement])

    second = evolve_by_grammar(
        env.catalog, probes, parent, "constrain", {first.finding.key}, random.Random(0)
    )

    assert second.finding.query != first.finding.query


HERBS = "How many plants are herbs?"
COUNT = "SELECT COUNT(*) FROM plant WHERE kind = 'herb'"


def evolved_by(env, text, query, operation="constrain"):
    tool = store_tool(env, "herbs", HERBS, COUNT)
    parent = question_of(env, HERBS, tool=tool.name, arguments={"kind": "herb"}, rows=[[3]])
    model = Scripted([f'Question: {text}\n```python\ndef answer(data):\n    return data.sql("{query}")\n```'])
    calls = gateway(env, model)
    policy = Policies(env, Matcher(env.catalog, env.tools)).query
    explorer = Explorer(policy, ToolMaker(env.runner), model.name, 0, 0)
    child = calls.run(evolve(explorer, parent, operation)).question("child", env.name, text)
    assert (child.parent, child.operation) == (parent.id, operation)
    assert all(
        part in model.prompts("evolve")[0]
        for part in (HERBS, env.catalog.prompts[f"explorer.operations.{operation}"])
    )
    return child


@pytest.mark.parametrize("operation", ["constrain", "breadth"])
def test_a_model_evolves_the_program_and_the_witness_is_computed_anew(nursery, operation):
    child = evolved_by(nursery, "How many herbs are taller than 20?", f"{COUNT} AND height > 20", operation)
    assert (child.status, child.witness, child.arguments) == ("open", [[1]], {"kind": "herb", "height": 20})
    assert child.depth == (operation != "breadth")


def test_a_question_whose_code_fails_is_rejected(nursery):
    child = evolved_by(nursery, "How many herbs are taller than 20?", f"{COUNT} AND size > 20")
    assert (child.status, child.stage) == ("rejected", "probe")


def test_a_child_whose_answer_happens_to_be_its_parents_stands(nursery):
    child = evolved_by(nursery, "How many herbs come before 9000?", f"{COUNT} AND id < 9000")
    assert (child.status, child.witness) == ("open", [[3]])


@pytest.mark.parametrize(
    ("text", "query", "reason"),
    [
        ("How many herbs?", f"{COUNT} AND name IS NOT NULL", "adds nothing"),
        ("How many herbs?", "SELECT nothing", "adds nothing"),
        ("Sorry, I cannot make this harder.", f"{COUNT} AND height > 20", "refusal"),
        ("What is it for?", f"{COUNT} AND height > 20", "stop words"),
        ("How many herbs, with one more condition?", f"{COUNT} AND height > 20", "instruction"),
    ],
)
def test_the_four_rules_eliminate(nursery, text, query, reason):
    child = evolved_by(nursery, text, query)
    assert (child.status, child.stage) == ("rejected", "elimination") and reason in child.reason
