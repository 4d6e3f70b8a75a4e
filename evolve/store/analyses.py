"""What a model made of a source for auto-plan. It holds no rows: its tools are run again to show it."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel


class Exhibit(BaseModel):
    """One result that an analysis shows or cites."""

    section: str
    """Empty for a chart or a kept question that is only cited, and stays in its usual place."""
    title: str
    question: str
    tool: str
    arguments: dict[str, Any]
    digest: str
    """Of the rows that the model saw."""
    answer_of: str = ""
    """The id of the kept question that it is the answer to, if any."""


class Point(BaseModel):
    """A sentence of the summary. It stands only while its exhibits give the rows that the model saw."""

    text: str
    exhibits: list[int]


class Analysis(BaseModel):
    model: str
    at: datetime
    exhibits: list[Exhibit]
    points: list[Point]
