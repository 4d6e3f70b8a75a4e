"""Tools by name, and by meaning."""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from toolstore import tables
from toolstore.database import Database, StoreError
from toolstore.duplicates import signature
from toolstore.embedding import Embedder, SentenceEmbedder, Vectors
from toolstore.groups import Group, children, descend, described, is_within
from toolstore.index import Hit, Index
from toolstore.records import Arguments, Retirement, Tool, masked
from toolstore.schemas import portable_name

# Building a statement takes longer than running it, so those of every search are built once.
_LAST_VECTOR = sa.select(sa.func.max(tables.vectors.c.id))
_BY_NAME = sa.select(tables.tools.c.record).where(tables.tools.c.name.in_(sa.bindparam("names")))
_REVISION = sa.select(
    _LAST_VECTOR.scalar_subquery(),
    *(sa.select(sa.func.count()).select_from(t).scalar_subquery() for t in (tables.vectors, tables.versions)),
)


class ToolStore:
    def __init__(self, database: Database | str | Path, embedder: Embedder | None = None) -> None:
        self._owns_database = not isinstance(database, Database)
        self._database = database if isinstance(database, Database) else Database(database)
        self._database.migrate(Path(__file__).parent / "migrations", "tools_version")
        self.embedder = embedder or SentenceEmbedder()
        self._indexes: dict[str | None, tuple[Index, tuple[int, int]]] = {}
        self._seen = (0, 0)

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
                if earlier is None or earlier.code != tool.code:
                    self._database.put(tables.versions, name=tool.name, version=tool.version, code=tool.code)
            self._embed(tools)

    def replace(self, tools: Sequence[Tool], as_read: Mapping[str, str]) -> None:
        """Save tools, unless another process has changed one since its record was read."""
        with self._database.transaction():
            for tool in tools:
                if (now := self.get(tool.name)) and now.model_dump_json() != as_read[tool.name]:
                    raise StoreError(f"{tool.name} was changed meanwhile, so nothing was saved. Try again.")
            self.save(*tools)

    def retire(self, name: str, reason: str) -> Tool:
        tool = self._named(name)
        tool.retired, tool.pinned = Retirement(cause="user", reason=reason), False
        self.save(tool)
        return tool

    def restore(self, name: str) -> Tool:
        tool = self._named(name)
        tool.retired, tool.pinned = None, True
        self.save(tool)
        return tool

    def get(self, name: str) -> Tool | None:
        """A retired tool too, and by its own name or the one in its schema."""
        found = self._select(tables.tools.c.name == name)
        if not found and name.startswith("tool_"):
            found = self._select(
                tables.tools.c.name.in_([n for n in self.names() if portable_name(n) == name])
            )
        return next(iter(found), None)

    def resolve(self, tool: Tool, arguments: Arguments) -> tuple[Tool, Arguments]:
        """The call to make in place of one of a tool that was merged."""
        while tool.retired and (forward := tool.retired.forward):
            tool, arguments = self._named(forward.to), forward.arguments(tool, arguments)
        return tool, arguments

    def all(self, source: str | None = None, retired: bool = False) -> list[Tool]:
        """By `precedence`, and then by name."""
        found = self._select(sa.true() if source is None else tables.tools.c.source == source)
        return sorted((tool for tool in found if retired or not tool.retired), key=attrgetter("precedence"))

    def names(self) -> set[str]:
        return {row.name for row in self._database.rows(sa.select(tables.tools.c.name))}

    def versions(self, name: str) -> dict[int, str]:
        """The code of each."""
        query = sa.select(tables.versions).where(tables.versions.c.name == name).order_by("version")
        return {row.version: row.code for row in self._database.rows(query)}

    def like(self, tool: Tool) -> list[Tool]:
        """Those that take and do the same."""
        return [
            each for each in self._select(tables.tools.c.signature == signature(tool)) if not each.retired
        ]

    def groups(self, source: str | None = None, parent: str = "") -> list[Group]:
        """The groups directly below `parent`. Those of only bulk tools come last."""
        found = children(self.all(source), parent)
        ordered = sorted(found, key=lambda name: found[name][0].is_bulk)
        return [described(name, found[name]) for name in ordered]

    def search(
        self, query: str, limit: int = 5, source: str | None = None, *, group: str = "", beam: int = 0,
        held: Iterable[Tool] | None = None,
    ) -> list[tuple[Tool, float]]:  # fmt: skip
        """With a `beam`, only the tools of that many groups are ranked, which are found from the top down.

        `held` spares reading every tool for its group, where the caller has them.
        """
        index, vector = self._index(source), self.embedder.embed([query])[0]
        ranking, among = index.ranking(), None
        if group or beam:
            tools = [
                tool for tool in held or self.all(source) if is_within(tool, group) and tool.name in ranking
            ]
            among = [tool.name for tool in tools]
            among = descend(tools, ranking.means(among), vector, beam) if beam and tools else among
        while True:
            ranked = dict(ranking.rank(query, vector, limit, among))
            records = self._database.rows(_BY_NAME, names=list(ranked))
            found = {tool.name: tool for tool in (Tool.model_validate_json(row.record) for row in records)}
            # The index learns only here that a tool has gone, retired, moved or dropped a text.
            texts = {name: tool.texts() for name, tool in found.items() if source in (None, tool.source)}
            outdated = [index.keep_only(name, texts.get(name, [])) for name in ranked]
            outdated += [ranking.mark(name, tool.is_bulk) for name, tool in found.items()]
            if not any(outdated):
                return [(found[name], score) for name, score in ranked.items()]

    def nearest(self, vector: Vectors, limit: int, source: str | None = None) -> list[Hit]:
        """The nearest texts. They may include some that a tool has dropped since this store was opened."""
        return self._index(source).nearest(vector, limit)

    def description_vectors(self, tools: Sequence[Tool]) -> Vectors:
        """As stored, where they are."""
        vectors = tables.vectors.c
        query = sa.select(vectors.text, vectors.vector).where(vectors.embedder == self.embedder.name)
        known = {row.text: np.frombuffer(row.vector, dtype="<f4") for row in self._database.rows(query)}
        texts = [masked(tool.description) for tool in tools]
        if new := [text for text in texts if text not in known]:
            known |= zip(new, self.embedder.embed(new), strict=True)
        return np.stack([known[text] for text in texts])

    def revision(self) -> object:
        """It changes whenever a tool gets other code or texts, retires or returns."""
        return tuple(self._database.rows(_REVISION)[0])

    def remove_source(self, source: str) -> None:
        """Delete a source's tools, retired ones too, with their versions and vectors."""
        own = tables.tools.c.source == source
        with self._database.transaction() as connection:
            for table in (tables.vectors, tables.versions):
                connection.execute(
                    table.delete().where(table.c.name.in_(sa.select(tables.tools.c.name).where(own)))
                )
            connection.execute(tables.tools.delete().where(own))
        self._indexes.clear()

    def forget_embedder(self, name: str) -> None:
        with self._database.transaction() as connection:
            connection.execute(tables.vectors.delete().where(tables.vectors.c.embedder == name))

    def close(self) -> None:
        if self._owns_database:
            self._database.close()

    def _named(self, name: str) -> Tool:
        if (tool := self.get(name)) is None:
            raise StoreError(f"There is no tool called {name}.")
        return tool

    def _index(self, source: str | None) -> Index:
        self._embed_what_others_saved()
        index, seen = self._indexes.get(source, (None, self._seen))
        if index is None or (seen != self._seen and not self._has_vectors(source, up_to=seen[1])):
            index = Index(self._database, self.embedder.name, source)  # Its source may have been removed.
        self._indexes[source] = index, self._seen
        index.catch_up(self._seen)
        return index

    def _has_vectors(self, source: str | None, up_to: int) -> bool:
        vectors, tools = tables.vectors.c, tables.tools.c
        query = sa.select(vectors.id).where(vectors.id <= up_to, vectors.name == tools.name).limit(1)
        return bool(self._database.rows(query if source is None else query.where(tools.source == source)))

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

    def _embed_what_others_saved(self) -> None:
        """A tool that was saved under another embedder has no vectors of this one."""
        vectors, own = tables.vectors.c, self.embedder.name
        ((last,),) = self._database.rows(_LAST_VECTOR)
        if (state := (self._database.rollbacks, last or 0)) != self._seen:
            after = self._seen[1] if self._seen[0] == state[0] else 0
            theirs = sa.select(vectors.name).where(vectors.id > after, vectors.embedder != own)
            ours = sa.exists().where(vectors.name == tables.tools.c.name, vectors.embedder == own)
            if missing := self._select(sa.and_(tables.tools.c.name.in_(theirs), ~ours)):
                self._embed(missing)
            self._seen = state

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
