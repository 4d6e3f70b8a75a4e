"""Trains a small model on what a GeoQuery campaign exports, and asks it people's questions.

The fast path is off: the model reads four retrieved tools, and writes its call with no pattern to hold it.
"""

import json
import shutil
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

import evolve
from evolve.answers import same_rows
from evolve.matching.matcher import Matcher
from evolve.models.trained import trained
from evolve.settings import TrainingSettings
from evolve.solver.policies.choice import Policies
from evolve.training.gate import compare
from experiments.common import Database, builtin_store, databases, evaluate, opened, parser_for, save

_TOKENS = 9_000
_TRAINING = {"parts": ["model"], "demonstrations": 300, "pairs": 0, "held_out": 24, "templates": ["brief"]}
FORMATS = ["code", "react", "xml"]
_UNSEEN = "toolllama"


def first_retrieved(store: Path, database: Database) -> list[bool]:
    """The first of the tools that the model is shown, with the arguments that the matcher binds."""
    with opened(store) as (_, env):
        policy = Policies(env, Matcher(env.catalog, env.tools)).for_template("brief")
        found = [env.runner.call(*policy.tools([known.question], "")[0]).rows for known in database.questions]
    return [
        any(same_rows(rows, each, known.ordered) for each in [known.answer or [], *known.alternatives])
        for rows, known in zip(found, database.questions, strict=True)
    ]


def chosen_by(store: Path, database: Database, model: str, form: str = "code") -> list[bool]:
    config = {
        "solver": {"template": "brief", "format": form, "steps": 2},
        "sampling": {"solve": {"max_tokens": 80}},
    }
    with evolve.open(store) as workspace:
        scored = evaluate(workspace, database.questions, mode="slow", model=model, config=config)
    return [answer["right"] for answer in scored["answers"]]


def prepared(description: str | None, store_name: str) -> tuple[Namespace, Database, Path]:
    """The command line, the questions that it chooses, and a copy of the built-in store to work in."""
    parser = parser_for(description)
    parser.add_argument("part", choices=["dev", "test"], help="run `test` only to report")
    given = parser.parse_args()
    (database,) = databases(given.data / "geoquery", [given.part])
    store = given.runs / store_name
    if not store.exists():
        shutil.copy(builtin_store(given.runs, database.path), store)
    return given, database, store


def main() -> None:
    given, database, store = prepared(__doc__, "learning.db")
    with evolve.open(store) as workspace:
        config = {"training": {**_TRAINING, "formats": FORMATS}}
        status = workspace.explore(
            database.path, model=given.model, tokens=_TOKENS, train=True, config=config,
            progress=lambda progress: progress.news and print(*progress.news, sep="\n", flush=True),
        )  # fmt: skip
    models = [update["made"] for update in status["updates"]]
    notes = [trained(model) for model in models]
    result: dict[str, Any] = {
        "campaign": {
            "model": given.model,
            "tokens": status["tokens"],
            "trajectories": status["trajectories"],
        },
        "rounds": [
            {**{k: v for k, v in update.items() if k != "made"}, "training": note and note.stages}
            for update, note in zip(status["updates"], notes, strict=True)
        ],
        "questions": len(database.questions),
    }

    def record(name: str, right: list[bool], against: list[bool] | None = None) -> list[bool]:
        result[name] = {"right": sum(right), **(asdict(compare(right, against)) if against else {})}
        save(f"learning_{given.part}", result)
        print(name, json.dumps(result[name]), flush=True)
        return right

    last = record(f"round {len(models)}", chosen_by(store, database, models[-1]))
    record("first retrieved tool", first_retrieved(store, database), last)
    record("untrained", chosen_by(store, database, f"local/{TrainingSettings().base}"), last)
    for number, model in enumerate(models[:-1], 1):
        record(f"round {number}", chosen_by(store, database, model), last)
    record(f"unseen format, {_UNSEEN}", chosen_by(store, database, models[-1], _UNSEEN), last)


if __name__ == "__main__":
    main()
