"""Gives a search that never reached its witness the successful branch that it lacks: the probe's own code."""

import ast
from dataclasses import replace

from evolve.prompts.formats import FORMATS
from evolve.prompts.steps import WRITE, Step
from evolve.store.records import Node
from evolve.tools.programs import function_named, parse
from evolve.tools.results import preview
from evolve.training.trees import CORRECTION, Tree
from toolstore import ToolStore


def corrected(tree: Tree, tools: ToolStore) -> Tree:
    question, old = tree.question, tree.trajectory
    unsolved = question.witness and tree.mistakes() and not (question.solved or tree.overruled)
    if not (unsolved and (own := tools.get(question.tool))):
        return tree
    tool, arguments = tools.resolve(own, question.arguments)
    module, arguments = parse(tool.code), tool.with_defaults(arguments)
    function = function_named(module, tool.name)
    head = ", ".join(["data", *(f"{name}={value!r}" for name, value in arguments.items())])
    (blank,) = parse(f"def answer({head}): pass").body
    assert isinstance(blank, ast.FunctionDef)
    function.name, function.args, function.returns = blank.name, blank.args, None
    function.body = function.body[ast.get_docstring(function) is not None :]
    step = Step(action=WRITE, arguments={"code": ast.unparse(module)})
    reply, observation = FORMATS[old.format].write(step), preview(tree.answer)
    node = Node(parent=None, reply=reply, step=step, observation=observation, verdict="success")
    return replace(tree, trajectory=old.model_copy(update={"nodes": [*old.nodes, node]}), origin=CORRECTION)
