"""What a study's settings file may say, and the sample of questions that follows from it."""

import random
import tomllib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from experiments.no_model import Question, questions_by_source

Explorer = Literal["raw", "knowledge", "probes", "embedded", "strong"]
"""What a store holds: nothing, knowledge alone, built-in probes too, or the campaign of a model as well."""


class Arm(BaseModel):
    """One way to answer the questions."""

    model_config = ConfigDict(extra="forbid")

    name: str
    explorer: Explorer
    model: Literal["none", "embedded", "strong"] = "embedded"
    baseline: Literal["schema", "vanna"] | None = None
    """Unset: Evolve's `ask` answers."""
    mode: Literal["auto", "fast", "slow"] = "auto"
    solver: dict[str, Any] = {}
    repairs: list[str] | None = None
    """The kinds of repair that a small model's query gets. Unset: all in Evolve, and none in a baseline."""
    against: list[str] = []
    """The arms that it is compared with, on the questions that both have answered."""


class Study(BaseModel):
    model_config = ConfigDict(extra="forbid")

    sets: list[str]
    split: str
    questions: int | None = Field(default=None, ge=1)
    """The size of the sample, which is drawn evenly from all the sets' questions. Unset: all."""
    seed: int = 0
    tokens: int = Field(default=20_000, ge=1)
    """Of the embedded model's campaign on each source."""
    arms: list[Arm] = Field(min_length=1)

    @classmethod
    def read(cls, file: Path) -> Self:
        return cls.model_validate(tomllib.loads(file.read_text(encoding="utf-8")))

    def sample(self, data: Path, sources: Collection[str] = ()) -> dict[Path, list[Question]]:
        """Each source's questions in a seeded order, so that the first few are a fair sample too."""
        pool = [
            (source, question)
            for name in self.sets
            for source, questions in sorted(questions_by_source(data, f"{name}/{self.split}").items())
            for question in questions
        ]
        if unknown := set(sources) - {source.stem for source, _ in pool}:
            raise ValueError(f"no {self.split} question is about a source called {min(unknown)}")
        drawn: dict[Path, list[Question]] = {}
        for index in random.Random(self.seed).sample(range(len(pool)), self.questions or len(pool)):
            if not sources or pool[index][0].stem in sources:
                drawn.setdefault(pool[index][0], []).append(pool[index][1])
        return dict(sorted(drawn.items()))

    def chosen(self, names: Sequence[str] | None) -> list[Arm]:
        if unknown := set(names or ()) - {arm.name for arm in self.arms}:
            raise ValueError(f"the study has no arm called {min(unknown)}")
        return [arm for arm in self.arms if names is None or arm.name in names]
