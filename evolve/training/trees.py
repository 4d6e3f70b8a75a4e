"""What is taught: the paths of a search tree, and the points where a failure left a success."""

from collections.abc import Iterator
from dataclasses import dataclass

from evolve.answers import Rows
from evolve.prompts import Language
from evolve.prompts.steps import WRITE
from evolve.store.records import Failure, Node, Question, Trajectory, key_of
from toolstore import Tool, ToolStore

DEMONSTRATION, CORRECTION = "demonstration", "correction"
_STOPPED = (Failure.UNFINISHED, Failure.CUT)


@dataclass
class Tree:
    """A search with all that is known of it. `Verdicts` makes these from the store."""

    trajectory: Trajectory
    question: Question
    tool: Tool | None
    language: Language
    origin: str
    """The question's, unless no model took the successful steps."""
    template: str = ""
    rating: int | None = None
    """A person's score for the accepted answer, or for the one that they rejected."""
    answer: Rows = ()
    """The rows that are accepted now, if any are."""
    overruled: bool = False
    """A person rejected the answer that the question's tool gives."""
    withheld: str = ""
    """Why none of its paths counts as a success or as a failure."""

    @property
    def family(self) -> str:
        return family_of(self.question, self.tool)

    def leaves(self, outcome: str) -> list[int]:
        nodes = self.trajectory.nodes
        return [at for at, node in enumerate(nodes) if node.verdict and outcome in ("all", node.verdict)]

    def mistakes(self) -> list[int]:
        """The failures that are surely the model's: it was not merely stopped, and the question was sound."""
        failures = self.leaves("failure") if self.answer else []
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
