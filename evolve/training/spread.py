"""Says how varied an export is, and evens it out."""

import pickle
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median_low
from tempfile import TemporaryFile
from typing import Any

from evolve.store.records import key_of
from evolve.training.samples import Sample
from evolve.training.trees import is_taught, tool_steps

TRAITS = ("steps", "tools", "recoveries", "difficulty")
_MOST_STEPS, _MOST_RECOVERIES, _TOOLS_LISTED = 4, 2, 20
_EASY, _MEDIUM = 1, 3


@dataclass(frozen=True)
class Entry:
    """The rows of one sample, with all that the data card counts of it."""

    rows: list[dict[str, Any]]
    family: str
    lineage: dict[str, str]
    traits: dict[str, str]


def traits_of(sample: Sample) -> dict[str, str]:
    """A recovery is a step that failed, or a retry, which the path went on from."""
    tree, path = sample.tree, sample.path
    retries = (node for node in path if node.hint and _has_failed_sibling(sample, node.parent))
    recoveries = sum(not is_taught(node) for node in path[:-1]) + sum(1 for _ in retries)
    return {
        "steps": _up_to(len(tool_steps(path)), _MOST_STEPS),
        "tools": tree.tool.name if tree.tool else "(none)",
        "recoveries": _up_to(recoveries, _MOST_RECOVERIES),
        "difficulty": _difficulty(sample),
    }


def spread(counts: dict[str, Counter[str]]) -> dict[str, dict[str, int]]:
    """For the data card. Only the commonest tools are named."""
    listed = {name: dict(sorted(counts[name].items())) for name in TRAITS}
    listed["tools"] = dict(counts["tools"].most_common(_TOOLS_LISTED))
    if (others := len(counts["tools"]) - _TOOLS_LISTED) > 0:
        listed["tools"][f"({others:,} others)"] = counts["tools"].total() - sum(listed["tools"].values())
    return listed


def balanced(
    entries: Iterable[Entry], by: Sequence[str], seed: int, left_out: Counter[str]
) -> Iterator[Entry]:
    """Group the samples by these traits, and draw each group down to the size of the median one."""
    groups, count = defaultdict[tuple[str, ...], list[int]](list), 0
    # No group's size is known until the end, so the rows wait on disk, in a file that has no name.
    with TemporaryFile() as waiting:
        for count, entry in enumerate(entries, 1):
            groups[tuple(entry.traits[name] for name in by)].append(count)
            pickle.dump(entry, waiting)
        most = median_low(map(len, groups.values())) if groups else 0
        kept = {n for group in groups.values() for n in sorted(group, key=lambda n: key_of(seed, n))[:most]}
        left_out.update({"unbalanced": count - len(kept)} if count > len(kept) else {})
        waiting.seek(0)
        for number in range(1, count + 1):
            entry = pickle.load(waiting)
            if number in kept:
                yield entry


def _difficulty(sample: Sample) -> str:
    """A point for each join, operation and inner call of the question's tool, and one if a search erred."""
    tree, tool = sample.tree, sample.tree.tool
    points = int(any(node.failure for node in tree.trajectory.nodes) and bool(tree.trajectory.model))
    if tool:
        joins = max(0, sum("." not in name for name in tool.reads) - 1)
        points += joins + len(tool.operations) + len(tool.calls)
    return "easy" if points <= _EASY else "medium" if points <= _MEDIUM else "hard"


def _has_failed_sibling(sample: Sample, parent: int | None) -> bool:
    """A hint may also ask for more after a success, such as a tool that extracts the span."""
    nodes = sample.tree.trajectory.nodes
    first = next(node for node in nodes if node.parent == parent)
    return first.verdict != "success"


def _up_to(count: int, most: int) -> str:
    return str(count) if count < most else f"{most}+"
