"""The chat completions format, which both SDKs speak: our requests into it, and its replies back."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Self

from pydantic import BaseModel, Field, model_validator

from evolve.models.chat import first_stop, with_functions_as_text, without_system_turn
from evolve.models.gbnf import gbnf
from evolve.models.protocol import Message, Reply, Request
from evolve.models.refusals import RefusalError

_MOST_STOPS = 4
_BYTES_A_TOKEN = 3
# What servers refuse, and how they say so.
_FEATURES = {
    "max_tokens": r"max_completion_tokens.{0,3} instead",
    "stop": r"\bstop\b",
    "temperature": r"\btemperature\b",
    "top_p": r"\btop_p\b",
    "seed": r"\b(random_)?seed\b",
    "tools": r"not support tools|tool.choice|function calling is not|support tool use",
    "system": r"roles must alternate|system (role|message)s? .{0,10}not supported",
    "chat_template_kwargs": r"chat_template(_kwargs)?\b",
}
# What servers demand, and how they say so.
_DEMANDS: dict[str, dict[str, object]] = {
    r"enable_thinking.{0,30}\bfalse": {"enable_thinking": False},
    r"tools with reasoning_effort|reasoning_effort.{0,10} to .?none": {"reasoning_effort": "none"},
}
HOLDING_FIELDS: dict[str, Callable[[str], object]] = {
    "structured_outputs": lambda pattern: {"regex": pattern},
    "grammar": gbnf,
}
"""How vLLM and llama.cpp's server each take a pattern."""


class Dialect:
    """Writes requests with what this server has demanded, and without what it has refused."""

    def __init__(self, model: str, extra: Mapping[str, object] | None = None) -> None:
        self.model = model
        self._extra = dict(extra or {})
        self.holding_field = ""
        """One of `HOLDING_FIELDS`. Empty if the model is not held to a prefill and a pattern."""
        self._refused: set[str] = set()

    def learn(self, refusal: RefusalError) -> None:
        # OpenRouter answers 404 where none of its providers has a feature.
        if refusal.is_about_request or refusal.status == 404:
            for words, fields in _DEMANDS.items():
                if re.search(words, refusal.reason, re.I):
                    self._extra = fields | self._extra
            self._refused |= {
                name for name, words in _FEATURES.items() if re.search(words, refusal.reason, re.I)
            }

    def body(self, request: Request, max_tokens: int) -> dict[str, Any]:
        messages, sampling = request.messages, request.sampling
        fields: dict[str, Any] = {"temperature": sampling.temperature}
        # Ollama ignores the newer name, so the older one goes first.
        fields["max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"] = max_tokens
        if sampling.temperature > 0:
            fields |= {"top_p": sampling.top_p, "seed": request.seed % 2**31}
        if stops := [stop for stop in request.stop if stop]:
            fields["stop"] = stops[:_MOST_STOPS]
        if request.functions and (tools := json.loads(request.functions)):
            fields["tools"] = [{"type": "function", "function": tool.get("function", tool)} for tool in tools]
            if "tools" in self._refused:
                messages = with_functions_as_text(messages, request.functions)
        if "system" in self._refused:
            messages = without_system_turn(messages)
        if self.holding_field:
            fields["chat_template_kwargs"] = {"enable_thinking": False}
            if request.pattern:
                fields[self.holding_field] = HOLDING_FIELDS[self.holding_field](request.pattern)
            if request.prefill:
                messages = (*messages, Message("assistant", request.prefill))
                fields |= {"continue_final_message": True, "add_generation_prompt": False}
        return {
            "model": self.model,
            # Text read from a damaged file can hold lone surrogates, which UTF-8 cannot carry.
            "messages": [
                {"role": turn.role, "content": turn.content.encode(errors="replace").decode()}
                for turn in messages
            ],
            **{name: value for name, value in fields.items() if name not in self._refused},
            **self._extra,
        }


class _Function(BaseModel):
    name: str
    arguments: Any = None

    def as_text(self) -> str:
        arguments: Any = self.arguments or {}
        # Arguments that are not JSON are the model's mistake, and are passed on as written.
        with suppress(TypeError, ValueError):
            arguments = json.loads(arguments)
        call = json.dumps({"name": self.name, "arguments": arguments}, ensure_ascii=False)
        return f"<tool_call>{call}</tool_call>"


class _Call(BaseModel):
    function: _Function


class _Chunk(BaseModel):
    text: str = ""


class _Turn(BaseModel):
    content: str | list[_Chunk] | None = None
    tool_calls: list[_Call] | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Turn | None = None
    finish_reason: str | None = None

    @model_validator(mode="after")
    def _has_a_message(self) -> Self:
        if self.message is None and self.finish_reason != "content_filter":
            raise ValueError("Only a filtered reply may lack a message.")
        return self


class _PromptDetails(BaseModel):
    cached_tokens: int | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None


class Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None
    system_fingerprint: str | None = None

    @property
    def is_filtered(self) -> bool:
        choice = self.choices[0]
        return choice.finish_reason == "content_filter" or bool(choice.message and choice.message.refusal)

    def reply(self, request: Request) -> Reply:
        choice, usage = self.choices[0], self.usage or _Usage()
        message = choice.message or _Turn()
        content = message.content or ""
        written = content if isinstance(content, str) else "".join(chunk.text for chunk in content)
        # Some releases of llama.cpp repeat the prefill.
        written = written.removeprefix(request.prefill)
        stop = first_stop(written, request.stop)
        calls = "".join(call.function.as_text() for call in message.tool_calls or ())
        cut = choice.finish_reason in ("length", "model_length")
        prompt = "".join(turn.content for turn in request.messages) + request.functions
        return Reply(
            text=request.prefill + written[:stop] + calls,
            finish="length" if cut and stop is None else "stop",
            prompt_tokens=usage.prompt_tokens or _estimate(prompt),
            cached_tokens=(usage.prompt_tokens_details or _PromptDetails()).cached_tokens or 0,
            output_tokens=usage.completion_tokens
            or min(_estimate(written + calls), request.sampling.max_tokens),
        )


def _estimate(text: str) -> int:
    """For a server that gives no counts: a budget of tokens must still run out."""
    return -(-len(text.encode(errors="replace")) // _BYTES_A_TOKEN)
