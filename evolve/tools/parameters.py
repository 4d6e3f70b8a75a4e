"""The types and domains of parameters and results."""

from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from evolve.errors import InputError
from evolve.linking.words import spoken
from evolve.sources.protocol import Column, Table
from toolstore import Parameter, Tool

Type = Literal["str", "int", "float", "bool", "any"]
_TYPES: dict[str, Type] = {"integer": "int", "real": "float", "boolean": "bool", "other": "any"}


def column_type(column: Column) -> Type:
    return _TYPES.get(column.type, "str")


def column_parameter(name: str, table: Table, column_name: str, domain: str = "") -> Parameter:
    """`domain` is given where only a part of the column's value is compared: its year, month or text."""
    column = table.column(column_name)
    kind: Type = "int" if domain == "year" else "str" if domain else column_type(column)
    if not domain and column.type in ("integer", "real", "boolean"):
        domain = "year" if column.role == "year" else "number"
    elif not domain:
        domain = "date" if column.type in ("date", "datetime") else column.domain
    return Parameter(
        name=name,
        type=kind,
        domain=domain,
        column=f"{table.name}.{column.name}",
        description=f"{spoken(table.name)}: {spoken(column.name)}",
    )


def free_parameter(name: str, value: Any) -> Parameter:
    """One that is compared with no known column."""
    kinds: dict[type, Type] = {str: "str", int: "int", float: "float", bool: "bool"}
    kind = kinds.get(type(value), "any")
    return Parameter(name=name, type=kind, domain="number" if kind in ("int", "float") else "text")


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
    if not isinstance(value, str) or parameter.type in ("str", "any"):
        return value
    try:
        return TypeAdapter(bool if parameter.type == "bool" else int | float).validate_python(value)
    except ValidationError:
        wanted = "true or false" if parameter.type == "bool" else "a plain number"
        raise InputError(f"{parameter.name} must be {wanted}, not {value!r}.") from None
