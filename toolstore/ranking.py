"""Ranks tools for a query: by the mean of their texts' vectors, their nearest text, and their words."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import Stemmer
from numpy.typing import NDArray

from toolstore.embedding import Vectors

WEIGHTS = {"mean": 0.4, "nearest": 0.3, "words": 0.3}
BULK_WEIGHT = 0.7
"""A drill or a built-in tool comes before another only if it fits the query far better."""

_SHORTLIST = 100
_ALWAYS_COMPARED = 2_000
_EXACT_UP_TO = 10_000
# Above that, Hamming distances pick the rows that are compared exactly. They need no training or rebuilding.
_BITS, _ROWS_COMPARED = 1_024, 600
_K1, _B = 1.5, 0.75

Texts = tuple[Sequence[str], Vectors]


@dataclass(frozen=True, slots=True)
class _Entry:
    row: int
    vectors: Vectors
    words: Counter[str]
    length: int


class Ranking:
    def __init__(self, weights: Mapping[str, float] = WEIGHTS) -> None:
        self._weights = weights
        self._stem = Stemmer.Stemmer("english").stemWords
        self._entries: dict[str, _Entry] = {}
        self._names: list[str] = []
        self._is_current = bytearray()
        """For each row, whether it is still its tool's."""
        self._bulk: set[str] = set()
        self._frequency = Counter[str]()
        self._length = 0
        self._means: Any = None
        self._codes: Any = None

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def mark(self, name: str, is_bulk: bool) -> bool:
        """Note whether a tool is one of a bulk, and say whether that is news."""
        is_news = is_bulk != (name in self._bulk)
        self._bulk ^= {name} if is_news else set()
        return is_news

    def put(self, tools: Mapping[str, Texts]) -> None:
        """Add tools or replace them. One without texts is dropped."""
        import faiss

        sums = []
        for name, (texts, vectors) in tools.items():
            if old := self._entries.pop(name, None):
                self._frequency.subtract(old.words.keys())
                self._length -= old.length
                self._is_current[old.row] = False
            if texts:
                words = Counter(self._words(" ".join([name, *texts])))
                self._entries[name] = _Entry(len(self._names), vectors, words, words.total())
                self._frequency.update(words.keys())
                self._length += words.total()
                self._names.append(name)
                self._is_current.append(True)
                sums.append(vectors.sum(axis=0))
        if sums:
            means = np.stack(sums)
            faiss.normalize_L2(means)
            if self._means is None:
                self._means, self._codes = (
                    faiss.IndexFlatIP(len(sums[0])),
                    faiss.IndexLSH(len(sums[0]), _BITS),
                )
            self._means.add(means)
            self._codes.add(means)

    def means(self, names: Sequence[str]) -> Vectors:
        found: Vectors = self._means.reconstruct_batch([self._entries[name].row for name in names])
        return found

    def rank(
        self, query: str, vector: Vectors, limit: int, among: Collection[str] | None = None
    ) -> list[tuple[str, float]]:
        """Scores are at most 1."""
        if limit < 1 or not len(rows := self._near(vector, limit + _SHORTLIST, among)):
            return []
        if among is None and self._bulk:
            # Bulk tools may be so many that they fill the shortlist.
            others = self._entries.keys() - self._bulk
            if 0 < len(others) <= _ALWAYS_COMPARED:
                rows = np.union1d(rows, [self._entries[name].row for name in others])
        nearness = self._weighed(self._means.reconstruct_batch(rows) @ vector, rows)
        best = rows[np.argsort(-nearness, kind="stable")[: limit + _SHORTLIST]]
        return self.scored(query, vector, [self._names[row] for row in best.tolist()])[:limit]

    def scored(self, query: str, vector: Vectors, names: Sequence[str]) -> list[tuple[str, float]]:
        entries = [self._entries[name] for name in names]
        starts = np.cumsum([0, *(len(entry.vectors) for entry in entries[:-1])])
        parts = {
            "mean": self._means.reconstruct_batch([entry.row for entry in entries]) @ vector,
            "nearest": np.maximum.reduceat(np.concatenate([e.vectors for e in entries]) @ vector, starts),
            "words": self._bm25(query, entries),
        }
        scores = np.sum([weight * parts[part] for part, weight in self._weights.items()], axis=0)
        scores = self._weighed(scores, np.array([entry.row for entry in entries]))
        return sorted(zip(names, scores.tolist(), strict=True), key=lambda each: -each[1])

    def _weighed(self, scores: Vectors, rows: NDArray[np.int64]) -> Vectors:
        is_bulk = np.array([self._names[row] in self._bulk for row in rows.tolist()])
        return np.where(is_bulk & (scores > 0), BULK_WEIGHT * scores, scores)

    def _near(self, vector: Vectors, count: int, among: Collection[str] | None) -> NDArray[np.int64]:
        if among is not None or not self._entries:
            return np.array([self._entries[name].row for name in among or [] if name in self], dtype=np.int64)
        exact = len(self._names) <= _EXACT_UP_TO
        replaced = len(self._names) - len(self._entries)
        wanted = replaced + (count if exact else count + _ROWS_COMPARED)
        _, rows = (self._means if exact else self._codes).search(vector[None], min(wanted, len(self._names)))
        found: NDArray[np.int64] = rows[0][np.frombuffer(self._is_current, dtype=bool)[rows[0]]]
        return found

    def _bm25(self, query: str, entries: Sequence[_Entry]) -> Vectors:
        """As a share of the most that the query could score. bm25s cannot add a document to its index."""
        count = len(self._entries)
        words = [word for word in dict.fromkeys(self._words(query)) if self._frequency[word]]
        rarity = np.array([math.log((count + 1) / (self._frequency[word] + 0.5)) for word in words])
        said = np.array([[entry.words.get(word, 0) for word in words] for entry in entries])
        lengths = np.array([entry.length for entry in entries]) * count / max(self._length, 1)
        saturated = said / (said + _K1 * (1 - _B + _B * lengths[:, None]))
        return np.asarray(saturated @ rarity / (rarity.sum() or 1), dtype=np.float32)

    def _words(self, text: str) -> list[str]:
        return list(self._stem(words_of(text)))


def words_of(text: str) -> list[str]:
    """A Chinese character counts as a word."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold()
    return re.findall(r"[\u4e00-\u9fff]|[^\W_\u4e00-\u9fff]{2,}", spaced)
