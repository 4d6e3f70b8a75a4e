"""Explores the three sources beside this file, shows what came of it, asks two questions and exports."""

import shlex
import subprocess
import sys
from pathlib import Path

import evolve

EXAMPLES = Path("examples")
OUT = Path("demo")
STORE = OUT / "evolve.db"
MINUTES = 8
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


def show_what_was_made() -> None:
    with evolve.open(STORE) as workspace:
        for source in workspace.status()["sources"]:
            kept = workspace.questions.list("kept", source)
            print(f"\n{source}: {len(kept)} questions kept, such as")
            with_tools = [
                (question, workspace.tools.get(question.tool)) for question in kept if question.tool
            ]
            for question in kept[:SHOWN]:
                print(f"  {question.text}\n    {question.answer}")
            for _, tool in sorted(with_tools, key=lambda pair: pair[1].origin == "builtin")[:1]:
                print(f"\n# Written by: {tool.origin}\n{tool.code}")


def main() -> None:
    OUT.mkdir(exist_ok=True)
    sources = [EXAMPLES / name for name in ("bikes.sqlite", "repairs.xlsx", "handbook")]
    run("explore", *sources, "--minutes", MINUTES)
    show_what_was_made()
    for question in NEW_QUESTIONS:
        run("ask", question)
    run("export", "--format", "messages", "--outcome", "all", "--out", OUT / "trajectories.jsonl")


if __name__ == "__main__":
    main()
