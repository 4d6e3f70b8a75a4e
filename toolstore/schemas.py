"""A tool as other agents are told of it."""

import hashlib
import re
from typing import Any

from toolstore.records import Field, Tool

_JSON_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
_LONGEST_DESCRIPTION = 1_024


def portable_name(name: str) -> str:
    """OpenAI takes only 64 ASCII letters, digits and dashes."""
    if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        return name
    return f"tool_{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def summary(tool: Tool) -> str:
    """Its description, the columns that it gives, and its errors."""
    gives = f"-> ({', '.join(field.name for field in tool.result)})" if tool.result else ""
    return " ".join(" ".join([tool.description, gives, *tool.errors]).split())[:_LONGEST_DESCRIPTION]


def about(tool: Tool, parameter: Field) -> str:
    values = [
        example.arguments[parameter.name] for example in tool.examples if parameter.name in example.arguments
    ]
    return ", ".join([parameter.description or parameter.name, *(f"e.g. {value!r}" for value in values[:1])])


def function_schema(tool: Tool) -> dict[str, Any]:
    """An entry of `tools` in OpenAI's chat completions."""
    properties = {
        p.name: {
            **({"type": _JSON_TYPES[p.type]} if p.type in _JSON_TYPES else {}),
            "description": about(tool, p),
            **({"enum": p.choices} if p.choices else {}),
        }
        for p in tool.parameters
    }
    required = [parameter.name for parameter in tool.parameters if parameter.required]
    return {
        "type": "function",
        "function": {
            "name": portable_name(tool.name),
            "description": summary(tool),
            "parameters": {"type": "object", "properties": properties, "required": required},
        },
    }
