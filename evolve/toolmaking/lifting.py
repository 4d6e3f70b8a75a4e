"""Lifts the literals of a program into typed parameters."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from sqlglot import exp

from evolve.linking.values import NAME, locate
from evolve.toolmaking.parameters import column_parameter, free_parameter
from evolve.toolmaking.programs import Program, function_named, identifier, parse
from evolve.toolmaking.queries import ParsedQuery
from evolve.workbench import Workbench
from toolstore import Parameter


def lift(bench: Workbench, program: Program, question: str | None) -> tuple[Program, list[Parameter]]:
    """With a question, only the values that it names: any other is part of what the tool means."""
    return _Lifter(bench, program, question).lift()


class _Lifter:
    def __init__(self, bench: Workbench, program: Program, question: str | None) -> None:
        self._bench = bench
        self._question = question
        self._module = parse(program.code)
        self._function = function_named(self._module, program.function)
        self._arguments = dict(program.arguments)
        self._parameters = {name: free_parameter(name, value) for name, value in program.arguments.items()}
        self._taken = {*self._arguments, *(n.id for n in ast.walk(self._module) if isinstance(n, ast.Name))}

    def lift(self) -> tuple[Program, list[Parameter]]:
        for method, call in list(self._uses_of_data()):
            first = call.args[0].value if call.args and isinstance(call.args[0], ast.Constant) else None
            if method == "sql" and isinstance(first, str):
                self._lift_sql(call, ParsedQuery(first, self._bench.survey))
            elif self._bench.is_text:
                self._lift_name(call)
            elif method == "call" and (tool := self._bench.tools.get(str(first))):
                self._lift_keywords(call, {parameter.name: parameter for parameter in tool.parameters})
        self._place_by_value()
        self._function.args = ast.arguments([], [ast.arg("data", ast.Name("Data"))], None, [], [], None, [])
        for name, parameter in self._parameters.items():
            kind = None if parameter.type == "any" else ast.Name(parameter.type)
            self._function.args.args.append(ast.arg(name, kind))
        code = ast.unparse(ast.fix_missing_locations(self._module))
        return Program(code, self._function.name, self._arguments), list(self._parameters.values())

    def _uses_of_data(self) -> Iterator[tuple[str, ast.Call]]:
        for node in ast.walk(self._function):
            match node:
                case ast.Call(ast.Attribute(ast.Name("data"), method)):
                    yield method, node

    def _lift_sql(self, call: ast.Call, query: ParsedQuery) -> None:
        self._taken |= {keyword.arg for keyword in call.keywords if keyword.arg}
        marked: dict[str, Parameter] = {}
        added: dict[str, None] = {}
        for node, place, bare in query.compared():
            if isinstance(node, exp.Placeholder):
                if place and bare:
                    marked[node.name] = column_parameter(node.name, *_named(place))
                continue
            value = node.this if node.is_string else _number(node.this)
            if isinstance(node.parent, exp.Like | exp.ILike):
                if not (place and re.fullmatch(r"%[^%_]+%", str(value)) and self._is_named(value[1:-1])):
                    continue
                name = self._add(column_parameter("text", *_named(place), "text"), value[1:-1])
                node.replace(exp.var(f"'%' || :{name} || '%'"))
            else:
                if not self._is_named(value) or (place is None and value in (0, 1)):
                    continue
                if place and (bare or place[1].role not in ("date", "measure")):
                    parameter = column_parameter(place[1].name, *_named(place))
                elif place and re.fullmatch(r"\d{4}", str(value)) and place[1].role == "date":
                    parameter = column_parameter("year", *_named(place), "year")
                else:
                    parameter = free_parameter("n", value)
                name = self._add(
                    parameter, int(value) if parameter.type == "int" and str(value).isdigit() else value
                )
                as_text = node.is_string and not isinstance(self._arguments[name], str)
                node.replace(exp.var(f"CAST(:{name} AS TEXT)" if as_text else f":{name}"))
            added[name] = None
        self._lift_keywords(call, marked)
        if added:
            call.args[0] = ast.Constant(query.sql())
            call.keywords += [ast.keyword(name, ast.Name(name)) for name in added]

    def _lift_keywords(self, call: ast.Call, expected: dict[str, Parameter]) -> None:
        for keyword in call.keywords:
            match keyword.value, expected.get(keyword.arg or ""):
                case ast.Name(name), Parameter() as parameter if name in self._parameters:
                    self._parameters[name] = parameter.model_copy(update={"name": name})
                case ast.Constant(value), Parameter() as parameter if self._is_named(value):
                    self._taken.discard(parameter.name)
                    keyword.value = ast.Name(self._add(parameter, value))

    def _lift_name(self, call: ast.Call) -> None:
        """In a search of documents, the name that the question is about."""
        holders = [keyword for keyword in call.keywords if keyword.arg == "query"]
        searched = holders[0].value if holders else call.args[0] if call.args else None
        if not (isinstance(searched, ast.Constant) and isinstance(searched.value, str)):
            return
        for name in sorted(NAME.findall(self._question or ""), key=len, reverse=True):
            before, found, after = searched.value.partition(name)
            if found:
                subject = self._add(Parameter(name="subject", type="str", domain="name"), name)
                parts: list[ast.expr] = [
                    ast.Constant(before), ast.FormattedValue(ast.Name(subject), -1, None), ast.Constant(after),
                ]  # fmt: skip
                if holders:
                    holders[0].value = ast.JoinedStr(parts)
                else:
                    call.args[0] = ast.JoinedStr(parts)
                return

    def _place_by_value(self) -> None:
        """A parameter whose use was not understood takes the column that holds its value."""
        for name, parameter in self._parameters.items():
            if parameter.domain == "text" and not parameter.column:
                columns = sorted(self._bench.values.columns_holding(str(self._arguments[name])))
                if len({self._bench.columns[column].domain for column in columns}) == 1:
                    parameter.column, parameter.domain = columns[0], self._bench.columns[columns[0]].domain

    def _is_named(self, value: Any) -> bool:
        if self._question is None or locate(value, self._question):
            return True
        return any(
            value in mention.values.values() for mention in self._bench.values.mentions(self._question)
        )

    def _add(self, parameter: Parameter, value: Any) -> str:
        for name, known in self._parameters.items():
            if (known.domain, self._arguments[name]) == (parameter.domain, value):
                return name
        name = identifier(parameter.name, {*self._taken, *self._parameters})
        self._parameters[name] = parameter.model_copy(update={"name": name})
        self._arguments[name] = value
        return name


def _named(place: tuple[Any, Any]) -> tuple[Any, str]:
    return place[0], place[1].name


def _number(text: str) -> float:
    return int(text) if text.isdigit() else float(text)
