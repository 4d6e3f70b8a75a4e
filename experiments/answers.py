"""`ask` on GeoQuery's store: its restraint where there is no answer, its speed, and its reuse of tools."""

import json
import statistics
import time
from collections import Counter
from pathlib import Path
from typing import Any

import evolve
from experiments.common import Database, databases, evaluate, opened, parser_for, save
from experiments.study.design import Study
from experiments.study.stores import Stores

_UNANSWERABLE = Path(__file__).with_name("unanswerable.jsonl")
_STUDY = Path(__file__).with_name("studies") / "geoquery.toml"


def reuse(store: Path, database: Database) -> dict[str, Any]:
    with evolve.open(store) as workspace:
        answers = evaluate(workspace, database.questions, mode="fast")["answers"]
        stored = {tool.name for tool in workspace.tools.list()}
    used = [{call["tool"] for call in answer["calls"]} for answer in answers]
    reusing = [answer for answer, names in zip(answers, used, strict=True) if names and names <= stored]
    return {
        "questions": len(answers),
        "answered_by_stored_tools": sum(answer["status"] == "answered" for answer in reusing),
        "tools": len(stored),
        "tools_used": len(stored & set().union(*used)),
    }


def unanswerable(store: Path, model: str) -> dict[str, Any]:
    """A guided model can confirm only a guess with no doubts, so it is asked about no other."""
    with evolve.open(store) as workspace:
        answers = [
            workspace.ask(each.question, model=model) if each.rows and not each.doubts else each
            for each in list(workspace.ask_file(_UNANSWERABLE, mode="fast"))
        ]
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
    parser.add_argument("part", choices=["unanswerable", "speed", "reuse"])
    given, study = parser.parse_args(), Study.read(_STUDY)
    (database,) = databases(given.data / "geoquery", ["train", "dev"])
    store = Stores(study, [database.path], given.runs, given.model, {}).of(study.arms[0])
    if given.part == "unanswerable":
        result = unanswerable(store, given.model)
    else:
        result = (speed if given.part == "speed" else reuse)(store, database)
    save(f"answers_{given.part}", {"model": given.model, **result})
    print(result)


if __name__ == "__main__":
    main()
