"""The default product from end to end: the embedded model, guided, in a real sandbox, by the command line.

Replies differ between processors, so this asks only what a sound run gives on any of them.
"""

import json
import re
from itertools import chain
from pathlib import Path

import evolve
from tests.campaign.garden import make_garden, query, run

# It takes the same path as the default model, in two thirds of the time and half of the download.
MODEL = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"
GUIDED = re.compile(r"(?s)```sql\n((?:SELECT|WITH)\b.+)\n```")


def test_explore_ask_and_export(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    garden = make_garden(tmp_path / "garden.sqlite")
    Path("few_probes.toml").write_text("[explorer]\nprobes = 60\n")

    explored = run(
        "explore", garden, "--model", MODEL, "--questions", 4, "--config", "few_probes.toml", "--json"
    )
    status = explored.json
    assert f"Loading {MODEL.removeprefix('local/')}" in explored.err
    assert status["questions"] == 4 and status["funnel"]["solved"] >= 1
    assert all(status["tokens_by_role"][role] > 0 for role in ("explore", "word", "solve"))

    answer = run("ask", "What is the price of the plant Peony?", "--mode", "slow", "--json").json
    assert (answer["rows"], answer["path"]) == ([[18.0]], "slow")
    assert answer["tokens"] > 0

    assert run("export", "--format", "messages", "--out", "out.jsonl").status == 0
    rows = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert rows and {(row["model"], row["outcome"]) for row in rows} == {(MODEL, "success")}
    with evolve.open() as workspace:
        answers = {question.id: question.rows for question in workspace.questions.list("kept")}
    for row in rows:
        # SQLite itself runs the model's last query, and must find the answer that was kept.
        *_, last = filter(None, (GUIDED.fullmatch(turn["content"]) for turn in row["messages"]))
        kept = set(chain(*answers[row["question_id"]]))
        assert kept and kept <= set(chain(*query(garden, last[1])))
