"""A candidate is one way to answer a question. Tools, the composer, models and the owner all give them."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal

from evolve.answering.answer import Citation, ToolCall
from evolve.matching.matcher import Match
from evolve.sources.protocol import Cell
from evolve.tools.results import Result

Origin = Literal["owner", "checked", "search", "builtin", "composed"]
"""The owner's correction or tool, a checked tool, a model's search, a built-in tool or the composer."""


class Rank(IntEnum):
    """Whose word it is. A candidate never loses to one of a lower rank, whatever their odds."""

    GUESS = 0
    TRUSTED = 1
    """A capable model's answer, or a checked tool that was made for this very question."""
    OWNERS_TOOL = 2
    FINAL = 3
    """The owner's verdict on this very question, or a search that has already changed something."""


@dataclass(eq=False)
class Candidate:
    """A candidate that has been run. One that failed has no rows, and still counts against the others."""

    origin: Origin
    result: Result
    odds: float
    """That it is right, by its maker's own account and before any other candidate is heard."""
    rank: Rank = Rank.GUESS
    voter: int = 0
    """Which search found it."""
    examples: frozenset[str] = frozenset()
    """The stored tools that the search was shown, and may have copied."""
    match: Match | None = None
    """The tool and its arguments, unless a search wrote the code or the owner typed the rows."""
    calls: list[ToolCall] = field(default_factory=list)
    statement: str = ""
    """The question that it answers, where its maker says."""
    sentence: str = ""
    """A model's own words for the answer."""
    citations: list[Citation] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """Signs that it misreads the question. Each lowers its odds."""
    doubts: list[str] = field(default_factory=list)
    """What it assumes. It may well be right, but is not sure."""
    is_misshapen: bool = False
    """One of its faults is that it cannot be the answer, as a list cannot to "how many"."""
    is_withheld: bool = False
    """It is about something that the question does not name, so it is offered only as another reading."""
    is_rated_wrong: bool = False
    rival_of: "Candidate | None" = None
    """The candidate whose words it reads in another way. It takes a `share` of that answer's odds."""
    share: float = 0.0

    @property
    def rows(self) -> list[list[Cell]]:
        return self.result.rows

    @property
    def is_yes_or_no(self) -> bool:
        return [type(cell) for row in self.rows[:2] for cell in row] == [bool]

    @property
    def voice(self) -> tuple[Origin, int]:
        """Candidates of one voice are alternatives, whose odds can be compared."""
        return self.origin, self.voter

    @property
    def maker(self) -> tuple[Origin, int]:
        """Built-in tools and the composer link words in the same way, so they count as one."""
        return ("builtin", 0) if self.origin == "composed" else self.voice
