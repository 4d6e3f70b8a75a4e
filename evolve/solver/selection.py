"""Chooses the tables and columns that a prompt shows of a source that is too large to show whole."""

from collections.abc import Sequence
from functools import cache, cached_property

from evolve.catalog import Catalog
from evolve.language.words import spoken
from evolve.query.schema import Schema
from evolve.sources.protocol import Table
from toolstore.embedding import Vectors

# These are added to a cosine, so each outranks any likeness of meaning.
_NAMED, _READ, _HOLDS_A_VALUE = 3, 2, 1


class Selection:
    """Ranks tables by what a subject says of them, and keeps those that join the best ones."""

    def __init__(self, catalog: Catalog, schema: Schema) -> None:
        self._catalog, self._schema, self._tables = catalog, schema, catalog.survey.tables
        self._embedded = cache(lambda names: catalog.embed(list(names)))

    def tables(self, subject: str, reads: Sequence[str], room: int) -> list[Table]:
        """Tables of at most `room` columns in all, in the source's order. A wide one may lack some."""
        catalog = self._catalog
        vector, said = catalog.embed([subject])[0], set(catalog.lexicon.stems(subject))
        held = {name for each in catalog.values.mentions(subject) if not each.doubt for name in each.columns}
        scores = {
            table.name: float(nearness)
            + _NAMED * any(name and name <= said for name in names)
            + _READ * (table.name in reads)
            + _HOLDS_A_VALUE * any(f"{table.name}.{column.name}" in held for column in table.columns)
            for table, names, nearness in zip(self._tables, self._names, self._vectors @ vector, strict=True)
        }
        chosen: dict[str, Table] = {}
        widest = room if len(self._tables) == 1 else room // 2
        for name in sorted(scores, key=scores.__getitem__, reverse=True):
            is_joined = scores[name] >= _HOLDS_A_VALUE and self._schema.joins.hops(name, chosen)
            between = [link.table for link in self._schema.joins.path(chosen, name)] if is_joined else []
            new = [
                self._schema.tables[each] for each in dict.fromkeys([*between, name]) if each not in chosen
            ]
            if (size := sum(min(len(table.columns), widest) for table in new)) <= room:
                chosen |= {table.name: self._narrowed(table, said, held, vector, widest) for table in new}
                room -= size
            elif scores[name] < _HOLDS_A_VALUE:
                break
        return [chosen[table.name] for table in self._tables if table.name in chosen]

    def _narrowed(self, table: Table, said: set[str], held: set[str], vector: Vectors, most: int) -> Table:
        """The table with its keys and names, and the columns that the subject is most likely about."""
        if len(table.columns) <= most:
            return table
        names = [column.label or spoken(column.name) for column in table.columns]
        scores = [
            float(nearness)
            + _NAMED * (set(self._catalog.lexicon.stems(name)) <= said)
            + _HOLDS_A_VALUE * (f"{table.name}.{column.name}" in held or column.role in ("key", "label"))
            for column, name, nearness in zip(
                table.columns, names, self._embedded(tuple(names)) @ vector, strict=True
            )
        ]
        kept = sorted(sorted(range(len(scores)), key=scores.__getitem__, reverse=True)[:most])
        columns, sample = (
            [table.columns[at] for at in kept],
            [[row[at] for at in kept] for row in table.sample],
        )
        return table.model_copy(update={"columns": columns, "sample": sample})

    @cached_property
    def _names(self) -> list[list[set[str]]]:
        """The stems of each way to name each table."""
        stems = self._catalog.lexicon.stems
        return [[set(stems(name)) for name in (spoken(t.name), t.label, *t.synonyms)] for t in self._tables]

    @cached_property
    def _vectors(self) -> Vectors:
        return self._catalog.embed(
            [spoken(" ".join([t.name, *(c.name for c in t.columns)])) for t in self._tables]
        )
