"""Scores `ask` after a campaign on each kind of source, beside the same model with no store."""

import json
import math
import random
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import evolve
from evolve.prompts import Language
from experiments.common import (
    RESULTS,
    Database,
    Known,
    continued,
    databases,
    empty_store,
    evaluate,
    parser_for,
    save,
)


@dataclass(frozen=True)
class Trial:
    questions: int
    tokens: int
    """Of each campaign."""
    files: int = 0
    """How many are drawn, each with its own campaign. With 0, all are one source."""
    language: Language = "en"


TRIALS = {
    "wtq": Trial(36, 3_000, files=3),
    "dabench": Trial(12, 3_000, files=2),
    "squad": Trial(40, 5_000),
    "cmrc": Trial(16, 6_000, language="zh"),
    "ck25": Trial(25, 6_000),
}


def sample(folder: Path, trial: Trial) -> list[Database]:
    chance, found = random.Random(0), databases(folder, ["dev"])
    if trial.files:
        found = chance.sample(found, trial.files)
    elif len(found) > 1:
        found = [Database(found[0].path.parent, [q for each in found for q in each.questions])]
    everything = [question.id for each in found for question in each.questions]
    chosen = chance.sample(everything, min(trial.questions, len(everything)))
    return [Database(each.path, [q for q in each.questions if q.id in chosen]) for each in found]


def has_named_values(rows: list[list[Any]], known: Known) -> bool:
    """DABench labels names and values. The rows must hold each value, and no more than is asked."""
    cells = [cell for row in rows for cell in row]

    def is_there(value: str) -> bool:
        if not re.fullmatch(r"-?\d+(\.\d+)?", value):
            return value.casefold() in (str(cell).casefold() for cell in cells)
        half_a_digit = 0.5 * 10 ** -len(value.partition(".")[2])
        numbers = [cell for cell in cells if isinstance(cell, int | float)]
        return any(math.isclose(number, float(value), abs_tol=half_a_digit) for number in numbers)

    asked = len(set(re.findall(r"@(\w+)\[", known.question)))
    return len(cells) <= 2 * asked and all(is_there(str(value)) for _, value in known.answer or [])


def counted(store: Path, name: str, database: Database, **options: Any) -> Counter[str]:
    with evolve.open(store) as workspace:
        scored = evaluate(workspace, database.questions, **options)
    counts = Counter(f1=(scored["f1"] or 0) * scored["questions"], tokens=scored["tokens"])
    for answer, known in zip(scored["answers"], database.questions, strict=True):
        right = has_named_values(answer["rows"], known) if name == "dabench" else answer["right"]
        sure = answer["status"] == "answered"
        counts.update(questions=1, right=int(right), answered=int(sure), answered_right=int(sure and right))
    return counts


def run(data: Path, runs: Path, name: str, model: str) -> dict[str, Any]:
    trial, folder = TRIALS[name], runs / "sources"
    folder.mkdir(parents=True, exist_ok=True)
    rows = {row: Counter[str]() for row in ("campaign", "fast", "default", "no store")}
    for database in sample(data / name, trial):
        empty = empty_store(folder / f"{name}-{database.path.stem}.empty", database.path, trial.language)
        rows["no store"].update(counted(empty, name, database, mode="slow", model=model))
        with evolve.open(store := continued(empty)) as workspace:
            status = workspace.explore(
                database.path, model=model, tokens=trial.tokens, config={"explorer": {}}
            )
        rows["campaign"].update({key: status[key] for key in ("tokens", "questions", "tools")})
        rows["fast"].update(counted(store, name, database, mode="fast"))
        rows["default"].update(counted(store, name, database, model=model))
        print(name, database.path.name, json.dumps(rows), flush=True)
    return {"model": model, **rows}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--only", choices=TRIALS, nargs="+", default=list(TRIALS))
    given, recorded = parser.parse_args(), RESULTS / "sources.json"
    for name in given.only:
        result = run(given.data, given.runs, name, given.model)
        save("sources", {**(json.loads(recorded.read_bytes()) if recorded.exists() else {}), name: result})


if __name__ == "__main__":
    main()
