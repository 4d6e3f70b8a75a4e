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
    for opening, text in _guided_openings(prompts.language):
        briefing, found, _ = system.rpartition(opening)
        if found:
            api = prompts.text(
                "source.api.whole", methods=[prompts[f"source.api.{'text' if text else 'sql'}"]]
            )
            return _written(prompts, briefing=briefing.strip(), text=text, api=api, format=instructions)
    for ending in (format_instructions(prompts, old), prompts["formats.calls"], prompts[f"formats.{old}"]):
        system = system.replace(ending, "")
    return f"{system.strip()}\n{instructions}"


@cache
def _guided_openings(language: Language) -> list[tuple[str, bool]]:
    return [
        (_written(Prompts(language), text=text, **{mode: True})[:_OPENING], text)
        for mode in ("guided", "steered")
        for text in (True, False)
    ]


def _written(prompts: Prompts, **variables: object) -> str:
    blank = dict.fromkeys(["briefing", "guided", "steered", "search", "extract"], "")
    return prompts.text("solver.solve.system", **blank | variables)
