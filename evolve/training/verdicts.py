"""Decides which paths of a search are successes now. Exports, `status`, the report and the app all ask here.

A search's own verdicts are those of its day. Since then a person may have rated or corrected its answer, a
tool may have been retired, and the rules may have changed. Nothing is written, so each can be undone.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, islice

import sqlalchemy as sa

from evolve.answers import Rows, same_rows, same_text
from evolve.language.words import locate
from evolve.prompts.steps import FINISH
from evolve.store.masking import MASK
from evolve.store.ratings import LEAST_USABLE, SCORES, Rating
from evolve.store.records import Failure, Node, Question, SourceRecord, Trajectory, key_of
from evolve.store.store import Store
from evolve.store.tables import RECORDS
from evolve.tools.results import preview
from evolve.training.trees import Tree, tools_called
from toolstore import Tool, ToolStore
from toolstore.records import Arguments

_READ_TOGETHER = 100
_TOOLS_REMEMBERED = 100


@dataclass(frozen=True)
class Standing:
    """What is held of a question's answer now."""

    answer: Rows
    """The accepted rows. There are none if the answer was rejected and nobody gave another."""
    tool: Tool | None
    """The question's own, or the one that it was merged into."""
    rating: int | None = None
    objection: str = ""
    """Why a person does not accept what the searches were checked against."""
    doubt: str = ""
    """Why its answer can be called neither right nor wrong."""

    @property
    def is_sound(self) -> bool:
        """Whether its tool gives the accepted answer."""
        return bool(self.answer) and not (self.objection or self.doubt)


class Verdicts:
    """Judges the questions and searches of one source, by the store as it is when this is made."""

    def __init__(self, store: Store, tools: ToolStore, record: SourceRecord) -> None:
        self._store, self._tools, self._record = store, tools, record
        self._tool = lru_cache(_TOOLS_REMEMBERED)(tools.get)
        # Each rating is filed under all that names its question, the oldest first.
        self._ratings = defaultdict[str, list[Rating]](list)
        for rating in sorted(store.each(Rating, record.id), key=lambda each: each.at):
            rated = store.get(Question, rating.id)
            for name in self._names(rated) if rated else [rating.question.casefold()]:
                self._ratings[name].append(rating)

    def searches(self) -> Iterator[list[Tree]]:
        """Every search, judged, with those of one question together."""
        found = groupby(self._store.each(Trajectory, self._record.id), lambda each: each.question)
        groups = ((key, list(group)) for key, group in found)
        # A query for each question would take most of an export's time.
        while batch := list(islice(groups, _READ_TOGETHER)):
            questions = self._questions([key for key, _ in batch])
            for key, trajectories in batch:
                yield [self.judge(each, questions.get(key)) for each in trajectories]

    def judge(self, trajectory: Trajectory, question: Question | None = None) -> Tree:
        """The search with today's verdict on each leaf. If it is `withheld`, no leaf has one."""
        question = question or self._store.get(Question, trajectory.question)
        question = question or Question(
            id=trajectory.question, source=trajectory.source, text="", origin="user"
        )
        standing = self.standing(question)
        nodes = [node.model_copy() for node in trajectory.nodes]
        trajectory = trajectory.model_copy(update={"nodes": nodes})
        for leaf, node in enumerate(nodes if standing.objection else []):
            if node.verdict == "success":
                node.verdict = "failure"
                node.fail(Failure.OVERRULED, standing.objection)
            elif standing.answer and _reached(trajectory.path(leaf), standing.answer):
                node.verdict, node.failure, node.cause = "success", None, ""
        if withheld := self._withheld(trajectory, question, standing):
            for node in nodes:
                node.verdict = None
        return Tree(
            trajectory, question, standing.tool, self._record.language, question.origin, withheld=withheld,
            rating=standing.rating, answer=standing.answer, overruled=bool(standing.objection),
        )  # fmt: skip

    def standing(self, question: Question) -> Standing:
        """A person's word on one wording holds for every wording of that question. The latest word holds."""
        tool, rows = self._call(question)[0], question.rows or question.witness or []
        ratings = (rating for name in self._names(question) for rating in self._ratings.get(name, []))
        for rating in sorted(ratings, key=lambda each: each.at, reverse=True):
            is_its_answer = rating.id == question.id or same_rows(rows[: len(rating.rows)], rating.rows)
            if rating.correction and not is_its_answer and same_rows(rows, rating.correction):
                return Standing(rows, tool, SCORES[-1], doubt=self._unfit(tool))
            if rating.correction:
                return Standing(rating.correction, tool, SCORES[-1], "a person corrected its answer")
            if is_its_answer and rating.usable:
                return Standing(rows, tool, rating.score, doubt=self._unfit(tool))
            if is_its_answer:
                score = min(rating.score, LEAST_USABLE - 1)
                return Standing([], tool, score, f"a person rated its answer {score}")
        if question.stage == "review":
            return Standing([], tool, objection=question.reason)
        accepted = rows if question.status == "kept" else []
        return Standing(accepted, tool, doubt=self.doubt(tool) if tool else "")

    def doubt(self, tool: Tool) -> str:
        """Why nothing that rests on this tool alone is taught, or nothing if there is no reason."""
        disputed = tool.evidence.unusable > tool.evidence.usable
        return self._unfit(tool) or (f"a person rejected an answer of {tool.name}" if disputed else "")

    def _unfit(self, tool: Tool | None) -> str:
        if tool and not set(tool.reads).isdisjoint(self._record.hidden or []):
            return "it reads a hidden column"
        return f"{tool.name} is retired" if tool and tool.retired else ""

    def _withheld(self, trajectory: Trajectory, question: Question, standing: Standing) -> str:
        if trajectory.outage:
            return "its source failed under it"
        if trajectory.outdated:
            return "the rules now give another answer"
        if self._store.mask(question.source) and MASK in f"{question.text} {trajectory.nodes}":
            return "it shows a value of a hidden column"
        if standing.doubt:
            return standing.doubt
        successes = (leaf for leaf, node in enumerate(trajectory.nodes) if node.verdict == "success")
        steps = (node for leaf in successes for node in trajectory.path(leaf) if not node.failure)
        called = filter(None, (self._tool(name) for node in steps for name in tools_called(node)))
        return next(filter(None, (self._unfit(self._tools.resolve(tool, {})[0]) for tool in called)), "")

    def _names(self, question: Question) -> list[str]:
        """What another wording of the question shares with it: its text, its finding, or its tool's call."""
        tool, arguments = self._call(question)
        call = key_of(tool.name, tool.with_defaults(arguments)) if tool else ""
        return list(filter(None, [question.text.casefold(), question.finding.key, call]))

    def _call(self, question: Question) -> tuple[Tool | None, Arguments]:
        tool = self._tool(question.tool) if question.tool else None
        return self._tools.resolve(tool, question.arguments) if tool else (None, {})

    def _questions(self, keys: list[str]) -> dict[str, Question]:
        table, mask = RECORDS[Question].c, self._store.mask(self._record.id)
        rows = self._store.database.rows(sa.select(table.record).where(table.id.in_(keys)))
        questions = (Question.model_validate_json(row.record) for row in rows)
        return {each.id: mask.apply(each) if mask else each for each in questions}


