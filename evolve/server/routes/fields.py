"""What the bodies and queries of several routes share."""

from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

from evolve.files import LONGEST_QUESTION

Text = Annotated[str, Field(min_length=1, max_length=LONGEST_QUESTION)]
Models = Annotated[
    str | Annotated[list[str], Field(min_length=1, max_length=8)] | None,
    Field(description="One that the server allows, or several for a vote."),
]
InSource = Annotated[str | None, Query(description="A source's name. By default, all.")]
Limit = Annotated[int, Query(ge=1, le=200)]
Offset = Annotated[int, Query(ge=0, le=10**9)]

_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
RAW_BODY = {"requestBody": {"required": True, "content": _FILE}}
"""Describes a body that the route reads itself."""


class Body(BaseModel):
    """A mistyped field is an error, and not a budget that is silently left out."""

    model_config = ConfigDict(extra="forbid")
