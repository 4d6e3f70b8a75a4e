"""Tools by name, and by meaning."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from toolstore import tables
from toolstore.database import Database
from toolstore.duplicates import signature
from toolstore.embedding import Embedder, SentenceEmbedder, Vectors
from toolstore.index import Hit, Index
from toolstore.records import Tool, masked

_TEXTS_SEARCHED_PER_TOOL = 12


class ToolStore:
    def __init__(self, database: Database | str | Path, embedder: Embedder | None = None) -> None:
        self._database = database if isinstance(database, Database) else Database(database)
        self._database.migrate(Path(__file__).parent / "migrations", "tools_version")
        self.embedder = embedder or SentenceEmbedder()
        self._indexes: dict[str | None, Index] = {}

    def save(self, *tools: Tool) -> None:
        """Add tools, or replace those of the same name. Changed code becomes a new version."""
        with self._database.transaction() as connection:
            for tool in tools:
                if (earlier := self.get(tool.name)) is not None:
                    tool.version = earlier.version + (earlier.code != tool.code)
                    self._forget_vectors(connection, earlier, tool)
                record = tool.model_dump_json()
                self._database.put(
                    tables.tools, name=tool.name, source=tool.source, signature=signature(tool), record=record
                )
                self._database.put(tables.versions, name=tool.name, version=tool.version, code=tool.code)
            self._embed(tools)

    def get(self, name: str) -> Tool | None:
        return next(iter(self._select(tables.tools.c.name == name)), None)

    def all(self, source: str | None = None) -> list[Tool]:
        return self._select(sa.true() if source is None else tables.tools.c.source == source)

    def names(self) -> set[str]:
        return {row.name for row in self._database.rows(sa.select(tables.tools.c.name))}

    def like(self, tool: Tool) -> list[Tool]:
        """Those that could be its duplicates."""
        return self._select(tables.tools.c.signature == signature(tool))

    def search(self, query: str, limit: int = 5, source: str | None = None) -> list[tuple[Tool, float]]:
        vector, get = self.embedder.embed([query])[0], cache(self.get)
        found: dict[str, tuple[Tool, float]] = {}
        wanted, seen = limit * _TEXTS_SEARCHED_PER_TOOL, 0
        # One tool may have any number of phrasings, so the search widens until it has enough tools.
        while len(hits := self.nearest(vector, wanted, source)) > seen:
            for hit in hits:
                if (tool := get(hit.name)) and source in (None, tool.source) and hit.text in tool.texts():
                    found.setdefault(hit.name, (tool, hit.score))
                if len(found) == limit:
                    return list(found.values())
            wanted, seen = 4 * wanted, len(hits)
        return list(found.values())

    def nearest(self, vector: Vectors, limit: int, source: str | None = None) -> list[Hit]:
        """May hold texts that a tool has dropped since this store was opened."""
        if source not in self._indexes:
            self._embed_after_change_of_embedder()
            self._indexes[source] = Index(self._database, self.embedder.name, source)
        return self._indexes[source].nearest(vector, limit)

    def description_vectors(self, tools: Sequence[Tool]) -> Vectors:
        """As stored, so that nothing is embedded again."""
        self._embed_after_change_of_embedder()
        vectors = tables.vectors.c
        query = sa.select(vectors.text, vectors.vector).where(vectors.embedder == self.embedder.name)
        stored = {row.text: row.vector for row in self._database.rows(query)}
        return np.stack([np.frombuffer(stored[masked(tool.description)], dtype="<f4") for tool in tools])

    def _select(self, condition: sa.ColumnElement[bool]) -> list[Tool]:
        query = sa.select(tables.tools.c.record).where(condition).order_by(tables.tools.c.name)
        return [Tool.model_validate_json(row.record) for row in self._database.rows(query)]

    def _forget_vectors(self, connection: sa.Connection, earlier: Tool, tool: Tool) -> None:
        vectors = tables.vectors.c
        own = tables.vectors.delete().where(vectors.name == tool.name)
        if earlier.source != tool.source:
            # The new source's index takes up only new rows.
            connection.execute(own)
        elif earlier.texts() != tool.texts():
            # Another embedder starts again on a tool for which it has nothing.
            stale = sa.or_(vectors.embedder != self.embedder.name, vectors.text.not_in(tool.texts()))
            connection.execute(own.where(stale))

    def _embed_after_change_of_embedder(self) -> None:
        embedded = sa.select(tables.vectors.c.name).where(tables.vectors.c.embedder == self.embedder.name)
        if missing := self._select(tables.tools.c.name.not_in(embedded)):
            self._embed(missing)

    def _embed(self, tools: Sequence[Tool]) -> None:
        vectors = tables.vectors.c
        with self._database.transaction() as connection:
            new = []
            for tool in tools:
                own = sa.and_(vectors.name == tool.name, vectors.embedder == self.embedder.name)
                known = set(connection.scalars(sa.select(vectors.text).where(own)))
                new += [(tool.name, text) for text in tool.texts() if text not in known]
            if new:
                embedded = self.embedder.embed([text for _, text in new]).astype("<f4")
                rows = [
                    {"name": name, "embedder": self.embedder.name, "text": text, "vector": vector.tobytes()}
                    for (name, text), vector in zip(new, embedded, strict=True)
                ]
                connection.execute(tables.vectors.insert(), rows)
