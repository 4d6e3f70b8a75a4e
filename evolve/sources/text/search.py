"""BM25 over stemmed English words and over Chinese characters and their pairs, joined with embeddings."""

import re
import unicodedata
from itertools import pairwise

import bm25s
import numpy as np
import Stemmer  # type: ignore[import-not-found, unused-ignore]
from bm25s.stopwords import STOPWORDS_EN
from numpy.typing import NDArray

from evolve.sources.text.prose import HAN

MEANING_WEIGHT = 1.0
_NEAR = 0.35
_RUN = re.compile(rf"([{HAN}]+)|([^\W_{HAN}]+)")
_ACCENT = re.compile("[\u0300-\u036f]")
_IGNORED = frozenset(STOPWORDS_EN)


class Index:
    def __init__(self, texts: list[str]) -> None:
        self._stemmer = Stemmer.Stemmer("english")
        self._bm25 = bm25s.BM25()
        self._size = len(texts)
        # bm25s cannot index a corpus with no term in it. No query holds the blank one.
        self._bm25.index([self._terms(text) or [" "] for text in texts], show_progress=False)

    def best(self, query: str, limit: int, nearness: NDArray[np.float32] | None = None) -> list[int]:
        """Places of the texts that share a term with the query or are near it, the best first."""
        terms = self._bm25.get_tokens_ids(self._terms(query))
        scores = self._bm25.get_scores_from_ids(terms) if terms else np.zeros(self._size)
        if nearness is not None:
            joined = scores / (scores.max() or 1) + MEANING_WEIGHT * (1 + nearness)
            scores = np.where((scores > 0) | (nearness > _NEAR), joined, 0)
        return [int(place) for place in (-scores).argsort(kind="stable")[:limit] if scores[place] > 0]

    def _terms(self, text: str) -> list[str]:
        terms: list[str] = []
        for han, word in _RUN.findall(_ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())):
            if han:
                terms += [*han, *map("".join, pairwise(han))]
            elif word not in _IGNORED:
                terms.append(self._stemmer.stemWord(word))
        return terms
