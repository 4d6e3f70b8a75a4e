"""What the store knows about a tool."""

import re
from typing import Any, Literal

from pydantic import BaseModel

PLACEHOLDER = re.compile(r"\{(\w+)\}")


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


class Example(BaseModel):
    """A call that has run."""

    arguments: dict[str, Any]
    question: str = ""
    rows: list[list[Any]] = []
    """The first few rows that it gave."""


class Evidence(BaseModel):
    asked: int = 0
    solved: int = 0
    """Of the questions put to it, those on which it gave the accepted answer."""
    votes_for: int = 0
    votes_against: int = 0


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
    examples: list[Example] = []
    group: str = ""
    origin: str = "user"
    reads: list[str] = []
    """The tables and `table.column`s that it depends on."""
    operations: list[str] = []
    """What it does to them: `sum`, `max`, `not` and so on."""
    evidence: Evidence = Evidence()
    version: int = 1

    def texts(self) -> list[str]:
        """What retrieval knows it by."""
        return list(dict.fromkeys(masked(text) for text in (*self.phrasings, self.description) if text))

    def score_parts(self) -> dict[str, float]:
        """Accuracy and votes start at a half and move with evidence; brevity halves at 1,000 characters."""
        evidence = self.evidence
        return {
            "accuracy": (evidence.solved + 1) / (evidence.asked + 2),
            "votes": (evidence.votes_for + 1) / (evidence.votes_for + evidence.votes_against + 2),
            "brevity": 1000 / (1000 + len(self.code)),
        }

    def score(self) -> float:
        return sum(SCORE_WEIGHTS[part] * value for part, value in self.score_parts().items())


SCORE_WEIGHTS = {"accuracy": 0.6, "votes": 0.3, "brevity": 0.1}


def masked(phrasing: str) -> str:
    """One mark for every value, so that retrieval compares the kind of question and not its values."""
    return PLACEHOLDER.sub("X", phrasing)


def filled(phrasing: str, arguments: dict[str, Any]) -> str:
    return PLACEHOLDER.sub(lambda match: str(arguments.get(match[1], match[0])), phrasing)
