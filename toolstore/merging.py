"""Finds the tools that may be duplicates, and merges those that are."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from toolstore.duplicates import stand_in
from toolstore.embedding import Vectors
from toolstore.harness import Harness
from toolstore.records import PLACEHOLDER, Forward, Retirement, Tool
from toolstore.shapes import shape

_NEAREST = 10
_OF_ONE_KIND = 40


def merge_duplicates(
    tools: Sequence[Tool], vectors: Vectors, harness: Harness, is_due: Callable[[Tool], bool]
) -> Iterator[Tool]:
    """Yields each tool that it retires. Records change in place, and nothing is saved."""
    kinds = defaultdict(list)
    for at, tool in enumerate(tools):
        for kind in _kinds(tool):
            kinds[kind].append(at)
    compared = set()
    for at, tool in enumerate(tools):
        # Built-in tools differ from each other by construction.
        if tool.origin == "builtin" or tool.is_drill or not is_due(tool):
            continue
        nearness = vectors @ vectors[at]
        alike = {int(other) for other in np.argsort(-nearness)[: _NEAREST + 1]}
        for kind in _kinds(tool):
            alike.update(np.array(kinds[kind])[np.argsort(-nearness[kinds[kind]])[:_OF_ONE_KIND]].tolist())
        for other in sorted(alike - {at}, key=lambda each: -nearness[each]):
            if (pair := frozenset((at, other))) not in compared:
                compared.add(pair)
                loser, survivor = sorted((tool, tools[other]), key=_standing)
                if _merged(loser, survivor, harness):
                    yield loser


def _kinds(tool: Tool) -> list[object]:
    return [shape(tool.code).outline, *([tuple(tool.reads)] if tool.reads else [])]


def _standing(tool: Tool) -> tuple[object, ...]:
    """The greater survives. One that calls others never does, as it might be made to call itself.

    What somebody wrote and described is never lost to a built-in tool.
    """
    known = sum(bool(p.column) for p in tool.parameters) + any(field.domain for field in tool.result)
    own = tool.origin == "user"
    is_written = tool.has_own_words or tool.made_by in ("owner", "knowledge")
    return is_written, not tool.calls, len(tool.parameters), tool.pinned, known, own, tool.score(), tool.name


def _merged(loser: Tool, survivor: Tool, harness: Harness) -> bool:
    if any(each.retired or each.is_drill for each in (loser, survivor)) or loser.pinned or survivor.calls:
        return False
    if (forward := stand_in(loser, survivor, harness)) is None:
        return False
    questions = [_carried(text, loser, survivor, forward) for text in loser.phrasings]
    description = _carried(loser.description, loser, survivor, forward)
    if None in questions or (forward.fixed and description is None):
        return False
    survivor.phrasings = list(dict.fromkeys(filter(None, [*survivor.phrasings, *questions, description])))
    disputed = (_carried(text, loser, survivor, forward) for text in loser.disputed)
    survivor.disputed = list(dict.fromkeys(filter(None, [*survivor.disputed, *disputed])))
    survivor.phrasings = [text for text in survivor.phrasings if text not in survivor.disputed]
    survivor.evidence.add(loser.evidence)
    fixed = ", ".join(f"{name}={value!r}" for name, value in forward.fixed.items())
    reason = f"it does what {survivor.name} does" + (fixed and f" with {fixed}")
    loser.retired = Retirement(cause="duplicate", reason=reason, forward=forward)
    return True


def _carried(text: str, loser: Tool, survivor: Tool, forward: Forward) -> str | None:
    """The question as the survivor's. None if it leaves out a value that the survivor would need."""
    text = PLACEHOLDER.sub(lambda slot: f"{{{forward.renamed.get(slot[1], slot[1])}}}", text)
    usual = {p.name: p.default for p in survivor.parameters if not p.required}
    for name, value in forward.arguments(loser, {}).items():
        if name not in PLACEHOLDER.findall(text) and (name not in usual or usual[name] != value):
            said = rf"(?<![A-Za-z0-9{{]){re.escape(str(value))}(?![A-Za-z0-9}}])"
            text, found = re.subn(said, f"{{{name}}}", text, count=1, flags=re.IGNORECASE)
            if not found:
                return None
    return text
