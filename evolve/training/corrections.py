"""Gives a search that never reached its witness the successful branch that it lacks: the probe's own code."""

from dataclasses import replace

from evolve.prompts.formats import FORMATS
from evolve.store.records import Node
from evolve.tools.results import preview
from evolve.training.acting import writing
from evolve.training.trees import CORRECTION, Tree
from toolstore import ToolStore


def corrected(tree: Tree, tools: ToolStore) -> Tree:
    question, old = tree.question, tree.trajectory
    unsolved = question.witness and tree.mistakes() and not (question.solved or tree.overruled)
    if not (unsolved and (own := tools.get(question.tool))):
        return tree
    step = writing(*tools.resolve(own, question.arguments))
    reply, observation = FORMATS[old.format].write(step), preview(tree.answer)
    node = Node(parent=None, reply=reply, step=step, observation=observation, verdict="success")
    return replace(tree, trajectory=old.model_copy(update={"nodes": [*old.nodes, node]}), origin=CORRECTION)
