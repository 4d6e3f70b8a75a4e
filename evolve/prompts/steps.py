"""One move of an agent, whatever the format that it was written in."""

from typing import Any, Literal

from pydantic import BaseModel

FormatName = Literal["code", "native", "react", "toolllama", "xml", "modelscope", "autogpt"]

WRITE, FINISH, GIVE_UP = "write_tool", "finish", "give_up"


class Step(BaseModel):
    action: str
    """`write_tool` with `code`, `finish` with `answer`, `give_up`, or the name of a stored tool."""
    arguments: dict[str, Any] = {}
    thought: str = ""


class StepError(Exception):
    """A reply holds no step. The message is for the model."""
