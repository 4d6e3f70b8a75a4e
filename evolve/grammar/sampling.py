"""Which heads and conditions go together, and which of those probes a budget buys."""

import heapq
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from evolve.grammar.conditions import ConditionLister
from evolve.grammar.heads import Costed, Heads, T
from evolve.grammar.shapes import (
    columns_of,
    group_of,
    head_of,
    inner_of,
    is_naming,
    is_single,
    operator_of,
    path_of,
    size,
    subject_of,
)
from evolve.query.entities import Entity
from evolve.query.schema import Schema
from evolve.query.tree import Condition, Conditions, Query, is_ranking, place_of
from evolve.query.written import HOW_MANY

_PAIRED_CONDITIONS = 60
_HIGHEST_COST, _HIGHEST_SPARING_COST = 7, 4.2
# Each further probe of one shape costs this much more, so that rare shapes get their turn.
_REPEAT_COST = 0.04
_FEWEST_TABLES, _FEWEST_OF_A_TABLE = 40, 12
_PLAIN_OPERATORS = {"equals", "related", "unrelated", "highest", "lowest", "most", "fewest"}

Shape = tuple[tuple[str, "Shape"], ...]


@dataclass(frozen=True)
class _Head:
    """A head, with what is needed to try it against many selections."""

    query: Query
    name: str
    columns: frozenset[str]

    @classmethod
    def of(cls, query: Query) -> Self:
        group = [place.column] if (place := group_of(query)) else []
        return cls(query, head_of(query), frozenset([*columns_of(query), *group]))


class _Selection:
    """Conditions that pick some of a table's rows, with what is needed to try them against many heads."""

    def __init__(self, entity: Entity, conditions: Conditions, entities: dict[str, Entity]) -> None:
        self._entity, self.conditions = entity, conditions
        self.shape = _shape(conditions)
        self._single = is_single(entity, conditions, entities)
        self._named = any(is_naming(entity, condition) for condition in conditions)
        self._tested = {_own_column(condition) for condition in conditions}
        self._fixed = {_own_column(condition) for condition in conditions if _fixes(entity, condition)}
        operators = set(_operators(self.shape))
        self._matches = operators <= {"equals", "year", "month", "related"}
        self._is_linked = any(map(path_of, conditions)) and operators <= _PLAIN_OPERATORS
        self._takes_a_number = HOW_MANY in _parameters(conditions)

    def fits(self, head: _Head) -> bool:
        if head.name in ("top", "bottom", "having") and self._takes_a_number:
            return False
        if head.name == "list":
            return not self._named
        if head.name == "show":
            return self._fixed.isdisjoint(head.columns) and (self._single or self._is_telling(head))
        if head.name == "count" and self._named:
            return len(self.conditions) == 1 and _has_namesakes(self._entity)
        if head.name == "ratio":
            return self._named or not self.conditions
        if self._single or not self._tested.isdisjoint(head.columns):
            return False
        return bool(self.conditions) or head.name != "share"

    def surcharge(self, head: _Head) -> float:
        """What it costs more for being a query that the composer writes when asked.

        Stored tools were measured to beat the composer where things are found by name, or through relations.
        """
        if head.name == "show" and len(head.columns) > 1:
            return 2.0
        if not self.conditions:
            return 0.8 if head.name == "show" else -0.6
        if head.name == "list":
            return -0.5 if self._is_linked else 0.0 if len(self.conditions) == 1 else 1.5
        if head.name == "show":
            return -0.3 if self._matches else 0.3 if self._single and len(self.conditions) == 1 else 1.5
        if not self._matches:
            return 2.0
        return -0.2 if head.name == "count" else 0.8

    def _is_telling(self, head: _Head) -> bool:
        """A bare column of numbers, for rows that one plain condition picks, tells nobody anything."""
        column, *others = head.columns
        return (
            bool(others) or self._entity.table.column(column).role != "measure" or size(self.conditions) != 1
        )


