"""Writes tools as one Python module, with tests that run them in the sandbox."""

import ast
import builtins
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from evolve.sources.protocol import QueryError
from evolve.sources.tabular import tables_of
from evolve.tools.programs import function_named, parse
from evolve.tools.runner import Runner, View
from toolstore import Tool
from toolstore.records import EXAMPLE_ROWS, digest

_HEAD = '''"""Tools exported by Evolve. Models wrote some of this code: read it before you import it."""

from __future__ import annotations

from typing import Any, Protocol


class DataError(Exception):
    """The source refused a request."""


class Data(Protocol):
    """A tool's only way to its source. A tool may need only `sql`."""

    def sql(self, query: str, /, *values: Any, **parameters: Any) -> list[tuple]: ...
    def frame(self, query: str, /, *values: Any, **parameters: Any) -> Any: ...  # a pandas DataFrame
    def call(self, tool: str, /, *values: Any, **arguments: Any) -> list[tuple]: ...
    def search(self, query: str, limit: int = 3) -> list[tuple]: ...
    def read(self, document: str, passage: int | None = None) -> str: ...
    def documents(self) -> list[tuple]: ...
'''

_TESTS = '''"""Runs the module's functions in Evolve's sandbox. The rows are those of the day of export."""

import ast
import os
from pathlib import Path

import pytest

import evolve

STORE = os.environ.get("EVOLVE_STORE", {store!r})
SOURCE = {source!r}
MODULE = ast.parse(Path(__file__).with_name({module!r}).read_text(encoding="utf-8"))
FUNCTIONS = {{node.name: node for node in MODULE.body if isinstance(node, ast.FunctionDef)}}

# A function, its arguments, the number of rows, and some of them.
CASES = [
{cases}
]


@pytest.fixture(scope="module")
def workspace():
    with evolve.open(STORE) as opened:
        yield opened


@pytest.mark.parametrize(("name", "arguments", "count", "some"), CASES, ids=[case[0] for case in CASES])
def test_tool(workspace, name, arguments, count, some):
    code = "from __future__ import annotations\\n" + ast.unparse(FUNCTIONS[name])
    rows = workspace.tools.run(code, arguments, SOURCE)["rows"]
    assert len(rows) == count
    for row in some:
        assert pytest.approx(row) in rows
'''

_QUERY = re.compile(r"(?is)(?:[\s(]|--[^\n]*+|/\*.*?\*/)*+(?:SELECT|WITH|FROM)\b")
_FUTURE = "from __future__ import annotations\n"
_TAKEN = {*vars(builtins), "annotations", "Any", "Data", "DataError", "Protocol"}


@dataclass
class Module:
    functions: list[str] = field(default_factory=list)
    cases: list[tuple[object, ...]] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)

    def code(self) -> str:
        return "\n\n\n".join([_HEAD.rstrip(), *self.functions])

    def tests(self, module: str, store: str, source: str) -> str:
        cases = "\n".join(f"    {case!r}," for case in self.cases)
        return _TESTS.format(module=module, store=store, source=source, cases=cases).rstrip()


def module_of(runner: Runner, tools: Iterable[Tool]) -> Module:
    """Each function is run as it is written there, and must give what the stored tool gives."""
    module, source = Module(), runner.catalog.source
    under_views = tables.views.apply if (tables := tables_of(source)) else str
    for tool in tools:
        code = _self_contained(tool, under_views)
        results = [runner.run(_FUTURE + code, tool.name, example.arguments) for example in tool.examples]
        stored = [runner.call(tool, example.arguments) for example in tool.examples]
        fault = next((result.error for result in (*stored, *results) if result.error), "") or _fault(
            tool, code
        )
        asked = (query for result in results for query in result.queries)
        if not fault and any(under_views(query) != query for query in asked):
            fault = "it builds a query as it runs, so the source's notes cannot be written into it"
        if not fault and [digest(each.rows) for each in results] != [digest(each.rows) for each in stored]:
            fault = "it gives other rows once its helpers are moved inside it"
        if fault:
            module.left_out[tool.name] = fault
            continue
        module.functions.append(code)
        for example, result in zip(tool.examples, results, strict=True):
            module.cases.append((tool.name, example.arguments, len(result.rows), result.rows[:EXAMPLE_ROWS]))
    return module


def _self_contained(tool: Tool, under_views: View) -> str:
    """Imports and helpers move inside, so that two tools' cannot clash, and importing runs nothing.

    Its queries take the source's views with them, since they will run on the tables as they are stored.
    """
    module = parse(tool.code)
    function = function_named(module, tool.name)
    inner = [
        node for node in module.body if node is not function and getattr(node, "module", "") != "__future__"
    ]
    start = int(ast.get_docstring(function) is not None)
    function.body[start:start] = inner
    pieces = {part for node in ast.walk(function) if isinstance(node, ast.JoinedStr) for part in node.values}
    for node in ast.walk(function):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in pieces:
            with suppress(QueryError):  # It is no query.
                node.value = under_views(node.value) if _QUERY.match(node.value) else node.value
    return ast.unparse(function)


def _fault(tool: Tool, code: str) -> str:
    function = function_named(parse(code), tool.name)
    if tool.name in _TAKEN:
        return "its name would hide one that other tools use"
    if function.decorator_list:
        return "it has a decorator"
    try:
        compile(code, tool.name, "exec")
    except SyntaxError as error:
        return str(error.msg)
    return ""
