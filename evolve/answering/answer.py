"""What `ask` gives."""

from typing import Any, Literal

from pydantic import BaseModel

from evolve.language.words import locate
from evolve.sources.protocol import Cell
from evolve.tools.results import Result

_MOST_CITED = 3


class ToolCall(BaseModel):
    tool: str
    arguments: dict[str, Any]
    code: str = ""
    """Set for code that was composed or that the search wrote, and that is not in the store."""


class Citation(BaseModel):
    document: str
    passage: int
    text: str


class Reading(BaseModel):
    """Another way to read the question, which gives other rows."""

    understood: str
    columns: list[str]
    rows: list[list[Cell]]


class Answer(BaseModel):
    """The reply to one question, with how it was found and how far to trust it."""

    id: str | int = ""
    question: str
    status: Literal["answered", "unsure", "unanswered"] = "unanswered"
    rows: list[list[Cell]] = []
    columns: list[str] = []
    confidence: float = 0.0
    path: Literal["fast", "slow"] = "fast"
    calls: list[ToolCall] = []
    tokens: int = 0
    seconds: float = 0.0
    sentence: str = ""
    source: str = ""
    doubts: list[str] = []
    citations: list[Citation] = []
    """The passages that were read and that hold the answer."""
    understood: str = ""
    """How the question was read, in words."""
    readings: list[Reading] = []
    """The other plausible readings, the likeliest first."""
    rewritten: str = ""
    """For a follow-up, the whole question that it stands for."""
    today: str = ""
    """For a question about a period such as "last month", the day from which that was counted."""


def stored_calls(result: Result) -> list[ToolCall]:
    return [ToolCall(tool=a.subject, arguments=a.kwargs) for a in result.accesses if a.method == "call"]


def citations(result: Result, rows: list[list[Cell]]) -> list[Citation]:
    """The passages that hold the answer. Those with the row in which it was found come first."""

    def holds(text: str, row: list[Cell]) -> bool:
        return any(locate(" ".join(str(cell).split()), " ".join(text.split())) for cell in row[:1])

    around = [row for row in result.rows if any(holds(str(cell), rows[0]) for cell in row)] if rows else []
    cited = [each for each in dict.fromkeys(result.passages) if any(holds(each[2], row) for row in rows[:20])]
    cited.sort(key=lambda each: not any(holds(each[2], row) for row in around[:20]))
    return [Citation(document=name, passage=number, text=text) for name, number, text in cited[:_MOST_CITED]]
