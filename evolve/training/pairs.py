"""Pairs a better step with a worse one, where a failure left a success (Song et al., ETO)."""

import re
from collections.abc import Iterator

from evolve.prompts.formats import FORMATS
from evolve.prompts.steps import WRITE
from evolve.store.records import Node
from evolve.training.samples import Sample
from evolve.training.trees import Tree, is_taught, tool_steps, tools_called, up_to_the_fault

_COMMENT = re.compile(r"(?m)(^|\s)(#|--) ")


def pairs(trees: list[Tree]) -> Iterator[Sample]:
    """Searches that started from the same prompt count as branches of one tree."""
    seen = set()
    for tree in trees:
        alike = [other for other in trees if other.trajectory.prompt == tree.trajectory.prompt]
        faults = [up_to_the_fault(t.trajectory.path(leaf)) for t in alike for leaf in t.mistakes()]
        for success in map(tree.trajectory.path, tree.leaves("success")):
            for pair in (*(_fork(tree, success, fault) for fault in faults), _repair(tree, success)):
                if pair and (key := (*pair.turns(), pair.turns(pair.rejected)[-1])) not in seen:
                    seen.add(key)
                    yield pair


def _fork(tree: Tree, success: list[Node], fault: list[Node]) -> Sample | None:
    """The two must part at the very step that was wrong. Before it, either way may have been as good."""
    *before, rejected = fault
    if len(success) < len(fault) or list(map(_move, before)) != list(map(_move, success[: len(before)])):
        return None
    chosen = success[len(before)]
    found_the_same = chosen.observation and chosen.observation == rejected.observation
    if found_the_same or _move(chosen) == _move(rejected) or not is_taught(chosen):
        return None
    if chosen.hint == rejected.hint:
        return Sample(tree, success[: len(fault)], rejected=rejected)
    return _moved(tree, success[: len(before)], chosen, rejected)


def _repair(tree: Tree, success: list[Node]) -> Sample | None:
    """Where every step before the one that found the answer failed, that step could have come first."""
    good = [node for node in tool_steps(success) if is_taught(node)]
    if len(good) != 1 or is_taught(success[0]) or not (good[0].step and good[0].step.action == WRITE):
        return None
    return _moved(tree, [], good[0], success[0])


def _moved(tree: Tree, before: list[Node], chosen: Node, rejected: Node) -> Sample | None:
    """A pair of steps that were replies to different words. Each keeps only its action, as its thought may
    speak of what the row does not show. So may a comment, or a tool that a hint brought in."""
    trajectory = tree.trajectory
    shown = f"{trajectory.conversation(before)} {trajectory.functions}"
    code = str(chosen.step.arguments.get("code", "")) if chosen.step else ""
    if _COMMENT.search(code) or (chosen.hint and not all(name in shown for name in tools_called(chosen))):
        return None

    def bare(node: Node) -> Node:
        step = node.step and node.step.model_copy(update={"thought": ""})
        reply = FORMATS[trajectory.format].write(step) if step else node.reply
        return node.model_copy(update={"hint": "", "step": step, "reply": reply})

    return Sample(tree, [*before, bare(chosen)], rejected=bare(rejected))


def _move(node: Node) -> object:
    return (node.step.action, node.step.arguments) if node.step else node.reply
