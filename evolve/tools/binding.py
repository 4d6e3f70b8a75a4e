"""Brings a program's queries to one form: a literal, with a `:name` mark and a keyword for each value."""

import ast
import re
from collections.abc import Collection, Iterator

from evolve.sources.dialects import as_text, joined
from evolve.tools.programs import identifier

_HOLE = "\0"
_QUOTED = r"'(?:[^']|'')*'|\"[^\"]*\""


def uses_of_data(function: ast.FunctionDef) -> Iterator[tuple[str, ast.Call]]:
    """`data.frame` counts as `data.sql`, since it takes the same query."""
    for node in ast.walk(function):
        match node:
            case ast.Call(ast.Attribute(ast.Name("data"), method)):
                yield "sql" if method == "frame" else method, node


def settings_of(function: ast.FunctionDef) -> dict[str, ast.Assign]:
    """The variables that are set once, at the top level of the function."""
    stored = [n.id for n in ast.walk(function) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    stored += [node.arg for node in ast.walk(function) if isinstance(node, ast.arg)]
    found = {}
    for statement in function.body:
        match statement:
            case ast.Assign([ast.Name(name)]) if stored.count(name) == 1:
                found[name] = statement
    return found


def bind_values(function: ast.FunctionDef, numbers: Collection[str], dialect: str) -> None:
    """`numbers` are the parameters that can stand outside quotes. What is not understood stays as it is."""
    for method, call in list(uses_of_data(function)):
        if method == "sql" and call.args:
            _inline_query(function, call)
            _bind_pasted(call, numbers, dialect)
            _name_positional(call)


def pass_as(call: ast.Call, wanted: str, value: ast.expr) -> str:
    """Give the call a keyword for the value, unless it has one, and return the mark."""
    for keyword in call.keywords:
        if keyword.arg and isinstance(value, ast.Name) and ast.unparse(keyword.value) == value.id:
            return f":{keyword.arg}"
    name = identifier(wanted, [keyword.arg for keyword in call.keywords if keyword.arg])
    call.keywords.append(ast.keyword(name, value))
    return f":{name}"


def _inline_query(function: ast.FunctionDef, call: ast.Call) -> None:
    query = call.args[0]
    if isinstance(query, ast.Name) and (setting := settings_of(function).get(query.id)):
        uses = sum(isinstance(node, ast.Name) and node.id == query.id for node in ast.walk(function))
        if uses == 2 and isinstance(setting.value, ast.Constant | ast.JoinedStr):
            call.args[0] = setting.value
            function.body.remove(setting)


def _bind_pasted(call: ast.Call, numbers: Collection[str], dialect: str) -> None:
    """An f-string would read a quote in a value as SQL."""
    if not isinstance(query := call.args[0], ast.JoinedStr):
        return
    text, names = "", []
    for part in query.values:
        match part:
            case ast.Constant(str(piece)) if _HOLE not in piece:
                text += piece
            case ast.FormattedValue(ast.Name(name), -1, None):
                text += _HOLE
                names.append(name)
            case _:
                return
    tokens = re.compile(f"{_QUOTED}|{_HOLE}")
    places = [token[0] for token in tokens.findall(text) for _ in range(token.count(_HOLE))]
    if not all(
        place == "'" or (place == _HOLE and name in numbers)
        for place, name in zip(places, names, strict=True)
    ):
        return  # It is a name, or a piece of SQL.
    waiting = iter(names)

    def bound(token: re.Match[str]) -> str:
        if _HOLE not in token[0]:
            return token[0]
        pieces = []
        for piece in filter(None, re.split(f"({_HOLE})", token[0][1:-1] or _HOLE)):
            if piece == _HOLE:
                mark = pass_as(call, name := next(waiting), ast.Name(name))
                pieces.append(as_text(mark, dialect) if name in numbers and token[0] != _HOLE else mark)
            else:
                pieces.append(f"'{piece}'")
        return joined(pieces, dialect)

    call.args[0] = ast.Constant(tokens.sub(bound, text))


def _name_positional(call: ast.Call) -> None:
    query, *values = call.args
    if not (isinstance(query, ast.Constant) and isinstance(query.value, str) and values):
        return
    match values:
        case [ast.Dict(keys, items)]:
            names = [key.value if isinstance(key, ast.Constant) else None for key in keys]
            if all(isinstance(name, str) and identifier(name, ()) == name for name in names):
                call.keywords += [ast.keyword(str(n), item) for n, item in zip(names, items, strict=True)]
                del call.args[1:]
            return
        case [ast.Tuple(items) | ast.List(items)]:
            values = items
    tokens = re.compile(rf"{_QUOTED}|\?\d*")
    marks = [token for token in tokens.findall(query.value) if token.startswith("?")]
    if marks == ["?"] * len(values) and all(isinstance(each, ast.Name | ast.Constant) for each in values):
        named = iter([pass_as(call, getattr(each, "id", "value"), each) for each in values])
        call.args = [ast.Constant(tokens.sub(lambda t: next(named) if t[0] == "?" else t[0], query.value))]
