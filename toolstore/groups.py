"""Clusters tools into a tree of named groups, and finds the way down it (AnyTool, Du et al.)."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from pydantic import BaseModel

from toolstore.embedding import Vectors
from toolstore.ranking import words_of
from toolstore.records import Tool, masked

_LARGEST_LEAF = 40
_MOST_CHILDREN = 8
_WORDS_IN_A_NAME = 3
_SHOWN = 3


class Group(BaseModel):
    name: str
    tools: int
    description: str
    reads: list[str]
    groups: int
    """How many lie directly below it."""


def regroup(tools: Sequence[Tool], vectors: Vectors, kind: Callable[[Tool], str] = lambda _: "") -> None:
    """A tool keeps the first level of its group, or all of one that a model chose. The rest is new."""
    roots = defaultdict(list)
    for at, tool in enumerate(tools):
        if not (tool.has_own_words and tool.group):
            roots[tool.group.partition("/")[0]].append(at)
    for root, members in roots.items():
        inner = [tools[at] for at in members]
        if root and len(inner) > _LARGEST_LEAF and all(kinds := list(map(kind, inner))):
            for tool, name in zip(inner, kinds, strict=True):
                tool.group = f"{root}/{name}"
        else:
            _split(inner, vectors[members], root)


def is_within(tool: Tool, group: str) -> bool:
    return not group or f"{tool.group}/".startswith(f"{group}/")


def children(tools: Sequence[Tool], parent: str) -> dict[str, list[Tool]]:
    depth = parent.count("/") + 2 if parent else 1
    found = defaultdict(list)
    for tool in tools:
        if is_within(tool, parent) and tool.group != parent:
            found["/".join(tool.group.split("/")[:depth])].append(tool)
    return dict(sorted(found.items()))


def described(name: str, tools: Sequence[Tool]) -> Group:
    """From its members, so that a description is never out of date."""
    reads = [each for each, _ in Counter(each for tool in tools for each in tool.reads).most_common()]
    simplest = sorted(tools, key=lambda t: (t.precedence, -t.evidence.solved, len(t.description), t.name))
    description = " ".join(tool.description for tool in simplest[:_SHOWN])
    columns = [each for each in reads if "." in each] or reads
    return Group(
        name=name,
        tools=len(tools),
        description=description,
        reads=columns[: 2 * _SHOWN],
        groups=len(children(tools, name)),
    )


def descend(tools: Sequence[Tool], vectors: Vectors, query: Vectors, width: int) -> list[str]:
    """The tools of the `width` nearest leaves that a beam of that width reaches."""
    rows = {tool.name: row for row, tool in enumerate(tools)}

    def nearness(group: tuple[str, list[Tool], bool]) -> float:
        mean = vectors[[rows[tool.name] for tool in group[1]]].sum(axis=0)
        return float(mean @ query / (np.linalg.norm(mean) or 1))

    beam = [("", list(tools), False)]
    while not all(is_leaf for _, _, is_leaf in beam):
        below = [group for group in beam if group[2]]
        for name, members, _ in (group for group in beam if not group[2]):
            below += [(child, inner, False) for child, inner in children(members, name).items()]
            below += [(name, own, True)] if (own := [t for t in members if t.group == name]) else []
        beam = sorted(below, key=nearness, reverse=True)[:width]
    return [tool.name for _, members, _ in beam for tool in members]


def _split(tools: list[Tool], vectors: Vectors, name: str) -> None:
    parts = _clusters(vectors) if len(tools) > _LARGEST_LEAF or not name else []
    if len(parts) < 2:
        name = name or _label(tools, tools, set())
        for tool in tools:
            tool.group = name
        return
    taken: set[str] = set()
    for members in parts:
        inner = [tools[at] for at in members]
        taken.add(label := _label(inner, tools, taken))
        _split(inner, vectors[members], f"{name}/{label}" if name else label)


def _clusters(vectors: Vectors) -> list[list[int]]:
    import faiss

    count = min(_MOST_CHILDREN, math.ceil(2 * len(vectors) / _LARGEST_LEAF))
    means = faiss.Kmeans(vectors.shape[1], count, spherical=True, seed=0, min_points_per_centroid=1)
    means.train(vectors)
    _, nearest = means.assign(vectors)
    return sorted((np.flatnonzero(nearest == each).tolist() for each in set(nearest)), key=len, reverse=True)


def _label(tools: Sequence[Tool], around: Sequence[Tool], taken: set[str]) -> str:
    """The words that most set these tools apart from those around them."""
    from bm25s.stopwords import STOPWORDS_EN_PLUS

    inside, outside = (
        Counter(word for tool in each for word in dict.fromkeys(words_of(masked(tool.description))))
        for each in (tools, around)
    )
    words = sorted(
        (word for word in inside if word not in STOPWORDS_EN_PLUS),
        key=lambda word: -inside[word] * math.log((len(around) + 1) / outside[word]),
    )
    labels = (" ".join(words[:count]) for count in range(_WORDS_IN_A_NAME, len(words) + _WORDS_IN_A_NAME))
    return next((label for label in labels if label not in taken), f"tools {len(taken) + 1}")
