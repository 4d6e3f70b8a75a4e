"""Finds the likeliest ways to cover a question with parts, by a beam search over its words."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from evolve.answering.composer.focus import remoteness_from
from evolve.answering.composer.parts import WEIGHTS, Part, score
from evolve.answering.composer.pieces import Pieces
from evolve.query.schema import Schema

Parse = tuple[Part, ...]
"""Parts that do not overlap, in the order of the question."""

_FEW_TABLES = 10
_BEAM = 100
_PARTS_FROM_A_WORD = 60


@dataclass(frozen=True)
class _Partial:
    score: float = 0.0
    parts: Parse = ()
    tables: frozenset[str] = frozenset()


def parses(schema: Schema, pieces: Pieces, parts: Iterable[Part]) -> list[Parse]:
    starting: dict[int, dict[object, tuple[float, Part]]] = defaultdict(dict)
    remoteness, valued = remoteness_from(schema, pieces.parts), [(_worth(part), part) for part in parts]
    if len(schema.tables) > _FEW_TABLES:
        valued.sort(key=lambda each: (remoteness(each[1]), -each[0]))
    else:
        valued.sort(key=lambda each: -each[0])
    for worth, part in valued:
        meaning = (
            part.kind,
            part.after,
            part.place,
            part.operator,
            part.function,
            part.values,
            part.other,
            part.through,
        )
        if len(starting[part.first]) < _PARTS_FROM_A_WORD:
            starting[part.first].setdefault(meaning, (worth, part))
    reaching: list[list[_Partial]] = [[_Partial()], *([] for _ in pieces.words)]
    for at, left in enumerate(pieces.left):
        for so_far in _best(reaching[at]):
            reaching[at + 1].append(
                _Partial(so_far.score + WEIGHTS.get(left, 0.0), so_far.parts, so_far.tables)
            )
            for worth, part in starting[at].values():
                hops = schema.joins.hops(part.table, so_far.tables) if part.table and so_far.tables else 0
                if hops is not None:
                    total = (
                        so_far.score
                        + worth
                        + bool(hops) * (WEIGHTS["table"] + (hops - 1) * WEIGHTS["bridge"])
                    )
                    tables = so_far.tables | {part.table} if part.table else so_far.tables
                    reaching[part.after].append(_Partial(total, (*so_far.parts, part), tables))
    return [each.parts for each in _best(reaching[-1]) if each.tables or len(schema.tables) == 1]


def _worth(part: Part) -> float:
    return score(part.features) + WEIGHTS[part.kind]


def _best(partials: list[_Partial]) -> list[_Partial]:
    return heapq.nlargest(_BEAM, partials, key=lambda each: each.score)
