"""Rewrites a recorded search in another agent format."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from evolve.models.protocol import Message
from evolve.prompts import Language, Prompts
from evolve.prompts.formats import FORMATS
from evolve.prompts.steps import FormatName
from evolve.prompts.templates import format_instructions
from evolve.solver.policies.policy import function_list
from evolve.training.trees import Tree
from toolstore import Tool

_OPENING = 24


def recast(tree: Tree, form: FormatName, tool_named: Callable[[str], Tool | None]) -> Tree:
    old, prompts = tree.trajectory, Prompts(tree.language)
    if form == old.format:
        return tree
    system, *rest = old.prompt
    listed = re.findall(r"(?m)^- (\w+)\(", rest[-1].content)
    names = dict.fromkeys([*listed, *(node.step.action for node in old.nodes if node.step)])
    changes = {
        "id": f"{old.id}-{form}",
        "format": form,
        "prompt": [Message("system", _system(system.content, old.format, form, prompts)), *rest],
        "functions": function_list(prompts, filter(None, map(tool_named, names))) if form == "native" else "",
        "nodes": [
            node.model_copy(update={"reply": FORMATS[form].write(node.step)}) if node.step else node
            for node in old.nodes
        ],
    }
    return replace(tree, trajectory=old.model_copy(update=changes))


def _system(system: str, old: FormatName, new: FormatName, prompts: Prompts) -> str:
    """The source stays described as it was then. A guided model's instructions become an unguided one's."""
    instructions = format_instructions(prompts, new)
    for opening, of_documents in _guided_openings(prompts.language):
        overview, found, _ = system.rpartition(opening)
        if found:
            methods = [prompts["source.api.text" if of_documents else "source.api.sql"]]
            api = prompts.text("source.api.whole", methods=methods)
            free = prompts.text(
                "solver.instructions.free", api=api, documents=of_documents, format=instructions
            )
            return f"{overview.strip()}\n\n{free}".strip()
    for ending in (format_instructions(prompts, old), prompts["formats.calls"], prompts[f"formats.{old}"]):
        system = system.replace(ending, "")
    return f"{system.strip()}\n{instructions}"


@cache
def _guided_openings(language: Language) -> list[tuple[str, bool]]:
    """How each guided policy's instructions start, and whether that policy reads documents."""
    policies = {"read": True, "query": False, "browse": True, "call": False}
    texts = Prompts(language)["solver.instructions"]
    return [(texts[name][:_OPENING], of_documents) for name, of_documents in policies.items()]
