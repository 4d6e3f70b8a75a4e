"""A path's success follows ratings, corrections and retirements, and is the same wherever it is counted."""

import json
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

import evolve
from evolve.prompts.formats import FORMATS
from evolve.prompts.steps import FINISH, WRITE, Step
from evolve.store.records import Failure, Finding, Node, Question, Trajectory
from evolve.training.verdicts import Verdicts

ASKED, PARAPHRASE = "How many plants are on sale?", "What is the number of plants on sale?"


def node(parent, action, observation="", **arguments):
    step = Step(action=action, arguments=arguments)
    return Node(parent=parent, reply=FORMATS["code"].write(step), step=step, observation=observation)


def search(question):
    """Its first path finds 278 and is outvoted. Its second finds 300."""
    nodes = []
    for count, where in ((278, " WHERE price > 0"), (300, "")):
        code = f"def answer(data):\n    return data.sql('SELECT COUNT(*) FROM plant{where}')"
        nodes += [node(None, WRITE, f"[[{count}]]", code=code), node(len(nodes), FINISH, answer=f"{count}.")]
    nodes[1].fail(Failure.OUTVOTED, "Its result, [[278]], was outvoted.")
    nodes[1].verdict, nodes[3].verdict = "failure", "success"
    prompt = [{"role": "system", "content": "Answer."}, {"role": "user", "content": question.text}]
    return Trajectory(
        id=question.id, source=question.source, question=question.id, model="m", format="code", prompt=prompt,
        nodes=nodes,
    )  # fmt: skip


@pytest.fixture
def workspace(store):
    with evolve.open(store) as opened:
        for key, text in (("asked", ASKED), ("paraphrase", PARAPHRASE)):
            question = Question(
                id=key, source="garden", text=text, origin="model", status="kept", witness=[[300]],
                rows=[[300]], finding=Finding(key="on sale"),
            )  # fmt: skip
            opened.resources.store.save(question, search(question))
        yield opened


def rows_of(workspace, **selection):
    workspace.export("out.jsonl", **selection)
    return [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]


def taught(workspace):
    return {
        row["question"]: row["messages"][-1]["content"] for row in rows_of(workspace) if row["model"] == "m"
    }


def test_a_correction_holds_for_every_wording_until_it_is_taken_back(workspace):
    before = taught(workspace)
    assert before == {ASKED: "Answer: 300.", PARAPHRASE: "Answer: 300."}
    workspace.ratings.rate("asked", 1, correction=278)
    assert taught(workspace) == {ASKED: "Answer: 278.", PARAPHRASE: "Answer: 278."}
    pairs = [row for row in rows_of(workspace, format="dpo") if "on sale" in row["prompt"][-1]["content"]]
    assert ["price > 0" in row["chosen"][0]["content"] for row in pairs] == [True, True]
    workspace.ratings.rate("asked", 1, correction=277)
    assert taught(workspace) == {}
    workspace.ratings.rate("asked", 5)
    assert taught(workspace) == before


def test_a_correction_settles_an_answer_that_the_vote_left_open(workspace):
    store = workspace.resources.store
    search = store.get(Trajectory, "asked")
    for each in search.nodes:
        each.verdict, each.failure, each.cause = None, None, ""
    store.save(search, store.get(Question, "asked").reject("vote", "the searches and its witness differ"))
    assert ASKED not in taught(workspace)
    workspace.ratings.rate("asked", 1, correction=278)
    assert taught(workspace)[ASKED] == "Answer: 278."


def test_a_retired_tool_is_taught_nowhere_until_it_is_restored(workspace):
    question = next(q for q in workspace.questions.list("kept") if q.solved and q.tool)
    description = workspace.tools.get(question.tool).description

    def shown():
        positives = {row["positive"] for row in rows_of(workspace, format="retriever")}
        return question.id in {row["question_id"] for row in rows_of(workspace)}, description in positives

    workspace.tools.retire(question.tool)
    assert shown() == (False, False)
    workspace.tools.restore(question.tool)
    assert shown() == (True, True)


def test_status_the_report_and_the_exports_count_alike(workspace):
    unrated = workspace.status()["trajectories"]
    first, second, *_ = (q for q in workspace.questions.list("kept") if q.solved and q.tool)
    workspace.ratings.rate("asked", 1, correction=278)
    workspace.ratings.rate(first.id, 2)
    workspace.tools.retire(second.tool)
    counts = workspace.status()["trajectories"]
    assert counts["success"] <= unrated["success"] - 2
    page = BeautifulSoup(workspace.report().read_text(), "html.parser")
    totals = {each.dt.text: each.dd.text for each in page.select(".totals div")}
    resources, record = workspace.resources, workspace.resources.record(None)
    verdicts = Verdicts(resources.store, resources.tools(record), record)
    trees = list(map(verdicts.judge, resources.store.each(Trajectory)))
    for outcome, label in (("success", "Successful paths"), ("failure", "Failed paths")):
        assert counts[outcome] == int(totals[label]) == len(rows_of(workspace, outcome=outcome))
        assert counts[outcome] == sum(len(tree.leaves(outcome)) for tree in trees)
