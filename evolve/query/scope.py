"""The tables of one SELECT."""

from collections.abc import Collection
from copy import copy
from itertools import count

from sqlglot import exp

from evolve.query import functions
from evolve.query.schema import Schema
from evolve.query.tree import Conditions, Expression, Link, Path, Place


class Scope:
    """Joins tables as they are needed, and spells their columns. A table in two roles is joined twice."""

    def __init__(self, schema: Schema, table: str, named: Collection[Place]) -> None:
        self._schema, self._named, self.table = schema, named, table
        self.optional: Link | None = None
        """The first link of the paths that keep a row which has no match."""
        self.counted: Conditions = ()
        """The conditions beyond that link, which go into the aggregates in place of WHERE."""
        self.computed: dict[Expression, functions.Sql] = {}
        """The groups and aggregates that a derived table has worked out already."""
        self.aliases: dict[Path, str] = {(): table}
        """Each joined table, by its path from the first."""
        self._paths: dict[str, Path] = {table: ()}

    def path(self, place: Place) -> Path:
        """From the first table to the place's."""
        start = start_of(place)
        rest = self._schema.joins.path(self._paths.keys(), start, self._named)
        return self._paths[rest[0].table if rest else start] + rest + place.via

    def next_link(self, place: Place) -> Link | None:
        """The first link that is not yet joined, on the way to where the place's own path starts."""
        return next(iter(self._schema.joins.path(self._paths.keys(), start_of(place), self._named)), None)

    def join(self, place: Place) -> None:
        path = self.path(place)
        for length, link in enumerate(path, 1):
            if length <= len(path) - len(place.via):
                self._paths.setdefault(link.other_table, path[:length])
            if path[:length] not in self.aliases:
                names = (link.other_table + f"_{number}" * (number > 1) for number in count(1))
                self.aliases[path[:length]] = next(
                    name for name in names if name not in self.aliases.values()
                )

    def only(self, table: str) -> "Scope":
        """The same SELECT, seen from one of its tables. Any other table is read anew, in a subquery."""
        narrowed = copy(self)
        narrowed._paths = {table: self._paths[table]}
        return narrowed

    def is_optional(self, place: Place) -> bool:
        return self.optional is not None and self.path(place)[:1] == (self.optional,)

    def multiplies(self, place: Place) -> bool:
        """Whether the joins may repeat a row of the place's table."""
        own = self.path(place)
        away = (
            path[-1].backwards() if path == own[: len(path)] else path[-1] for path in self.aliases if path
        )
        return not all(map(self._schema.joins.leads_to_one, away))

    def column(self, place: Place) -> exp.Column:
        return self._column(self.path(place), place.column)

    def qualified(self, place: Place) -> exp.Column:
        """The column with its table's name, as a subquery must spell it."""
        return exp.Column(this=self._name(place.column), table=self._name(self.aliases[self.path(place)]))

    def select(self, tests: list[functions.Sql]) -> exp.Select:
        """A SELECT of nothing yet, from the rows that pass the tests."""
        where = exp.Where(this=functions.all_of(tests)) if tests else None
        joins = [self._join(path) for path in self.aliases if path]
        return exp.Select(from_=exp.From(this=self._table(self.table, ())), joins=joins, where=where)

    def _join(self, path: Path) -> exp.Join:
        equal = (self._column(path[:-1], own).eq(self._column(path, other)) for own, other in path[-1].pairs)
        side = "LEFT" if path[0] == self.optional else None
        return exp.Join(this=self._table(path[-1].other_table, path), on=functions.all_of(equal), side=side)

    def _table(self, table: str, path: Path) -> exp.Table:
        alias = exp.TableAlias(this=self._name(self.aliases[path])) if self.aliases[path] != table else None
        return exp.Table(this=self._name(table), alias=alias)

    def _column(self, path: Path, column: str) -> exp.Column:
        table = self._name(self.aliases[path]) if len(self.aliases) > 1 else None
        return exp.Column(this=self._name(column), table=table)

    def _name(self, name: str) -> exp.Identifier:
        return functions.name(name, self._schema.dialect)


def start_of(place: Place) -> str:
    """The table where the place's own path starts."""
    return place.via[0].table if place.via else place.table
