"""Explores a small database with its glossary, and shows what was learnt, a tool and two answers.

The budget is in tokens, so a slow machine takes longer and gets as far. A second run resumes the first.
Arguments go to `evolve explore`, as in `python examples/demo.py --model none`.
"""

import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import evolve
from toolstore import Tool

DATABASE = Path("examples/roastery/roastery.sqlite")
GLOSSARY = Path("examples/roastery/glossary.md")
STORE = Path("demo/roastery.db")
TOKENS = 5000
# No built-in probe does such arithmetic, so the model must write a tool for these. One is enough.
QUESTIONS_TO_LEARN = [
    "What is the difference between the most and the fewest bags of the orders?",
    "What is the total number of bags divided by the number of different coffees in the orders?",
    "How many letters are in the name of the customer Blue Door?",
]
# Each question, with the SQL of someone who has not met the stray spellings or the test account.
QUESTIONS = {
    "How many orders have the status paid?": "SELECT COUNT(*) FROM orders WHERE status = 'paid'",
    "Which customer has the most orders?": "SELECT name FROM customers c JOIN orders ON customer_id = c.id "
    "GROUP BY c.id ORDER BY COUNT(*) DESC LIMIT 1",
}


def run(*arguments: object) -> None:
    command = [*map(str, arguments), "--store", str(STORE)]
    print(f"\n$ evolve {shlex.join(command)}", flush=True)
    if status := subprocess.run([sys.executable, "-m", "evolve", *command], check=False).returncode:
        sys.exit(status)


def tools() -> list[Tool]:
    """The database's tools. Those that a model wrote come before the built-in ones."""
    with evolve.open(STORE) as workspace:
        return list(workspace.tools.list(DATABASE.stem))


def main(options: list[str]) -> None:
    STORE.parent.mkdir(exist_ok=True)
    run("explore", DATABASE, GLOSSARY, "--tokens", TOKENS, *options)
    run("notes")

    has_model = "none" not in options
    # So short a campaign may keep none of a small model's own tools.
    for question in QUESTIONS_TO_LEARN:
        if has_model and tools()[0].made_by == "builtin":
            run("ask", question, "--source", DATABASE.stem, "--mode", "slow", "--learn")
    tool = tools()[0]
    print(f"\n# A tool, written by {tool.origin}\n{tool.code}")

    with closing(sqlite3.connect(f"file:{DATABASE}?mode=ro", uri=True)) as database:
        for question, sql in QUESTIONS.items():
            run("ask", question)
            print(f"Plain SQL on the same file gives {database.execute(sql).fetchone()[0]}.")

    if has_model:
        run(
            "export",
            "--format",
            "messages",
            "--outcome",
            "all",
            "--out",
            STORE.with_name("trajectories.jsonl"),
        )
        if tool.made_by == "builtin":
            sys.exit("The model wrote no tool. `evolve doctor` checks its engine.")


if __name__ == "__main__":
    main(sys.argv[1:])
