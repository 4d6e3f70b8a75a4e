"""OpenAI's chat completions, so that existing chat clients can ask the data."""

import json
import re
import textwrap
import time
import uuid
from typing import Any, Literal

from fastapi import APIRouter, Request
from fastapi.responses import Response
from pydantic import BaseModel, Field

from evolve.answering.answer import Answer
from evolve.errors import InputError
from evolve.files import LONGEST_QUESTION
from evolve.server.errors import RefusedError
from evolve.server.service import Served, while_connected

router = APIRouter(tags=["chat"])

_ALL_SOURCES = "evolve"
_ROWS_SHOWN = 20
_TITLE_LENGTH = 60


class Part(BaseModel):
    text: str = ""


class Message(BaseModel):
    role: str
    content: str | list[Part] | None = None


class StreamOptions(BaseModel):
    include_usage: bool = False


class Chat(BaseModel):
    """Other fields, such as `temperature`, are ignored."""

    model: str = Field(default=_ALL_SOURCES, description="`evolve`, or `evolve/SOURCE` for one source.")
    messages: list[Message] = Field(
        min_length=1, description="The user's last message is the question, and earlier ones its history."
    )
    stream: bool | None = False
    stream_options: StreamOptions | None = None


class Choice(BaseModel):
    index: int = 0
    message: Message
    finish_reason: Literal["stop"] = "stop"


class Usage(BaseModel):
    prompt_tokens: int = 0
    completion_tokens: int
    total_tokens: int


class Completion(BaseModel):
    id: str
    object: Literal["chat.completion"] = "chat.completion"
    created: int
    model: str
    choices: list[Choice]
    usage: Usage
    answer: Answer | None
    """None for a client's own task, such as titling the chat."""


class Model(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "evolve"


class ModelList(BaseModel):
    object: Literal["list"] = "list"
    data: list[Model]


@router.get("/models")
def list_models(service: Served) -> ModelList:
    names = [f"{_ALL_SOURCES}/{record.id}" for record in service.catalogue.records()]
    return ModelList(data=[Model(id=name) for name in (_ALL_SOURCES, *names)])


@router.post(
    "/chat/completions", response_model=Completion, responses={200: {"content": {"text/event-stream": {}}}}
)
async def chat(asked: Chat, request: Request, service: Served) -> Completion | Response:
    family, _, source = asked.model.partition("/")
    if family != _ALL_SOURCES:
        raise RefusedError(404, f"The model must be {_ALL_SOURCES}, or {_ALL_SOURCES}/SOURCE.")
    *history, question = _questions(asked.messages)
    answer, content = None, _reply_to_a_task(question)
    if not content:
        asking = service.in_turn(lambda: service.ask(question, source or None, "auto", None, history))
        content = in_markdown(answer := await while_connected(request, asking))
        if not source and answer.status != "unanswered" and len(service.catalogue.records()) > 1:
            content += f"\n\nSource: {_plain(answer.source)}"
    tokens = answer.tokens if answer else 0
    completion = Completion(
        id=f"chatcmpl-{uuid.uuid4().hex}",
        created=int(time.time()),
        model=asked.model,
        choices=[Choice(message=Message(role="assistant", content=content))],
        usage=Usage(completion_tokens=tokens, total_tokens=tokens),
        answer=answer,
    )
    if not asked.stream:
        return completion
    with_usage = bool(asked.stream_options and asked.stream_options.include_usage)
    return Response(_events(completion, with_usage), media_type="text/event-stream")


def _questions(messages: list[Message]) -> list[str]:
    """The user's messages, oldest first. An earlier one that is too long for a question is left out."""
    contents = (each.content or "" for each in messages if each.role == "user")
    texts = [each if isinstance(each, str) else " ".join(part.text for part in each) for each in contents]
    if not (texts and texts[-1].strip()):
        raise InputError("The last message of the user must hold a question, as text.")
    return [*(text for text in texts[:-1] if len(text) <= LONGEST_QUESTION), texts[-1]]


def _reply_to_a_task(prompt: str) -> str:
    """Open WebUI also asks for a chat's title, tags and follow-ups, as JSON. Those are no questions."""
    if not (prompt.lstrip().startswith("### Task:") and "<chat_history>" in prompt):
        return ""
    task, _, chat = prompt.rpartition("<chat_history>")
    first = re.search(r"USER: *(.+)", chat)
    title = textwrap.shorten(first[1] if first else "", _TITLE_LENGTH, placeholder="…")
    replies = {"title": title, "tags": [], "follow_ups": [], "queries": []}
    return json.dumps(
        {key: reply for key, reply in replies.items() if f'"{key}"' in task}, ensure_ascii=False
    )


def _events(completion: Completion, with_usage: bool) -> str:
    """An answer is whole before any of it is known, so its chunks go out together."""
    whole = completion.model_dump(mode="json")
    head = {name: whole[name] for name in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    chunks: list[dict[str, Any]] = [
        {"choices": [{"index": 0, "delta": whole["choices"][0]["message"], "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "answer": whole["answer"]},
        *([{"choices": [], "usage": whole["usage"]}] if with_usage else []),
    ]
    return "".join(f"data: {json.dumps(head | chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"


def in_markdown(answer: Answer) -> str:
    """Chat clients render Markdown, so a cell that spells an image would call out to its address."""
    parts = [_plain(answer.sentence)]
    if answer.status == "unsure":
        parts.append(_plain(" ".join([f"This is a guess ({answer.confidence:.0%} sure).", *answer.doubts])))
    elif answer.doubts:
        parts.append(_plain(" ".join(answer.doubts)))
    if len(answer.rows) > 1 or len(answer.columns) > 1:
        lines = [
            " | ".join("" if cell is None else _one_line(str(cell)) for cell in row)
            for row in (tuple(answer.columns), *map(tuple, answer.rows[:_ROWS_SHOWN]))
        ]
        if (more := len(answer.rows) - _ROWS_SHOWN) > 0:
            lines.append(f"... and {more:,} more rows")
        table = "\n".join(lines)
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", table)), default=0))
        parts.append(f"{fence}text\n{table}\n{fence}")
    if answer.understood not in ("", answer.sentence, answer.question):
        parts.append(_plain(f"Read as: {answer.understood}"))
    parts += [f"> {_plain(f'{each.text} ({each.document})')}" for each in answer.citations]
    return "\n\n".join(filter(None, parts))


def _plain(text: str) -> str:
    return re.sub(r"[\\`*\[\]<~]|^[#>]|\b_|_\b", r"\\\g<0>", _one_line(text))


def _one_line(text: str) -> str:
    return " ".join(text.split())
