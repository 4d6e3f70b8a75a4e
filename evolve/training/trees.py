"""A search as it is taught: its family, its paths, and which of their steps are right."""

import re
from dataclasses import dataclass

from evolve.answers import Rows
from evolve.prompts import Language
from evolve.prompts.steps import FINISH, WRITE
from evolve.store.records import Failure, Node, Question, Trajectory, key_of
from toolstore import Tool, ToolStore

DEMONSTRATION, CORRECTION = "demonstration", "correction"
_CALLED = re.compile(r"""data\.call\(\s*["'](\w+)["']""")
_OF_THE_ANSWER = (Failure.UNSUPPORTED, Failure.NO_SPAN, Failure.NO_RESULT)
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


def tool_steps(path: list[Node]) -> list[Node]:
    """The steps that ran something."""
    return [node for node in path if node.step and node.observation]


def tools_called(node: Node) -> list[str]:
    """The names that a step calls, by itself or from its code."""
    if node.step is None or not node.observation:
        return []
    step = node.step
    return _CALLED.findall(str(step.arguments.get("code"))) if step.action == WRITE else [step.action]


def up_to_the_fault(failure: list[Node]) -> list[Node]:
    """A failed path, up to the step to blame. An answer that only reports a bad result is not that step."""
    *before, last = failure
    is_answer = last.step is not None and last.step.action == FINISH
    if is_answer and before and before[-1].failure:
        return before
    if not (is_answer and before) or last.failure in _OF_THE_ANSWER:
        return failure
    # A span is the answer's own choice among what the search found.
    return failure if before[-1].step and "query" in before[-1].step.arguments else before
