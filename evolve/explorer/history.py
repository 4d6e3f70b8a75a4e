"""What a source's questions have been, held small so that a wave need not read them all again."""

from dataclasses import dataclass
from typing import Any, Self

from evolve.answers import Rows
from evolve.store.records import Operation, Question
from evolve.store.store import Store

LEADING = ("kept", "open")
_ROWS_HELD = 5


@dataclass(frozen=True, slots=True)
class Past:
    id: str
    text: str
    status: str
    origin: str
    finding: str
    tool: str
    operation: Operation | None
    depth: int
    shape: str
    """Of the grammar's query, if the solver has tried it."""
    solved: bool
    first_try: bool
    held_out: tuple[tuple[float, bool], ...]
    answer: Rows | None
    """None if it is long."""

    @classmethod
    def of(cls, q: Question) -> Self:
        answer = (q.witness or q.rows) if q.status in LEADING else []
        return cls(
            q.id, q.text, q.status, q.origin, q.finding, q.tool, q.operation, q.depth,
            shape_of(q.query) if q.query and q.attempted else "", q.solved, q.first_try, tuple(q.held_out),
            answer if len(answer) <= _ROWS_HELD else None,
        )  # fmt: skip


class History:
    def __init__(self, store: Store, source: str) -> None:
        self._store, self._source = store, source
        self._past: dict[str, Past] = {}
        self._revision = 0
        self.findings: set[str] = set()

    def catch_up(self) -> list[Past]:
        """Gives those that are new or changed."""
        self._revision, questions = self._store.since(Question, self._source, self._revision)
        changed = [Past.of(question) for question in questions]
        self._past |= {past.id: past for past in changed}
        self.findings |= {past.finding for past in changed}
        return changed

    def all(self) -> list[Past]:
        return list(self._past.values())

    def having(self, status: str) -> list[Past]:
        return [past for past in self._past.values() if past.status == status]

    def whole(self, past: Past) -> Question:
        question = self._store.get(Question, past.id)
        assert question is not None
        return question


def shape_of(query: dict[str, Any]) -> str:
    return str([query.get("head"), [condition["operator"] for condition in query.get("conditions", [])]])
