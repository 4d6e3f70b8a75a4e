"""Finds the joins along which leaving out a row leaves out the rows that refer to it."""

from collections import defaultdict
from collections.abc import Collection
from functools import cache

from evolve.sources.protocol import Join, Survey


def cascades(roots: Collection[str], survey: Survey) -> dict[str, list[Join]]:
    """Each table's joins that lead to one of these tables. They form no circle."""
    tables, referring = {table.name: table for table in survey.tables}, defaultdict[str, list[Join]](list)
    for join in survey.joins:
        target = tables[join.target_table]
        key = target.column(join.target_column)
        # An inferred join may be to a name that several rows share, of which only one is left out.
        if join.declared or key.distinct + key.nulls >= target.rows:
            referring[target.name].append(join)

    @cache
    def distances(*starts: str) -> dict[str, int]:
        """How many joins lie between these tables and each that refers to them."""
        found, waiting = dict.fromkeys(starts, 0), list(starts)
        for table in waiting:
            for join in referring[table]:
                if join.table not in found:
                    found[join.table] = found[table] + 1
                    waiting.append(join.table)
        return found

    far, followed = distances(*roots), defaultdict[str, list[Join]](list)
    for join in (join for table in far for join in referring[table]):
        if far[join.target_table] < far[join.table] or join.target_table not in distances(join.table):
            followed[join.table].append(join)
    return dict(followed)
