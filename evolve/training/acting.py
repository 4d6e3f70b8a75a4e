"""Writes and takes steps outside a search."""

import ast
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evolve.prompts.code_blocks import SQL_OPENING, is_plain_query, query_of, query_tool
from evolve.prompts.formats import FORMATS
from evolve.prompts.steps import WRITE, FormatName, Step
from evolve.solver.actions import Effect, act
from evolve.solver.policies.policy import Policy, Prompt
from evolve.store.records import Node
from evolve.tools.programs import function_named, parse
from evolve.tools.runner import Runner
from evolve.tools.showing import essence
from toolstore import Tool


def taken(runner: Runner, policy: Policy, question: str, step: Step, without: str = "") -> Effect:
    """What a search's first step would do. The caller makes sure that it can change nothing."""
    repaired = step.model_copy(deep=True)
    policy.repair(question, Prompt((), "", []), Node(parent=None, reply="", step=repaired))
    effect = act(runner, question, repaired, [], without, policy.limits.rows_shown, policy.capable)
    return replace(effect, step=step)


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


def writing_briefly(policy: Policy, tool: Tool, arguments: Mapping[str, Any]) -> Step:
    """As `writing`, but a tool that is one query becomes that query, with the values in place."""
    query = essence(policy.catalog, tool.code, tool.name, tool.with_defaults(dict(arguments)))
    if not is_plain_query(query):
        return writing(tool, arguments)
    return Step(action=WRITE, arguments={"code": query_tool(policy.shortened(query))})


def reply_for(step: Step, form: FormatName) -> str:
    """In the `code` format, a query needs no function around it."""
    if (step.action, form) == (WRITE, "code") and is_plain_query(query := query_of(step.arguments["code"])):
        return f"{SQL_OPENING}\n{query}\n```"
    return FORMATS[form].write(step)
