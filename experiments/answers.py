"""Runs a campaign on GeoQuery's database, and scores `ask` on people's questions."""

import json
import random
import statistics
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import evolve
from experiments.common import (
    Database,
    builtin_store,
    databases,
    empty_store,
    evaluate,
    opened,
    parser_for,
    save,
)

_UNANSWERABLE = Path(__file__).with_name("unanswerable.jsonl")
_TOKENS = 20_000
# With no store every question needs the model, which is slow.
_SAMPLE = 50


def summary(store: Path, database: Database, **options: Any) -> dict[str, Any]:
    with evolve.open(store) as workspace:
        scored, tools = evaluate(workspace, database.questions, **options), workspace.tools.list()
    answers, stored = scored["answers"], {tool.name for tool in tools}
    used = [{call["tool"] for call in answer["calls"]} for answer in answers]
    reusing = [answer for answer, names in zip(answers, used, strict=True) if names and names <= stored]
    reuse = {
        "from_stored_tools": len(reusing),
        "of_those_answered": sum(answer["status"] == "answered" for answer in reusing),
        "of_those_right": sum(answer["right"] for answer in reusing),
        "tools": len(stored),
        "tools_used": len(stored & set().union(*used)),
    }
    return {
        **{name: value for name, value in scored.items() if name not in ("answers", "f1")},
        "reuse": reuse,
    }


def explored(runs: Path, source: Path, model: str) -> tuple[Path, dict[str, Any]]:
    runs.mkdir(exist_ok=True)
    with evolve.open(store := runs / "answers.db") as workspace:
        status = workspace.explore(source, model=model, tokens=_TOKENS)
    return store, {name: status[name] for name in ("tokens", "tools_by_origin", "trajectories")}


def unanswerable(store: Path, model: str) -> dict[str, Any]:
    with evolve.open(store) as workspace:
        answers = list(workspace.ask_file(_UNANSWERABLE, model=model))
    splits = [json.loads(line)["split"] for line in _UNANSWERABLE.read_text(encoding="utf-8").splitlines()]
    answered = [
        (split, a.question) for split, a in zip(splits, answers, strict=True) if a.status == "answered"
    ]
    return {"questions": Counter(splits), "answered": answered}


def speed(store: Path, database: Database) -> dict[str, Any]:
    """Each question is new to the process. The time of embedding it alone is measured beside it."""
    first, *questions = [known.question for known in database.questions]
    beyond, whole, tokens = [], [], 0
    with evolve.open(store) as workspace, opened(store) as (_, bench):
        workspace.ask(first, mode="fast")
        for question in questions:
            start = time.perf_counter()
            bench.tools.embedder.model.encode([question])  # `embed` would remember it for `ask`.
            embedded = time.perf_counter()
            tokens += workspace.ask(question, mode="fast").tokens
            whole.append(time.perf_counter() - embedded)
            beyond.append(whole[-1] - (embedded - start))
    return {
        "tokens": tokens,
        "median_ms": round(1000 * statistics.median(whole), 1),
        "median_ms_beyond_embedding": round(1000 * statistics.median(beyond), 1),
    }


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("part", choices=["tuning", "test", "speed"], help="run `test` only to report")
    given = parser.parse_args()
    (database,) = databases(given.data / "geoquery", ["test"] if given.part == "test" else ["train", "dev"])
    model = given.model
    store, explored_with = explored(given.runs, database.path, model)
    rows: dict[str, Callable[[], Any]] = {
        "built-in probes, fast": lambda: summary(
            builtin_store(given.runs, database.path), database, mode="fast"
        ),
        "campaign, fast": lambda: summary(store, database, mode="fast"),
    }
    if given.part == "tuning":
        rows["unanswerable"] = lambda: unanswerable(store, model)
        rows["campaign"] = lambda: summary(store, database, model=model)
    if given.part == "test":
        sample = Database(database.path, random.Random(0).sample(database.questions, _SAMPLE))
        rows["campaign"] = lambda: summary(store, database, model=model)
        rows["campaign, sample"] = lambda: summary(store, sample, model=model)
        rows["no store, sample"] = lambda: summary(
            empty_store(given.runs / "empty.db", database.path), sample, mode="slow", model=model
        )
    if given.part == "speed":
        rows = {"campaign, fast": lambda: speed(store, database)}
    result = {"model": model, "store": explored_with}
    for name, measure in rows.items():
        result[name] = measure()
        save(f"answers_{given.part}", result)
        print(name, result[name], flush=True)


if __name__ == "__main__":
    main()
