"""The graph of a source's joins."""

from collections.abc import Collection, Iterable
from functools import cache, lru_cache, partial
from itertools import pairwise

import networkx

from evolve.query.tree import Link, Path, Place
from evolve.sources.protocol import Survey

_Arrival = tuple[str, bool]
"""A table, and whether it was reached from one of several rows that refer to the same row of it."""

_MOST_HOPS = 5
_PATHS_CACHED = 4096
_NAMED_DISCOUNT = 0.2
# Two things that only have the same owner seldom have to do with each other.
_SAME_OWNER_COST = 1.2


class JoinGraph:
    """Says how two tables meet. Each foreign key is a link of its own, so two roles stay apart."""

    def __init__(self, survey: Survey) -> None:
        self.keys = [
            Link(join.table, join.column, join.target_table, join.target_column, tuple(join.also))
            for join in survey.joins
        ]
        """Each foreign key, as a link from the table that refers to the table that is referred to."""
        self._is_key = set(self.keys)
        self._tables = {table.name: table for table in survey.tables}
        self._keys_of: dict[str, list[Link]] = {name: [] for name in self._tables}
        self._graph = networkx.Graph()
        self._graph.add_nodes_from(self._tables)
        for key in self.keys:
            self._keys_of[key.table].append(key)
            if key.table != key.other_table:
                self._graph.add_edge(key.table, key.other_table)
                self._graph.edges[key.table, key.other_table].setdefault("keys", []).append(key)
        self._routes = networkx.DiGraph()
        self._routes.add_nodes_from((table, False) for table in self._tables)
        for near, far in self._graph.to_directed().edges:
            key = self._between(near, far)[0]
            arrival = (far, key.table == near and self._is_shared(key))
            self._routes.add_edges_from(((near, shared), arrival) for shared in (False, True))
        self._hops = cache(
            partial(networkx.single_source_shortest_path_length, self._graph, cutoff=_MOST_HOPS)
        )
        self._route = lru_cache(_PATHS_CACHED)(self._shortest_route)

    def keys_of(self, table: str) -> list[Link]:
        return self._keys_of[table]

    def leads_to_one(self, link: Link) -> bool:
        """Whether the link follows its key forwards, so that a row meets at most one other."""
        return link in self._is_key

    def _is_shared(self, key: Link) -> bool:
        """Whether several rows refer to the same one."""
        table = self._tables[key.table]
        return table.column(key.column).distinct < table.rows

    def children(self, table: str) -> list[str]:
        """The tables that refer to this one."""
        return [other for other in self._graph[table] if self._between(table, other)[0].table == other]

    def hops(self, table: str, others: Iterable[str]) -> int | None:
        """The number of joins to the nearest of the others, or None if all are far away."""
        reached: dict[str, int] = self._hops(table)
        return min((reached[other] for other in others if other in reached), default=None)

    def path(self, starts: Collection[str], table: str, named: Collection[Place] = ()) -> Path:
        """The shortest path from any of the starts. It prefers the tables and keys that a question names."""
        if table in starts:
            return ()
        tables = frozenset(place.table for place in named if not place.column)
        route = self._route(frozenset(starts), table, tables)
        return tuple(self._link(near, far, named) for near, far in pairwise(route))

    def is_in_doubt(self, link: Link, named: Collection[Place]) -> bool:
        """Whether the link's two tables meet in several ways, and the question does not name just one."""
        keys = self._between(link.table, link.other_table) if link.table != link.other_table else []
        return len(keys) > 1 and sum(Place(key.table, key.column) in named for key in keys) != 1

    def _shortest_route(self, starts: frozenset[str], table: str, named: frozenset[str]) -> list[str]:
        def length(one: _Arrival, other: _Arrival, _: object) -> float:
            by_owner = one[1] and not other[1] and one[0] not in named
            return (
                1 + _SAME_OWNER_COST * by_owner - _NAMED_DISCOUNT * ((one[0] in named) + (other[0] in named))
            )

        sources = [(start, False) for start in sorted(starts)]
        lengths, routes = networkx.multi_source_dijkstra(self._routes, sources, weight=length)
        if not (ends := [end for end in ((table, False), (table, True)) if end in lengths]):
            raise LookupError(f"no join leads to {table}")
        return [name for name, _ in routes[min(ends, key=lengths.__getitem__)]]

    def _link(self, near: str, far: str, named: Collection[Place]) -> Link:
        key = max(self._between(near, far), key=lambda key: Place(key.table, key.column) in named)
        return key if key.table == near else key.backwards()

    def _between(self, one: str, other: str) -> list[Link]:
        keys: list[Link] = self._graph.edges[one, other]["keys"]
        return keys
