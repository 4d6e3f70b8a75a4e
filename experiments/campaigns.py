"""Says what a model's campaign left in each store, and what it cost. It calls no model.

With `--for-reader` it also writes each question and tool of the model's, for a reader to label.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import evolve
from evolve.prompts.steps import FINISH, GIVE_UP, WRITE
from evolve.store.records import Node, Question, Trajectory
from evolve.workspace.workspace import Workspace


def figures(workspace: Workspace) -> dict[str, Any]:
    status, store = workspace.status(), workspace.resources.store
    own = [each for each in store.each(Question) if each.origin == "model" and each.status != "wording"]
    kept = [each for each in own if each.status == "kept"]
    tools = {tool.name: tool for tool in workspace.tools.list()}
    reused = {name for name, tool in tools.items() if tool.made_by != "builtin"}
    solutions = [
        [node for node in search.path(leaf) if node.step and node.step.action not in (FINISH, GIVE_UP)]
        for search in store.each(Trajectory)
        for leaf, node in enumerate(search.nodes)
        if node.verdict == "success"
    ]
    all_kept = max(1, status["funnel"]["kept"])
    return {
        "the model's questions": len(own),
        "of them": dict(Counter(each.stage or each.status for each in own)),
        "kept with the searches' answer, against the probe": sum(each.witness is None for each in kept),
        "kept, by origin": status["kept_by_origin"],
        "tools": dict(Counter(tool.made_by for tool in tools.values())),
        "solutions": len(solutions),
        "that call a stored tool": sum(any(_calls(node, reused) for node in path) for path in solutions),
        "that take several steps": sum(len(path) > 1 for path in solutions),
        "tokens for each kept question": round(status["tokens"] / all_kept),
        "by role": {role: round(tokens / all_kept) for role, tokens in status["tokens_by_role"].items()},
    }


def _calls(node: Node, tools: set[str]) -> bool:
    assert node.step is not None
    if node.step.action != WRITE:
        return node.step.action in tools
    return any(f'data.call("{name}"' in str(node.step.arguments["code"]).replace("'", '"') for name in tools)


def for_reader(workspace: Workspace) -> Iterator[str]:
    tools = {tool.name: tool for tool in workspace.tools.list()}
    for question in workspace.resources.store.each(Question):
        if question.origin == "model" and question.status != "wording":
            tool = tools.get(question.tool) or question.finding.probe
            yield f"## {question.id} ({question.stage or question.status}): {question.text}"
            yield f"```python\n{tool.code if tool else ''}```\nArguments: {question.arguments}"
            yield f"Rows: {(question.rows or question.witness or [])[:6]}\n{question.reason}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stores", type=Path, nargs="+")
    parser.add_argument("--for-reader", type=Path, metavar="FOLDER")
    given = parser.parse_args()
    for store in given.stores:
        with evolve.open(store) as workspace:
            print(store.stem, json.dumps(figures(workspace), indent=1))
            if given.for_reader:
                text = "\n".join(for_reader(workspace))
                (given.for_reader / f"{store.stem}.md").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
