"""Writes turns as the text that a model reads. The engines and training both use it, so they agree."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn, Self

from jinja2 import TemplateError, nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from evolve.models.architecture import read_json
from evolve.models.chat import with_functions_as_text, without_system_turn
from evolve.models.protocol import Message, ModelError

# Some templates tell the model the date. The real one would change every prompt and its seed each day.
_TODAY = datetime(2026, 1, 1)
# Each family of models has its own name for the switch.
_NO_THINKING = {"enable_thinking": False, "thinking": False}
_OPEN_THOUGHT = re.compile(r"<think>(\s*)\Z")
_EMPTY_THOUGHT = re.compile(r"<think>\s*</think>\s*\Z")
_QUESTION, _MARK = Message("user", "Hello."), "a_word_to_find"
_PARAMETERS = {"type": "object", "properties": {}, "required": []}
_FUNCTIONS = json.dumps(
    [{"type": "function", "function": {"name": _MARK, "description": "Greet.", "parameters": _PARAMETERS}}]
)


class ChatTemplate:
    """A model's chat template, with thinking turned off: replies are too short to hold any."""

    def __init__(self, sources: str | Mapping[str, str], special_tokens: Mapping[str, Any]) -> None:
        """`sources` may be several templates by name, of which `default` and `tool_use` are used."""
        named = {"default": sources} if isinstance(sources, str) else sources
        if "default" not in named:
            raise ModelError("The model has no default chat template. Use an instruct model.")
        plain, with_tools = named["default"], named.get("tool_use", named["default"])
        try:
            self._plain, self._with_tools = map(_environment().from_string, (plain, with_tools))
        except TemplateError as error:
            raise ModelError(f"The model's chat template cannot be read: {error}") from error
        self.special_tokens = special_tokens
        # What the template does is learnt by trying it.
        self._takes_tools = True
        try:
            self._takes_tools = _MARK in self._render([_QUESTION], _FUNCTIONS)
        except ModelError:
            self._takes_tools = False
        before, found, self._end_of_turn = self._render([_QUESTION], "", _MARK).partition(_MARK)
        if not found:
            raise ModelError("The model's chat template leaves out plain text. Use a model for text.")
        self._end_of_thought = _end_of_thought(self._render([_QUESTION], ""), before)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """From any of the places and forms in which transformers saves templates."""
        config = read_json(folder / "special_tokens_map.json") | read_json(folder / "tokenizer_config.json")
        given = config.get("chat_template") or []
        listed = [{"name": "default", "template": given}] if isinstance(given, str) else given
        sources = {each["name"]: each["template"] for each in listed}
        files = {"default": "chat_template.jinja", "tool_use": "additional_chat_templates/tool_use.jinja"}
        sources |= {
            name: (folder / file).read_text("utf-8")
            for name, file in files.items()
            if (folder / file).exists()
        }
        special_tokens = {
            name: token["content"] if isinstance(token, dict) else token
            for name, token in config.items()
            if name.endswith("_token") and isinstance(token, str | dict)
        }
        return cls(sources, special_tokens)

    def prompt(self, messages: Sequence[Message], functions: str = "") -> str:
        """The text up to the first word of the model's answer."""
        text = self._render(messages, functions)
        return text if text.endswith(self._end_of_thought) else text + self._end_of_thought

    def answered(self, messages: Sequence[Message], functions: str, reply: str) -> str:
        """The prompt, a reply to it, and the end of that turn."""
        prompt, whole = self.prompt(messages, functions), self._render(messages, functions, reply)
        # Some templates write a finished turn without the opening that they give the model.
        return whole if whole.startswith(prompt) else prompt + reply + self._end_of_turn

    def _render(self, messages: Sequence[Message], functions: str, reply: str | None = None) -> str:
        """The turns are reshaped for a template that takes no tools, or no system turn."""
        if functions and not self._takes_tools:
            messages, functions = with_functions_as_text(messages, functions), ""
        last = [] if reply is None else [Message("assistant", reply)]
        for turns in (messages, without_system_turn(messages)):
            try:
                return (self._with_tools if functions else self._plain).render(
                    messages=[asdict(turn) for turn in (*turns, *last)],
                    tools=json.loads(functions) if functions else None,
                    add_generation_prompt=not last,
                    **_NO_THINKING,
                    **self.special_tokens,
                )
            except Exception as error:  # A template is a program, and can raise anything.
                refusal = error
        raise ModelError(f"The model's chat template refuses these turns: {refusal}") from refusal


def _end_of_thought(prompt: str, before_reply: str) -> str:
    """What a prompt must end in for the model to answer at once, even where the template has no switch."""
    if before_reply.startswith(prompt) and before_reply[len(prompt) :].strip():
        # The template shows the way: an empty thought, or the channel of final answers.
        return before_reply[len(prompt) :]
    if opened := _OPEN_THOUGHT.search(prompt):
        return f"{opened[1]}</think>{opened[1] * 2}"
    # A word in the data can undo the switch, as "/think" does for SmolLM3.
    return empty[0] if (empty := _EMPTY_THOUGHT.search(prompt)) else ""


class _GenerationTag(Extension):
    """`{% generation %}` marks the assistant's text for trainers, and adds none of its own."""

    tags = {"generation"}  # noqa: RUF012 (Jinja declares it so)

    def parse(self, parser: Parser) -> nodes.Node:
        next(parser.stream)
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True))


def _environment() -> ImmutableSandboxedEnvironment:
    """The dialect that chat templates are written in. Sandboxed, because a template is downloaded code."""

    def refuse(reason: str) -> NoReturn:
        raise TemplateError(reason)

    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols", _GenerationTag]
    )
    environment.globals |= {"raise_exception": refuse, "strftime_now": _TODAY.strftime}
    environment.filters["tojson"] = lambda value, **style: json.dumps(
        value, **{"ensure_ascii": False} | style
    )
    return environment
