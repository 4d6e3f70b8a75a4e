"""Duplicates are found by what tools take and do, and decided by what they return."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from toolstore.records import Tool

Run = Callable[[Tool, dict[str, Any]], Any]
"""Calls a tool, and returns None where the call fails or finds nothing."""
Same = Callable[[Any, Any], bool]

# Tools that read different columns must agree on this many different results.
_TELLING_RESULTS = 3


def signature(tool: Tool) -> str:
    """Equal for tools that could be duplicates. It keeps a sum apart from a maximum that equals it today."""
    parts = [
        tool.source,
        sorted(p.domain for p in tool.parameters),
        len(tool.result),
        sorted(tool.operations),
    ]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def find_duplicate(
    tool: Tool, others: Iterable[Tool], trials: Sequence[dict[str, Any]], run: Run, same: Same
) -> tuple[Tool, dict[str, str]] | None:
    """The first of `others` that behaves as `tool` does, and its name for each of `tool`'s parameters."""
    expected = [run(tool, arguments) for arguments in trials]
    if not (results := {repr(result) for result in expected if result is not None}):
        return None
    telling = len(results) >= _TELLING_RESULTS

    def agree(left: Any, right: Any) -> bool:
        return left is right if left is None or right is None else same(left, right)

    for other in others:
        if signature(other) != signature(tool) or not (telling or (tool.reads and other.reads == tool.reads)):
            continue
        ours, theirs = (sorted(each.parameters, key=lambda p: p.domain) for each in (tool, other))
        names = {a.name: b.name for a, b in zip(ours, theirs, strict=True)}
        back = {b: a for a, b in names.items()}
        if all(
            agree(result, run(other, _renamed(arguments, names)))
            for arguments, result in zip(trials, expected, strict=True)
        ) and all(
            agree(run(tool, _renamed(example.arguments, back)), run(other, example.arguments))
            for example in other.examples
        ):
            return other, names
    return None


def _renamed(arguments: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    return {names[name]: value for name, value in arguments.items()}
