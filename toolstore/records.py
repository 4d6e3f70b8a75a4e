"""What the store knows about a tool."""

import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any, Literal, get_args

from pydantic import BaseModel

PLACEHOLDER = re.compile(r"\{(\w+)\}")
EXAMPLE_ROWS = 3
LONGEST_CELL = 1_000
RATING_WEIGHT = 3

DEFINITIONS = "definitions"
"""The group of the tools that stand for a source's defined terms."""

Maker = Literal["owner", "knowledge", "model", "drill", "builtin"]
Arguments = dict[str, Any]
Rows = Sequence[Sequence[Any]]


class Field(BaseModel):
    """A parameter, or a column of the result."""

    name: str
    type: Literal["str", "int", "float", "bool", "any"] = "any"
    description: str = ""
    domain: str = ""
    """The set of values that it draws on, such as `customer.country`. Equal domains can be chained."""


class Parameter(Field):
    column: str = ""
    """The `table.column` that the tool compares it with."""
    required: bool = True
    default: Any = None
    choices: list[Any] = []
    """All the values that it takes, if they are few. They follow the data, so a stored tool has none."""


class Example(BaseModel):
    """A call that has run."""

    arguments: dict[str, Any]
    question: str = ""
    rows: list[list[Any]] = []
    """The first few rows that it gave, with long cells shortened."""
    digest: str = ""
    """Of all the rows, in any order."""
    sampled: bool = False
    """It ran only on a sample of a large table. Those rows are no answer, so it has no rows and no digest."""

    @classmethod
    def of(cls, arguments: Arguments, rows: Rows, question: str = "", sampled: bool = False) -> "Example":
        if sampled:
            return cls(arguments=arguments, question=question, sampled=True)
        first = [[shortened(cell) for cell in row] for row in rows[:EXAMPLE_ROWS]]
        return cls(arguments=arguments, question=question, rows=first, digest=digest(rows))


class Evidence(BaseModel):
    asked: int = 0
    solved: int = 0
    """Of the questions put to it, those on which it gave the accepted answer."""
    votes_for: int = 0
    votes_against: int = 0
    usable: int = 0
    unusable: int = 0
    """Of its answers, those that people rated so."""

    def with_ratings(self, right: int, asked: int) -> tuple[int, int]:
        """A count of right answers and of questions, in which a person's word weighs more than a run's."""
        return right + RATING_WEIGHT * self.usable, asked + RATING_WEIGHT * (self.usable + self.unusable)

    def add(self, other: "Evidence") -> None:
        for count, added in other:
            setattr(self, count, getattr(self, count) + added)


class Composition(BaseModel):
    """A few of the tools that it can be chained with."""

    takes: dict[str, list[str]] = {}
    """For a parameter, tools whose result has its domain."""
    feeds: list[str] = []
    """Tools that take a column of its result."""
    called_by: list[str] = []


class Forward(BaseModel):
    """How a call of one tool becomes a call of another."""

    to: str
    renamed: dict[str, str] = {}
    fixed: dict[str, Any] = {}
    """The values that make a general tool this special case."""

    def arguments(self, tool: "Tool", given: Arguments) -> Arguments:
        passed = {self.renamed.get(name, name): value for name, value in tool.with_defaults(given).items()}
        return {**passed, **self.fixed}


class Retirement(BaseModel):
    cause: Literal["stale", "outdated", "wrong", "duplicate", "user"]
    reason: str
    forward: Forward | None = None


