"""Replays a frontier model's real replies on examples/roastery, so that no filter discards such work.

The recording holds each conversation's replies in order, under its job or its question.
"""

import json
import re
from pathlib import Path

import pytest

import evolve
from tests.campaign.garden import query
from tests.models.endpoint import Endpoint

ROASTERY = Path(__file__).parents[2] / "examples" / "roastery"
REPLIES = json.loads(Path(__file__).with_name("roastery_replies.json").read_text(encoding="utf-8"))
QUESTIONS = REPLIES.keys() - {"read", "plan", "cover"}
JOBS = {"The owner wrote:": "read", "Write no questions yet": "plan", "new questions on these": "cover"}


def replay(messages):
    asked, turn = messages[1]["content"], len(messages) // 2 - 1
    job = next((job for words, job in JOBS.items() if words in asked), "")
    replies = REPLIES.get(job or "".join(re.findall(r"(?m)^Question: (.*)", asked)[-1:]), [])
    return (
        replies[turn]
        if turn < len(replies) and "documents holds" not in messages[0]["content"]
        else "Give up."
    )


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    with (
        Endpoint(replay) as endpoint,
        evolve.open(tmp_path_factory.mktemp("roastery") / "store.db") as opened,
    ):
        config = {"models": {"openai/recorded": {"base_url": endpoint.url}}, "explorer": {"probes": 40}}
        sources = ROASTERY / "roastery.sqlite", ROASTERY / "glossary.md"
        opened.explore(*sources, model="openai/recorded", questions=16, today="2026-01-15", config=config)
        yield opened


def test_every_question_is_kept_with_the_models_own_tool(workspace):
    kept = [each for each in workspace.questions.list("kept", "roastery") if each.origin == "model"]
    assert {each.text for each in kept} == QUESTIONS and len(kept) == 15
    for question in kept:
        tool = workspace.tools.get(question.tool)
        assert f"def {tool.name}(" in REPLIES["cover"][0] and tool.description in REPLIES["cover"][0]
        assert question.answer in REPLIES[question.text][-1]


@pytest.mark.parametrize(
    ("question", "is_sure"),
    [
        ("What was our revenue in 2025?", True),
        ("What was our profit in 2025?", False),
        ("What were costs in 2025?", False),
        ("Who were our regulars in 2025?", True),
        ("What was the rate of regulars in 2025?", False),
    ],
)
def test_a_definition_is_not_sure_of_a_term_that_only_resembles_its_own(workspace, question, is_sure):
    assert (workspace.ask(question, mode="fast").status == "answered") == is_sure


def test_its_tools_answer_for_other_values_in_the_owners_terms(workspace):
    answer = workspace.ask("How many sales in 2024 were for at least 8 bags?", mode="fast")
    known = query(
        ROASTERY / "roastery.sqlite",
        "SELECT COUNT(*) FROM orders WHERE lower(trim(status)) = 'paid' AND customer_id <> 10 AND bags >= 8 "
        "AND strftime('%Y', placed_at, 'unixepoch') = '2024'",
    )
    assert (answer.status, answer.rows, answer.tokens) == ("answered", known, 0)
