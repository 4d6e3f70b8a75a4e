import pytest

from evolve.campaign.batch import Worker
from evolve.campaign.loop import work
from evolve.explorer.builtin import BuiltinProbes
from evolve.explorer.plan import Planner
from evolve.store.records import CampaignRecord, Question
from tests.solver.scripted import Scripted, gateway, give_up, solve_all

STRANGE = "Which splendid marvels lurk yonder?"


def worded(env, model):
    """A batch of one finding, which has no values for a wording to drop."""
    calls = gateway(env, model)
    campaign = CampaignRecord(id="c", source=env.name, models=[model.name], seed=0)
    worker = Worker(env, calls)
    probes = BuiltinProbes(env, worker.maker)
    units = Planner(env, probes, campaign, worker.history, worker.matcher.tools).plan(1, "none")
    (question,) = work(worker, campaign, units, quota=0).questions
    assert not question.arguments
    return question


@pytest.fixture
def env(open_env, nursery_path, probed_nursery):
    return open_env(nursery_path, copy_of=probed_nursery)


def test_a_weak_models_strange_wording_is_rejected_at_once(env):
    question = worded(env, Scripted(word=STRANGE, steerable=True))
    assert (question.status, question.stage) == ("rejected", "round_trip")


def test_a_strong_models_strange_wording_stands_or_falls_with_the_solver(env):
    model = Scripted([give_up(), give_up()], word=STRANGE)
    question = worded(env, model)
    assert question.status == "open"

    solve_all(env, [question], model)

    assert env.store.get(Question, question.id).stage == "vote"


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("Which marvels lurk in the database?", "Which marvels lurk?"),
        ("For each marvel, show where it lurks.", "For each marvel, show where it lurks."),
    ],
)
def test_padding_and_a_leading_clause_break_no_rule(env, said, kept):
    question = worded(env, Scripted(word=said, steerable=True))
    assert (question.text, question.stage) == (kept, "round_trip")
