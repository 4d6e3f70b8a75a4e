"""Reads and writes the Python of tools. Nothing here runs it."""

import ast
import json
import keyword
import re
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from evolve.language.words import spoken
from evolve.prompts.code_blocks import UNPARSABLE, string_literal
from toolstore import Parameter
from toolstore.records import PLACEHOLDER

_LONGEST_CODE = 50_000
_LONGEST_NAME = 60
_RESERVED = ("data", "query", "self", "tool", "finish", "give_up", "write_tool")
_LITTLE_WORDS = ("of", "with", "among", "those", "that", "whose", "have", "has", "for")
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)


class ProgramError(Exception):
    """The code cannot be a tool. The message is for whoever wrote it."""


@dataclass(frozen=True)
class Program:
    code: str
    function: str
    arguments: dict[str, Any] = field(default_factory=dict)


def parse(code: str) -> ast.Module:
    if len(code) > _LONGEST_CODE:
        raise ProgramError(f"the code is longer than {_LONGEST_CODE:,} characters")
    try:
        return ast.parse(code)
    except UNPARSABLE as error:
        raise ProgramError(f"{type(error).__name__}: {error}") from None


def tool_functions(module: ast.Module) -> list[ast.FunctionDef]:
    functions = [node for node in module.body if isinstance(node, ast.FunctionDef)]
    return [function for function in functions if [a.arg for a in function.args.args[:1]] == ["data"]]


def function_named(module: ast.Module, name: str) -> ast.FunctionDef:
    return [function for function in tool_functions(module) if function.name == name][-1]


def defaults(function: ast.FunctionDef) -> dict[str, Any]:
    given = function.args
    pairs = [*zip(given.args[::-1], given.defaults[::-1], strict=False)][::-1]
    pairs += [(a, value) for a, value in zip(given.kwonlyargs, given.kw_defaults, strict=True) if value]
    return {argument.arg: _literal(value) for argument, value in pairs}


def parameter_names(function: ast.FunctionDef) -> list[str]:
    return [argument.arg for argument in (*function.args.args[1:], *function.args.kwonlyargs)]


def read_program(code: str) -> Program:
    """The last function that takes `data` and serves no other. Its values are its defaults, or a call's."""
    module = parse(code)
    if not (functions := tool_functions(module)):
        raise ProgramError("define a function whose first parameter is data")
    serving = {n.id for f in functions for n in ast.walk(f) if isinstance(n, ast.Name) and n.id != f.name}
    function = ([each for each in functions if each.name not in serving] or functions)[-1]
    names, arguments = parameter_names(function), defaults(function)
    after = module.body[module.body.index(function) + 1 :]
    script = [node for node in after if not isinstance(node, _DEFINITIONS)]
    calls = [
        (index, node)
        for index, statement in enumerate(script)
        for node in ast.walk(statement)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == function.name
    ]
    for _, call in calls:
        arguments |= {name: _literal(value) for name, value in zip(names, call.args[1:], strict=False)}
        arguments |= {k.arg: _literal(k.value) for k in call.keywords if k.arg and k.arg in names}
    if calls:
        # Only the sandbox has a `data` to call it with. The lines keep their numbers, for errors.
        cut = {n for node in script[calls[0][0] :] for n in range(node.lineno, (node.end_lineno or 0) + 1)}
        lines = re.split(r"\r\n|\r|\n", code)
        code = "\n".join("" if number in cut else line for number, line in enumerate(lines, 1)).rstrip()
    if unset := [name for name in names if name not in arguments]:
        raise ProgramError(f"give {unset[0]} the question's value as its default")
    return Program(code, function.name, {name: arguments[name] for name in names})


def _literal(node: ast.expr) -> Any:
    try:
        return json.loads(json.dumps(ast.literal_eval(node)))
    except UNPARSABLE:
        raise ProgramError(f"{ast.unparse(node)} must be a plain value") from None


def signature(parameters: Sequence[Parameter]) -> str:
    return ", ".join(p.name if p.type == "any" else f"{p.name}: {p.type}" for p in parameters)


