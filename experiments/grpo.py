"""Runs GRPO on a store's tasks, and gives the reward on held-out families before and after.

Start from a model that was taught the template `student`, with the gate's families left out, as
`experiments.student` and `evolve train` do. The same command resumes.
"""

import argparse
import json
from pathlib import Path

import evolve
from evolve.files import write_lines
from evolve.prompts.templates import STUDENT
from evolve.settings import TrainingSettings
from evolve.training.gate import HELD_OUT_SHARE
from evolve.training.tuning.plan import HELD_OUT
from evolve.training.tuning.running import tune, work_folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("base", type=Path, help="the trained model's folder")
    parser.add_argument("--out", type=Path, default=Path("runs/grpo"))
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--accumulate", type=int, default=2, help="questions in a step")
    parser.add_argument("--questions", type=int, default=1_500, help="tasks to add to the campaign's")
    parser.add_argument("--rate", type=float, default=1e-4, help="of learning")
    parser.add_argument("--held-out", type=int, default=150)
    given = parser.parse_args()
    settings = TrainingSettings(
        base=str(given.base.resolve()), templates=[STUDENT], grpo_steps=given.steps, checkpoint_steps=5,
        accumulate=given.accumulate, held_out=given.held_out, grpo_rate=given.rate,
    )  # fmt: skip
    with work_folder(out := given.out.resolve()) as work:
        if not (file := work / "tasks.jsonl").exists():
            with evolve.open(given.store) as workspace:
                tasks = workspace.environment(
                    validation=HELD_OUT_SHARE, questions=given.questions, template=STUDENT
                )
                write_lines(work / HELD_OUT, map(json.dumps, tasks.tasks("validation")))
                write_lines(file, map(json.dumps, tasks.tasks()))
        source = json.dumps([str(given.store.resolve()), None, None])
        print(json.dumps(tune(out, {"grpo": file}, settings, 0, print, source).stages["grpo"]))


if __name__ == "__main__":
    main()
