"""Whole studies, with a scripted model whose every reply is known."""

import json
from pathlib import Path

import pytest

import evolve
from experiments.study.__main__ import main
from experiments.study.design import Study
from tests.campaign.garden import MODEL
from tests.solver.freight import FREIGHT
from tests.sources.databases import make_database

STUDY = """
sets = ["freight"]
split = "dev"
arms = [
    { name = "schema", explorer = "raw", baseline = "schema" },
    { name = "joins", explorer = "raw", baseline = "schema", repairs = ["joins"], against = ["schema"] },
    { name = "vanna", explorer = "probes", baseline = "vanna" },
    { name = "given", explorer = "strong", model = "none" },
]
"""
QUERIES = {
    "How many trips are there?": ("SELECT COUNT(*) FROM trip", 4),
    "What wage was paid for the distance 40?": ("SELECT wage FROM trip WHERE distance = 40", 20),
}


@pytest.fixture
def study(tmp_path, endpoint):
    (folder := tmp_path / "data" / "freight").mkdir(parents=True)
    source = make_database(folder, "sqlite", FREIGHT)
    known = [
        {"id": f"freight-{text}", "source": source.name, "question": text, "split": "dev", "answer": [[cell]]}
        for text, (_, cell) in QUERIES.items()
    ]
    (folder / "questions.jsonl").write_text("\n".join(map(json.dumps, known)))
    Path("freight.toml").write_text(STUDY)
    Path("few.toml").write_text("[explorer]\nprobes = 20\n")
    prompts = []

    def reply(messages):
        prompts.append(messages)
        return f"```sql\n{QUERIES[messages[-1]['content']][0]};\n```"

    endpoint.reply = reply
    return source, prompts


def run(*flags):
    main(["data", "freight.toml", "--model", MODEL, "--config", "few.toml", *flags])


def test_a_study_scores_each_arm_in_pairs_and_resumes(study, capsys):
    source, prompts = study
    Path("given").mkdir()
    with evolve.open(f"given/{source.stem}.db") as workspace:
        workspace.explore(source, model="none", config="few.toml")

    run("--given", "given")
    table, asked = capsys.readouterr().out, len(prompts)
    run("--given", "given")

    assert "| schema | 2 | 1 | 50.0% |" in table and "| joins | 2 | 2 | 100.0% |" in table
    assert "+50.0 (0.0 to 100.0) over schema, on 2" in table
    assert next(line for line in table.splitlines() if "given" in line).endswith("| 100.0% | 0 |  |")
    assert {len(messages) for messages in prompts} == {2, 8}, "Vanna's method shows three examples"
    assert (capsys.readouterr().out, len(prompts)) == (table, asked)


@pytest.mark.parametrize("flags", [["--arms", "other"], ["--sources", "other"]])
def test_an_unknown_name_is_refused(study, flags, capsys):
    with pytest.raises(SystemExit):
        run(*flags)
    assert "called other" in capsys.readouterr().err


@pytest.mark.parametrize("file", sorted((Path(__file__).parents[2] / "experiments/studies").glob("*.toml")))
def test_the_studies_compare_only_arms_that_they_have(file):
    arms = Study.read(file).arms
    assert {other for arm in arms for other in arm.against} <= {arm.name for arm in arms}
