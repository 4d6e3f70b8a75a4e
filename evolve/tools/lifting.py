"""Lifts the literals of a program into typed parameters."""

import ast
import re
from typing import Any

from sqlglot import exp

from evolve import clock
from evolve.language.spans import NAME
from evolve.language.words import locate
from evolve.sources.dialects import as_text, joined
from evolve.sources.domains import column_parameter, free_parameter
from evolve.sources.protocol import Column, Table
from evolve.tools.binding import bind_values, pass_as, settings_of, uses_of_data
from evolve.tools.programs import Program, function_named, identifier, parse, unparsed
from evolve.tools.queries import ParsedQuery, other_side
from evolve.tools.runner import Runner
from toolstore import Parameter

_PERIODS = {"year": r"\d{4}", "month": r"\d{4}-\d\d", "date": r"\d{4}-\d\d-\d\d"}


def lift(
    runner: Runner,
    program: Program,
    question: str | None,
    read_prose: bool = False,
    is_designed: bool = False,
) -> tuple[Program, list[Parameter]]:
    """With a question, only the values that it names are lifted: any other is part of what the tool means.

    A program that `is_designed` keeps its own parameters, which only gain their domains.
    """
    return _Lifter(runner, program, question, read_prose, is_designed).lift()


class _Lifter:
    def __init__(
        self, runner: Runner, program: Program, question: str | None, read_prose: bool, is_designed: bool
    ) -> None:
        self._is_designed = is_designed
        self._runner = runner
        self._read_prose = read_prose
        self._question = question
        self._module = parse(program.code)
        self._function = function_named(self._module, program.function)
        self._arguments = dict(program.arguments)
        self._parameters = {name: free_parameter(name, value) for name, value in program.arguments.items()}
        self._taken = {*self._arguments, *(n.id for n in ast.walk(self._module) if isinstance(n, ast.Name))}

    def lift(self) -> tuple[Program, list[Parameter]]:
        self._lift_settings()
        numbers = [name for name, parameter in self._parameters.items() if parameter.domain == "number"]
        bind_values(self._function, numbers, self._runner.catalog.survey.dialect)
        unnamed = [
            name
            for name, value in self._arguments.items()
            if self._question and (self._is_today(name) or not self._is_named(value))
        ]
        for method, call in list(uses_of_data(self._function)):
            first = call.args[0].value if call.args and isinstance(call.args[0], ast.Constant) else None
            if method == "sql" and isinstance(first, str):
                self._lift_sql(call, ParsedQuery(first, self._runner.catalog.survey))
            elif method == "sparql" and isinstance(first, str):
                self._lift_sparql(call, first)
            elif method == "function":
                self._lift_keywords(call, self._arguments_of(str(first), call))
            elif self._read_prose and not self._is_designed:
                self._lift_name(call)
            elif method == "call" and (tool := self._runner.tools.get(str(first))):
                self._lift_keywords(call, {parameter.name: parameter for parameter in tool.parameters})
        self._lift_comparisons()
        for name, parameter in self._parameters.items():
            # A parameter whose use was not understood takes the column that holds its value.
            if parameter.domain == "text" and not parameter.column:
                held = self._by_value(self._arguments[name]) or parameter
                parameter.column, parameter.domain = held.column, held.domain
        # A value that its author made a parameter, and that the question does not name, stays as its default.
        for name in unnamed:
            parameter = self._parameters.pop(name)
            self._parameters[name] = parameter.model_copy(
                update={"required": False, "default": self._arguments[name]}
            )
            if self._is_today(name):
                self._parameters[name].domain, self._parameters[name].column = "today", ""
        self._function.args = ast.arguments([], [ast.arg("data", ast.Name("Data"))], None, [], [], None, [])
        for name, parameter in self._parameters.items():
            kind = None if parameter.type == "any" else ast.Name(parameter.type)
            self._function.args.args.append(ast.arg(name, kind))
        self._function.args.defaults = [
            ast.parse(repr(self._arguments[name]), mode="eval").body for name in unnamed
        ]
        return Program(unparsed(self._module), self._function.name, self._arguments), list(
            self._parameters.values()
        )

    def _lift_settings(self) -> None:
        """A variable that is set to one of the question's values is a parameter in all but name."""
        for name, setting in settings_of(self._function).items():
            if isinstance(setting.value, ast.Constant) and self._from_python(value := setting.value.value):
                self._parameters[name], self._arguments[name] = free_parameter(name, value), value
                self._function.body.remove(setting)

    def _lift_comparisons(self) -> None:
        def lifted(node: ast.expr) -> ast.expr:
            if isinstance(node, ast.Tuple | ast.List | ast.Set):
                node.elts = list(map(lifted, node.elts))
            elif isinstance(node, ast.Constant) and (parameter := self._from_python(node.value)):
                return ast.Name(self._add(parameter, node.value))
            return node

        for node in ast.walk(self._function):
            if isinstance(node, ast.Compare):
                node.left, node.comparators = lifted(node.left), list(map(lifted, node.comparators))

    def _from_python(self, value: Any) -> Parameter | None:
        if not isinstance(value, str | int | float) or value in (0, 1) or self._read_prose:
            return None
        parameter = self._by_value(value) if isinstance(value, str) else free_parameter("n", value)
        return parameter if parameter and self._is_lifted(value) else None

    def _lift_sql(self, call: ast.Call, query: ParsedQuery) -> None:
        compared = list(query.compared())
        given = {keyword.arg: keyword.value for keyword in call.keywords}
        marked = {}
        for node, place, bare in compared:
            if isinstance(node, exp.Placeholder) and place:
                passed = given.get(node.name)
                value = self._arguments.get(getattr(passed, "id", ""), getattr(passed, "value", None))
                if (parameter := _for_column(place, bare, value)).column:
                    marked[node.name] = parameter
            elif isinstance(node, exp.Placeholder) and isinstance(node.parent, exp.Limit):
                marked[node.name] = free_parameter("n", 0)
        self._lift_keywords(call, marked)
        literals = [each for each in compared if not isinstance(each[0], exp.Placeholder)]
        if sum(self._lift_literal(call, *each) for each in literals):
            call.args[0] = ast.Constant(query.sql())

    def _lift_literal(
        self, call: ast.Call, node: Any, place: tuple[Table, Column] | None, bare: bool
    ) -> bool:
        value: Any = node.this if node.is_string else _number(node.sql())
        form, dialect = "{}", self._runner.catalog.survey.dialect
        if isinstance(node.parent, exp.Like | exp.ILike):
            pattern = re.fullmatch(r"(%?)([^%_]+?)(-?%|)", str(value))
            if not (place and pattern):
                return False
            before, value, after = pattern.groups()
            form = joined([*filter(None, [before and "'%'", "{}", after and f"'{after}'"])], dialect)
            parameter = _for_column(place, not (before or after), value)
            if not parameter.column:
                parameter = column_parameter("text", place[0], place[1].name, "text")
        elif place is None and value in (0, 1):
            return False
        else:
            parameter = _for_column(place, bare, value) if place else free_parameter("n", value)
        # A flag, as in `is_test = 0`, is part of what the tool means. No question names its value.
        if not self._is_lifted(value) or (
            value in (0, 1) and place and place[1].distinct <= 2 and self._question is None
        ):
            return False
        if isinstance(other := other_side(node), exp.Lower | exp.Upper) and isinstance(value, str):
            # Other arguments will come as the data spells them.
            value = self._runner.catalog.values.as_stored(value)
            form = form if type(node.parent) is type(other) else f"{other.key.upper()}({form})"
        if parameter.type == "int" and isinstance(value, str) and value.isdecimal():
            numeric = bare and form == "{}" and place is not None and place[1].type == "integer"
            value, form = int(value), form if numeric else form.format(as_text("{}", dialect))
        name = self._add(parameter, value)
        node.replace(exp.var(form.format(pass_as(call, name, ast.Name(name)))))
        return True

    def _lift_keywords(self, call: ast.Call, expected: dict[str, Parameter]) -> None:
        for keyword in call.keywords:
            match keyword.value, expected.get(keyword.arg or ""):
                case ast.Name(name), Parameter() as parameter if name in self._parameters:
                    self._parameters[name] = parameter.model_copy(update={"name": name})
                case ast.Constant(value), Parameter() as parameter if self._is_lifted(value):
                    keyword.value = ast.Name(self._add(parameter, value))

    def _lift_sparql(self, call: ast.Call, query: str) -> None:
        def lifted(literal: re.Match[str]) -> str:
            if not (literal[2] and (parameter := self._from_python(literal[2]))):
                return literal[0]
            name = self._add(parameter, literal[2])
            return "$" + pass_as(call, f"{name}_value", ast.Name(name))[1:]

        for keyword in call.keywords:
            if isinstance(keyword.value, ast.Constant) and (
                parameter := self._from_python(keyword.value.value)
            ):
                keyword.value = ast.Name(self._add(parameter, keyword.value.value))
        call.args[0] = ast.Constant(
            re.sub(r"""(["'])([^"'\\\n]*)\1(?![@^])|"[^"\n]*"|'[^'\n]*'""", lifted, query)
        )

    def _arguments_of(self, function: str, call: ast.Call) -> dict[str, Parameter]:
        tables = (table for table in self._runner.catalog.survey.tables if table.name == function)
        known = {c.name: column_parameter(c.name, table, c.name) for table in tables for c in table.columns}
        given = {each.arg: getattr(each.value, "value", "") for each in call.keywords if each.arg}
        return {name: known.get(name) or free_parameter(name, value) for name, value in given.items()}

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
                    ast.Constant(before),
                    ast.FormattedValue(ast.Name(subject), -1, None),
                    ast.Constant(after),
                ]
                if holders:
                    holders[0].value = ast.JoinedStr(parts)
                else:
                    call.args[0] = ast.JoinedStr(parts)
                return

    def _by_value(self, value: Any) -> Parameter | None:
        """For text that the data holds in one domain only."""
        runner = self._runner
        holders = runner.catalog.values.columns_holding(value) if isinstance(value, str) else set()
        places = [
            (t, c) for t in runner.catalog.survey.tables for c in t.columns if f"{t.name}.{c.name}" in holders
        ]
        return _for_column(places[0], True, value) if len({c.domain for _, c in places}) == 1 else None

    def _is_today(self, name: str) -> bool:
        """Whether the argument stands for the day of the call. A question's period may also end today."""
        mentions = self._runner.catalog.values.mentions(self._question or "")
        is_own = name == "today" or not any("period" in mention.values for mention in mentions)
        return is_own and self._arguments[name] == clock.today().isoformat()

    def _is_lifted(self, value: Any) -> bool:
        return not self._is_designed and self._is_named(value)

    def _is_named(self, value: Any) -> bool:
        if value is None or not str(value).strip():
            return False
        if self._question is None or locate(value, self._question):
            return True
        return any(
            value in mention.values.values()
            for mention in self._runner.catalog.values.mentions(self._question)
        )

    def _add(self, parameter: Parameter, value: Any) -> str:
        for name, known in self._parameters.items():
            if (known.domain, self._arguments[name]) == (parameter.domain, value):
                return name
        name = identifier(parameter.name, {*self._taken, *self._parameters})
        self._parameters[name] = parameter.model_copy(update={"name": name})
        self._arguments[name] = value
        return name


def _for_column(place: tuple[Table, Column], bare: bool, value: Any) -> Parameter:
    """`bare`: the value is compared with the column itself, and not with something made of it."""
    table, column = place
    if column.role == "date":
        for period, spelling in _PERIODS.items():
            if re.fullmatch(spelling, str(value)):
                parameter = column_parameter(period, table, column.name, period)
                return parameter.model_copy(update={"name": column.name}) if period == "date" else parameter
    return column_parameter(column.name, table, column.name) if bare else free_parameter("n", value)


def _number(text: str) -> float:
    return int(text) if text.lstrip("-").isdecimal() else float(text)
