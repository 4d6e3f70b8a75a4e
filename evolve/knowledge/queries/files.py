"""Reads known-good queries from .sql files and from JSON Lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from evolve.errors import InputError
from evolve.files import json_values, read_text
from evolve.sources.parameters import sql_tokens

SUFFIXES = (".sql", ".jsonl", ".ndjson", ".json")
_LABEL = re.compile(r"(?i)^(?:(?:q|question|query|问题?)\s*\d*\s*[:：.)]|\d+[.)](?=\s))\s*")
_DECORATION = "-=*#/ \t"


@dataclass(frozen=True)
class KnownQuery:
    place: str
    """Its file and line."""
    sql: str
    question: str = ""


def read_queries(path: Path, dialect: str) -> list[KnownQuery]:
    return list(_statements(path, dialect) if path.suffix.lower() == ".sql" else _lines(path))


def _lines(path: Path) -> Iterator[KnownQuery]:
    for place, number, value in json_values(path):
        fields = value if isinstance(value, dict) else {}
        sql, question = fields.get("sql") or fields.get("query"), fields.get("question") or ""
        if not (isinstance(sql, str) and isinstance(question, str)):
            example = '{"question": "...", "sql": "SELECT ..."}'
            raise InputError(f"{path}, {place} {number}: not an object such as {example}.")
        if re.search(r"[\0\ud800-\udfff]", sql + question):
            raise InputError(f"{path}, {place} {number}: not UTF-8 text.")
        yield KnownQuery(f"{path}, {place} {number}", sql, " ".join(question.split()))


def _statements(path: Path, dialect: str) -> Iterator[KnownQuery]:
    """A statement's question is the nearest block of comments above it."""
    text = read_text(path).replace("\ufeff", "") + "\n;"
    comments: list[str] = []
    start, line, counted, follows_one, after_gap = None, 1, 0, False, False
    for token in sql_tokens(text, dialect):
        if token.lastgroup == "end":
            if start is not None:
                line, counted = line + text.count("\n", counted, start), start
                yield KnownQuery(f"{path}, line {line}", text[start : token.start()], _question(comments))
            start, comments, follows_one = None, [], True
        elif start is None and token.lastgroup != "blank":
            start = token.start()
        elif start is None and token[0].isspace():
            follows_one, after_gap = follows_one and "\n" not in token[0], token[0].count("\n") > 1
        elif start is None and not follows_one:
            comments = [*([] if after_gap else comments), *token[0].splitlines()]
    if start is not None:  # An open comment has swallowed the end.
        yield KnownQuery(f"{path}, line {line + text.count(chr(10), counted, start)}", text[start:-2])


def _question(comments: list[str]) -> str:
    """Remarks may stand before or after a question, on lines of their own."""
    lines = [line for each in comments if (line := each.strip(_DECORATION))]
    last = next((at for at, line in enumerate(lines) if re.search("[?？]", line)), len(lines) - 1)
    first = last
    # A line that starts in lower case goes on from the one above.
    while first > 0 and (lines[first][0].islower() or not re.search("[?？]", lines[last])):
        first -= 1
    question = " ".join(" ".join(lines[max(first, 0) : last + 1]).split())
    return _LABEL.sub("", re.sub(r"(?<=[?？]).*", "", question))
