"""Explores the three sources beside this file, shows what came of it, asks two questions and exports.

The budget is in questions, so a slow machine takes longer and gets as far. A second run resumes the first.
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
# For each source, in each pass. A further pass is only for a source that has kept none.
QUESTIONS = 3
MOST_PASSES = 3
# No built-in probe does arithmetic, so the model must write a tool for these. One is enough.
QUESTIONS_TO_LEARN = [
    "What is the difference between the highest and the lowest fare of the rides?",
    "What is the average fare per minute of the rides?",
    "What is the difference between the most and the fewest docks of the stations?",
    "What is the total distance of the rides divided by their total minutes?",
    "How many letters are in the name of the station Ferry Terminal?",
]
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


def explore() -> None:
    names = list(SOURCES)
    for passes in range(1, MOST_PASSES + 1):
        run("explore", *(SOURCES[name] for name in names), "--questions", passes * QUESTIONS * len(names))
        with evolve.open(STORE) as workspace:
            if not (names := [name for name in names if not workspace.questions.list("kept", name)]):
                return


def learn() -> None:
    """So short a campaign may keep none of the model's own probes, and its replies differ by processor."""
    for question in QUESTIONS_TO_LEARN:
        if tools_by_the_model():
            return
        run("ask", question, "--source", "bikes", "--mode", "slow", "--learn")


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
    explore()
    learn()
    show_what_was_made()
    for question in NEW_QUESTIONS:
        run("ask", question)
    run("export", "--format", "messages", "--outcome", "all", "--out", OUT / "trajectories.jsonl")
    if not tools_by_the_model():
        sys.exit("The model wrote no tool. `evolve doctor` checks its engine.")


if __name__ == "__main__":
    main()
