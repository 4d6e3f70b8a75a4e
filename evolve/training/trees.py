"""What is taught: the paths of a search tree, and the points where a failure left a success."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, islice

import sqlalchemy as sa

from evolve.prompts import Language
from evolve.prompts.steps import WRITE
from evolve.store.ratings import LEAST_USABLE, SCORES, Rating
from evolve.store.records import Failure, Node, Question, SourceRecord, Trajectory, key_of
from evolve.store.store import Store
from evolve.store.tables import RECORDS
from toolstore import Tool, ToolStore

DEMONSTRATION, CORRECTION = "demonstration", "correction"
_STOPPED = (Failure.UNFINISHED, Failure.CUT)
_READ_TOGETHER = 100


@dataclass
class Tree:
    trajectory: Trajectory
    question: Question
    tool: Tool | None
    language: Language
    origin: str
    """The question's, unless no model took the successful steps."""
    template: str
    rating: int | None = None
    """A person's score for the question's answer."""

    @property
    def family(self) -> str:
        return family_of(self.question, self.tool)

    def leaves(self, outcome: str) -> list[int]:
        nodes = self.trajectory.nodes
        return [at for at, node in enumerate(nodes) if node.verdict and outcome in ("all", node.verdict)]

    def mistakes(self) -> list[int]:
        """The failures that are surely the model's: it was not merely stopped, and the question was sound."""
        failures = self.leaves("failure") if self.question.status == "kept" else []
        return [leaf for leaf in failures if self.trajectory.nodes[leaf].failure not in _STOPPED]


@dataclass
class Fork:
    tree: Tree
    before: list[Node]
    chosen: Node
    rejected: Node


def family_of(question: Question, tool: Tool | None) -> str:
    """Shared by every wording of a question, and by every question of a tool."""
    return key_of(question.source, tool.name if tool else question.finding.key or question.id)


def is_held_out(family: str, share: float) -> bool:
    return int(family[:8], 16) < share * 16**8


def is_taught(node: Node) -> bool:
    """A step that failed stays on the path that recovered from it, as context alone."""
    return not node.failure


def tool_of(tools: ToolStore, question: Question) -> Tool | None:
    tool = tools.get(question.tool) if question.tool else None
    return tools.resolve(tool, question.arguments)[0] if tool else None


def searched(store: Store, tools: ToolStore, source: SourceRecord) -> Iterator[list[Tree]]:
    """The searches for each question."""
    scores = _scores(store, source.id)
    sound = (each for each in store.each(Trajectory, source.id) if not (each.outage or each.outdated))
    groups = ((key, list(group)) for key, group in groupby(sound, lambda each: each.question))
    # A query for each question and tool would take most of an export's time.
    while batch := list(islice(groups, _READ_TOGETHER)):
        questions = _questions(store, [key for key, _ in batch])
        one_of_each = {question.tool: question for question in questions.values()}
        found = {name: tool_of(tools, question) for name, question in one_of_each.items()}
        for key, trajectories in batch:
            question = questions[key]
            if question.stage == "review":
                trajectories = [_overruled(each, question.reason) for each in trajectories]
            about = (question, found[question.tool], source.language, question.origin, "", scores.get(key))
            yield [Tree(each, *about) for each in trajectories]


def _questions(store: Store, keys: list[str]) -> dict[str, Question]:
    table = RECORDS[Question].c
    rows = store.database.rows(sa.select(table.id, table.record).where(table.id.in_(keys)))
    return {row.id: Question.model_validate_json(row.record) for row in rows}


def _scores(store: Store, source: str) -> dict[str, int]:
    """A correction is its author's best answer, and the answer that it replaced is not a usable one."""
    scores = {}
    for rating in sorted(store.each(Rating, source), key=lambda each: each.at):
        scores[rating.id] = rating.score if rating.usable else min(rating.score, LEAST_USABLE - 1)
        if rating.correction:
            scores[rating.corrected_id] = SCORES[-1]
    return scores


def _overruled(trajectory: Trajectory, reason: str) -> Trajectory:
    """What reached an answer that a person rejected is no success."""
    for node in trajectory.nodes:
        if node.verdict == "success":
            node.verdict = "failure"
            node.fail(Failure.OVERRULED, reason)
    return trajectory


def forks(trees: list[Tree]) -> Iterator[Fork]:
    """ETO (Song et al.). Searches that started from the same prompt count as branches of one tree."""
    seen = set()
    for tree in trees:
        alike = [other for other in trees if other.trajectory.prompt == tree.trajectory.prompt]
        failures = [other.trajectory.path(leaf) for other in alike for leaf in other.mistakes()]
        for success in map(tree.trajectory.path, tree.leaves("success")):
            for fork in (*(_fork(tree, success, failure) for failure in failures), _repair(tree, success)):
                if fork and (key := (len(fork.before), fork.chosen.reply, fork.rejected.reply)) not in seen:
                    seen.add(key)
                    yield fork


def _fork(tree: Tree, success: list[Node], failure: list[Node]) -> Fork | None:
    for depth, (chosen, rejected) in enumerate(zip(success, failure, strict=False)):
        if _move(chosen) != _move(rejected):
            # Two steps that found the same are equally good, and the fault lies further on.
            alike = chosen.observation and chosen.observation == rejected.observation
            return Fork(tree, success[:depth], chosen, rejected) if is_taught(chosen) and not alike else None
    return None


def _repair(tree: Tree, success: list[Node]) -> Fork | None:
    """Where every step before the first good one failed, that step could have come first."""
    first, good = success[0], next(filter(is_taught, success))
    stands_alone = good.step is not None and good.step.action == WRITE and not good.step.thought
    return Fork(tree, [], good, first) if good is not first and stands_alone else None


def _move(node: Node) -> object:
    return (node.step.action, node.step.arguments) if node.step else node.reply
