"""Puts a seeded sample of InfiAgent-DABench's dev questions to `ask`, and scores them by its own rule.

An answer is right if it gives each labelled `@name[value]`. The same command resumes.
"""

import json
import math
import random
import re
from pathlib import Path

import evolve
from evolve.answering.answer import Answer
from experiments.common import parser_for
from experiments.no_model import Question, questions_by_source

SAMPLE, SEED = 30, 0


def is_right(sentence: str, labels: list[list[str]]) -> bool:
    given = {name: value.strip(" \"'") for name, value in re.findall(r"@(\w+)\[(.*?)\]", sentence)}
    return all(name in given and _same(given[name], value) for name, value in labels)


def _same(given: str, label: str) -> bool:
    try:
        return math.isclose(float(given), float(label), abs_tol=1e-6)
    except ValueError:
        return given == label


def answers(source: Path, asked: list[Question], runs: Path, model: str, config: Path | None) -> list[Answer]:
    """The source is explored with no model, so the figure is the solver's."""
    saved, file = runs / f"{source.stem}.jsonl", runs / f"{source.stem}-questions.jsonl"
    if not saved.exists():
        file.write_text("".join(json.dumps({"question": q["question"]}) + "\n" for q in asked), "utf-8")
        with evolve.open(runs / f"{source.stem}.db") as workspace:
            workspace.explore(source, model="none", config=config)
            given = list(workspace.ask_file(file, model=model, config=config))
        saved.write_text("".join(each.model_dump_json() + "\n" for each in given), "utf-8")
    return list(map(Answer.model_validate_json, saved.read_text("utf-8").splitlines()))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--config", type=Path, help="settings, in TOML")
    given = parser.parse_args()
    by_source = sorted(questions_by_source(given.data, "dabench/dev").items())
    drawn = random.Random(SEED).sample([q["id"] for _, asked in by_source for q in asked], SAMPLE)
    (runs := given.runs / "dabench").mkdir(parents=True, exist_ok=True)
    right = sure = sure_and_right = 0
    for source, every in by_source:
        asked = [each for each in every if each["id"] in drawn]
        found = answers(source, asked, runs, given.model, given.config) if asked else []
        for question, answer in zip(asked, found, strict=True):
            good, answered = is_right(answer.sentence, question["answer"]), answer.status == "answered"
            right, sure, sure_and_right = right + good, sure + answered, sure_and_right + (good and answered)
            if not good:
                print(
                    f"WRONG {question['id']} ({answer.status}): {answer.sentence} Known: {question['answer']}"
                )
    print(f"{given.model}: {right} of {SAMPLE} right. {sure} answered, {sure - sure_and_right} wrongly.")


if __name__ == "__main__":
    main()
