"""Checks the arguments that a user or a model gives to a tool, so that a wrong one gives no plausible 0."""

import ast
import json
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pydantic import FiniteFloat, TypeAdapter, ValidationError
from rapidfuzz import fuzz, process, utils
from sqlglot import exp

from evolve.catalog import Catalog
from evolve.errors import InputError
from evolve.sources.dialects import quote
from evolve.sources.protocol import Cell, Column, QueryError
from evolve.sources.survey.column_types import as_number
from evolve.tools.binding import uses_of_data
from evolve.tools.programs import ProgramError, parse, tool_functions
from evolve.tools.queries import ParsedQuery
from evolve.tools.spellings import EXAMPLES, read_time
from toolstore import Parameter, Tool

_MOST_CHOICES = 20
_VALUES_SEARCHED = 50_000
_NEAREST = 3
# The tables of a site or a module hold only what exploring came across.
_PARTLY_KNOWN = ("web", "functions")
_ISO = {"date": r"\d{4}-\d\d-\d\d", "month": r"\d{4}-\d\d"}


def checked_arguments(tool: Tool, given: dict[str, Any]) -> dict[str, Any]:
    """A user's arguments, with text read as the parameter's type."""
    parameters = {parameter.name: parameter for parameter in tool.parameters}
    takes = f"{tool.name} takes {', '.join(parameters) or 'no arguments'}"
    if unknown := [name for name in given if name not in parameters]:
        raise InputError(f"{takes}, not {unknown[0]}.")
    if unset := [name for name, parameter in parameters.items() if parameter.required and name not in given]:
        raise InputError(f"{takes}: {unset[0]} is missing.")
    return {name: _converted(parameters[name], value) for name, value in given.items()}


def _converted(parameter: Parameter, value: Any) -> Any:
    if parameter.type == "str" and isinstance(value, int | float):
        return json.dumps(value)  # Some formats of call carry no types, so a postcode arrives as a number.
    if not isinstance(value, str) or parameter.type in ("str", "any"):
        return value
    try:
        return TypeAdapter(bool if parameter.type == "bool" else int | FiniteFloat).validate_python(value)
    except ValidationError:
        wanted = "true or false" if parameter.type == "bool" else "a plain number"
        raise InputError(f"{parameter.name} must be {wanted}, not {value!r}.") from None


