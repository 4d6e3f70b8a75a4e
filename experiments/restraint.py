"""Counts the questions that are `answered` though GeoQuery's data cannot answer them."""

import json
from collections import Counter
from pathlib import Path

import evolve
from experiments.common import GEOQUERY, builtin_store, parser_for, save

_UNANSWERABLE = Path(__file__).with_name("unanswerable.jsonl")


def main() -> None:
    given = parser_for(__doc__).parse_args()
    store = builtin_store(given.runs, given.data / GEOQUERY)
    with evolve.open(store) as workspace:
        answers = list(workspace.ask_file(_UNANSWERABLE, model=given.model))
    splits = [json.loads(line)["split"] for line in _UNANSWERABLE.read_text(encoding="utf-8").splitlines()]
    answered = [
        (split, a.question) for split, a in zip(splits, answers, strict=True) if a.status == "answered"
    ]
    result = {"model": given.model, "questions": Counter(splits), "answered": answered}
    save("restraint", result)
    print(result)


if __name__ == "__main__":
    main()