def tool_source(name: str, parameters: Sequence[Parameter], description: str, body: str) -> str:
    """Lines of `body` after the first come indented."""
    spelt = [
        signature([each]) + ("" if each.required else f" = {each.default!r}")
        for each in sorted(parameters, key=lambda each: not each.required)
    ]
    head = ", ".join(["data: Data", *spelt])
    return f'def {name}({head}) -> list[tuple]:\n    ""{quoted(description)}""\n    {body}\n'


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def restated(
    code: str, old_name: str, name: str, description: str, parameters: Mapping[str, str] | None = None
) -> str:
    """The same function under another name and docstring, and with its parameters renamed."""
    module = parse(code)
    function = function_named(module, old_name)
    variables = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
    shadowed = any(node.id == old_name and isinstance(node.ctx, ast.Store) for node in variables)
    names = {**({} if shadowed else {old_name: name}), **(parameters or {})}
    used = {node.id for node in variables}
    for clashing in sorted(used.intersection((parameters or {}).values()) - names.keys()):
        names[clashing] = identifier(clashing, {*used, *names.values()})
    for variable in variables:
        variable.id = names.get(variable.id, variable.id)
    for argument in function.args.args:
        argument.arg = names.get(argument.arg, argument.arg)
    function.name = name
    function.body[: int(ast.get_docstring(function) is not None)] = [ast.Expr(ast.Constant(description))]
    return unparsed(module) + "\n"


def unparsed(module: ast.Module) -> str:
    """The module's code. A query of several lines keeps them, where Python would write `\\n`."""
    code = ast.unparse(ast.fix_missing_locations(module))
    for node in ast.walk(module):
        match node:
            case ast.Call(args=[ast.Constant(str(text)), *_]) if "\n" in text:
                if text.replace("\n", "").isprintable() and not re.search(r'\\|"""|"$', text):
                    readable = code.replace(f"({text!r}", f'("""{text}"""')
                    code = readable if _is_same(readable, code) else code
    return code


def condensed(code: str, shown: set[str]) -> str:
    """The code for a prompt: no docstrings, each query on one line, and no part that is in `shown`."""
    module = parse(code)
    for node in ast.walk(module):
        match node:
            case ast.FunctionDef() if ast.get_docstring(node) is not None and len(node.body) > 1:
                del node.body[0]
            case ast.Constant(str(text)) if "--" not in text:
                node.value = re.sub(r"\s*\n\s+", " ", text)
    parts = [part for part in map(ast.unparse, module.body) if part not in shown]
    shown.update(parts)
    return "\n".join(parts)


def _is_same(code: str, other: str) -> bool:
    try:
        return ast.dump(ast.parse(code)) == ast.dump(ast.parse(other))
    except UNPARSABLE:
        return False


def with_queries(code: str, rewrite: Callable[[str], str]) -> str:
    """The code with each query that it spells out rewritten. All else stays as it is written."""
    try:
        nodes = list(ast.walk(parse(code)))
    except ProgramError:
        return code
    rewritten = code
    for node in nodes:
        match node:
            case ast.Call(
                ast.Attribute(ast.Name("data"), "sql" | "frame"), [ast.Constant(str(sql)) as text, *_]
            ):
                if (new := rewrite(sql)) != sql and (written := ast.get_source_segment(code, text)):
                    rewritten = rewritten.replace(written, string_literal(new))
    return rewritten


def body_length(code: str, name: str) -> int:
    """Characters other than blanks, the signature and the docstring."""
    module = parse(code)
    function = function_named(module, name)
    others = [node for node in module.body if node is not function]
    body = function.body[int(ast.get_docstring(function) is not None) :]
    return sum(len("".join(ast.unparse(node).split())) for node in (*others, *body))


def identifier(wanted: str, taken: Collection[str]) -> str:
    # Python reads names in this form, so any other would not be found under its own spelling.
    name = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", spoken(wanted))).strip("_")
    if len(name) > _LONGEST_NAME:
        name = name[:_LONGEST_NAME].rpartition("_")[0] or name[:_LONGEST_NAME]
    if not name.isidentifier() or keyword.iskeyword(name) or name in _RESERVED:
        name = f"value_{name}" if f"value_{name}".isidentifier() and name else "value"
    number, unique = 1, name
    while unique in taken:
        number += 1
        unique = f"{name}_{number}"
    return unique


def name_for(phrasing: str, needless: Collection[str], taken: Collection[str]) -> str:
    """A parameter is named where the other words do not name it. Of a long name, little words go first."""
    said = set(re.findall(r"\w+", PLACEHOLDER.sub("", phrasing).casefold()))
    named = PLACEHOLDER.sub(lambda slot: " ".join(w for w in slot[1].split("_") if w not in said), phrasing)
    words = [word for word in re.findall(r"\w+", named.casefold()) if word not in needless]
    if len(" ".join(words)) > _LONGEST_NAME:
        words = [word for word in words if word not in _LITTLE_WORDS]
    while len(words) > 1 and (len(" ".join(words)) > _LONGEST_NAME or words[-1] in (*_LITTLE_WORDS, "in")):
        words.pop()
    return identifier(" ".join(words), taken)


def starter_name(job: str, source: str) -> str:
    """The name of one of a source's starter tools, such as its `search`."""
    return identifier(f"{job} {source}", ())
