"""Reshapes turns and replies for models that lack a feature."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from jinja2 import Template

from evolve.models.protocol import Message


def without_system_turn(messages: Sequence[Message]) -> tuple[Message, ...]:
    """Strictly alternating turns, as Mixtral's template demands. System text joins the user's turn."""
    turns: list[Message] = []
    for message in messages:
        turn = Message("user", message.content) if message.role == "system" else message
        if turns and turns[-1].role == turn.role:
            turn = Message(turn.role, f"{turns.pop().content}\n\n{turn.content}")
        turns.append(turn)
    return tuple(turns)


def with_functions_as_text(messages: Sequence[Message], functions: str) -> tuple[Message, ...]:
    """Describe the functions in the system turn, asking for the form that native calls come back in."""
    text = _functions_template().render(functions=functions)
    if messages and messages[0].role == "system":
        return (Message("system", f"{messages[0].content}\n\n{text}"), *messages[1:])
    return (Message("system", text), *messages)


@cache
def _functions_template() -> Template:
    template: Template = Template(files("evolve.models").joinpath("functions.jinja").read_text("utf-8"))
    return template


def first_stop(text: str, stops: Sequence[str]) -> int | None:
    """Where the earliest stop text starts."""
    return min((text.index(stop) for stop in stops if stop and stop in text), default=None)
