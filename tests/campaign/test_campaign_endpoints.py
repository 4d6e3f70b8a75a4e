"""Whole commands against an endpoint that thinks aloud, refuses prompts, lacks the model or is retrained."""

import json
from pathlib import Path

import pytest

from tests.campaign.garden import MODEL, NOVEL, QUESTIONS, contents, query, run
from tests.models.endpoint import HttpReply, listing_of

FILTERED = HttpReply(400, {"error": {"message": "The prompt was filtered.", "code": "content_filter"}})
REASONING = "No.\n1. What is mulled over?\n```python\ndef mulled(data):\n    return 0\n```\nAnswer: mulled"


@pytest.fixture
def known():
    Path("known.jsonl").write_text(json.dumps({"question": NOVEL, "answer": 225}))
    return "known.jsonl"


def refusing(script, words):
    def reply(messages):
        if any(words in turn["content"] for turn in messages):
            raise FILTERED
        return script(messages)

    return reply


def test_reasoning_with_only_a_closing_mark_changes_nothing_but_the_tokens(
    garden, explored, endpoint, tmp_path
):
    endpoint.reply = lambda messages: f"{REASONING}\n</think>\n\n{garden.script(messages)}"
    done = run(*garden.explore(store := garden.fresh(tmp_path), "--questions", QUESTIONS)).json
    plain = explored.run.json
    assert [done[name] for name in ("questions", "tools", "trajectories")] == [
        plain[name] for name in ("questions", "tools", "trajectories")
    ]
    assert done["tokens"] > plain["tokens"] and "mulled" not in json.dumps(contents(store))


def test_one_refused_prompt_fails_its_question_alone_now_and_on_resume(garden, explored, endpoint, tmp_path):
    store = garden.fresh(tmp_path)
    ((first,),) = query(explored.store, "SELECT record FROM trajectories ORDER BY position LIMIT 1")
    asked = json.loads(first)["prompt"][-1]["content"].rpartition("Question: ")[2].partition("\n")[0]
    endpoint.reply = refusing(garden.script, f"Question: {asked}")
    done = run(*garden.explore(store, "--questions", QUESTIONS))
    assert done.json["trajectories"]["success"] >= QUESTIONS - 2 and "refused" in done.err
    endpoint.requests.clear()
    more = run(*garden.explore(store, "--questions", QUESTIONS + 3))
    assert more.json["trajectories"]["success"] > done.json["trajectories"]["success"]
    assert f"Question: {asked}" not in json.dumps(endpoint.requests)
    assert run("export", "--outcome", "all", "--out", "all.jsonl").status == 0
    exported = Path("all.jsonl").read_text()
    assert f"Question: {asked}" not in exported and "content filter" not in exported


def test_an_endpoint_that_refuses_every_prompt_ends_the_campaign_with_its_cause(garden, endpoint, tmp_path):
    command = garden.explore(garden.fresh(tmp_path), "--questions", QUESTIONS)
    endpoint.reply = refusing(garden.script, "")
    stopped = run(*command)
    assert stopped.status == 1 and "content filter" in stopped.err.splitlines()[-1]
    endpoint.reply = garden.script
    resumed = run(*command)
    assert resumed.json["trajectories"]["success"] == QUESTIONS and "plan: Plants" in resumed.err


def test_a_refused_question_leaves_the_others_of_its_file_answered(store, garden, endpoint):
    lines = [{"question": text} for text in ("Which plant is poisonous to cats?", NOVEL)]
    Path("asked.jsonl").write_text("\n".join(map(json.dumps, lines)))
    endpoint.reply = refusing(garden.script, "poisonous")
    refused, answered = run("ask", "--file", "asked.jsonl", "--mode", "slow", "--json").lines
    assert answered["rows"] == [[225]] and not refused["rows"] and "content filter" in json.dumps(refused)


def test_a_model_that_is_retrained_under_its_name_gets_its_own_score(store, endpoint, known):
    tokens = run("status", "--json").json["tokens"]
    command = ("eval", known, "--mode", "slow", "--model", MODEL, "--json")
    assert run(*command).json["accuracy"] == 1
    endpoint.reply = lambda _: "Give up."
    assert run(*command).json["accuracy"] == 0
    assert run("status", "--json").json["tokens"] == tokens > 0


@pytest.mark.parametrize(
    "command",
    [
        ["explore", "SOURCE", "--seed", "1"],
        ["ask", NOVEL, "--mode", "slow"],
        ["eval", "known.jsonl", "--mode", "slow"],
        ["train", "prompt"],
        ["train", "templates"],
    ],
    ids=lambda command: " ".join(command[:2]),
)
def test_no_command_sends_data_to_an_endpoint_that_lacks_the_model(store, garden, endpoint, known, command):
    endpoint.model, endpoint.listing = "other", listing_of("other")
    done = run(*(garden.source if part == "SOURCE" else part for part in command), "--model", MODEL)
    assert done.status == 1 and "has no model named test. It lists other." in done.err
    assert endpoint.requests == []
