"""What may be asked of a table: queries with no conditions yet.

Each has a cost, which says how rarely people ask for it.
"""

from collections.abc import Iterator
from typing import TypeVar

from evolve.query.entities import Entity
from evolve.query.schema import Schema
from evolve.query.tree import (
    Aggregate,
    Change,
    Compare,
    Expression,
    Extreme,
    Name,
    Order,
    Place,
    Query,
    Ratio,
    RecordHigh,
    Value,
)

T = TypeVar("T")
Costed = tuple[float, T]

COLUMNS_PER_ROLE = 24


class Heads:
    """Lists the heads that make sense of one entity, in a fixed order."""

    def __init__(self, entity: Entity, schema: Schema) -> None:
        self._entity, self._schema = entity, schema
        self._table = entity.table.name
        self._count = Aggregate("count", Place(self._table))
        self._measures, self._times = self._columns("measure"), self._columns("date", "year")
        self._kinds = self._columns("category")
        keys = [Place(self._table, column) for column in sorted(entity.parents)]
        groups = dict.fromkeys([*self._kinds, *keys, *self._columns("year")])
        self._groups = [group for group in groups if schema.column(group).distinct < entity.table.rows]
        for date in self._columns("date")[:1]:
            self._groups += [Place(self._table, date.column, period) for period in ("year", "month")]

    def __iter__(self) -> Iterator[Costed[Query]]:
        yield 0.6, self._select(self._count)
        yield 2.2, self._select(Ratio(self._count, self._select(self._count), percent=True))
        yield from self._listings()
        yield from self._sortings()
        for time in self._times:
            yield from ((2.2, self._select(Aggregate(function, time))) for function in ("max", "min"))
        yield from self._counts_by_group()
        for measure in self._measures:
            lowest, highest = Aggregate("min", measure), Aggregate("max", measure)
            yield from ((1.7, self._select(each)) for each in (highest, lowest))
            yield 2.9, self._select(lowest, highest)
            # A thing's several rows repeat its quantity or add to it, and only a person can say which.
            if not self._entity.repeats:
                yield from self._totals(measure)
                yield from self._totals_by_group(measure)
                yield from self._changes(measure)

    def _listings(self) -> Iterator[Costed[Query]]:
        entity = self._entity
        if entity.identity:
            yield 0.2 if entity.labels else 1.6, self._select(Name(Place(self._table)))
        names = [Place(self._table, label.name) for label in entity.labels]
        for detail in (*self._measures, *self._kinds, *self._times, *self._columns("text", "label", "code")):
            if detail.column not in entity.parents or self._schema.column(detail).type == "text":
                yield 0.8, self._select(detail)
                if names:
                    yield 2.2, self._select(*names, detail)
        yield from ((2.2, self._select(Aggregate("count", kind))) for kind in self._kinds)

    def _sortings(self) -> Iterator[Costed[Query]]:
        names = (Name(Place(self._table)),)
        for key in [*self._measures, *self._times] if self._entity.labels else []:
            down, up = (Order(key, descending=True),), (Order(key),)
            yield 2.4, Query(self._table, names, order=down, limit=Value())
            yield 2.4, Query(self._table, names, order=down)
            yield 2.4, Query(self._table, names, order=up)
            yield 2.9, Query(self._table, names, order=up, limit=Value())

    def _counts_by_group(self) -> Iterator[Costed[Query]]:
        entity = self._entity
        for group in self._groups:
            # A thing with several rows may be in every year and of every kind, so that all groups tie.
            if not (entity.repeats and Place(self._table, group.column) in self._times):
                yield 1.9, self._for_each(group, self._count)
            if not entity.repeats or (group.column in entity.parents and not self._is_everywhere(group)):
                yield 2.0, self._which(group, Extreme(self._count, "max"))
                yield 3.0, self._which(group, Compare(self._count, "above"))

    def _totals(self, measure: Place) -> Iterator[Costed[Query]]:
        yield 1.4, self._select(Aggregate("avg", measure))
        if self._schema.adds_up(measure):
            yield 1.3, self._select(total := Aggregate("sum", measure))
            others = [
                Place(self._table, name) for name in sorted(c.name for c in self._entity.having("measure"))
            ]
            for other in [each for each in others if each != measure and self._schema.adds_up(each)][:2]:
                yield 3.2, self._select(Ratio(total, Aggregate("sum", other)))

    def _totals_by_group(self, measure: Place) -> Iterator[Costed[Query]]:
        for group in self._groups:
            yield 2.4, self._for_each(group, Aggregate("avg", measure))
            yield 3.0, self._for_each(group, Aggregate("max", measure))
            if self._schema.adds_up(measure):
                yield 2.3, self._for_each(group, total := Aggregate("sum", measure))
                yield 2.3, self._which(group, Extreme(total, "max"))

    def _changes(self, measure: Place) -> Iterator[Costed[Query]]:
        # A table with no names and no relations is a series, and change is what it is kept for.
        cost = 2.6 if self._entity.labels or self._entity.relations else 1.4
        overall, peak = Aggregate("overall", measure), Aggregate("max", measure)
        for time in self._times[:1]:
            year, month = (Place(self._table, time.column, period) for period in ("year", "month"))
            if self._schema.column(time).role == "date":
                for extra, amount in ((0.0, overall), (0.5, peak)):
                    changes = Change(amount, year), Change(amount, month), Change(amount, month, back=12)
                    yield from ((cost + extra, self._select(change)) for change in changes)
                yield cost, Query(self._table, (time,), groups=(time,), having=(RecordHigh(peak),))
            elif not self._entity.labels:
                yield cost, self._select(Change(overall, year))

    def _select(self, *shown: Expression) -> Query:
        return Query(self._table, shown)

    def _for_each(self, group: Place, amount: Aggregate) -> Query:
        return Query(self._table, (Name(group), amount), groups=(Name(group),))

    def _which(self, group: Place, test: Compare | Extreme) -> Query:
        return Query(self._table, (Name(group),), groups=(Name(group),), having=(test,))

    def _columns(self, *roles: str) -> list[Place]:
        return [Place(self._table, column.name) for column in self._entity.having(*roles)[:COLUMNS_PER_ROLE]]

    def _is_everywhere(self, group: Place) -> bool:
        """Whether there are rows enough for each thing to have one in every group."""
        return (
            self._entity.table.rows >= self._entity.labels[0].distinct * self._schema.column(group).distinct
        )
