"""Makes tools of the functions in a Python module."""

import ast
from collections.abc import Callable
from functools import partial

from evolve.tools.lifting import lift
from evolve.tools.maker import ToolMaker
from evolve.tools.programs import (
    Program,
    ProgramError,
    defaults,
    parameter_names,
    parse,
    tool_functions,
)
from evolve.tools.runner import Runner
from toolstore import Example, Parameter, Tool

_STAND_INS = {"str": "", "int": 0, "float": 0.0, "bool": False}
_TRIALS = 6


def module_tools(runner: Runner, code: str, origin: str, rename: Callable[[str], str] = str) -> list[Tool]:
    """One for each public function whose first parameter is `data`. None is saved."""
    module = parse(code)
    functions = [function for function in tool_functions(module) if not function.name.startswith("_")]
    if not functions:
        raise ProgramError("it defines no function whose first parameter is data")
    names = {function.name: rename(function.name) for function in functions}
    for node in ast.walk(module):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    for function in functions:
        function.name = names[function.name]
    return [_tool(runner, module, function, origin) for function in functions]


def _tool(runner: Runner, module: ast.Module, function: ast.FunctionDef, origin: str) -> Tool:
    if not (docstring := ast.get_docstring(function)):
        raise ProgramError(f"{function.name} needs a docstring, by which questions can find it")
    description, *rest = (line.strip() for line in docstring.splitlines())
    tool = Tool(
        name=function.name,
        code=needed_by(function, module),
        description=description,
        source=runner.catalog.name,
        phrasings=[line for line in rest if line.endswith(("?", "？"))],
        origin=origin,
    )
    given = defaults(function)
    tool.parameters = _parameters(runner, tool, function)
    maker = ToolMaker(runner)
    trials = [given] if len(given) == len(tool.parameters) else []
    trials += maker.trials.arguments(tool.parameters, tool.name, _TRIALS)
    errors = []
    for arguments in trials:
        result = runner.call(tool, arguments)
        errors.append(result.error)
        if result.found:
            maker.describe(tool, result)
            tool.examples = [Example.of(arguments, result.rows)]
            maker.note_errors(tool, partial(runner.call, tool))
            break
    if errors and all(errors):
        raise ProgramError(f"{function.name} fails: {errors[0]}")
    return tool


def _parameters(runner: Runner, tool: Tool, function: ast.FunctionDef) -> list[Parameter]:
    given = defaults(function)
    annotations = {
        a.arg: ast.unparse(a.annotation)
        for a in ast.walk(function.args)
        if isinstance(a, ast.arg) and a.annotation
    }
    values = {
        name: given.get(name, _STAND_INS.get(annotations.get(name, ""))) for name in parameter_names(function)
    }
    # With an empty question no literal is lifted, and only the parameters' columns are found.
    _, parameters = lift(runner, Program(tool.code, tool.name, values), question="")
    for parameter in parameters:
        parameter.required, parameter.default = parameter.name not in given, given.get(parameter.name)
    return [parameter for parameter in parameters if parameter.name in values]


def needed_by(function: ast.FunctionDef, module: ast.Module) -> str:
    """The module without the functions that this one never reaches, or its docstring."""
    defined = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    others = [node for node in module.body if not isinstance(node, ast.FunctionDef | ast.Expr)]
    needed: list[ast.stmt] = [*others, function]
    for statement in needed:
        used = (defined.get(node.id) for node in ast.walk(statement) if isinstance(node, ast.Name))
        needed += [each for each in dict.fromkeys(used) if each and each not in needed]
    return ast.unparse(ast.Module([node for node in module.body if node in needed], [])) + "\n"
