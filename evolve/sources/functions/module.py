"""Imports a user's module and calls its functions. Runs in the child process."""

import asyncio
import enum
import importlib.util
import inspect
import json
import sys
import types
import typing
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from evolve.sources.access import AccessSettings
from evolve.sources.engines.results import Limits, RefusalError, Rows, UnreachableError, gather
from evolve.sources.functions.effects import SideEffectError, guarded, suspicion


class Module:
    def __init__(self, path: Path, access: AccessSettings) -> None:
        self._access = access
        self._functions: dict[str, Callable[..., Any]] = {}
        self._failure = ""
        sys.dont_write_bytecode = True  # A source is never written to.
        sys.path.insert(0, str(path.parent))
        specification = importlib.util.spec_from_file_location(f"source_{path.stem}", path)
        assert specification and specification.loader
        sys.modules[specification.name] = module = importlib.util.module_from_spec(specification)
        try:
            specification.loader.exec_module(module)
        except (Exception, SystemExit) as error:
            self._failure = f"importing it raises {type(error).__name__}: {error}"
        listed = getattr(module, "__all__", None)
        for name, each in vars(module).items():
            own = getattr(each, "__module__", "") == specification.name and name[0] != "_" and name != "main"
            if (
                callable(each)
                and inspect.isfunction(inspect.unwrap(each))
                and (name in listed if listed else own)
            ):
                self._functions[name] = each

    def catalog(self) -> list[dict[str, Any]]:
        if self._failure:
            raise UnreachableError(self._failure)
        return [
            {
                "name": name,
                "description": " ".join((inspect.getdoc(function) or "").split("\n\n")[0].split()),
                "documentation": inspect.getdoc(function) or "",
                "arguments": [_described(each, _hints(function).get(each.name)) for each in _named(function)],
                "suspicion": suspicion(function),
            }
            for name, function in self._functions.items()
        ]

    def run(self, query: str, values: Sequence[Any], limits: Limits) -> tuple[list[str], Rows]:
        """`query` names the function. Its arguments and its result are one text of JSON each."""
        function = self._functions[query]

        def call() -> str:
            try:
                return json.dumps(_plain(_called(function, json.loads(values[0])), limits))
            except (Exception, SystemExit) as error:
                raise RefusalError(f"{type(error).__name__}: {error}") from None

        if self._access.may_act(query) or self._access.is_harmless(query):
            return ["result"], gather([[call()]], limits)
        if how := suspicion(function):
            raise SideEffectError(how)
        return ["result"], gather([[guarded(call, limits.seconds)]], limits)


def _named(function: Callable[..., Any]) -> list[inspect.Parameter]:
    parameters = inspect.signature(function).parameters.values()
    return [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def _hints(function: Callable[..., Any]) -> dict[str, Any]:
    with suppress(NameError, TypeError):  # Names that only a type checker imports.
        return typing.get_type_hints(function)
    return {}


def _described(parameter: inspect.Parameter, hint: Any) -> dict[str, Any]:
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        hint = next(each for each in typing.get_args(hint) if each is not type(None))
    required = parameter.default is parameter.empty
    default = None if required else to_jsonable_python(parameter.default, fallback=str)
    choices = list(typing.get_args(hint)) if typing.get_origin(hint) is typing.Literal else []
    if isinstance(hint, enum.EnumMeta):
        choices = [each.value for each in hint.__members__.values()]  # type: ignore[var-annotated]
    kind = type(choices[0]) if choices else hint or type(default)
    name = getattr(kind, "__name__", "")
    return {
        "name": parameter.name,
        "type": name
        if name in ("str", "int", "float", "bool")
        else "str"
        if name.startswith("date")
        else "any",
        "required": required,
        "default": default,
        "choices": [False, True] if kind is bool else choices,
    }


def _called(function: Callable[..., Any], given: dict[str, Any]) -> Any:
    """Text becomes the date or the enum that the signature asks for."""
    hints = _hints(function)
    for name in given.keys() & hints.keys():
        with suppress(Exception):  # The function says best what is wrong with an argument.
            given[name] = TypeAdapter(hints[name]).validate_python(given[name])
    leading = [each.name for each in _named(function) if each.kind is each.POSITIONAL_ONLY]
    result = function(*[given.pop(name) for name in leading if name in given], **given)
    return asyncio.run(result) if inspect.iscoroutine(result) else result


def _plain(result: Any, limits: Limits) -> Any:
    if hasattr(result, "to_dict") and hasattr(result, "columns"):
        result = result.to_dict("records")
    if isinstance(result, Iterator):
        result = list(islice(result, limits.rows + 1))
    if isinstance(result, set | frozenset):
        result = sorted(result, key=str)
    if isinstance(result, list):
        if len(result) > limits.rows:
            raise ValueError(f"the result has more than {limits.rows:,} items")
        result = [getattr(each, "_asdict", lambda each=each: each)() for each in result]
    result = result._asdict() if hasattr(result, "_asdict") else result
    return to_jsonable_python(result, inf_nan_mode="null", fallback=_fields)


def _fields(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    public = {name: each for name, each in getattr(value, "__dict__", {}).items() if name[0] != "_"}
    return public or str(value)
