"""How the tools in use grew with the questions, and how often one served again."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from toolstore import Tool

_MOST_POINTS = 120
_MOST_LISTED = 8


@dataclass(frozen=True)
class Point:
    questions: int
    used: int
    written: int
    """Of those used, the tools that no built-in probe made."""


@dataclass(frozen=True)
class Growth:
    points: list[Point]
    answered: int
    reused: int
    """Questions whose tool had answered an earlier one."""
    called: int
    """Tools that another tool runs."""
    most_used: list[tuple[Tool, int]]


def growth(tools_used: Sequence[str], tools: Sequence[Tool], probes: Collection[str]) -> Growth:
    uses, written, points = Counter[str](), 0, [Point(0, 0, 0)]
    stride = -(-len(tools_used) // _MOST_POINTS)
    for number, name in enumerate(tools_used, 1):
        if name:
            written += not uses[name] and name not in probes
            uses[name] += 1
        if number % stride == 0 or number == len(tools_used):
            points.append(Point(number, len(uses), written))
    ranked = sorted((tool for tool in tools if uses[tool.name] > 1), key=lambda tool: -uses[tool.name])
    return Growth(
        points,
        answered=uses.total(),
        reused=uses.total() - len(uses),
        called=len({name for tool in tools for name in tool.calls}),
        most_used=[(tool, uses[tool.name]) for tool in ranked[:_MOST_LISTED]],
    )
