"""The small files that a user hands to a command: settings, questions, procedures and tools."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TextIO

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, field_validator

from evolve import clock
from evolve.errors import InputError
from evolve.sources.protocol import Cell
from toolstore import private

LARGEST_FILE_BYTES = 64_000_000
LONGEST_QUESTION = 2_000

_SPACE = re.compile(r"[\s\ufeff]*")
_FOR_ASKING = ("id", "question", "source", "today", "history")
_SHAPES = {
    "id": "it must be text or a whole number",
    "today": "it must be a date such as 2031-05-17",
    "answer": "it must be a value, a list of values, or rows of one length",
    "alternatives": "it must be a list of answers",
    "reference_calls": 'it must be a list of {"tool": "...", "arguments": {...}}',
}


def home_expanded(path: str | Path) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises on a name such as ~draft.db)


def read_text(path: str | Path) -> str:
    try:
        with home_expanded(path).open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    if len(text) > LARGEST_FILE_BYTES:
        raise InputError(f"{path} is larger than {LARGEST_FILE_BYTES:,} bytes.")
    return text


def is_stream(out: str | Path) -> bool:
    return os.path.exists(path := home_expanded(out)) and not path.is_file()  # noqa: PTH110 (never raises)


@contextmanager
def replacing(out: str | Path) -> Iterator[TextIO]:
    """A file is private, and is replaced whole or not at all. A pipe or a device is only written to."""
    try:
        path = home_expanded(out)
        opened = path.open("w", encoding="utf-8") if is_stream(out) else private.replacing(path.resolve())
        with opened as file:
            yield file
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from None


def write_lines(out: str | Path, lines: Iterable[str]) -> None:
    with replacing(out) as file:
        file.writelines(line + "\n" for line in lines)


def checked_text(text: str, what: str, longest: int = LONGEST_QUESTION) -> str:
    """For text from the command line, where bytes of another encoding arrive as surrogates."""
    if not 0 < len(text.strip()) <= longest:
        raise InputError(f"{what} must have 1 to {longest:,} characters.")
    if re.search(r"[\0\ud800-\udfff]", text):
        raise InputError(f"{what} is not UTF-8 text.")
    return text.strip()


class ReferenceCall(BaseModel):
    tool: str = Field(validation_alias=AliasChoices("tool", "name"))
    arguments: dict[str, Any] = {}


class QuestionLine(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    id: str | int = ""
    question: str = Field(pattern=r"\S", max_length=LONGEST_QUESTION)
    source: str = ""
    today: date | None = None
    history: list[Annotated[str, Field(max_length=LONGEST_QUESTION)]] = []
    """The earlier questions of a conversation, oldest first."""
    answer: list[list[Cell]] | None = None
    alternatives: list[list[list[Cell]]] = []
    ordered: bool = False
    split: str = ""
    reference_calls: list[ReferenceCall] | None = None

    @field_validator("today", mode="before")
    @classmethod
    def _as_day(cls, day: Any) -> date | None:
        try:
            return clock.checked(None if day == "" else day)
        except InputError as error:
            raise ValueError(str(error)) from None

    @field_validator("answer", mode="before")
    @classmethod
    def _as_rows(cls, answer: Any) -> Any:
        """People write a lone value or a flat list, too."""
        if answer is None:
            return None
        rows = [row if isinstance(row, list | tuple) else [row] for row in _listed(answer)]
        if len(set(map(len, rows))) > 1:
            raise ValueError("its rows differ in length")
        return rows

    @field_validator("alternatives", mode="before")
    @classmethod
    def _each_as_rows(cls, alternatives: Any) -> Any:
        return [cls._as_rows(each) for each in _listed(alternatives)]


def question_line(fields: Any, where: str = "") -> QuestionLine:
    try:
        return QuestionLine.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        problem = "it is empty" if fault["type"] == "string_pattern_mismatch" else fault["msg"]
        raise InputError(f"{where}{name}: {_SHAPES.get(name, problem)}.") from None


def read_questions(path: str | Path, answers: bool = True, today: clock.Day = None) -> list[QuestionLine]:
    """JSON Lines, or one JSON list. Without `answers`, only what asking needs is read.

    `today` is for the lines that have none of their own.
    """
    day = clock.checked(today)
    wanted = list(QuestionLine.model_fields if answers else _FOR_ASKING)
    questions = []
    for place, number, value in json_values(path):
        where = f"{path}, {place} {number}: "
        if not isinstance(value, dict):
            raise InputError(f'{where}not an object such as {{"id": "1", "question": "..."}}.')
        fields = {key: each for key, each in value.items() if each is not None}
        for key in sorted(fields.keys() - QuestionLine.model_fields.keys()):
            if meant := get_close_matches(key, [name for name in wanted if name not in fields], 1, 0.82):
                raise InputError(f'{where}write "{meant[0]}", not "{key}".')
        if not isinstance(fields.get("source"), str):
            fields.pop("source", None)
        read = {name: fields[name] for name in wanted if name in fields}
        questions.append(question_line({"id": number, "today": day, **read}, where))
    if not questions:
        raise InputError(f"{path} holds no questions.")
    return questions


def json_values(path: str | Path) -> Iterator[tuple[str, int, Any]]:
    """Each value, with the number of its line or of its place in the list."""
    text, decoder = read_text(path), json.JSONDecoder(object_pairs_hook=_fields)
    line, counted, at = 1, 0, _after_space(text, 0)
    while at < len(text):
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, end = decoder.raw_decode(text, at)
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
        except (ValueError, RecursionError):
            example = '{"id": "1", "question": "..."}'
            raise InputError(f"{path}, line {line}: not JSON such as {example}.") from None
        at = _after_space(text, end)
        if isinstance(value, list):
            yield from (("item", number, item) for number, item in enumerate(value, 1))
        else:
            yield "line", line, value


def _after_space(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        name = key.strip().lower()
        if fields.setdefault(name, value) is not value and name in QuestionLine.model_fields:
            raise InputError(f'"{name}" is given twice.')
    return fields


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]
