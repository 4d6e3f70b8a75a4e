"""The conditions that make sense of a table, each with a cost that says how rarely people ask for it."""

from collections.abc import Iterator
from functools import cache

from evolve.grammar.heads import COLUMNS_PER_ROLE, Costed
from evolve.grammar.shapes import is_naming, operator_of, path_of
from evolve.query.entities import Entity, Relation
from evolve.query.tree import (
    Aggregate,
    Compare,
    Condition,
    Extreme,
    InGroup,
    Not,
    Place,
    Query,
    Related,
    Value,
)
from evolve.sources.protocol import Column

_RELATIONS_PER_TABLE = 12
_INNER_CONDITIONS = 16
_COSTS_BY_ROLE: dict[str, dict[str, float]] = {
    "category": {"equals": 0.8, "differs": 2.4, "either": 2.6},
    "text": {"equals": 1.3, "contains": 3.2},
    "label": {"equals": 1.3},
    "code": {"equals": 2.4},
    "measure": {
        "highest": 1.0, "lowest": 1.1, "above": 1.6, "below": 1.9, "equals": 2.4, "between": 2.9,
        "at_least": 3.0, "at_most": 3.2, "above_average": 2.4, "below_average": 2.8,
    },
    "year": {
        "equals": 1.0, "highest": 1.7, "lowest": 1.7, "above": 1.8, "below": 1.9, "between": 2.9,
        "either": 2.8,
    },
    "date": {
        "year": 1.0, "month": 1.4, "equals": 1.7, "highest": 1.7, "lowest": 1.7, "above": 2.3, "below": 2.4,
    },
}  # fmt: skip


class ConditionLister:
    """Lists each table's conditions: on its own columns, and on the tables within two relations of it."""

    def __init__(self, entities: dict[str, Entity]) -> None:
        self._entities = entities
        self._within = cache(self._list)

    def of(self, table: str) -> list[Costed[Condition]]:
        """The cheapest come first."""
        return self._within(table, 2)

    def _list(self, table: str, hops: int) -> list[Costed[Condition]]:
        entity = self._entities[table]
        found = list(_own(entity))
        for relation in list(entity.relations.values())[:_RELATIONS_PER_TABLE] if hops else []:
            other = self._entities[relation.place.table]
            back = (relation.path[0].backwards(),) if relation.kind != "many" else None
            inners = [each for each in self._within(other.table.name, hops - 1) if path_of(each[1]) != back]
            found += _through(entity, relation, other, inners[:_INNER_CONDITIONS])
            found += _on_relation(entity, relation, other)
        return sorted(found, key=lambda each: each[0])


def on_column(place: Place, operator: str) -> Condition:
    """The condition on a column that `operator_of` gives this name."""
    match operator:
        case "highest" | "lowest":
            return Extreme(place, "max" if operator == "highest" else "min")
        case "above_average" | "below_average":
            average = Query(place.table, (Aggregate("avg", place),))
            return Compare(place, operator.removesuffix("_average"), (average,))
        case "year" | "month":
            return Compare(Place(place.table, place.column, operator), "equals")
        case "between" | "either":
            return Compare(place, operator, (Value(), Value()))
    return Compare(place, operator)


def _own(entity: Entity) -> Iterator[Costed[Condition]]:
    table = entity.table.name
    for name in entity.identity:
        yield 0.4 if entity.labels else 2.0, Compare(Place(table, name), "equals")
    for label in entity.labels[:1]:
        yield 3.0, Compare(Place(table, label.name), "contains")
    for role, costs in _COSTS_BY_ROLE.items():
        for column in entity.having(role)[:COLUMNS_PER_ROLE]:
            if column.name not in entity.parents or _is_own_value(entity, column):
                for operator, cost in costs.items():
                    # An average over rows would weigh a thing by how many it has.
                    if not (entity.repeats and operator.endswith("_average")):
                        yield cost, on_column(Place(table, column.name), operator)


def _is_own_value(entity: Entity, column: Column) -> bool:
    """A reference that is nearly unique names its row, and may hold values that its target lacks."""
    return column.type == "text" and column.distinct > 0.9 * entity.table.rows


def _through(
    entity: Entity, relation: Relation, other: Entity, inners: list[Costed[Condition]]
) -> Iterator[Costed[Condition]]:
    """A condition on the other table holds of some related row, or of none."""
    for cost, inner in inners:
        named = is_naming(other, inner)
        if relation.kind == "same":
            if not (named and entity.labels):
                yield cost + 0.4, Related(relation.place, (inner,))
            continue
        yield cost + (0.2 if named else 0.7), Related(relation.place, (inner,))
        # Nobody asks for all things but the one that something points to.
        if operator_of(inner) == "equals" and not (named and relation.kind == "child" and not other.repeats):
            yield cost + 2.2, Not(relation.place, (inner,))


def _on_relation(entity: Entity, relation: Relation, other: Entity) -> Iterator[Costed[Condition]]:
    """There are related rows: some, none, the most, the fewest or more than a number."""
    is_child, referred = relation.kind == "child", other.table.column(relation.path[-1].other_column).distinct
    if is_child or relation.kind == "many":
        # A role that few things have is a kind of thing, such as "the managers".
        is_kind = relation.role and is_child and 2 * referred < entity.table.rows
        yield 1.2 if is_kind else 2.8, Related(relation.place)
        yield 2.0, Not(relation.place)
    several = {"many": True, "parent": entity.repeats, "child": referred < other.table.rows, "same": False}
    if several[relation.kind]:
        thing, count = Place(entity.table.name), Aggregate("count", relation.place)
        yield 1.5, InGroup(thing, Extreme(count, "max"))
        yield 2.8, InGroup(thing, Extreme(count, "min"))
        yield 2.4, InGroup(thing, Compare(count, "above"))
