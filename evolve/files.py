"""The small files that a user hands to a command: settings, questions, procedures and tools."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError, field_validator

from evolve.errors import InputError
from evolve.sources.protocol import Cell

LARGEST_FILE_BYTES = 64_000_000
LONGEST_QUESTION = 2_000


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > LARGEST_FILE_BYTES:
            raise InputError(f"{path} is larger than {LARGEST_FILE_BYTES:,} bytes.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


class QuestionLine(BaseModel):
    id: str | int = ""
    question: str = Field(pattern=r"\S", max_length=LONGEST_QUESTION)
    answer: list[list[Cell]] | None = None
    alternatives: list[list[list[Cell]]] = []
    ordered: bool = False
    split: str = ""

    @field_validator("answer", mode="before")
    @classmethod
    def _as_rows(cls, answer: Any) -> Any:
        """People write a lone value or a flat list, too."""
        if answer is None:
            return None
        rows = answer if isinstance(answer, list) else [answer]
        return [row if isinstance(row, list) else [row] for row in rows]


def question_line(fields: Any, where: str = "") -> QuestionLine:
    try:
        return QuestionLine.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        name = fault["loc"][0] if fault["loc"] else "the line"
        problem = "it is empty" if fault["type"] == "string_pattern_mismatch" else fault["msg"]
        raise InputError(f"{where}{name}: {problem}.") from None


def read_questions(path: Path) -> list[QuestionLine]:
    """JSON Lines. A question with no `id` goes by its line's number."""
    questions = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            where = f"{path}, line {number}: "
            try:
                fields = json.loads(line)
            except (ValueError, RecursionError):
                raise InputError(f'{where}not JSON such as {{"id": "1", "question": "..."}}.') from None
            if isinstance(fields, dict):
                fields = {"id": number, **{key.strip().lower(): value for key, value in fields.items()}}
            questions.append(question_line(fields, where))
    if not questions:
        raise InputError(f"{path} holds no questions.")
    return questions
