"""Measures accuracy, precision and coverage with no model, on the dev questions of several data sets.

It uses only the public API, so that this one file also measures an earlier release. The same command resumes.
"""

import argparse
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import evolve

FIELD_SETS = {
    split: [f"{name}/{split}" for name in ("bird", "kaggledbqa", "defog", "databench")]
    for split in ("dev", "test")
}
SETS = (*FIELD_SETS["dev"], "spider/dev", "geoquery/dev", "geoquery/train")
_KEPT_OF_AN_ANSWER = ("question", "right", "status", "confidence", "sentence", "doubts")
_BANDS = (0, 0.2, 0.4, 0.6, 0.8, 0.9, math.inf)
_YES_OR_NO = {"true": "true", "yes": "true", "y": "true", "false": "false", "no": "false", "n": "false"}

Question = dict[str, Any]
Outcomes = dict[str, dict[str, Any]]
"""What became of each question, by its id."""


def questions_by_source(data: Path, name: str) -> dict[Path, list[Question]]:
    """The questions of a set such as `bird/dev`. Defog's evidence is part of its questions."""
    folder, split = name.split("/")
    found: dict[Path, list[Question]] = {}
    for line in (data / folder / "questions.jsonl").read_text(encoding="utf-8").splitlines():
        question = json.loads(line)
        if question["split"] == split:
            if folder == "defog" and question.get("evidence"):
                question["question"] += " " + question["evidence"]
            found.setdefault(data / folder / question["source"], []).append(question)
    return found


def explored(source: Path, stores: Path) -> Path:
    """A store with the built-in probes' tools for one source. One that is already there is used again."""
    store = stores / f"{source.parent.name}-{source.stem}.db"
    if not store.exists():
        stores.mkdir(parents=True, exist_ok=True)
        with evolve.open(partial := store.with_suffix(".partial")) as workspace:
            workspace.explore(source, model="none")
        partial.rename(store)
    return store


def answered(store: Path, questions: Sequence[Question], model: str = "none") -> Outcomes:
    with TemporaryDirectory() as folder, evolve.open(store) as workspace:
        file = Path(folder, "questions.jsonl")
        file.write_text("".join(json.dumps(question) + "\n" for question in questions), encoding="utf-8")
        answers = workspace.evaluate(file, model=model)["answers"]
    outcomes = {}
    for question, answer in zip(questions, answers, strict=True):
        if question["id"].startswith("databench"):
            answer["right"] = databench_cells(answer["rows"]) == databench_cells(question["answer"])
        outcomes[question["id"]] = {key: answer[key] for key in _KEPT_OF_AN_ANSWER}
    return outcomes


def databench_cells(rows: Iterable[Sequence[Any]]) -> list[str]:
    """DataBench's published rule cuts numbers to two decimals, ignores order, and takes yes for true."""

    def comparable(cell: Any) -> str:
        try:
            return str(math.trunc(round(float(str(cell)) * 100, 6)))
        except (ValueError, OverflowError):
            text = str(cell).strip().casefold()
            return _YES_OR_NO.get(text, text)

    return sorted(" | ".join(map(comparable, row)) for row in rows)


def measure(data: Path, name: str, stores: Path, out: Path) -> Outcomes:
    """Answers the questions of a set that `out` has no outcome for yet."""
    outcomes = _recorded(out, name)
    for source, questions in questions_by_source(data, name).items():
        if left := [question for question in questions if question["id"] not in outcomes]:
            outcomes |= answered(explored(source, stores), left)
            out.mkdir(parents=True, exist_ok=True)
            partial = out / "outcomes.partial"
            partial.write_text(json.dumps(outcomes, indent=1, ensure_ascii=False), encoding="utf-8")
            partial.replace(_file(out, name))
    return outcomes


def _file(out: Path, name: str) -> Path:
    return out / f"{name.replace('/', '-')}.json"


def _recorded(out: Path, name: str) -> Outcomes:
    return json.loads(_file(out, name).read_bytes()) if _file(out, name).exists() else {}


def table_row(title: str, sets: Sequence[Outcomes], earlier: Sequence[Outcomes] = ()) -> str:
    """Accuracy is the mean of the sets' accuracies. Precision and coverage pool their questions."""
    pooled = [outcome for outcomes in sets for outcome in outcomes.values()]
    sure = [outcome["right"] for outcome in pooled if outcome["status"] == "answered"]
    accuracy = fmean(fmean(outcome["right"] for outcome in outcomes.values()) for outcomes in sets)
    precision = f"{fmean(sure):.1%}" if sure else ""
    cells = [title, str(len(pooled)), f"{accuracy:.1%}", precision, f"{len(sure) / len(pooled):.1%}"]
    return f"| {' | '.join([*cells, gain(sets, earlier)] if earlier else cells)} |"


def calibration(sets: Sequence[Outcomes]) -> Iterator[str]:
    """A table of how often the answers in each band of confidence are right."""
    pooled = [outcome for outcomes in sets for outcome in outcomes.values() if outcome["confidence"]]
    yield "\n| Confidence | Answers | Their mean confidence | Right |\n|---|---|---|---|"
    for low, high in pairwise(_BANDS):
        if band := [each for each in pooled if low <= each["confidence"] < high]:
            means = (fmean(each[key] for each in band) for key in ("confidence", "right"))
            yield f"| From {low} | {len(band)} | {' | '.join(f'{mean:.0%}' for mean in means)} |"


def gain(sets: Sequence[Outcomes], earlier: Sequence[Outcomes]) -> str:
    """The gain in points of accuracy, with a 95% paired bootstrap interval."""
    if any(now.keys() != then.keys() for now, then in zip(sets, earlier, strict=True)):
        return "other questions"
    gains = [
        np.array([100 * (now[key]["right"] - then[key]["right"]) for key in now])
        for now, then in zip(sets, earlier, strict=True)
    ]
    chance = np.random.default_rng(0)
    draws = np.mean([chance.choice(each, (5_000, len(each))).mean(1) for each in gains], axis=0)
    low, high = np.percentile(draws, [2.5, 97.5])
    return f"{fmean(each.mean() for each in gains):+.1f} ({low:.1f} to {high:.1f})"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds geoquery, spider and the other sets")
    parser.add_argument("--sets", nargs="+", choices=[*SETS, *FIELD_SETS["test"]], default=SETS)
    parser.add_argument("--out", type=Path, default=Path("runs/no_model"), help="for each question's outcome")
    parser.add_argument("--stores", type=Path, help="explored stores to use again (default: OUT/stores)")
    parser.add_argument("--against", type=Path, help="the --out of an earlier run, to compare with")
    given = parser.parse_args(arguments)

    def show(title: str, names: Sequence[str]) -> None:
        earlier = [_recorded(given.against, name) for name in names] if given.against else []
        print(table_row(title, [found[name] for name in names], earlier), flush=True)

    headings = ["Set", "Questions", "Accuracy", "Precision", "Coverage", *(["Gain"] if given.against else [])]
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|", flush=True)
    found = {}
    for name in given.sets:
        found[name] = measure(given.data, name, given.stores or given.out / "stores", given.out)
        show(name, [name])
    for split, names in FIELD_SETS.items():
        if found.keys() >= set(names):
            show(f"The field sets, {split}", names)
            print(*calibration([found[name] for name in names]), sep="\n")


if __name__ == "__main__":
    main()
