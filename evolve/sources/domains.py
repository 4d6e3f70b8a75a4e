"""The type and the domain that a tool's parameter takes from a column."""

from typing import Any, Literal

from evolve.language.words import spoken
from evolve.sources.protocol import Column, Table
from toolstore import Parameter

Type = Literal["str", "int", "float", "bool", "any"]
_TYPES: dict[str, Type] = {"integer": "int", "real": "float", "boolean": "bool", "other": "any"}


def column_type(column: Column) -> Type:
    return _TYPES.get(column.type, "str")


def about(table: Table, column: Column) -> str:
    """The column as people call it."""
    return f"{spoken(table.label or table.name)}: {spoken(column.label or column.name)}"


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
        description=about(table, column),
    )


def free_parameter(name: str, value: Any) -> Parameter:
    """A parameter that is compared with no known column."""
    kinds: dict[type, Type] = {str: "str", int: "int", float: "float", bool: "bool"}
    kind = kinds.get(type(value), "any")
    return Parameter(name=name, type=kind, domain="number" if kind in ("int", "float") else "text")
