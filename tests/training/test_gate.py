"""What replaces the old must win. The models are scripted, and so is the fitting of weights."""

import json
import re
from contextlib import contextmanager
from pathlib import Path

import pytest

import evolve
from evolve.models.trained import NOTE, Trained
from evolve.prompts import Prompts
from evolve.training import gate
from tests.campaign.garden import KEY, MODEL, run
from tests.models.endpoint import Endpoint

RULE = "Prefer the first stored tool."
DRAFT = """**profile:** You keep a {{ ledger }}.
instruction: Call a tool, or give up.
format: Replies
tools: Tools at hand
memory: Seen
goal: Question:"""


def test_a_win_must_be_clear():
    old = [True] * 20 + [False] * 20
    assert gate.compare([True] * 28 + [False] * 12, old).is_win
    for new in (old, [False] * 5 + [True] * 21 + [False] * 14, [False] * 40):
        assert not gate.compare(new, old).is_win
    assert gate.compare([True] * 50 + [False] * 50, [False] * 100).interval == pytest.approx(
        (0.4, 0.6), abs=0.011
    )


def first_tool(messages):
    """It calls the first tool that it is shown, if that takes no argument or a template lists one."""
    if found := re.search(r"Observation: (\[\[.*\]\])", messages[-1]["content"]):
        return f"Answer: {found[1]}"
    shown = re.search(r"(?m)^- (\w+)\((.*)\):", "\n".join(turn["content"] for turn in messages[:2]))
    if not shown or len(messages) > 2:
        return "Give up."
    values = re.findall(r"(?m)^(?:Values: |Seen )?('\w+')", messages[1]["content"])
    given = "".join(
        f"{name}={value}" for name, value in zip(re.findall(r"^\w+", shown[2]), values, strict=False)
    )
    return f"```python\n{shown[1]}({given})\n```" if given or not shown[2] else "Give up."


@pytest.fixture
def serve(monkeypatch, store):
    monkeypatch.setattr(gate, "HELD_OUT_SHARE", 0.5)
    Path("few.toml").write_text("[training]\nheld_out = 24\n\n[solver]\nsamples = 1\nwidth = 1\n")

    @contextmanager
    def serve(script):
        with Endpoint(script, key=KEY) as endpoint:
            monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
            yield endpoint

    return serve


@pytest.mark.parametrize("helps", [True, False])
def test_advice_is_adopted_only_if_it_wins(serve, helps):
    def script(messages):
        system = messages[0]["content"]
        if system == Prompts().text("training.advise.system"):
            return f"Rule: {RULE}"
        if system == Prompts().text("training.exemplify.system"):
            return "1"
        return first_tool(messages) if (RULE in system) == helps else "Give up."

    with serve(script) as endpoint:
        result = run("train", "prompt", "--config", "few.toml", "--json").json
        assert result["adopted"] == helps == (result["after"] > result["before"])
        assert result["advice"].startswith(RULE) and "For example" in result["advice"]
        run("ask", "Which plant is the oddest?", "--mode", "slow")
        assert (RULE in str(endpoint.requests[-1])) == helps


@pytest.mark.parametrize(("rating", "works", "kept"), [(9, True, True), (6, True, False), (9, False, False)])
def test_a_template_must_be_rated_well_and_work(serve, rating, works, kept):
    def script(messages):
        system = messages[0]["content"]
        if "profile: " in system:
            return DRAFT
        if "10" in system:
            return f"I would say {rating}."
        return first_tool(messages) if works or "ledger" not in system else "Give up."

    with serve(script):
        english, chinese = run("train", "templates", "--count", 2, "--config", "few.toml", "--json").json
    assert (english["rating"], english["kept"], chinese["language"]) == (rating, kept, "zh")
    done = run("export", "--out", "out", "--demonstrations", 1, "--template", english["name"])
    assert (done.status == 0) == kept
    assert not kept or "You keep a {{ ledger }}." in Path("out").read_text()


def test_each_round_trains_on_from_the_last_and_only_a_winner_answers(garden, tmp_path, monkeypatch):
    bases, taught, asked = [], [], []

    def tune(out, files, settings, seed, tell, source):
        bases.append(settings.base)
        taught.extend(json.loads(line) for line in files["supervised"].read_text().splitlines())
        note = Trained(id=out.name, template="brief", base=settings.base, stages={})
        (out / NOTE).write_text(note.model_dump_json())
        (out / "config.json").write_text("{}")
        return note

    def attempt(env, gateway, questions):
        asked.extend(question.text for question in questions)
        return [gateway.model(0).name.endswith("-2")] * len(questions)

    monkeypatch.setattr("evolve.workspace.training.tune", tune)
    monkeypatch.setattr(gate, "attempt", attempt)
    monkeypatch.setattr(gate, "HELD_OUT_SHARE", 0.3)
    config = tmp_path / "train.toml"
    config.write_text('[training]\nparts = ["model"]\ndemonstrations = 8\npairs = 0\nheld_out = 10\n')
    command = garden.explore(garden.fresh(tmp_path), "--questions", 18, "--train", "--config", config)
    updates = run(*command).json["updates"]
    assert [(each["round"], each["adopted"]) for each in updates] == [(1, False), (2, True), (3, False)]
    assert [f"local/{base}" for base in bases[1:]] == [each["made"] for each in updates[:2]]
    assert asked and not {row["question"] for row in taught} & set(asked)
    assert run(*command).json["updates"] == updates
    with evolve.open(tmp_path / "evolve.db") as workspace:
        assert workspace.resources.record(None).trained == updates[1]["made"]
        workspace.explore(garden.source, model="none")
        assert not workspace.resources.record(None).trained


def test_eval_scores_calls_and_compares_two_models(serve, store):
    with evolve.open(store) as workspace:
        # A composed query may speak for a tool that lists the same values.
        plain = [t for t in workspace.tools.list() if not (t.parameters or "What are" in t.description)][:8]
        bound = next(tool for tool in workspace.tools.list() if [p.type for p in tool.parameters] == ["str"])
        lines = [
            {
                "question": tool.examples[0].question,
                "answer": workspace.tools.call(tool.name, **tool.examples[0].arguments)["rows"],
                "reference_calls": [{"name": tool.name, "arguments": tool.examples[0].arguments}],
            }
            for tool in (*plain, bound, bound)
        ]
    lines[0]["reference_calls"][0]["name"] = "another"
    lines[-1]["reference_calls"][0]["arguments"] = {bound.parameters[0].name: "another"}
    Path("known.jsonl").write_text("\n".join(map(json.dumps, lines)))
    scores = run("eval", "known.jsonl", "--mode", "fast", "--against-store", store, "--json").json
    assert (scores["tools"], scores["arguments"]) == (0.9, 0.8)
    assert (scores["against"]["difference"], scores["against"]["interval"]) == (0, [0, 0])

    flags = ["eval", "known.jsonl", "--mode", "slow", "--config", "few.toml"]
    with serve(lambda _: "Give up."):
        assert run(*flags, "--model", "openai/weak", "--json").json["right"] == 0

    def by_model(messages):
        """The two models are asked one after the other."""
        return "Give up." if server.requests[-1]["model"] == "weak" else first_tool(messages)

    with serve(by_model) as server:
        against = run(*flags, "--model", MODEL, "--against-model", "openai/weak", "--json").json["against"]
    # The script can only call a tool that it is shown, and a capable model is shown no built-in query.
    assert (against["right"], against["wins"], against["difference"]) == (0, 2, 0.2)
    assert against["interval"][0] < 0.2 < against["interval"][1]
