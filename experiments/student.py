"""Trains a small student on a campaign's exports, and asks it people's questions with the fast path off.

It is set beside the same student trained on built-in demonstrations alone, and beside an untrained larger
model. All answer from one store, so they have the same knowledge and tools. The same command resumes.
"""

import json
import shutil
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

import evolve
from evolve.store.records import Question, Trajectory
from evolve.training.gate import HELD_OUT_SHARE, compare
from experiments.common import Known, databases, evaluate, parser_for

# Each arm, and the one that it is compared with.
ARMS = {
    "untrained": None,
    "student": "untrained",
    "built-in student": "student",
    "ask": None,
    "ask with the student": "ask",
}


def without_campaigns(store: Path, copy: Path) -> Path:
    """The same knowledge and built-in tools, with no question, search or tool of a model's."""
    with evolve.open(shutil.copy(store, copy)) as workspace:
        records = workspace.resources.store
        for kind in (Question, Trajectory):
            for each in records.all(kind):
                records.remove(kind, each.id)
        for tool in workspace.tools.list():
            if tool.made_by in ("model", "drill"):
                workspace.tools.retire(tool.name)
    return copy


def trained_on(store: Path, folder: Path, given: Namespace, built_in: bool = False) -> dict[str, Any]:
    """The gate's families are left out, so that `experiments.grpo` can go on from this model."""
    if not (rows := folder.with_suffix(".jsonl")).exists():
        with evolve.open(without_campaigns(store, folder.with_suffix(".db")) if built_in else store) as own:
            own.export(
                rows, templates=["student"], demonstrations=given.demonstrations, demonstration_share=1,
                validation=HELD_OUT_SHARE,
            )  # fmt: skip
    with evolve.open(store) as workspace:
        config = {"training": {"minutes": given.minutes, "epochs": 3, "rate": given.rate}}
        return workspace.train(data=rows, out=folder, base=given.base, config=config, progress=print)


def run_arm(name: str, store: Path, questions: list[Known], given: Namespace) -> dict[str, Any]:
    made, models = {}, [given.model]
    if "student" in name:
        built_in = name.startswith("built-in")
        made = trained_on(store, store.with_name("built-in" if built_in else "student"), given, built_in)
        models = [given.model, made["model"]] if name.startswith("ask") else [made["model"]]
    with evolve.open(store) as workspace:
        scored = evaluate(
            workspace, questions, mode="auto" if name.startswith("ask") else "slow", model=models
        )
    right = [answer["right"] for answer in scored["answers"]]
    return {"right": right, "tokens": scored["tokens"], "training": made.get("stages")}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("store", type=Path, help="a campaign on one database of the set. It is copied")
    parser.add_argument("part", choices=["dev", "test"], help="run `test` only to report")
    parser.add_argument("--set", default="bird")
    parser.add_argument("--base", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--minutes", type=float, default=90, help="of training, for each student")
    parser.add_argument("--demonstrations", type=int, default=3_000)
    parser.add_argument("--rate", type=float, default=1.5e-3, help="of learning")
    parser.add_argument("--questions", type=int, help="ask only the first few")
    parser.add_argument("--arm", action="append", choices=list(ARMS), help="by default, all")
    given = parser.parse_args()
    folder = given.runs / f"student-{given.store.stem}"
    folder.mkdir(parents=True, exist_ok=True)
    if not (store := folder / "campaign.db").exists():
        Path(shutil.copy(given.store, folder / "copying")).rename(store)
    with evolve.open(store) as workspace:
        source = Path(workspace.resources.record(None).location).name
    found = [each for each in databases(given.data / given.set, [given.part]) if each.path.name == source]
    if not found:
        parser.error(f"{given.set} has no {given.part} questions about {source}")
    questions, results = found[0].questions[: given.questions], dict[str, Any]()
    for name, rival in ARMS.items():
        file = folder / f"{given.part}-{len(questions)}-{name.replace(' ', '-')}.json"
        if not file.exists() and name in (given.arm or ARMS):
            file.write_text(json.dumps(run_arm(name, store, questions, given)), encoding="utf-8")
        if file.exists():
            own = results[name] = json.loads(file.read_text(encoding="utf-8"))
            gain = (
                {"against": rival, **asdict(compare(own["right"], results[rival]["right"]))}
                if rival in results
                else {}
            )
            print(json.dumps({"arm": name, **own, "right": sum(own["right"]), "of": len(questions), **gain}))


if __name__ == "__main__":
    main()
