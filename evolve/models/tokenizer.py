"""Chat turns to token ids and back, without importing transformers."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NoReturn

import tokenizers  # type: ignore[import-untyped,unused-ignore]
from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from evolve.models.chat import with_functions_as_text, without_system_turn
from evolve.models.protocol import Message, ModelError


class ChatTokenizer:
    def __init__(self, folder: Path) -> None:
        config = read_json(folder / "tokenizer_config.json")
        template_file = folder / "chat_template.jinja"
        source = template_file.read_text("utf-8") if template_file.exists() else config.get("chat_template")
        if not isinstance(source, str) or not (folder / "tokenizer.json").exists():
            raise ModelError(f"{folder} lacks a chat template or tokenizer.json. Use an instruct model.")
        self._template = _template_environment().from_string(source)
        self._takes_tools = "tools" in source
        self._special = {
            name: token["content"] if isinstance(token, dict) else token
            for name, token in config.items()
            if name.endswith("_token") and isinstance(token, str | dict)
        }
        self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        ends = read_json(folder / "generation_config.json").get("eos_token_id")
        ends = ends if isinstance(ends, list) else [ends]
        ends.append(self._tokenizer.token_to_id(self._special.get("eos_token", "")))
        self.end_tokens: set[int] = {token for token in ends if token is not None}
        self.context_tokens: int | None = read_json(folder / "config.json").get("max_position_embeddings")

    def encode(self, messages: Sequence[Message], functions: str = "", prefill: str = "") -> tuple[int, ...]:
        if functions and not self._takes_tools:
            messages, functions = with_functions_as_text(messages, functions), ""
        try:
            text = self._render(messages, functions)
        except TemplateError:
            try:
                text = self._render(without_system_turn(messages), functions)
            except TemplateError as error:
                raise ModelError(f"The model's chat template refuses these turns: {error}") from error
        # Text read from a damaged file can hold lone surrogates, which the tokenizer refuses.
        text = (text + prefill).encode(errors="replace").decode()
        return tuple(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def continuation(self, prompt: Sequence[int], output: Sequence[int]) -> str:
        """Decoded after the prompt's end, since some tokenizers drop the space that starts a text."""
        lead = list(prompt[-4:])
        text: str = self._tokenizer.decode([*lead, *output])
        return text[len(self._tokenizer.decode(lead)) :]

    def _render(self, messages: Sequence[Message], functions: str) -> str:
        return self._template.render(
            messages=[asdict(message) for message in messages],
            tools=json.loads(functions) if functions else None,
            add_generation_prompt=True,
            **self._special,
        )


def _template_environment() -> ImmutableSandboxedEnvironment:
    """The dialect that chat templates are written in. Sandboxed, because a template is downloaded code."""

    def refuse(reason: str) -> NoReturn:
        raise TemplateError(reason)

    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.globals["raise_exception"] = refuse
    environment.filters["tojson"] = lambda value, **style: json.dumps(
        value, **{"ensure_ascii": False} | style
    )
    return environment


def read_json(file: Path) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(file.read_bytes()) if file.exists() else {}
    return content
