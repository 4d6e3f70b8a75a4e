"""A capable model's analysis, and the check of its figures."""

import json
import random
import shutil

import pytest

from evolve.analysis.analyst import Analyst
from evolve.analysis.figures import unfounded
from evolve.analysis.findings import Findings
from evolve.models.protocol import Reply
from evolve.store.records import CampaignRecord, Note
from tests.campaign.garden import make_garden, query
from toolstore import Tool

CELLS = ["2031-04", "Route 66", 1234567.891, -42.5, 0.163, 12]
DEAREST = {"question": "What does the dearest plant cost?", "sql": "SELECT MAX(price) AS price FROM plant"}


@pytest.mark.parametrize(
    ("sentence", "missing"),
    [
        ("It took 1,234,567.89, or 1.2 million, in April 2031.", []),
        ("It fell by 42.5 on Route 66 in 2031-04, and 16% of 12 were late.", []),
        ("收入为123.5万。", []),
        ("It took 1,234,568.9 or 1.3m.", ["1,234,568.9", "1.3m"]),
        ("In 2031-05, 66% were late, 13 in all.", ["2031-05", "66%", "13"]),
    ],
)
def test_a_figure_must_be_in_a_result(sentence, missing):
    assert unfounded(sentence, CELLS) == missing


def test_any_rounding_of_a_cell_passes_and_its_neighbour_does_not():
    chance = random.Random(0)
    for _ in range(300):
        value, places = chance.uniform(5, 10 ** chance.randint(1, 8)), chance.randint(0, 3)
        assert not unfounded(f"It is {value:,.{places}f}.", [value])
        assert unfounded(f"It is {value + 2 * 10**-places:,.{places}f}.", [value])


@pytest.fixture
def env(open_env, tmp_path):
    env = open_env(make_garden(tmp_path / "garden.sqlite"))
    env.tools.save(Tool(name="any", code="def any(data): ...", description="Any", source=env.name))
    return env


def analysed(env, *moves):
    """Gives the analysis, and the last thing that the model was told before each of its moves."""
    task, told = Analyst(Findings(env), "openai/test", lambda _: None).analyse("prices", []), []
    (call,) = next(task)
    with pytest.raises(StopIteration) as end:
        for move in moves:
            told.append(call.messages[-1].content)
            (call,) = task.send([Reply(move if isinstance(move, str) else json.dumps(move), "stop", 0, 0, 0)])
    assert len(told) == len(moves)
    env.store.save(CampaignRecord(id="c", source=env.name, models=[], seed=0, analysis=end.value.value))
    return end.value.value, told


def test_errors_are_shown_to_the_model_and_only_the_tools_that_it_uses_are_kept(env):
    number = len(Findings(env).standard()) + 1
    broken = {"question": "What?", "sql": "SELECT weight FROM plant"}
    made_up = {"question": "How much?", "sql": "SELECT 99"}
    unused = {"question": "What does the cheapest plant cost?", "sql": "SELECT MIN(price) FROM plant"}
    _, told = analysed(
        env,
        "Let me think.",
        {"queries": [broken, made_up, DEAREST, unused]},
        {"summary": [{"text": "The dearest costs twice as much, at 19.", "results": [number]}]},
        {"summary": [{"text": "The dearest of 12 plants costs 18.", "results": [1, number]}]},
    )
    assert "prices" in told[0] and "not a JSON object" in told[1]
    assert "no such column" in told[2] and "constant" in told[2] and "has 19, twice" in told[3]
    (sentence,) = Findings(env).summary().sentences
    rows = [env.runner.call(env.tools.get(call.tool), call.arguments).rows for call in sentence.calls]
    assert rows == [[[12]], [[18]]] and len(env.tools.all(env.name)) == 3


def test_a_sentence_is_withheld_once_its_result_changes(env, open_env, tmp_path):
    number = len(Findings(env).standard()) + 1
    analysed(env, {"queries": [DEAREST]}, {"summary": [{"text": "It costs 18.", "results": [number]}]})
    (tmp_path / "later").mkdir()
    query(later := shutil.copy(tmp_path / "garden.sqlite", tmp_path / "later"), "UPDATE plant SET price = 20")
    findings = Findings(open_env(later, copy_of=env))
    assert (findings.summary().sentences, findings.summary().outdated) == ([], 1)
    assert findings.all()[0].rows == [[20]]


def test_the_model_is_told_the_owners_terms(env):
    term = "A bargain is a plant under 3 pounds."
    env.store.save(
        Note(id="term", source=env.name, kind="definition", title="bargain", text=term, author="user")
    )
    (call,) = next(Analyst(Findings(env), "openai/test", lambda _: None).analyse("", ["Bargains"]))
    assert term in call.messages[0].content and "Bargains" in call.messages[1].content


def test_a_model_that_never_finishes_is_stopped(env):
    analysis, _ = analysed(env, *[{"queries": [DEAREST]}] * 6)
    assert analysis is None
