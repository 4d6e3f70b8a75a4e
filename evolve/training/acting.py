"""Writes and takes steps outside a search."""

import ast
import re
from collections.abc import Mapping
from typing import Any

from evolve.catalog import Catalog
from evolve.prompts.steps import WRITE, Step
from evolve.solver.actions import Effect, act
from evolve.solver.policies.policy import Policy
from evolve.tools.programs import function_named, parse
from evolve.tools.runner import Runner
from evolve.tools.showing import essence
from toolstore import Tool

_PLAIN_QUERY = re.compile(r'(?i)(SELECT|WITH) (?!.*(\\|"""|-- )).*')


def taken(runner: Runner, policy: Policy, question: str, step: Step, without: str = "") -> Effect:
    """What a search's first step would do. The caller makes sure that it can change nothing."""
    return act(runner, question, step, [], without, policy.limits.rows_shown, policy.capable)


def writing(tool: Tool, arguments: Mapping[str, Any]) -> Step:
    """The step that writes this tool anew, with these values as its defaults."""
    module = parse(tool.code)
    function = function_named(module, tool.name)
    given = tool.with_defaults(dict(arguments))
    head = ", ".join(["data", *(f"{name}={value!r}" for name, value in given.items())])
    (blank,) = parse(f"def answer({head}): pass").body
    assert isinstance(blank, ast.FunctionDef)
    function.name, function.args, function.returns = blank.name, blank.args, None
    function.body = function.body[ast.get_docstring(function) is not None :]
    return Step(action=WRITE, arguments={"code": ast.unparse(module)})


def writing_briefly(catalog: Catalog, tool: Tool, arguments: Mapping[str, Any]) -> Step:
    """As `writing`, but a tool that is one query becomes that query, with the values in place."""
    query = essence(catalog, tool.code, tool.name, tool.with_defaults(dict(arguments)))
    if not _PLAIN_QUERY.fullmatch(query):
        return writing(tool, arguments)
    query += " " * query.endswith('"')
    return Step(action=WRITE, arguments={"code": f'def answer(data):\n    return data.sql("""{query}""")'})
