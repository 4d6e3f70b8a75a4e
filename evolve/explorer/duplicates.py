"""Finds questions that were asked before in nearly the same words."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from evolve.catalog import Catalog
from evolve.explorer.history import LEADING, Summary
from evolve.store.records import Question
from evolve.store.store import Store

_NEAR_DUPLICATE = 0.93
_EMBEDDED_TOGETHER = 4_096


class Clusters:
    """Leader clustering: a question joins the first that is near it in meaning and has the same answer."""

    def __init__(self, catalog: Catalog, store: Store, committed: "Clusters | None" = None) -> None:
        """A batch has clusters of its own, which are searched after the `committed` ones."""
        self._catalog, self._store = catalog, store
        self._committed = committed
        self._leaders: list[Summary] = []
        self._places: dict[str, int] = {}
        self._index: Any = None

    def follow(self, changed: Iterable[Summary]) -> None:
        """Take in what was committed. A leader that the vote has since rejected leads no more."""
        new = []
        for summary in changed:
            if summary.id in self._places:
                self._leaders[self._places[summary.id]] = summary
            elif summary.status in LEADING:
                new.append(summary)
        self._add(*new)

    def _add(self, *leaders: Summary) -> None:
        import faiss

        for start in range(0, len(leaders), _EMBEDDED_TOGETHER):
            vectors = self._catalog.embed([each.text for each in leaders[start : start + _EMBEDDED_TOGETHER]])
            self._index = self._index or faiss.IndexFlatIP(vectors.shape[1])
            self._index.add(vectors)
        self._places |= {leader.id: place for place, leader in enumerate(leaders, len(self._leaders))}
        self._leaders += leaders

    def admits(self, question: Question) -> bool:
        """Make the question a leader, or reject it as a duplicate."""
        if leader := self._leader_of(question):
            question.attempt = None
            question.reject("duplicate", f"it is nearly {leader.id}: {leader.text}")
        else:
            self._add(replace(Summary.of(question), answer=question.witness or question.rows))
        return leader is None

    def _leader_of(self, question: Question) -> Summary | None:
        if self._committed and (earlier := self._committed._leader_of(question)):
            return earlier
        if not self._leaders:
            return None
        *_, places = self._index.range_search(self._catalog.embed([question.text]), _NEAR_DUPLICATE)
        for leader in (self._leaders[place] for place in sorted(map(int, places))):
            if leader.status not in LEADING:
                continue
            answer = leader.answer
            if answer is None and (whole := self._store.get(Question, leader.id)):
                answer = whole.witness or whole.rows
            if not (question.witness and answer) or self._catalog.agree(question.witness, answer):
                return leader
            if leader.text.casefold() == question.text.casefold():
                return leader
        return None