class ArgumentChecker:
    """Holds arguments against one source's values. It remembers what it has looked up."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._tables = {f"{t.name}.{c.name}": t.name for t in catalog.survey.tables for c in t.columns}
        self._values = lru_cache(256)(self._read_values)
        self._holds = lru_cache(4_096, typed=True)(self._look_up)
        self._tests = lru_cache(256)(self._read_tests)

    def checked(self, tool: Tool, given: dict[str, Any]) -> dict[str, Any]:
        """Each argument as the data spells it, or an `InputError` that says what would do."""
        parameters = {parameter.name: parameter for parameter in tool.parameters}
        spelt = {n: self._spelt(tool, parameters[n], v) if n in parameters else v for n, v in given.items()}
        checked = checked_arguments(tool, spelt)
        for name, value in checked.items():
            if columns := self._holders(tool, parameter := parameters[name]):
                known = [self._known(tool, parameter, columns, each) for each in _each(value)]
                checked[name] = known if isinstance(value, list) else known[0]
        return checked

    def with_choices(self, tool: Tool) -> Tool:
        """A copy for showing, whose parameters list their values if those are few."""
        parameters = [p.model_copy(update={"choices": self._choices(tool, p)}) for p in tool.parameters]
        for parameter in parameters:
            if domain := _time_domain(tool, parameter):
                parameter.description = ": ".join(filter(None, [parameter.description, EXAMPLES[domain]]))
            elif parameter.choices and (codes := self._catalog.columns[parameter.column].codes):
                meanings = ", ".join(f"{code} = {meaning}" for code, meaning in codes.items())
                parameter.description = f"{parameter.description} ({meanings})".strip()
        return tool.model_copy(update={"parameters": parameters})

    def refuses(self, tool: Tool, parameter: Parameter) -> bool:
        """Whether a value that means nothing here never reaches the tool."""
        return bool(_time_domain(tool, parameter) or self._holders(tool, parameter))

    def _holders(self, tool: Tool, parameter: Parameter) -> list[str]:
        """The columns of which one must hold the argument. None, if any value will do."""
        columns = self._catalog.columns
        column = columns.get(parameter.column)
        if column is None or self._catalog.survey.kind in _PARTLY_KNOWN or parameter.type == "bool":
            return []
        if parameter.domain in ("text", *EXAMPLES) or not _names_things(column):
            return []
        # Text is taken to be matched, and a number to be a bound, unless the queries show otherwise.
        if not self._tests(tool.code).get(parameter.name, column.type == "text"):
            return []
        # A customer with no orders is still a customer.
        others = [name for name, other in columns.items() if other.domain == column.domain]
        return list(dict.fromkeys([parameter.column, *others]))

    def _spelt(self, tool: Tool, parameter: Parameter, value: Any) -> Any:
        """A time as the tool takes it, and a code in the place of what it stands for."""
        if value is None and parameter.required:
            raise InputError(f"{parameter.name} needs a value.")
        if isinstance(value, list):
            return [self._spelt(tool, parameter, each) for each in value]
        if value is None or _is_own(tool, parameter, value):
            return value
        domain = _time_domain(tool, parameter)
        if domain and not (domain == "year" and as_number(value) is not None):
            if (time := read_time(self._catalog, domain, str(value))) is None:
                raise InputError(f"{parameter.name} must be {EXAMPLES[domain]}, not {value!r}.")
            return time
        codes = self._catalog.columns[parameter.column].codes if self._holders(tool, parameter) else {}
        meant = [code for code, meaning in codes.items() if _folded(meaning) == _folded(value)]
        return meant[0] if len(meant) == 1 and str(value) not in codes else value

    def _known(self, tool: Tool, parameter: Parameter, columns: list[str], value: Any) -> Any:
        if isinstance(value, dict | list):
            raise InputError(f"{parameter.name} must be a plain value.")
        if value is None or _is_own(tool, parameter, value):
            return value
        described = [self._catalog.columns[name] for name in columns]
        if any(str(value) in (*c.allowed, *c.codes) or value in c.examples for c in described):
            return value
        if any(self._holds(name, value) for name in columns):
            return value
        choices = self._choices(tool, parameter)
        held = choices or list(
            dict.fromkeys(v for c in columns[:3] for v in self._values(c, _VALUES_SEARCHED))
        )
        if len(same := [each for each in held if _folded(each) == _folded(value)]) == 1:
            return same[0]
        if choices:
            raise InputError(f"Unknown {parameter.name} {value!r}. It must be one of {_listed(choices)}.")
        texts = [str(each) for each in held]
        near = process.extract(
            str(value)[:200], texts, scorer=fuzz.WRatio, processor=utils.default_process, limit=_NEAREST
        )
        offer = f" The nearest are {_listed([held[at] for _, _, at in near])}." if near else ""
        raise InputError(f"Unknown {parameter.name} {value!r}.{offer}")

    def _choices(self, tool: Tool, parameter: Parameter) -> list[Cell]:
        columns = {name: self._catalog.columns[name] for name in self._holders(tool, parameter)}
        used = [each.arguments.get(parameter.name) for each in tool.examples] + [parameter.default]
        if not columns or any(isinstance(each, list) for each in used):
            return []
        if any(column.distinct > _MOST_CHOICES for column in columns.values()):
            return []
        found = [value for name in columns for value in self._values(name, _MOST_CHOICES + 1)]
        own = columns[parameter.column]
        found += [each if own.type == "text" else as_number(each) for each in (*own.allowed, *own.codes)]
        found += re.findall(rf":{re.escape(parameter.name)} ?= ?\\?'([^'\\]+)", tool.code)
        choices = dict.fromkeys(_converted(parameter, each) for each in (*found, *used) if each is not None)
        return list(choices) if found and len(choices) <= _MOST_CHOICES else []

    def _read_values(self, name: str, limit: int) -> list[Cell]:
        with suppress(QueryError):
            return self._catalog.source.values(self._tables[name], self._catalog.columns[name].name, limit)
        return []

    def _look_up(self, name: str, value: Cell) -> bool:
        dialect = self._catalog.survey.dialect
        table, column = quote(self._tables[name], dialect), quote(self._catalog.columns[name].name, dialect)
        query = f"SELECT 1 FROM {table} WHERE {column} = :value LIMIT 1"
        try:
            return bool(self._catalog.source.answer("sql", [query], {"value": value}).value)
        except QueryError:
            return True  # What cannot be checked is not refused.

    def _read_tests(self, code: str) -> dict[str, bool]:
        """For each variable that the queries compare, whether it is only ever tested for equality."""
        tests: dict[str, bool] = {}
        try:
            functions = tool_functions(parse(code))
        except ProgramError:
            return tests
        for method, call in (use for function in functions for use in uses_of_data(function)):
            if method == "sql" and call.args and isinstance(query := call.args[0], ast.Constant):
                passed = {k.arg: k.value.id for k in call.keywords if isinstance(k.value, ast.Name)}
                for mark in ParsedQuery(str(query.value), self._catalog.survey).tree.find_all(
                    exp.Placeholder
                ):
                    test = mark.find_ancestor(exp.Predicate)
                    if name := passed.get(mark.name):
                        is_match = isinstance(test, exp.EQ | exp.NEQ | exp.In | exp.Is | exp.NullSafeEQ)
                        tests[name] = tests.get(name, True) and is_match
        return tests


def _names_things(column: Column) -> bool:
    """Whether a value that it lacks is a mistake. An amount or a day that no row has is none."""
    return column.type in ("text", "integer") and column.role not in ("measure", "year", "date")


def _time_domain(tool: Tool, parameter: Parameter) -> str:
    if parameter.domain in (*EXAMPLES, "today"):
        return parameter.domain.replace("today", "date")
    # One that is compared with no known column shows what it takes by its examples.
    used = [each.arguments.get(parameter.name) for each in tool.examples] + [parameter.default]
    texts = [str(each) for each in used if each is not None and not parameter.column]
    return next((d for d, iso in _ISO.items() if texts and all(re.fullmatch(iso, t) for t in texts)), "")


def _is_own(tool: Tool, parameter: Parameter, value: Any) -> bool:
    """Whether the tool itself gives the value a meaning, as it may to "all"."""
    if not parameter.required and value == parameter.default:
        return True
    return isinstance(value, str) and bool(re.search(rf"""= ?\\?['"]{re.escape(value)}\\?['"]""", tool.code))


def _each(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _folded(value: object) -> str:
    return " ".join(str(value).casefold().split())


def _listed(values: list[Cell]) -> str:
    return ", ".join(repr(value[:80] if isinstance(value, str) else value) for value in values)
