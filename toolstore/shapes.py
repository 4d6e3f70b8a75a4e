"""What can be told of a tool's code by reading it."""

import ast
import re
from dataclasses import dataclass
from functools import lru_cache

Value = str | float

_AGGREGATES = {"sum", "fsum", "max", "min", "len", "mean", "fmean", "median", "sorted", "sort"}
_OPERATORS = {ast.Eq: "=", ast.NotEq: "<>", ast.Gt: ">", ast.GtE: ">=", ast.Lt: "<", ast.LtE: "<="}
_SPELLINGS = {"==": "=", "!=": "<>", "IN(": "="}
_LITERAL = r"'(?:[^']|'')*'|-?\d+(?:\.\d+)?\b"
_TESTED_IN_SQL = re.compile(
    rf"(?i)(<>|[<>=!]=?|\bLIKE|\bLIMIT|\bBETWEEN|\bAND|\bIN\s*\()\s*((?:{_LITERAL})(?:\s*,\s*(?:{_LITERAL}))*)"
)


@dataclass(frozen=True)
class Shape:
    outline: int = 0
    """Equal for code that differs only in its names and values."""
    aggregates: frozenset[str] = frozenset()
    """Those that Python computes."""
    tests: frozenset[tuple[str, Value]] = frozenset()
    """Each comparison with a constant, in Python or in a query."""
    body: str = ""
    """Equal for code that differs only in its comments and in its functions' names and signatures."""


@lru_cache(maxsize=32_768)
def shape(code: str) -> Shape:
    try:
        module = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError):
        return Shape(hash(code))
    for function in ast.walk(module):
        if isinstance(function, ast.FunctionDef):
            function.body = function.body[int(ast.get_docstring(function) is not None) :]
            function.args, function.returns = ast.arguments([], [], None, [], [], None, []), None
    body = "\n".join(ast.dump(part) for node in module.body for part in _statements(node))
    outline, aggregates, tests = [], set(), set[tuple[str, Value]]()
    for node in ast.walk(module):
        outline.append(type(node).__name__)
        match node:
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if name in _AGGREGATES:
                aggregates.add(name)
            case ast.AugAssign():
                aggregates.add("sum")
            case ast.Compare(_, [operator], [ast.Constant(str() | int() | float() as value)]):
                tests.add((_OPERATORS.get(type(operator), "?"), value))
            case ast.keyword(value=ast.Constant(str() | int() | float() as value)) if value is not True:
                tests.add(("=", value))
            case ast.Constant(str(text)):
                outline += re.findall(r"\b[A-Z]{2,}\b", re.sub(_LITERAL, "", text))
                tests |= _tests_in(text)
    return Shape(hash(tuple(outline)), frozenset(aggregates), frozenset(tests - {("LIMIT", 1)}), body)


def _statements(node: ast.stmt) -> list[ast.stmt]:
    return node.body if isinstance(node, ast.FunctionDef) else [node]


def _tests_in(query: str) -> set[tuple[str, Value]]:
    return {
        (_SPELLINGS.get(spelt := "".join(operator.upper().split()), spelt), _value(literal))
        for operator, literals in _TESTED_IN_SQL.findall(query)
        for literal in re.findall(_LITERAL, literals)
    }


def _value(literal: str) -> Value:
    if literal.startswith("'"):
        return literal[1:-1].replace("''", "'")
    return float(literal) if "." in literal else int(literal)
