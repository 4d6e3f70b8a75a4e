"""A stored tool as a typed Python function, whose signature and docstring agent libraries can read."""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any

from toolstore import Tool
from toolstore.schemas import about, portable_name, summary

Function = Callable[..., list[list[Any]]]

_TYPES = {"str": str, "int": int, "float": float, "bool": bool, "any": Any}


def typed_function(tool: Tool, call: Callable[[dict[str, Any]], list[list[Any]]]) -> Function:
    parameters = [
        Parameter(
            each.name,
            Parameter.POSITIONAL_OR_KEYWORD,
            default=Parameter.empty if each.required else each.default,
            annotation=_TYPES[each.type],
        )
        for each in sorted(tool.parameters, key=lambda each: not each.required)
    ]
    signature = Signature(parameters, return_annotation=list[list[Any]])

    def function(*args: Any, **kwargs: Any) -> list[list[Any]]:
        return call(signature.bind(*args, **kwargs).arguments)

    described = [
        f"    {each.name}: {' '.join(about(tool, each).split())}"
        + (f", one of {', '.join(map(repr, each.choices))}" if each.choices else "")
        for each in tool.parameters
    ]
    function.__doc__ = "\n".join([summary(tool), *(["", "Args:", *described] if described else [])])
    function.__name__ = function.__qualname__ = portable_name(tool.name)
    function.__annotations__ = {
        **{each.name: each.annotation for each in parameters},
        "return": signature.return_annotation,
    }
    vars(function)["__signature__"] = signature
    return function
