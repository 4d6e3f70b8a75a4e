"""Spells out what a query leaves to the schema: names, repeated things and missing values."""

from dataclasses import replace
from typing import TypeVar

from evolve.query.schema import Schema
from evolve.query.tree import Aggregate, Compare, Expression, Name, Order, Place, Query

E = TypeVar("E", bound=Expression)


def spelt_out(query: Query, schema: Schema) -> Query:
    """The same query with no `Name` in it, and with each default made explicit."""
    known = tuple(Compare(place, "known", ()) for place in _needing_a_value(query, schema))
    query = replace(
        query,
        select=_columns(query.select, schema),
        groups=_columns(query.groups, schema, keyed=True),
        where=(*query.where, *(test for test in known if test not in query.where)),
    )
    shown = tuple(each for each in query.select if isinstance(each, Place))
    if query.groups or shown != query.select:
        return query
    repeats = schema.repeats(query.table)
    if query.order:
        lists_things = repeats and set(schema.identity(query.table)) <= set(shown)
        return replace(query, groups=shown, order=_by_best_row(query.order, shown)) if lists_things else query
    if query.distinct is None:
        return replace(
            query, distinct=repeats or all(schema.column(each).role == "category" for each in shown)
        )
    return query


def _columns(expressions: tuple[E, ...], schema: Schema, keyed: bool = False) -> tuple[E | Place, ...]:
    """With `keyed`, a name comes with its key, so that namesakes stay apart."""
    columns: list[E | Place] = []
    for each in expressions:
        if not isinstance(each, Name):
            columns.append(each)
        elif (place := _named(each.place, schema)).column:
            columns.append(place)
        else:
            own = [Place(place.table, name) for name in schema.entities[place.table].identity]
            names = [*schema.keys(place.table) * keyed, *(own or schema.identity(place.table))]
            columns += [replace(name, via=place.via) for name in names]
    return tuple(dict.fromkeys(columns))


def _named(place: Place, schema: Schema) -> Place:
    """The table that a key refers to. Any other place is its own name, and so is a reference in words."""
    parent = place.table in schema.entities and schema.entities[place.table].parents.get(place.column)
    if not parent or place.period:
        return place
    column = schema.column(place)
    is_word = column.type == "text" and column.role != "key" and not parent.path[0].also
    return place if is_word else replace(parent.place, via=place.via + parent.path)


def _needing_a_value(query: Query, schema: Schema) -> list[Place]:
    """Rows with no value are in no top few and in no period, and their group cannot win."""
    if query.limit and query.order and isinstance(key := query.order[0].key, Place):
        return [key]
    if len(query.groups) != 1:
        return []
    (group,) = query.groups
    place = _named(group.place, schema) if isinstance(group, Name) else group
    if not place.column or schema.tables[place.table].primary_key == [place.column]:
        return []
    is_period = schema.is_time(place) and schema.column(place).may_be_null
    return [replace(place, period="")] if query.having or query.limit or is_period else []


def _by_best_row(order: tuple[Order, ...], shown: tuple[Place, ...]) -> tuple[Order, ...]:
    """A thing that has several rows is sorted once, where its first row would stand."""
    return tuple(
        replace(each, key=Aggregate("max" if each.descending else "min", each.key))
        if isinstance(each.key, Place) and each.key not in shown
        else each
        for each in order
    )
