"""One training, as its stages are told of it."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from evolve.settings import TrainingSettings

Stage = Literal["supervised", "dpo"]
PLAN, REPORT, CAUSE = "plan.json", "report.json", "cause"


class Plan(BaseModel):
    id: str
    settings: TrainingSettings
    seed: int
    files: dict[Stage, Path]
    work: Path

    def start(self, stage: Stage) -> str:
        """The model that a stage goes on from."""
        follows = stage == "dpo" and "supervised" in self.files
        return str(self.model("supervised")) if follows else self.settings.base

    def checkpoints(self, stage: Stage) -> Path:
        return self.work / f"{stage}-checkpoints"

    def weights(self, stage: Stage) -> Path:
        """What the trainer saved: an adapter, or with `full` the whole model."""
        return self.work / f"{stage}-weights"

    def model(self, stage: Stage) -> Path:
        return self.work / f"{stage}-model"
