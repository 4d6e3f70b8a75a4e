"""Notes which tools can be chained, by the domains of their parameters and results."""

from collections import defaultdict
from collections.abc import Sequence

from toolstore.records import Composition, Tool

_NAMED = 3
# Any number fits any other, which says nothing of whether the chain makes sense.
_TOO_WIDE = ("", "number", "text")


def note_composition(tools: Sequence[Tool]) -> None:
    givers, takers, callers = (defaultdict[str, list[str]](list) for _ in range(3))
    for tool in sorted(tools, key=lambda tool: (-tool.evidence.solved, len(tool.code), tool.name)):
        if len(tool.result) == 1 and tool.result[0].domain not in _TOO_WIDE:
            givers[tool.result[0].domain].append(tool.name)
        for domain in {parameter.domain for parameter in tool.parameters}.difference(_TOO_WIDE):
            takers[domain].append(tool.name)
        for name in tool.calls:
            callers[name].append(tool.name)
    for tool in tools:
        takes = {p.name: _few(givers[p.domain], tool) for p in tool.parameters}
        tool.composition = Composition(
            takes={name: others for name, others in takes.items() if others},
            feeds=list(dict.fromkeys(name for f in tool.result for name in _few(takers[f.domain], tool))),
            called_by=callers[tool.name],
        )


def _few(names: list[str], tool: Tool) -> list[str]:
    return [name for name in names[: _NAMED + 1] if name != tool.name][:_NAMED]
