"""Finds the code or the JSON in a reply, among whatever else the model wrote."""

import ast
import json
import re
import textwrap
from contextlib import suppress
from typing import Any

_FENCED = re.compile(
    r"```([^`\n]+)```|```[ \t]*(?:\w*[ \t]*\r?\n)?(.*?)(?:^[ \t]*```|```[ \t]*$|\Z)",
    re.DOTALL | re.MULTILINE,
)
_CODE_START = re.compile(r"^[ \t]*(?:def \w+\(|import \w|from [\w.]+ import )", re.MULTILINE)
_ANSWER = re.compile(r"answer\**\s*[:：]", re.IGNORECASE)
SQL_OPENING = "```sql"
_BRACES_TRIED = 20
_ENDS_TRIED = 40
_LONGEST_CODE = 20_000
UNPARSABLE = (SyntaxError, ValueError, TypeError, OverflowError, RecursionError, MemoryError)


def statements(code: str) -> list[ast.stmt]:
    # Python's own parser takes quadratic time on some junk.
    if len(code) > _LONGEST_CODE:
        raise ValueError("too long to be a step")
    return ast.parse(code).body


def fenced(text: str) -> list[tuple[int, str]]:
    """Each block with where it starts. The last may be left open."""
    return [
        (match.start(), textwrap.dedent(match[1] or match[2]).strip()) for match in _FENCED.finditer(text)
    ]


def tool_code(text: str) -> tuple[int, str] | None:
    """The last block that defines a function, by preference one that takes `data`; or unfenced code.

    A reply that ends in a block of SQL, and gives no answer, stands for the function that runs that query.
    """
    defining = [block for block in fenced(text) if re.search(r"^def \w+\(", block[1], re.MULTILINE)]
    if defining:
        return ([block for block in defining if re.search(r"def \w+\(\s*data\b", block[1])] or defining)[-1]
    before, opening, rest = text.rpartition(SQL_OPENING)
    query, _, after = rest.partition("```")
    if opening and query.strip() and not after.strip() and not _ANSWER.search(before):
        return len(before), query_tool(query.strip().removesuffix(";").rstrip())
    if "def " not in text or not (start := _CODE_START.search(text)):
        return None
    lines = textwrap.dedent(text[start.start() :]).strip().split("\n")
    # Prose may follow the code. An indented line is never cut, or a fault in it would go unseen.
    margins = [number for number, line in enumerate(lines) if number and line[:1].strip()]
    for end in [len(lines), *reversed(margins[-_ENDS_TRIED:])]:
        with suppress(*UNPARSABLE):
            statements(code := "\n".join(lines[:end]).strip())
            return start.start(), code
    return start.start(), "\n".join(lines)


def query_tool(query: str) -> str:
    """The code of a tool that is one query."""
    return f"def answer(data):\n    return data.sql({string_literal(query)})"


def query_of(code: str) -> str:
    """The query from which `query_tool` made this code, if it did."""
    with suppress(*UNPARSABLE):
        match statements(code):
            case [ast.FunctionDef(body=[ast.Return(ast.Call(args=[ast.Constant(str(query))]))])]:
                return query if query_tool(query) == code else ""
    return ""


def is_plain_query(text: str) -> bool:
    """Whether it is one line of SQL that can stand in a fence or in triple quotes as it is."""
    return bool(re.fullmatch(r'(?i)(SELECT|WITH) (?!.*(\\|"""|```|-- )).*', text))


def string_literal(text: str) -> str:
    """In triple quotes where they need no escape, as a query is then easiest to read."""
    return (
        f'"""{text}"""' if not re.search(r'[\\\0\r]|"""|"\Z', text) else json.dumps(text, ensure_ascii=False)
    )


def first_object(text: str) -> tuple[int, dict[str, Any]] | None:
    """The first JSON object, or Python dictionary, with where it starts."""
    for _, opening in zip(range(_BRACES_TRIED), re.finditer(r"\{", text), strict=False):
        rest = text[opening.start() :]
        with suppress(*UNPARSABLE):
            return opening.start(), json.JSONDecoder(strict=False).raw_decode(rest)[0]
        for _, closing in zip(range(_BRACES_TRIED), re.finditer(r"\}", rest), strict=False):
            with suppress(*UNPARSABLE):
                found = json.loads(json.dumps(ast.literal_eval(rest[: closing.end()])))
                if isinstance(found, dict):
                    return opening.start(), found
    return None
