"""Checks the arguments that a user or a model gives to a tool."""

import json
from typing import Any

from pydantic import TypeAdapter, ValidationError

from evolve.errors import InputError
from toolstore import Parameter, Tool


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
        return TypeAdapter(bool if parameter.type == "bool" else int | float).validate_python(value)
    except ValidationError:
        wanted = "true or false" if parameter.type == "bool" else "a plain number"
        raise InputError(f"{parameter.name} must be {wanted}, not {value!r}.") from None
