"""A FAISS index over the vectors in the store. It is derived, so it can always be rebuilt."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa

from toolstore import tables
from toolstore.database import Database
from toolstore.embedding import Vectors
from toolstore.ranking import Ranking, Texts


@dataclass(frozen=True, slots=True)
class Hit:
    name: str
    text: str
    score: float


class Index:
    def __init__(self, database: Database, embedder: str, source: str | None) -> None:
        self._database = database
        self._embedder = embedder
        self._source = source
        self._state: object = None
        self._clear()

    def _clear(self) -> None:
        self._rollbacks = self._database.rollbacks
        self._index: Any = None
        self._entries: list[tuple[str, str]] = []
        self._last_id = 0
        self._ranking = Ranking()
        self._ranked = 0
        self._rows: dict[str, dict[str, int]] = defaultdict(dict)

    def ranking(self) -> Ranking:
        new = self._entries[self._ranked :]
        for row, (name, text) in enumerate(new, self._ranked):
            self._rows[name][text] = row
        self._ranked += len(new)
        self._ranking.put({name: self._texts(name) for name in dict.fromkeys(name for name, _ in new)})
        return self._ranking

    def keep_only(self, name: str, texts: Collection[str]) -> bool:
        """Unrank the texts that a tool has dropped, and say whether there were any."""
        if dropped := self._rows[name].keys() - texts:
            self._rows[name] = {text: row for text, row in self._rows[name].items() if text not in dropped}
            self._ranking.put({name: self._texts(name)})
        return bool(dropped)

    def _texts(self, name: str) -> Texts:
        rows = self._rows[name]
        return list(rows), self._index.reconstruct_batch(np.fromiter(rows.values(), np.int64))

    def nearest(self, vector: Vectors, limit: int) -> list[Hit]:
        if self._index is None or limit < 1:
            return []
        scores, positions = self._index.search(vector.reshape(1, -1), min(limit, len(self._entries)))
        found = zip(positions[0].tolist(), scores[0].tolist(), strict=True)
        return [Hit(self._entries[at][0], self._entries[at][1], score) for at, score in found]

    def catch_up(self, state: object) -> None:
        """Add what any process has committed since the last search. `state` differs if there is any."""
        if state != self._state:
            self._add_new()
            self._state = state

    def _add_new(self) -> None:
        import faiss

        if self._rollbacks != self._database.rollbacks:
            self._clear()
        vectors, tools = tables.vectors.c, tables.tools.c
        is_bulk = sa.or_(*map(tools.record.contains, ['"origin":"builtin"', '"is_drill":true']))
        query = (
            sa.select(tables.vectors, is_bulk.label("is_bulk"))
            .join(tables.tools, tools.name == vectors.name)
            .where(vectors.id > self._last_id, vectors.embedder == self._embedder)
        )
        if self._source is not None:
            query = query.where(tools.source == self._source)
        if not (rows := self._database.rows(query.order_by(vectors.id))):
            return
        added = np.stack([np.frombuffer(row.vector, dtype="<f4") for row in rows])
        if self._index is None:
            self._index = faiss.IndexFlatIP(added.shape[1])
        self._index.add(added)
        self._entries += [(row.name, row.text) for row in rows]
        self._last_id = rows[-1].id
        for row in rows:
            self._ranking.mark(row.name, bool(row.is_bulk))
