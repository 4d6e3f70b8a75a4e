"""The graph of a source's joins."""

import heapq
from collections.abc import Collection, Iterable
from functools import cache, lru_cache
from itertools import count, pairwise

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
        self._neighbours: dict[str, dict[str, list[Link]]] = {name: {} for name in self._tables}
        for key in self.keys:
            self._keys_of[key.table].append(key)
            if key.table != key.other_table:
                for near, far in ((key.table, key.other_table), (key.other_table, key.table)):
                    self._neighbours.setdefault(near, {}).setdefault(far, []).append(key)
        self._arrivals = {
            near: [(far, keys[0].table == near and self._is_shared(keys[0])) for far, keys in others.items()]
            for near, others in self._neighbours.items()
        }
        self._hops = cache(self._within_reach)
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
        return [other for other in self._neighbours[table] if self._between(table, other)[0].table == other]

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

    def _within_reach(self, table: str) -> dict[str, int]:
        reached, last = {table: 0}, {table}
        for hops in range(1, _MOST_HOPS + 1):
            last = {far for near in last for far in self._neighbours[near]} - reached.keys()
            reached |= dict.fromkeys(last, hops)
        return reached

    def _shortest_route(self, starts: frozenset[str], table: str, named: frozenset[str]) -> list[str]:
        """Dijkstra's search. Of two routes of one length, it keeps the one that it found first."""

        def length(one: _Arrival, other: _Arrival) -> float:
            by_owner = one[1] and not other[1] and one[0] not in named
            return (
                1 + _SAME_OWNER_COST * by_owner - _NAMED_DISCOUNT * ((one[0] in named) + (other[0] in named))
            )

        order = count()
        queue = [(0.0, next(order), (start, False), [start]) for start in sorted(starts)]
        best: dict[_Arrival, tuple[float, list[str]]] = {}
        while queue:
            so_far, _, here, route = heapq.heappop(queue)
            if here not in best:
                best[here] = so_far, route
                for there in self._arrivals[here[0]]:
                    heapq.heappush(
                        queue, (so_far + length(here, there), next(order), there, [*route, there[0]])
                    )
        if not (ends := [best[end] for end in ((table, False), (table, True)) if end in best]):
            raise LookupError(f"no join leads to {table}")
        return min(ends, key=lambda end: end[0])[1]

    def _link(self, near: str, far: str, named: Collection[Place]) -> Link:
        key = max(self._between(near, far), key=lambda key: Place(key.table, key.column) in named)
        return key if key.table == near else key.backwards()

    def _between(self, one: str, other: str) -> list[Link]:
        return self._neighbours[one][other]
