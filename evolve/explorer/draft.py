"""A finding on its way to becoming a question."""

from dataclasses import dataclass, field
from typing import Any, Self

from evolve.sources.kind import Excerpt
from evolve.sources.protocol import Cell
from evolve.store.records import Finding, Operation, Origin, Question, Stage


@dataclass
class Draft:
    """What a probe found, before it is worded. It is never stored: its wordings are."""

    origin: Origin
    finding: Finding
    witness: list[list[Cell]] | None = None
    tool: str = ""
    """The stored tool that found it, if one did."""
    arguments: dict[str, Any] = field(default_factory=dict)
    excerpt: Excerpt | None = None
    intent: str = ""
    """The question that a model meant its probe to answer."""
    paraphrases: list[str] | None = None
    """A capable model's other wordings of the intent. None where the draft has yet to be worded."""
    parent: str = ""
    operation: Operation | None = None
    depth: int = 0
    rejection: tuple[Stage, str] | None = None

    def evolved_from(self, parent: Question, operation: Operation) -> Self:
        self.parent, self.operation = parent.id, operation
        self.depth = parent.depth + (operation != "breadth")
        return self

    def question(self, key: str, source: str, text: str) -> Question:
        question = Question(
            id=key, source=source, text=text, origin=self.origin, finding=self.finding, witness=self.witness,
            tool=self.tool, arguments=self.arguments, parent=self.parent, operation=self.operation,
            depth=self.depth,
        )  # fmt: skip
        return question.reject(*self.rejection) if self.rejection else question
