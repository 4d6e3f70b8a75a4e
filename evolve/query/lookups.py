"""The names that each table looks up along its keys, which a small model is shown as the table's columns."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from evolve.language.words import spoken
from evolve.query.schema import Schema
from evolve.query.tree import Link, Path
from evolve.sources.dialects import quote
from evolve.sources.protocol import Column, Table

_DEEPEST = 4
_MOST_LOOKUPS = 6


@dataclass(frozen=True)
class Lookup:
    """A column of another table, of which each row of this one meets at most one value."""

    name: str
    path: Path
    column: Column


Lookups = dict[str, list[Lookup]]
"""By table. They exist only in prompts: a query that names one has its joins filled in before it runs."""


def find_lookups(schema: Schema) -> Lookups:
    owners = Counter(place.column.lower() for place in schema.places)
    found: Lookups = {}
    for table in schema.tables.values():
        taken, own = {column.name.lower() for column in table.columns}, list[Lookup]()
        for path, is_only_way in _paths(schema, table.name):
            entity = schema.entities.get(path[-1].other_table)
            for label in entity.labels if entity else []:
                if len(path) == 1 and label.name == path[0].other_column:
                    continue  # The key is the name itself.
                speaks_for_itself = is_only_way and owners[label.name.lower()] == 1
                name = _name(schema, path[-1], label, is_only_way, speaks_for_itself)
                if name.lower() not in taken and quote(name, schema.dialect) == name:
                    taken.add(name.lower())
                    own.append(Lookup(name, path, label))
        found[table.name] = own[:_MOST_LOOKUPS]
    return found


def is_unique(table: Table, columns: Collection[str]) -> bool:
    """Whether no two rows have the same values in these columns."""
    if table.primary_key and set(table.primary_key) <= set(columns):
        return True
    return any(column.distinct + column.nulls >= table.rows for column in map(table.column, columns))


def meets_one(schema: Schema, link: Link) -> bool:
    return is_unique(schema.tables[link.other_table], [other for _, other in link.pairs])


def _paths(schema: Schema, table: str) -> Iterator[tuple[Path, bool]]:
    """Nearest first, each with whether it is the only way there. Only such ways are followed further."""
    reached, ends = {table}, list[Path]([()])
    for depth in range(_DEEPEST):
        paths = [
            (*path, key)
            for path in ends
            for key in schema.joins.keys_of(path[-1].other_table if path else table)
            if meets_one(schema, key) and not (depth and key.other_table in reached)
        ]
        ways = Counter([*reached, *(path[-1].other_table for path in paths)])
        ends = [path for path in paths if ways[path[-1].other_table] == 1]
        yield from ((path, path in ends) for path in (ends if depth else paths))
        reached.update(ways)


def _name(schema: Schema, key: Link, label: Column, is_only_way: bool, speaks_for_itself: bool) -> str:
    """The label's own name where that says whose it is. Otherwise its role or its table comes first."""
    noun, child = schema.entities[key.other_table].noun, schema.entities.get(key.table)
    relation = child.relations.get((key,)) if child else None
    role = relation.role if relation else ""
    said = spoken(label.name).split()
    if speaks_for_itself and len(said) > 1 and quote(label.name, schema.dialect) == label.name:
        return label.name
    first = (role or (noun if is_only_way else re.sub(r" (id|key|code|no)$", "", spoken(key.column)))).split()
    return re.sub(r"\W+", "_", " ".join([*first, *(word for word in said if word not in first)]))
