"""Has one arm answer some questions, and scores its answers."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from evolve.answering.answer import Answer
from evolve.files import QuestionLine
from evolve.query.repairs.repairer import Repairer
from evolve.training.scoring import is_right
from evolve.workspace.workspace import Workspace
from experiments.no_model import Question, databench_cells
from experiments.study.baselines import Baseline
from experiments.study.design import Arm

Outcome = dict[str, Any]
_KEPT_OF_AN_ANSWER = {"question", "status", "confidence", "tokens", "doubts", "calls"}


def run(
    workspace: Workspace, arm: Arm, model: str, questions: Sequence[Question], config: dict[str, Any]
) -> list[Outcome]:
    began = time.perf_counter()
    with patch.object(Repairer, "kinds", Repairer.kinds if arm.repairs is None else arm.repairs):
        answers = (_by_baseline if arm.baseline else _by_evolve)(workspace, arm, model, questions, config)
    seconds = round((time.perf_counter() - began) / len(questions), 2)
    return [
        {
            "arm": arm.name,
            "id": question["id"],
            "model": model,
            "right": _is_right(answer, question),
            "seconds": seconds,
            **answer.model_dump(include=_KEPT_OF_AN_ANSWER),
            "rows": answer.rows[:3],
        }
        for question, answer in zip(questions, answers, strict=True)
    ]


def _by_evolve(
    workspace: Workspace, arm: Arm, model: str, questions: Sequence[Question], config: dict[str, Any]
) -> list[Answer]:
    config = config | {"solver": config.get("solver", {}) | arm.solver}
    with TemporaryDirectory() as folder:
        file = Path(folder, "questions.jsonl")
        lines = ({key: each[key] for key in ("question", "today") if key in each} for each in questions)
        file.write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")
        return list(workspace.ask_file(file, mode=arm.mode, model=model, config=config))


def _by_baseline(
    workspace: Workspace, arm: Arm, model: str, questions: Sequence[Question], config: dict[str, Any]
) -> list[Answer]:
    resources = workspace.resources
    env = resources.environment(resources.record(None), config)
    baseline, gateway = Baseline(env, arm), resources.gateway([model], env.settings)
    answers = gateway.run_each(baseline.answer(each["question"]) for each in questions)
    return [answer or Answer(question=q["question"]) for answer, q in zip(answers, questions, strict=True)]


def _is_right(answer: Answer, question: Question) -> bool:
    if question["id"].startswith("databench"):
        return databench_cells(answer.rows) == databench_cells(question["answer"])
    return is_right(answer.rows, QuestionLine.model_validate(question))
