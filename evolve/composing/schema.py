"""A source's tables as the composer sees them: what identifies a row, and how two tables meet."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import pairwise

import networkx

from evolve.composing.parts import Place
from evolve.grammar.entities import find_entities
from evolve.sources.protocol import Column, Join
from evolve.workbench import Workbench

Step = tuple[Place, Place]
"""A column of a table that is reached, and the equal column of the next table."""

_Arrival = tuple[str, bool]
"""A table, and whether it was reached from several rows that refer to one of its own."""

_TIMES = ("date", "year")
_NAMED, _BY_OWNER = 0.2, 1.2


class Schema:
    def __init__(self, bench: Workbench) -> None:
        survey = bench.catalog.survey
        self.dialect = survey.dialect
        self.tables = {table.name: table for table in survey.tables}
        self.entities = find_entities(survey, bench.catalog.prompts, bench.tools.embedder)
        self._columns = {Place(t.name, c.name): c for t in survey.tables for c in t.columns}
        self.places = list(self._columns)
        self.references = {Place(join.table, join.column) for join in survey.joins}
        links = Counter((join.table, join.target_table) for join in survey.joins)
        self.self_links = {table for (table, _), count in links.items() if count > 1}
        """Tables that relate two things of one kind, which a query without aliases may confuse."""
        self._targets = {join.target_table: join.target_column for join in survey.joins}
        self._graph = networkx.Graph()
        self._graph.add_nodes_from(self.tables)
        for join in survey.joins:
            if join.table != join.target_table:
                self._graph.add_edge(join.table, join.target_table)
                self._graph.edges[join.table, join.target_table].setdefault("joins", []).append(join)
        self._routes = networkx.DiGraph()
        self._routes.add_nodes_from((table, False) for table in self.tables)
        for near, far in self._graph.to_directed().edges:
            join = self._joins(near, far)[0]
            shared = self._columns[Place(join.table, join.column)].distinct < self.tables[join.table].rows
            self._routes.add_edges_from(
                ((near, up), (far, join.table == near and shared)) for up in (False, True)
            )
        self._hops = dict(networkx.all_pairs_shortest_path_length(self._graph, cutoff=5))

    def column(self, place: Place) -> Column:
        return self._columns[Place(place.table, place.column)]

    def is_time(self, place: Place) -> bool:
        return self.column(place).role in _TIMES

    def is_amount(self, place: Place) -> bool:
        column = self.column(place)
        return column.type in ("integer", "real") and column.role not in ("key", *_TIMES)

    def is_ordered(self, place: Place) -> bool:
        return self.is_amount(place) or self.is_time(place)

    def identity(self, table: str) -> list[Place]:
        """What a person calls its rows."""
        columns, rows = self.tables[table].columns, self.tables[table].rows
        unique = [c.name for c in columns if (c.type, c.distinct) == ("text", rows) and c.role != "key"]
        named = self.entities[table].identity if self.is_named(table) else unique[:1]
        return [
            Place(table, name) for name in named or self.tables[table].primary_key[:1] or [columns[0].name]
        ]

    def is_named(self, table: str) -> bool:
        return table in self.entities and bool(self.entities[table].labels)

    def repeats(self, table: str) -> bool:
        return table in self.entities and self.entities[table].repeats

    def is_repeated(self, table: str, beside: Iterable[str]) -> bool:
        """One of its things may take several rows, once it is joined to these tables."""
        keyed = self.column(self.key(table)).distinct == self.tables[table].rows
        return self.repeats(table) or (keyed and not all(self.has_one(table, other) for other in beside))

    def key(self, table: str) -> Place:
        primary = self.tables[table].primary_key
        if len(primary) == 1 or (table in self._targets and not self.repeats(table)):
            return Place(table, primary[0] if len(primary) == 1 else self._targets[table])
        return self.identity(table)[0]

    def identifies(self, place: Place) -> bool:
        return place == self.key(place.table) or place in self.identity(place.table)

    def children(self, table: str) -> list[str]:
        return [other for other in self._graph[table] if self._joins(table, other)[0].table == other]

    def hops(self, table: str, others: Iterable[str]) -> int | None:
        """To the nearest of the others."""
        return min((self._hops[table][other] for other in others if other in self._hops[table]), default=None)

    def path(self, starts: Collection[str], table: str, said: Collection[Place]) -> list[Step]:
        """The shortest, and of those the one through the tables and columns that the question names."""

        def length(one: _Arrival, other: _Arrival, _: object) -> float:
            # Two things that have the same owner seldom have to do with each other.
            by_owner = one[1] and not other[1] and Place(one[0]) not in said
            return 1 + _BY_OWNER * by_owner - _NAMED * ((Place(one[0]) in said) + (Place(other[0]) in said))

        lengths, routes = networkx.multi_source_dijkstra(
            self._routes, [(start, False) for start in sorted(starts)], weight=length
        )
        end = min(
            (each for each in ((table, False), (table, True)) if each in lengths), key=lengths.__getitem__
        )
        return [self._step(near, far, said) for (near, _), (far, _) in pairwise(routes[end])]

    def has_one(self, table: str, other: str) -> bool:
        """A row of the table meets at most one of the other."""
        return table == other or all(near in self.references for near, _ in self.path([table], other, ()))

    def is_in_doubt(self, step: Step, said: Collection[Place]) -> bool:
        """The two tables meet in several ways, and the question names none."""
        joins = self._joins(step[0].table, step[1].table)
        return len(joins) > 1 and not any(Place(join.table, join.column) in said for join in joins)

    def _step(self, near: str, far: str, said: Collection[Place]) -> Step:
        join = max(self._joins(near, far), key=lambda join: Place(join.table, join.column) in said)
        ends = Place(join.table, join.column), Place(join.target_table, join.target_column)
        return ends if join.table == near else (ends[1], ends[0])

    def _joins(self, one: str, other: str) -> list[Join]:
        joins: list[Join] = self._graph.edges[one, other]["joins"]
        return joins
