"""Explores the three sources beside this file, shows what came of it, asks two questions and exports.

The budget is in tokens, so a slow machine takes longer and gets as far. A second run resumes the first.
"""

import shlex
import subprocess
import sys
from pathlib import Path

import evolve
from toolstore import Tool

SOURCES = {
    "bikes": Path("examples/bikes.sqlite"),
    "repairs": Path("examples/repairs.xlsx"),
    "handbook": Path("examples/handbook"),
}
OUT = Path("demo")
STORE = OUT / "evolve.db"
# For each source, in each pass. The first pass is usually enough.
TOKENS = 3_000
MOST_PASSES = 6
SHOWN = 3
NEW_QUESTIONS = [
    "Which station in Old Town has the most docks?",
    "How much did the Northside workshop's repairs cost in total?",
]


def run(*arguments: object) -> None:
    command = [*map(str, arguments), "--store", str(STORE)]
    print(f"\n$ evolve {shlex.join(command)}", flush=True)
    if status := subprocess.run([sys.executable, "-m", "evolve", *command], check=False).returncode:
        sys.exit(status)


def tools_by_the_model() -> list[Tool]:
    with evolve.open(STORE) as workspace:
        return [tool for tool in workspace.tools.list() if tool.origin not in ("builtin", "user")]


def still_lacking() -> dict[str, str]:
    """The sources to explore further, each with what it has yet to give."""
    with evolve.open(STORE) as workspace:
        lacking = {name: "a kept question" for name in SOURCES if not workspace.questions.list("kept", name)}
    if not tools_by_the_model():
        lacking["bikes"] = "a tool that the model wrote"
    return lacking


def explore() -> dict[str, str]:
    """Go on until there is something to show, as a model's replies differ from one processor to another."""
    lacking = dict.fromkeys(SOURCES, "")
    for passes in range(1, MOST_PASSES + 1):
        run("explore", *(SOURCES[name] for name in lacking), "--tokens", passes * TOKENS * len(lacking))
        if not (lacking := still_lacking()):
            break
        for name, wanted in lacking.items():
            print(f"\n{name} has yet to give {wanted}.")
    return lacking


def show_what_was_made() -> None:
    with evolve.open(STORE) as workspace:
        for name in SOURCES:
            kept = workspace.questions.list("kept", name)
            print(f"\nQuestions kept for {name}: {len(kept)}")
            for question in kept[:SHOWN]:
                print(f"  {question.text}\n    {question.answer}")
    for tool in tools_by_the_model()[:SHOWN]:
        print(f"\n# A tool for {tool.source}, written by {tool.origin}\n{tool.code}")


def main() -> None:
    OUT.mkdir(exist_ok=True)
    lacking = explore()
    show_what_was_made()
    for question in NEW_QUESTIONS:
        run("ask", question)
    run("export", "--format", "messages", "--outcome", "all", "--out", OUT / "trajectories.jsonl")
    if lacking:
        sys.exit("The model gave less than it should. `evolve doctor` checks its engine.")


if __name__ == "__main__":
    main()
