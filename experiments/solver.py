"""Compares ways to search, on one sample of people's questions, with the same cap on tokens.

The solver has the tools of the built-in probes to look at, and no witness: it stops at the first result in
which it sees no fault. Rows share their first tries through the store's cache of calls.
"""

import random
from typing import Any

import numpy as np

import evolve
from evolve.training.gate import compare
from experiments.common import Database, builtin_store, databases, evaluate, parser_for, save

_EACH_BENCHMARK = 50
_CAP = {"tokens": 800, "steps": 4, "debug": False, "reflect": False, "plan": "none"}
_BASELINE = "single try"
METHODS: dict[str, dict[str, Any]] = {
    _BASELINE: {"steps": 1},
    "plain retries": {"width": 4, "depth": 1, "siblings": False},
    "ReAct": {"width": 1},
    "DFSDT": {"width": 2, "depth": 2},
    "DFSDT, debugging": {"width": 2, "depth": 2, "debug": True},
    "DFSDT, reflection": {"width": 2, "depth": 2, "reflect": True},
    "DFSDT, debugging, reflection": {"width": 2, "depth": 2, "debug": True, "reflect": True},
    "DFSDT, plan then tools": {"width": 2, "depth": 2, "plan": "plan_first"},
    "DFSDT, tools then plan": {"width": 2, "depth": 2, "plan": "tools_first"},
}


def sampled(found: list[Database]) -> list[Database]:
    everything = [question.id for database in found for question in database.questions]
    chosen = set(random.Random(0).sample(everything, _EACH_BENCHMARK))
    samples = [Database(each.path, [q for q in each.questions if q.id in chosen]) for each in found]
    return [sample for sample in samples if sample.questions]


def paired_interval(right: list[bool], baseline: list[bool]) -> list[int]:
    """The 95% bootstrap interval of the difference, in questions."""
    return [round(bound * len(right)) for bound in compare(right, baseline).interval]


def main() -> None:
    given = parser_for(__doc__).parse_args()
    samples = [
        *sampled(databases(given.data / "geoquery", ["train", "dev"])),
        *sampled(databases(given.data / "spider", ["dev"])),
    ]
    answers: dict[str, list[dict[str, Any]]] = {method: [] for method in METHODS}
    for sample in samples:
        with evolve.open(builtin_store(given.runs, sample.path)) as workspace:
            for method, settings in METHODS.items():
                config = {"solver": {**_CAP, **settings}}
                scored = evaluate(workspace, sample.questions, mode="slow", model=given.model, config=config)
                answers[method] += scored["answers"]
                print(sample.path.stem, method, scored["right"], "of", scored["questions"], flush=True)
    right = {method: [answer["right"] for answer in each] for method, each in answers.items()}
    rows = {
        method: {
            "right": sum(right[method]),
            "over_a_single_try": paired_interval(right[method], right[_BASELINE]),
            "over_plain_retries": paired_interval(right[method], right["plain retries"]),
            "tokens_a_question": round(np.mean([answer["tokens"] for answer in answers[method]])),
        }
        for method in METHODS
    }
    save("solver", {"model": given.model, "questions": len(right[_BASELINE]), "methods": rows})


if __name__ == "__main__":
    main()