class Tool(BaseModel):
    name: str
    code: str
    """Python that defines a function of this name, whose first parameter is `data`."""
    description: str
    source: str = ""
    parameters: list[Parameter] = []
    result: list[Field] = []
    phrasings: list[str] = []
    """Questions that it answers, with `{parameter}` in the place of each value."""
    disputed: list[str] = []
    """Former phrasings, to which a person found its answer unusable."""
    examples: list[Example] = []
    errors: list[str] = []
    """How it fails or finds nothing, as trying it showed."""
    composition: Composition = Composition()
    group: str = ""
    """A path, with `/` between its levels."""
    origin: str = "user"
    reads: list[str] = []
    """The tables and `table.column`s that it depends on."""
    operations: list[str] = []
    """What it does to them: `sum`, `max`, `not` and so on."""
    calls: list[str] = []
    """The stored tools that it runs."""
    evidence: Evidence = Evidence()
    version: int = 1
    retired: Retirement | None = None
    pinned: bool = False
    """A user restored it, so curation retires it only if it is stale."""
    is_drill: bool = False
    """A model wrote it as an example for smaller models, and not for the library."""

    @property
    def made_by(self) -> Maker:
        """Any other origin is the name of a model."""
        if self.origin in ("builtin", "composed", "chain"):
            return "builtin"
        if self.pinned and self.group == DEFINITIONS:
            return "knowledge"
        return "owner" if self.origin == "user" else "drill" if self.is_drill else "model"

    @property
    def counted_as(self) -> str:
        """Its origin in a count of tools, where drills stand apart from their model's other tools."""
        return "drill" if self.is_drill else self.origin

    @property
    def is_bulk(self) -> bool:
        """Drills and built-in tools come by the hundred, so they give way to the library's."""
        return self.made_by in ("drill", "builtin")

    @property
    def precedence(self) -> int:
        """Its place in a list: the owner's tools come first, and the built-in ones last."""
        return get_args(Maker).index(self.made_by)

    @property
    def has_own_words(self) -> bool:
        """Whether a model described it, so that its description is not just one of its questions."""
        questions = [*self.phrasings, *(example.question for example in self.examples)]
        return self.made_by == "model" and self.description not in questions

    def with_defaults(self, given: Arguments) -> Arguments:
        return {**{p.name: p.default for p in self.parameters if not p.required}, **given}

    def texts(self) -> list[str]:
        """What retrieval knows it by."""
        known = [] if self.retired else [*self.phrasings, self.description]
        return list(dict.fromkeys(masked(text) for text in known if text))

    def score_parts(self) -> dict[str, float]:
        """Accuracy and votes start at a half and move with evidence; brevity halves at 1,000 characters."""
        evidence = self.evidence
        right, asked = evidence.with_ratings(evidence.solved, evidence.asked)
        return {
            "accuracy": (right + 1) / (asked + 2),
            "votes": (evidence.votes_for + 1) / (evidence.votes_for + evidence.votes_against + 2),
            "brevity": 1000 / (1000 + len(self.code)),
        }

    def score(self) -> float:
        return sum(SCORE_WEIGHTS[part] * value for part, value in self.score_parts().items())


SCORE_WEIGHTS = {"accuracy": 0.6, "votes": 0.3, "brevity": 0.1}


def shortened(cell: Any, longest: int = LONGEST_CELL) -> Any:
    """A cell as it is shown. Long text is cut, and says how long it was."""
    if not isinstance(cell, str) or len(cell) <= longest:
        return cell
    return f"{cell[:longest]}… ({len(cell):,} characters)"


def canonical(rows: Rows) -> list[str]:
    """Each row as text, in which 2 equals 2.0 and a sum does not depend on the order of its terms."""
    return [json.dumps([_rounded(cell) for cell in row], default=str) for row in rows]


def digest(rows: Rows) -> str:
    return hashlib.sha256("\n".join(sorted(canonical(rows))).encode()).hexdigest()[:16]


def _rounded(cell: Any) -> Any:
    if not isinstance(cell, float):
        return cell
    near = cell if cell.is_integer() else float(f"{cell:.10g}")
    return int(near) if near.is_integer() else near


def masked(phrasing: str) -> str:
    """One mark for every value, so that retrieval compares the kind of question and not its values."""
    return PLACEHOLDER.sub("X", phrasing)


def filled(phrasing: str, arguments: dict[str, Any]) -> str:
    return PLACEHOLDER.sub(lambda match: str(arguments.get(match[1], match[0])), phrasing)
