"""A conversation for a trainer, before it is laid out in that trainer's format."""

from collections.abc import Iterator
from dataclasses import dataclass

from evolve.models.protocol import Message
from evolve.store.records import Node
from evolve.training.trees import Tree, forks, is_taught


@dataclass
class Sample:
    tree: Tree
    path: list[Node]
    leaf: int | None = None
    rejected: Node | None = None
    """The worse step that was taken in the place of the path's last."""
    good: bool = True

    def turns(self, last: Node | None = None) -> list[Message]:
        """They end with the assistant's. What a retry was told of its siblings is left out."""
        turns = self.tree.trajectory.conversation([*self.path[:-1], last or self.path[-1]])
        return turns[:-1] if turns[-1].role == "user" else turns


def paths(trees: list[Tree], outcome: str) -> Iterator[Sample]:
    for tree in trees:
        for leaf in tree.leaves(outcome):
            good = tree.trajectory.nodes[leaf].verdict == "success"
            yield Sample(tree, tree.trajectory.path(leaf), leaf, good=good)


def steps(sample: Sample) -> list[Sample]:
    """For a trainer that learns only a conversation's last turn."""
    ends = [end for end, node in enumerate(sample.path, 1) if is_taught(node)]
    return [Sample(sample.tree, sample.path[:end], sample.leaf) for end in ends]


def pairs(trees: list[Tree]) -> Iterator[Sample]:
    return (Sample(fork.tree, [*fork.before, fork.chosen], rejected=fork.rejected) for fork in forks(trees))


def labelled(trees: list[Tree]) -> Iterator[Sample]:
    """Each step of a success, and each step that is known to be where a failure went wrong."""
    good = [step for sample in paths(trees, "success") for step in steps(sample)]
    bad = [Sample(fork.tree, [*fork.before, fork.rejected], good=False) for fork in forks(trees)]
    faulted = [
        Sample(tree, tree.trajectory.path(leaf), good=False)
        for tree in trees
        for leaf in tree.mistakes()
        if tree.trajectory.nodes[leaf].observation
    ]
    seen = set()
    for sample in (*good, *bad, *faulted):
        if (key := tuple(sample.turns())) not in seen:
            seen.add(key)
            yield sample
