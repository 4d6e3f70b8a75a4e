"""What `ask` gives."""

from typing import Any, Literal

from pydantic import BaseModel

from evolve.answering.currencies import currency_doubts
from evolve.answering.partial import period_doubts
from evolve.catalog import Catalog
from evolve.language.words import locate
from evolve.sources.protocol import Cell
from evolve.tools.results import Result
from evolve.tools.showing import plain_sentence, unit_of

SURE = 0.6
"""The confidence from which an answer is `answered`."""
_IN_DOUBT = 0.5
"""A doubt multiplies the confidence by this. It is below SURE, so an answer in doubt is never `answered`."""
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


def unanswered(catalog: Catalog, question: str) -> Answer:
    return Answer(question=question, source=catalog.name, sentence=catalog.prompts["source.unanswered"])


def fill(answer: Answer, catalog: Catalog, result: Result, confidence: float, statement: str = "") -> None:
    """Give the answer this result. Its doubts must be set first."""
    answer.rows, answer.columns, answer.understood = result.rows, result.columns, statement
    answer.citations = citations(result, result.rows)
    answer.doubts += [doubt for doubt in _stale_notes(catalog, result) if doubt not in answer.doubts]
    answer.doubts += [
        doubt for doubt in currency_doubts(catalog, answer.question, result) if doubt not in answer.doubts
    ]
    answer.doubts += [
        doubt for doubt in period_doubts(catalog, answer.question, result) if doubt not in answer.doubts
    ]
    answer.confidence = round(confidence * (_IN_DOUBT if answer.doubts else 1), 4)
    answer.status = "answered" if answer.confidence >= SURE else "unsure"
    answer.sentence = plain_sentence(catalog, statement, result.rows, unit_of(catalog, result))


def add_doubts(answer: Answer, doubts: list[str]) -> None:
    """Add doubts to an answer that has its rows, which is then no longer `answered`."""
    if doubts:
        if answer.confidence >= SURE:
            answer.confidence = round(answer.confidence * _IN_DOUBT, 4)
        answer.status, answer.doubts = "unsure", [*answer.doubts, *doubts]


def _stale_notes(catalog: Catalog, result: Result) -> list[str]:
    """Those that might have changed the result. A rule may reach any table, and a tool may call any other."""
    asked = " ".join(str(access.args) for access in result.accesses)
    calls = any(access.method == "call" for access in result.accesses)
    return [
        str(stale)
        for stale in catalog.survey.stale
        if stale.kind == "rule" or (stale.kind == "view" and (calls or stale.table.lower() in asked.lower()))
    ]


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
