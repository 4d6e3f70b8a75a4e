"""What a study's settings file may say."""

import random
import tomllib
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from experiments.common import Database, databases

Baseline = Literal["sql", "vote", "examples", "code_agent", "passages"]
Removable = Literal["probes", "evolution", "witness", "curation"]


class Arm(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    baseline: Baseline | None = None
    """Unset: Evolve answers."""
    questions: int | None = Field(default=None, ge=1)
    """The first so many of the study's, so that any two arms share the smaller one's."""
    budget: float = Field(default=1, ge=0)
    """The share of the study's tokens that its campaigns get."""
    without: list[Removable] = []
    retriever: bool = False
    mode: Literal["auto", "fast", "slow"] = "auto"
    solver: dict[str, Any] = {}
    curve: bool = False
    """It is a point of the plot of accuracy against budget."""


class Study(BaseModel):
    model_config = ConfigDict(extra="forbid")

    data_set: str
    splits: list[str]
    seed: int = 0
    files: int | None = Field(default=None, ge=1)
    """How many of the data set's sources are drawn. Unset: all."""
    one_source: bool = False
    """Its files are one collection."""
    tokens: int = Field(ge=0)
    """Of each source's campaign."""
    answer_tokens: int = 800
    """No arm starts another call for a question that has cost this much."""
    arms: list[Arm] = Field(min_length=1)
    """The others are compared with the first."""

    @classmethod
    def read(cls, file: Path) -> "Study":
        return cls.model_validate(tomllib.loads(file.read_text(encoding="utf-8")))

    def sample(self, data: Path, size: int | None) -> list[Database]:
        chance, found = random.Random(self.seed), databases(data / self.data_set, self.splits)
        found = chance.sample(found, self.files) if self.files else found
        if self.one_source:
            found = [Database(found[0].path.parent, [q for each in found for q in each.questions])]
        everything = [question.id for each in found for question in each.questions]
        chosen = set(chance.sample(everything, len(everything))[:size])
        drawn = (Database(each.path, [q for q in each.questions if q.id in chosen]) for each in found)
        return [each for each in drawn if each.questions]
