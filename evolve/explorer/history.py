"""What a source's questions have been, held small so that a batch need not read them all again."""

from dataclasses import dataclass
from typing import Self

from evolve.answers import Rows
from evolve.grammar.shapes import shape_of
from evolve.query.tree import Query
from evolve.store.records import Operation, Question
from evolve.store.store import Store

LEADING = ("kept", "open")
_ROWS_HELD = 5


@dataclass(frozen=True, slots=True)
class Summary:
    """The few facts about a stored question that planning and the filters need."""

    id: str
    text: str
    status: str
    origin: str
    finding: str
    tool: str
    operation: Operation | None
    depth: int
    shape: str
    """The shape of the grammar's query, if the solver has tried it."""
    solved: bool
    first_try: bool
    is_unsettled: bool
    """Its witness and the solver's searches differ."""
    held_out: tuple[tuple[float, bool], ...]
    answer: Rows | None
    """None if it is long."""

    @classmethod
    def of(cls, q: Question) -> Self:
        answer = (q.witness or q.rows) if q.status in LEADING else []
        return cls(
            q.id, q.text, q.status, q.origin, q.finding.key, q.tool, q.operation, q.depth,
            shape_of(Query.from_json(q.finding.query)) if q.finding.query and q.attempt else "", q.solved,
            bool(q.attempt and q.attempt.first_try), q.stage == "vote", tuple(q.wording.held_out),
            answer if len(answer) <= _ROWS_HELD else None,
        )  # fmt: skip


class History:
    """A summary of each of a source's questions, which follows the store."""

    def __init__(self, store: Store, source: str) -> None:
        self._store, self._source = store, source
        self._summaries: dict[str, Summary] = {}
        self._revision = 0
        self.findings: set[str] = set()

    def catch_up(self) -> list[Summary]:
        """Read what was saved since the last call, and give its summaries."""
        self._revision, questions = self._store.since(Question, self._source, self._revision)
        changed = [Summary.of(question) for question in questions]
        self._summaries |= {summary.id: summary for summary in changed}
        self.findings |= {summary.finding for summary in changed}
        return changed

    def all(self) -> list[Summary]:
        return list(self._summaries.values())

    def having(self, status: str) -> list[Summary]:
        return [summary for summary in self._summaries.values() if summary.status == status]

    def whole(self, summary: Summary) -> Question:
        question = self._store.get(Question, summary.id)
        assert question is not None
        return question
