"""Runs a study from its settings file. The same command resumes it. `--arms` with no name only reports."""

import json
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path

from experiments.common import parser_for
from experiments.no_model import Outcomes, Question
from experiments.study.design import Study
from experiments.study.report import table
from experiments.study.running import run
from experiments.study.stores import Stores

# Enough to fill the embedded model's batch fairly, and few enough that a run cut short loses little.
_TOGETHER = 24


def main(arguments: Sequence[str] | None = None) -> None:
    parser = parser_for(__doc__)
    parser.add_argument("settings", type=Path, help="a file such as experiments/studies/knowledge.toml")
    parser.add_argument("--arms", nargs="*", help="only these")
    parser.add_argument("--split", help="in place of the file's")
    parser.add_argument("--sources", nargs="+", default=(), help="by their files' names, without the ending")
    parser.add_argument("--each", type=int, help="only the sample's first so many questions of each source")
    parser.add_argument("--tokens", type=int, help="of each embedded campaign, in place of the file's")
    parser.add_argument("--given", type=Path, help="a folder of SOURCE.db that a strong model has explored")
    parser.add_argument("--strong", help="the strong model's name, for the arms in which it answers")
    parser.add_argument("--config", type=Path, help="Evolve's settings, as for a model's address")
    parser.add_argument("--out", type=Path, help="for each answer's outcome (default: in the runs folder)")
    given = parser.parse_args(arguments)
    study = Study.read(given.settings)
    study.split, study.tokens = given.split or study.split, given.tokens or study.tokens
    try:
        arms, whole = study.chosen(given.arms), study.sample(given.data, given.sources)
    except ValueError as error:
        parser.error(str(error))
    if not given.strong and any(arm.model == "strong" for arm in arms):
        parser.error("name the strong model with --strong, or leave its arms out with --arms")
    sample = {source: questions[: given.each] for source, questions in whole.items()}
    config = tomllib.loads(given.config.read_text(encoding="utf-8")) if given.config else {}
    models = {"none": "none", "embedded": given.model, "strong": given.strong}
    out = given.out or given.runs / f"{given.settings.stem}-{study.split}.jsonl"
    out.parent.mkdir(parents=True, exist_ok=True)

    def outcomes() -> dict[str, Outcomes]:
        """Those of this sample and these models."""
        ids = {question["id"] for questions in sample.values() for question in questions}
        lines = out.read_text(encoding="utf-8").splitlines() if out.exists() else []
        kept = [each for each in map(json.loads, lines) if each["id"] in ids]
        return {
            arm.name: {
                e["id"]: e for e in kept if e["arm"] == arm.name and models[arm.model] in (e["model"], None)
            }
            for arm in study.arms
        }

    with Stores(study, given.runs / "study", given.model, config, given.given) as stores:
        for source, questions in _batches(sample):
            for arm in arms:
                done = outcomes()[arm.name]
                if left := [question for question in questions if question["id"] not in done]:
                    found = run(stores.of(arm.explorer, source), arm, models[arm.model], left, config)
                    with out.open("a", encoding="utf-8") as file:
                        file.writelines(json.dumps(each, ensure_ascii=False) + "\n" for each in found)
    print(f"{', '.join(study.sets)}: {study.split} questions, seed {study.seed}; {given.model}\n")
    print(table(study.arms, outcomes()))


def _batches(sample: dict[Path, list[Question]]) -> Iterator[tuple[Path, list[Question]]]:
    """The sources take turns, and every arm answers a batch, so a run that is cut short has fair pairs."""
    counts = {source: -(-len(questions) // _TOGETHER) for source, questions in sample.items()}
    for turn in range(max(counts.values(), default=0)):
        for source, questions in sample.items():
            if turn < counts[source]:
                yield source, questions[turn :: counts[source]]


if __name__ == "__main__":
    main()
