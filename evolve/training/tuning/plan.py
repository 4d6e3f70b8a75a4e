"""One training, as its stages are told of it."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from evolve.settings import TrainingSettings

Stage = Literal["supervised", "dpo", "grpo"]
PLAN, REPORT, CAUSE, HELD_OUT = "plan.json", "report.json", "cause", "tasks.validation.jsonl"
SOURCE_VARIABLE = "EVOLVE_TRAINING_SOURCE"
"""Tells GRPO's process which store to open. Its address may hold a password, so it is in no file."""


class Plan(BaseModel):
    id: str
    settings: TrainingSettings
    seed: int
    files: dict[Stage, Path]
    work: Path

    def start(self, stage: Stage) -> str:
        """The model that a stage goes on from."""
        earlier = list(self.files)[: list(self.files).index(stage)]
        return str(self.model(earlier[-1])) if earlier else self.settings.base

    def checkpoints(self, stage: Stage) -> Path:
        return self.work / f"{stage}-checkpoints"

    def weights(self, stage: Stage) -> Path:
        """What the trainer saved: an adapter, or with `full` the whole model."""
        return self.work / f"{stage}-weights"

    def model(self, stage: Stage) -> Path:
        return self.work / f"{stage}-model"
