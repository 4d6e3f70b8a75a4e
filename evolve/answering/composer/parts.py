"""The parts of a question, and the weighted features by which a parse of them is scored."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from evolve.query.tree import Link, Place
from evolve.sources.protocol import Cell

WEIGHTS: dict[str, float] = tomllib.loads(
    Path(__file__).with_name("weights.toml").read_text(encoding="utf-8")
)

Features = Mapping[str, float]
"""How much there is of each thing that counts against a part or a parse, by the name of its weight."""
Kind = Literal[
    "thing", "identity", "field", "value", "number", "text", "cue",
    "test", "versus", "rank", "total", "function", "count", "tally", "quota", "order", "by", "then",
    "few", "each", "not", "or", "distinct", "everything", "some",
]  # fmt: skip


class UnplacedError(Exception):
    """A part has nothing to apply to, so its parse gives no query."""


@dataclass(frozen=True)
class Part:
    """A run of a question's words, and one thing that it may mean: a name, a test, a ranking or the like."""

    kind: Kind
    first: int
    after: int
    """It covers the words from `first` to just before this one."""
    place: Place | None = None
    operator: str = ""
    function: str = ""
    values: tuple[Cell, ...] = ()
    features: Features = field(default_factory=dict)
    other: Place | None = None
    """The column that a test compares with, in place of a value."""
    has_role: bool = False
    """It tests a value whose column was picked by a word such as "from"."""
    through: tuple[Link, Place] | None = None
    """For a value that has a role: the key at `place`, and the column beyond it that holds the value."""

    @property
    def table(self) -> str:
        return self.place.table if self.place else ""


def score(features: Features) -> float:
    return sum(WEIGHTS[name] * amount for name, amount in features.items())


def summed(*features: Features) -> dict[str, float]:
    total: dict[str, float] = {}
    for each in features:
        for name, amount in each.items():
            if amount:
                total[name] = total.get(name, 0.0) + amount
    return total
