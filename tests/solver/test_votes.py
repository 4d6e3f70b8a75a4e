import pytest

from evolve.store.records import Trajectory
from tests.solver.scripted import Scripted, finish, give_up, solve, sql, write

HERBS = "How many plants are herbs?"
SHORT = [sql("SELECT COUNT(*) FROM plant WHERE kind = 'herb'"), finish("There are three.")]
LONG = [
    write("""def answer(data):
    kinds = [kind for (kind,) in data.sql("SELECT kind FROM plant")]
    return {"herbs": float(sum(kind == "herb" for kind in kinds))}["herbs"]"""),
    finish("3 are."),
]
WRONG = [sql("SELECT COUNT(height) FROM plant WHERE kind = 'herb'"), finish("There are 2.")]
EMPTY = [sql("SELECT id FROM plant WHERE kind = 'Herb'"), finish("None."), give_up()]
ERROR = [sql("SELECT COUNT(*) FROM herbs"), finish("None."), give_up()]


def models(*scripts, **by_role):
    return [Scripted(script, f"model {number}", **by_role) for number, script in enumerate(scripts)]


def test_models_agree_by_value_and_the_shortest_program_becomes_the_tool(nursery):
    question, _ = solve(nursery, HERBS, None, *models(LONG, WRONG, SHORT, LONG))

    assert (question.status, question.rows, question.witness) == ("kept", [[3]], None)
    verdicts = [(each.model, each.nodes[-1].verdict) for each in nursery.store.all(Trajectory)]
    assert verdicts == [(f"model {n}", "failure" if n == 1 else "success") for n in range(4)]
    tool = nursery.tools.get(question.tool)
    assert tool.origin == "model 2"
    # Three searches and four judges are for it.
    assert (tool.evidence.votes_for, tool.evidence.votes_against) == (7, 1)


def test_samples_of_one_model_differ_and_vote(nursery):
    model = Scripted([SHORT[0], LONG[0], SHORT[0], *[SHORT[1]] * 3])

    question, outcome = solve(nursery, HERBS, None, model)

    assert len({(request.seed, request.sampling.temperature) for request in model.batches[0]}) == 3
    # Three searches and the judge are for it.
    assert (question.status, outcome.evidence.votes_for) == ("kept", 4)


@pytest.mark.parametrize(
    ("scripts", "kept"),
    [
        ([SHORT, LONG, WRONG], False),
        ([SHORT, LONG, SHORT, WRONG, WRONG], False),
        ([SHORT] * 5 + [WRONG] * 2, True),
        ([SHORT, LONG, SHORT, EMPTY, EMPTY, ERROR], True),
        ([EMPTY] * 3, False),
        ([ERROR] * 3, False),
    ],
    ids=["2 to 1", "3 to 2", "5 to 2", "failures do not vote", "all empty", "all errors"],
)
def test_with_no_witness_only_a_strong_vote_keeps_a_question(nursery, scripts, kept):
    question, _ = solve(nursery, HERBS, None, *models(*scripts))

    assert (question.status, question.stage) == (("kept", None) if kept else ("rejected", "vote"))
    assert len(nursery.tools.all()) == kept


def test_the_owners_witness_outvotes_a_majority(nursery):
    question, outcome = solve(nursery, HERBS, [[3]], *models(*[[*WRONG, give_up()]] * 2, LONG))

    assert (outcome.evidence.votes_for, outcome.evidence.votes_against) == (1, 2)
    assert nursery.runner.call(
        nursery.tools.get(question.tool), dict.fromkeys(question.arguments, "shrub")
    ).rows == [[5]]


@pytest.mark.parametrize(("witness", "status"), [(None, "rejected"), ([[3]], "kept")])
def test_judges_can_overturn_a_vote_and_are_not_asked_about_a_witness(nursery, witness, status):
    judges = models(SHORT, SHORT, SHORT, judge="<think>Yes, or rather...</think> **No.**")

    question, _ = solve(nursery, HERBS, witness, *judges)

    assert (question.status, bool(judges[2].prompts("judge"))) == (status, witness is None)
    assert all(part in each for each in judges[2].prompts("judge") for part in (HERBS, "'herb'", "[[3]]"))


def test_a_model_that_has_looked_and_given_up_is_not_asked_again(nursery):
    model = Scripted([SHORT[0], give_up()])
    question, _ = solve(nursery, HERBS, [[4]], model, origin="model")
    assert (question.stage, len(model.requests())) == ("vote", 2)


def test_a_models_own_probe_is_rejected_unless_the_solver_reaches_its_result(nursery):
    question, _ = solve(nursery, HERBS, [[4]], Scripted([give_up()] * 2), origin="model")
    assert (question.status, question.stage, nursery.tools.all()) == ("rejected", "vote", [])
