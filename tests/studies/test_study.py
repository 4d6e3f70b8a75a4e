"""A whole study, with a scripted model whose every reply is known."""

import json
import shutil
from pathlib import Path

import pytest

from experiments.study.__main__ import main
from experiments.study.design import Study
from experiments.study.report import figures
from tests.campaign.garden import MODEL, NOVEL, query

COUNT = "How many plants are there?"
STUDY = """
data_set = "garden"
splits = ["dev"]
tokens = 30_000
answer_tokens = 100_000
arms = [
    { name = "whole", curve = true },
    { name = "probes", budget = 0, mode = "fast", curve = true },
    { name = "unwitnessed", without = ["curation", "evolution", "witness"], mode = "fast" },
    { name = "sql", baseline = "sql" },
    { name = "vote", baseline = "vote" },
    { name = "examples", baseline = "examples" },
    { name = "agent", baseline = "code_agent", questions = 1 },
]
"""
QUERIES = {COUNT: "SELECT COUNT(*) FROM plant", NOVEL: "SELECT height * height FROM plant WHERE id = 5"}


def with_baselines(script):
    """Its first query for the novel question fails, and is mended when it is shown the error."""

    def reply(messages):
        system, said = messages[0]["content"], " ".join(m["content"] for m in messages[1:])
        question = NOVEL if NOVEL in said else COUNT
        if "final_answer" in system:
            # It answers only once its code has shown that it cannot see this file.
            first = f"import os\nprint(os.path.exists({__file__!r}))\nq = {QUERIES[question]!r}"
            return "<code>final_answer(sql(q))</code>" if "logs:\nFalse" in said else f"<code>{first}</code>"
        if system.startswith("CREATE TABLE"):
            return (
                f"```sql\n{QUERIES[question] if question == COUNT or 'Error:' in said else 'SELECT x'};\n```"
            )
        return script(messages)

    return reply


def test_a_study_scores_each_arm_and_resumes(garden, endpoint, tmp_path):
    (folder := tmp_path / "data" / "garden").mkdir(parents=True)
    shutil.copy(garden.source, folder)
    known = [
        {"id": text, "source": "garden.sqlite", "question": text, "split": "dev", "answer": answer}
        for text, answer in {COUNT: 12, NOVEL: 225}.items()
    ]
    (folder / "questions.jsonl").write_text("\n".join(map(json.dumps, known)))
    Path("garden.toml").write_text(STUDY)
    endpoint.reply = with_baselines(garden.script)
    command = ["data", "garden.toml", "--model", MODEL, "--out", "out", "--config", str(garden.config)]

    main(command)

    arms = json.loads(Path("out/garden-openai-test.json").read_text())["arms"]
    right = {name: sum(a["right"] for a in arm["answers"].values()) for name, arm in arms.items()}
    assert right == {
        "whole": 2,
        "probes": 1,
        "unwitnessed": 1,
        "sql": 1,
        "vote": 2,
        "examples": 1,
        "agent": 1,
    }
    assert arms["sql"]["figures"]["accuracy"] == [0.5, 0.0945, 0.9055]
    assert arms["sql"]["figures"]["first_arm_leads_by"][0] == 0.5
    assert arms["probes"]["campaigns"]["tokens"] == 0 < arms["whole"]["campaigns"]["tokens"] <= 30_000
    witnessed = (
        "SELECT COUNT(*) FROM questions WHERE record ->> 'attempt' NOTNULL AND record ->> 'witness' NOTNULL"
    )
    whole, ablated = sorted(Path("runs").glob("studies/*/*-30000-*.db"), key=lambda path: len(path.name))
    assert query(ablated, witnessed) == [[0]] != query(whole, witnessed)
    assert "Campaigns' tokens" in Path("out/garden-openai-test.svg").read_text()

    table, endpoint.requests[:] = Path("out/garden-openai-test.md").read_text(), []
    main([*command, "--only", "whole", "vote"])
    assert Path("out/garden-openai-test.md").read_text() == table
    # The campaign is not run again. An endpoint's answers are asked for anew, as its weights may be others.
    prompts = [str(request["messages"]) for request in endpoint.requests]
    assert prompts and all(NOVEL in prompt or COUNT in prompt for prompt in prompts)


@pytest.mark.parametrize(
    "file", sorted(Path(__file__).parents[2].glob("experiments/studies/*.toml")), ids=lambda f: f.stem
)
def test_each_settings_file_names_its_arms_once(file):
    names = [arm.name for arm in Study.read(file).arms]
    assert len(set(names)) == len(names) > 1


def test_the_surest_half_is_chosen_by_confidence_alone():
    outcomes = [(0.1, True), (0.9, True), (0.2, True), (0.5, False)]
    answers = {
        str(at): {"right": right, "status": "unsure", "confidence": confidence, "tokens": 0}
        for at, (confidence, right) in enumerate(outcomes)
    }
    assert figures(answers, answers)["surest_half"][0] == 0.5
    unranked = {key: {**answer, "confidence": 0} for key, answer in answers.items()}
    assert figures(unranked, unranked)["surest_half"] is None