class Grammar:
    """Offers the built-in probes of one source, the cheapest first."""

    def __init__(self, schema: Schema) -> None:
        self.schema, self.entities = schema, schema.entities
        self.conditions = ConditionLister(self.entities).of

    def heads(self, table: str) -> list[Costed[Query]]:
        return list(Heads(self.entities[table], self.schema))

    def sample(self, budget: int, seed: int, sparing: bool = False) -> list[Costed[Query]]:
        """About `budget` probes, shared among the tables. `sparing` leaves the composer what it does well."""
        # Of hundreds of tables, only those with the most relations and rows are probed.
        ranked = sorted(self.entities.values(), key=lambda each: (-len(each.relations), -each.table.rows))
        probed = {each.table.name for each in ranked[: max(_FEWEST_TABLES, budget // _FEWEST_OF_A_TABLE)]}
        quota = max(4, (3 if sparing else 2) * budget // max(1, len(probed)))
        chosen = [
            probe
            for entity in self.entities.values()
            if entity.table.name in probed
            for probe in self._cheapest(entity, quota, seed, sparing)
        ]
        worthwhile = [probe for probe in chosen if not sparing or probe[0] <= _HIGHEST_SPARING_COST]
        return sorted(worthwhile, key=lambda probe: probe[0])[:budget]

    def fits(self, query: Query) -> bool:
        """Whether a person might ask it."""
        entity = self.entities[query.table]
        selection = _Selection(entity, query.where, self.entities)
        return _compatible(entity, query.where) and selection.fits(_Head.of(query))

    def _cheapest(self, entity: Entity, quota: int, seed: int, sparing: bool) -> list[Costed[Query]]:
        chance, most = random.Random(f"{seed} {entity.table.name}"), max(30, quota * (2 if sparing else 1))
        heads = _varied(
            [(c, _Head.of(head), head_of(head)) for c, head in self.heads(entity.table.name)], most
        )
        jittered = [
            (cost + chance.random() / 10, each, _shape(each)) for cost, each in self._selections(entity)
        ]
        selections = [
            (cost, _Selection(entity, each, self.entities)) for cost, each in _varied(jittered, most)
        ]
        pairs = [
            (head_cost + cost + chance.random() / 10, (head, selection), (head.name, selection.shape))
            for head_cost, head in heads
            for cost, selection in selections
            if head_cost + cost < _HIGHEST_COST and selection.fits(head)
        ]
        if sparing:
            pairs = [(cost + pair[1].surcharge(pair[0]), pair, shape) for cost, pair, shape in pairs]
        # One of every head and of every operator is made cheap enough to be chosen.
        firsts: dict[object, int] = {}
        for index in sorted(range(len(pairs)), key=lambda index: pairs[index][0]):
            name, shape = pairs[index][2]
            for part in (name, *(operator for operator, _ in shape)):
                firsts.setdefault(part, index)
        for index in firsts.values():
            pairs[index] = (min(pairs[index][0], 3.0), *pairs[index][1:])
        return [
            (cost, replace(head.query, where=each.conditions)) for cost, (head, each) in _varied(pairs, quota)
        ]

    def _selections(self, entity: Entity) -> Iterator[Costed[Conditions]]:
        """No condition, each alone, and the pairs of the commonest."""
        yield 0.0, ()
        conditions = self.conditions(entity.table.name)
        yield from ((cost, (condition,)) for cost, condition in conditions)
        common = [
            (c, each, is_single(entity, (each,), self.entities))
            for c, each in conditions[:_PAIRED_CONDITIONS]
        ]
        for index, (cost, first, single) in enumerate(common):
            for other_cost, second, other_single in common[index + 1 :]:
                if not (single and other_single) and _compatible(entity, (first, second)):
                    ranked = is_ranking(first) or is_ranking(second)
                    yield cost + other_cost + (-0.3 if ranked else 0.6), (first, second)


def _compatible(entity: Entity, conditions: Conditions) -> bool:
    subjects, parameters = list(map(subject_of, conditions)), _parameters(conditions)
    if (
        any(len(set(each)) < len(each) for each in (subjects, parameters))
        or sum(map(is_ranking, conditions)) > 1
    ):
        return False
    if len(conditions) > 1 and any(is_naming(entity, condition) for condition in conditions):
        # More than a name is needed only to tell namesakes apart.
        namesakes = _has_namesakes(entity) and not entity.repeats
        return all(is_naming(entity, each) or (namesakes and _fixes(entity, each)) for each in conditions)
    return True


def _has_namesakes(entity: Entity) -> bool:
    return bool(entity.labels) and entity.labels[0].distinct < entity.table.rows


def _own_column(condition: Condition) -> str:
    path = path_of(condition)
    return path[0].column if path else place_of(condition).column


def _fixes(entity: Entity, condition: Condition) -> bool:
    """Whether the condition leaves one value in its column."""
    if path := path_of(condition):
        return entity.relations[path].kind == "parent" and list(map(operator_of, inner_of(condition))) == [
            "equals"
        ]
    return operator_of(condition) == "equals"


def _parameters(conditions: Conditions) -> list[object]:
    """Something for each parameter. Where two are equal, two values would have to share one parameter."""
    found: list[object] = []
    for condition in conditions:
        if path_of(condition):
            found += [HOW_MANY] * (operator_of(condition) == "more_than") + _parameters(inner_of(condition))
        else:
            found.append(condition)
    return found


def _shape(conditions: Conditions) -> Shape:
    return tuple((operator_of(condition), _shape(inner_of(condition))) for condition in conditions)


def _operators(shape: Shape) -> Iterator[str]:
    for operator, inner in shape:
        yield operator
        yield from _operators(inner)


def _varied(items: Sequence[tuple[float, T, object]], count: int) -> list[Costed[T]]:
    """The cheapest items, where each costs more for every cheaper one of its shape."""
    seen: Counter[object] = Counter()
    costed = []
    for cost, item, shape in sorted(items, key=lambda each: each[0]):
        costed.append((cost + _REPEAT_COST * seen[shape], item))
        seen[shape] += 1
    return heapq.nsmallest(count, costed, key=lambda each: each[0])
