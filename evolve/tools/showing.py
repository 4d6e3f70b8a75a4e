"""Shows a program and its answer in few words."""

import ast
import re
from collections.abc import Mapping
from typing import Any

from evolve.answers import Rows, is_empty
from evolve.catalog import Catalog
from evolve.language.words import locate
from evolve.sources.protocol import Column
from evolve.tools.programs import function_named, parse
from evolve.tools.queries import ParsedQuery
from evolve.tools.results import Result, preview, spelt
from toolstore import Example, Tool
from toolstore.records import PLACEHOLDER, filled

_PARTS_OF_TIME = {"hours": ("h", "min"), "minutes": ("min", "s")}
_ROWS_SAID = 5


def essence(catalog: Catalog, code: str, function: str, arguments: Mapping[str, Any]) -> str:
    """Its query with the values in place, if that is all there is to it; else its body."""
    module = parse(code)
    definition = function_named(module, function)
    body = definition.body[int(ast.get_docstring(definition) is not None) :]
    match body:
        case [
            ast.Return(ast.Call(ast.Attribute(ast.Name("data"), "sql"), [ast.Constant(str(sql))], keywords))
        ]:
            if not keywords:
                return " ".join(sql.split())
            passed = {k.arg: k.value.id for k in keywords if k.arg and isinstance(k.value, ast.Name)}
            values = {mark: arguments[name] for mark, name in passed.items() if name in arguments}
            if len(passed) == len(keywords) and (query := ParsedQuery(sql, catalog.survey)).is_parsed:
                return query.with_values(values)
    around = [ast.unparse(node) for node in module.body if node is not definition]
    given = [f"{name} = {value!r}" for name, value in arguments.items()]
    return "\n".join([*around, *given, *map(ast.unparse, body)])


def as_asked(tool: Tool, phrasing: str) -> str:
    """The phrasing with its first example's values. Where a word stood for a code, the question itself."""
    example = tool.examples[0] if tool.examples else Example(arguments={})
    arguments = tool.with_defaults(example.arguments)
    values = (arguments.get(name) for name in PLACEHOLDER.findall(phrasing))
    is_coded = any(isinstance(each, int) and not locate(each, example.question) for each in values)
    return example.question if example.question and is_coded else filled(phrasing, arguments)


def plain_sentence(catalog: Catalog, reading: str, rows: Rows, unit: str = "") -> str:
    """An answer in words, with no model."""
    if is_empty(rows):
        return str(catalog.prompts["source.nothing"])
    said = list(dict.fromkeys(_with_unit(spelt(row), unit) for row in rows))
    answer = ", ".join(said[:_ROWS_SAID])
    if len(said) > _ROWS_SAID:
        answer = catalog.prompts.text("source.more", shown=answer, rest=len(said) - _ROWS_SAID)
    for pattern, template in catalog.prompts["source.sentences"]:
        if match := re.fullmatch(pattern, reading, re.DOTALL):
            before, _, after = template.partition("{answer}")
            sentence = f"{match.expand(before)}{answer}{after}"
            return sentence[0].upper() + sentence[1:]
    return answer


def _with_unit(amount: str, unit: str) -> str:
    if unit in _PARTS_OF_TIME and re.fullmatch(r"[\d,]+\.\d+", amount):
        whole, part = divmod(round(float(amount.replace(",", "")) * 60), 60)
        return f"{amount} {unit} ({whole:,} {_PARTS_OF_TIME[unit][0]} {part} {_PARTS_OF_TIME[unit][1]})"
    if unit[-1:] in ("$", "£", "€", "¥", "₹"):
        return f"-{unit}{amount[1:]}" if amount.startswith("-") else unit + amount
    return amount + unit if unit in ("", "%") else f"{amount} {unit}"


def unit_of(catalog: Catalog, result: Result) -> str:
    """The unit of a result that is one query's own rows, all of them amounts."""
    last = result.accesses[-1] if result.accesses else None
    if not (
        last
        and last.method == "sql"
        and last.value == result.rows
        and any(c.unit for c in catalog.columns.values())
    ):
        return ""
    amounts = all(isinstance(row[0], int | float) for row in result.rows)
    return ParsedQuery(last.subject, catalog.survey).unit() if amounts else ""


def examples_of(column: Column) -> str:
    return preview([column.examples[:3]], characters=100).strip("[]")