def _reached(path: list[Node], answer: Rows) -> bool:
    """Whether an outvoted or unsettled path had found these rows, as far as its record shows them."""
    leaf = path[-1]
    is_unsettled = leaf.step and leaf.step.action == FINISH and not (leaf.verdict or leaf.failure)
    if leaf.step is None or not (is_unsettled or (leaf.verdict and leaf.failure == Failure.OUTVOTED)):
        return False
    span = answer[0][0] if [len(row) for row in answer] == [1] else None
    if (
        leaf.step.action == FINISH
        and isinstance(span, str)
        and same_text(leaf.step.arguments["answer"], span)
    ):
        return True
    observation = next((node.observation for node in reversed(path) if node.observation), "")
    with suppress(ValueError):
        shown, end = json.JSONDecoder().raw_decode(observation)
        is_whole = isinstance(shown, list) and not observation.startswith(" (+", end)
        # Its last step may only have checked an earlier result, which it then gave as its answer.
        if is_whole and (preview(shown, 3, 120) in leaf.cause or _says(leaf, shown)):
            return same_rows(_rounded(shown), _rounded(answer))
    return False


def _says(leaf: Node, rows: Rows) -> bool:
    said = str(leaf.step.arguments.get("answer", "")).replace(",", "") if leaf.step else ""
    return all(locate(str(cell).replace(",", ""), said) for row in _rounded(rows[:1]) for cell in row)


def _rounded(rows: Rows) -> Rows:
    """As a small model is shown them, and as a person would type them."""
    return list(json.loads(preview(rows, len(rows), sys.maxsize)))
