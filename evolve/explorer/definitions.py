"""Makes the tool of one of the owner's definitions from a model's function, and tries it."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from evolve.environment import Environment
from evolve.store.forms import Definition
from evolve.store.records import Note
from evolve.tools.adding import needed_by
from evolve.tools.checks import is_constant
from evolve.tools.maker import ToolMaker
from evolve.tools.programs import (
    Program,
    ProgramError,
    defaults,
    identifier,
    parameter_names,
    parse,
    restated,
    tool_functions,
)
from toolstore import Example, Parameter, Tool
from toolstore.records import PLACEHOLDER

GROUP = "definitions"
_YEARS_TRIED = 4
_CLOCK = re.compile(r"(?i)'now'|current_(date|timestamp)|\b(now|today|curdate)\(\)")
_PARAMETERS = {
    "period": Parameter(
        name="period", type="str", domain="period", description="first day/day after the last"
    ),
    "year": Parameter(name="year", type="int", domain="year"),
    "today": Parameter(name="today", type="str", domain="today", required=False),
}


def definition_tool(
    env: Environment, code: str, function_name: str, author: str, replaced: Sequence[Note]
) -> Tool:
    """An unsaved tool that has found something, or a `ProgramError` for its author."""
    module = parse(code)
    if not (function := {each.name: each for each in tool_functions(module)}.get(function_name)):
        raise ProgramError("the Python block defines no such function whose first parameter is data")
    given, names = defaults(function), parameter_names(function)
    if unknown := [name for name in names if name not in _PARAMETERS and name not in given]:
        raise ProgramError(
            f"its parameter {unknown[0]} is none of {', '.join(_PARAMETERS)}, and has no default"
        )
    own = needed_by(function, module)
    if _CLOCK.search(own):
        raise ProgramError("it reads the clock, where it should take the parameter today")
    parameters = [
        _PARAMETERS.get(name) or Parameter(name=name, required=False, default=given[name]) for name in names
    ]
    slots = {parameter.name for parameter in parameters if parameter.required}
    lines = (line.strip() for line in (ast.get_docstring(function) or "").splitlines())
    phrasings = [line for line in lines if line and set(PLACEHOLDER.findall(line)) == slots]
    if not phrasings:
        wanted = " and ".join(f"{{{slot}}}" for slot in sorted(slots)) or "no braces"
        raise ProgramError(f"its docstring needs the question that it answers, with {wanted}")
    name = identifier(function_name, _taken(env, replaced))
    tool = Tool(
        name=name, code=restated(own, function_name, name, phrasings[0]), description=phrasings[0],
        source=env.name, parameters=parameters, phrasings=phrasings, group=GROUP,
        origin=author, pinned=True,
    )  # fmt: skip
    _try_out(env, tool)
    return tool


def _taken(env: Environment, replaced: Sequence[Note]) -> set[str]:
    """A definition that is read again keeps its tool's name, so that its callers go on working."""
    forms = (note.form for note in env.store.each(Note, env.name) if note.dropped or note in replaced)
    free = {form.tool for form in forms if isinstance(form, Definition)}
    own = {getattr(note.form, "tool", "") for note in replaced}
    return env.tools.names() - {
        name for name in free if name in own or ((tool := env.tools.get(name)) and tool.retired)
    }


def _try_out(env: Environment, tool: Tool) -> None:
    error = ""
    for arguments in _arguments(env, tool):
        result = env.runner.call(tool, arguments)
        error = result.error or error
        if result.found:
            if is_constant(
                env.runner, Program(tool.code, tool.name, env.runner.passed(tool, arguments)), result
            ):
                raise ProgramError("its result does not come from the data")
            ToolMaker(env.runner).describe(tool, result)
            tool.examples = [Example.of(arguments, result.rows)]
            return
    raise ProgramError(error[:300] or "it finds nothing in any of the latest years of the data")


def _arguments(env: Environment, tool: Tool) -> Iterator[dict[str, Any]]:
    """For the last whole years of the data, and the years in which it ends."""
    dated = [column for column in env.catalog.columns.values() if column.role in ("date", "year")]
    ends = Counter(int(str(column.high)[:4]) for column in dated if re.match(r"[12]\d{3}", str(column.high)))
    years = dict.fromkeys(end - back for end, _ in ends.most_common(_YEARS_TRIED) for back in (1, 0))
    for year in years or [2000]:
        values = {"period": f"{year}-01-01/{year + 1}-01-01", "year": year, "today": f"{year}-12-31"}
        yield {each.name: values[each.name] for each in tool.parameters if each.name in values}
