"""Finds the one clear way along the keys from the tables of a query to a table that it lacks."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cache

from evolve.query.lookups import meets_one
from evolve.query.schema import Schema
from evolve.query.tree import Link, Path, Place

_LONGEST = 5
_State = tuple[str, bool, bool]
"""A table, whether a row may meet several of its rows, and whether several rows may meet one of its rows."""


class Ways:
    """Unlike the join graph, which always chooses a path, it gives none where two are equally good."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._links: dict[str, list[Link]] = defaultdict(list)
        for key in schema.joins.keys:
            for link in (key, key.backwards()):
                self._links[link.table].append(link)
        self._from = cache(self._search)

    def clear(self, starts: Mapping[str, str], ends: Collection[str]) -> tuple[str, Path] | None:
        """The start's alias, and the path. One that keeps each row once is better than any that does not."""
        found = [
            ((self.multiplies(path), len(path)), alias, path)
            for alias, table in starts.items()
            for end in ends
            for path in self._from(table).get(end, [])
        ]
        least = min((rank for rank, _, _ in found), default=None)
        best = [(alias, path) for rank, alias, path in found if rank == least]
        return best[0] if len(best) == 1 else None

    def multiplies(self, path: Path) -> bool:
        """Whether a row may meet several at the end of the path."""
        return not all(meets_one(self._schema, link) for link in path)

    def are_apart(self, one: tuple[str, str], other: tuple[str, str]) -> bool:
        """Whether two columns, each with its table, are known to be keys of different things."""
        domains = {self._schema.column(Place(*each)).domain for each in (one, other)}
        return self._schema.is_joined(*one) and self._schema.is_joined(*other) and len(domains) > 1

    def _search(self, start: str) -> dict[str, list[Path]]:
        """The shortest paths to each table. Two of a kind are enough to show that there is a choice."""
        found: dict[str, list[Path]] = defaultdict(list, {start: [()]})
        layer: dict[_State, list[Path]] = {(start, False, False): [()]}
        seen = set(layer)
        for _ in range(_LONGEST):
            following: dict[_State, list[Path]] = defaultdict(list)
            for (table, many, shared), paths in layer.items():
                for link in self._links[table]:
                    down, up = self.multiplies((link,)), self.multiplies((link.backwards(),))
                    state = (link.other_table, many or down, shared or up)
                    # Two things that only have the same owner seldom have to do with each other.
                    if state not in seen and not (down and shared):
                        longer = ((*path, link) for path in paths)
                        following[state] += [p for p in longer if all(e.table != state[0] for e in p)]
            layer = {state: paths[:2] for state, paths in following.items() if paths}
            seen.update(layer)
            for (table, _, _), paths in layer.items():
                found[table] += paths
        return found
