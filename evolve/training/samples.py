"""Cuts conversations for a trainer out of a search, before they are laid out in that trainer's format."""

from collections.abc import Iterator
from dataclasses import dataclass

from evolve.models.protocol import Message
from evolve.store.records import Failure, Node
from evolve.training.trees import Tree, is_taught, up_to_the_fault

# An empty result may only have been a look, so it is not among these.
_PLAIN_FAULTS = (Failure.ERROR, Failure.UNPARSED, Failure.UNKNOWN_TOOL, Failure.CONSTANT, Failure.DOUBTED)


@dataclass
class Sample:
    """One path of a search, or the start of one."""

    tree: Tree
    path: list[Node]
    leaf: int | None = None
    rejected: Node | None = None
    """The worse step that was taken in the place of the path's last."""
    good: bool = True

    def turns(self, last: Node | None = None) -> list[Message]:
        """They end with the assistant's. Each reply follows all that its model had been told."""
        turns = self.tree.trajectory.conversation([*self.path[:-1], last or self.path[-1]])
        return turns[:-1] if turns[-1].role == "user" else turns


def paths(trees: list[Tree], outcome: str) -> Iterator[Sample]:
    for tree in trees:
        for leaf in tree.leaves(outcome):
            good = tree.trajectory.nodes[leaf].verdict == "success"
            yield Sample(tree, tree.trajectory.path(leaf), leaf, good=good)


def steps(sample: Sample) -> list[Sample]:
    """The path up to each taught step, for a trainer that learns only a conversation's last turn."""
    ends = [end for end, node in enumerate(sample.path, 1) if is_taught(node)]
    return [Sample(sample.tree, sample.path[:end], sample.leaf) for end in ends]


def labelled(trees: list[Tree]) -> Iterator[Sample]:
    """Each step of a success, and each step that is known to be a mistake."""
    successes = list(paths(trees, "success"))
    good = [step for sample in successes for step in steps(sample)]
    mended = [
        Sample(sample.tree, sample.path[:end], good=False)
        for sample in successes
        for end, node in enumerate(sample.path, 1)
        if node.failure in _PLAIN_FAULTS
    ]
    fatal = [
        Sample(tree, up_to_the_fault(tree.trajectory.path(leaf)), good=False)
        for tree in trees
        for leaf in tree.mistakes()
    ]
    seen = set()
    for sample in (*good, *mended, *fatal):
        if sample.path[-1].reply and (key := tuple(sample.turns())) not in seen:
            seen.add(key)
            yield sample
