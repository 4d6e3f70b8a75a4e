"""Draws the questions and trajectories that are read and labelled, and counts the labels.

A draw is written once, with its labels empty. Rows are left out: the stores hold them.
"""

import json
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evolve.store.records import Question, Trajectory
from evolve.toolmaking.showing import essence
from experiments.common import CAMPAIGNS, RESULTS, TABLE_CAMPAIGNS, campaign_store, opened, parser_for

Item = dict[str, Any]


def kept(runs: Path, name: str) -> Iterator[Item]:
    with opened(campaign_store(runs, name)) as (_, bench):
        for question in bench.store.each(Question, bench.name):
            if question.status == "kept" and (tool := bench.tools.get(question.tool)):
                program = essence(bench, tool.code, tool.name, question.arguments)
                yield {"campaign": name, "question": question.text, "program": program, "by": tool.origin}


def successes(runs: Path, name: str) -> Iterator[Item]:
    """One for each search: its first path that succeeded."""
    with opened(campaign_store(runs, name)) as (_, bench):
        for trajectory in bench.store.each(Trajectory, bench.name):
            question = bench.store.get(Question, trajectory.question)
            leaves = [index for index, node in enumerate(trajectory.nodes) if node.verdict == "success"]
            if question and leaves:
                steps = [node.reply for node in trajectory.path(leaves[0])]
                yield {"campaign": name, "question": question.text, "steps": steps}


def drawn(items: list[Item], count: int, *labels: str) -> list[Item]:
    chosen = random.Random(0).sample(items, min(count, len(items)))
    return [{**item, **dict.fromkeys(labels)} for item in chosen]


def main() -> None:
    runs = parser_for(__doc__).parse_args().runs
    questions = {name: list(kept(runs, name)) for name in CAMPAIGNS}
    pooled = [item for name in TABLE_CAMPAIGNS for item in questions[name]]
    draws = {
        "questions": drawn(pooled, 100, "faithful", "natural"),
        "tools": [
            item for name in ("chinook", "workbook", "squad") for item in drawn(questions[name], 20, "wanted")
        ],
        "successes": drawn([item for name in CAMPAIGNS for item in successes(runs, name)], 100, "right"),
    }
    for name, items in draws.items():
        file = RESULTS / f"sample_{name}.jsonl"
        if not file.exists():
            lines = (json.dumps(item, ensure_ascii=False) + "\n" for item in items)
            file.write_text("".join(lines), encoding="utf-8")
        labelled = [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]
        counts = Counter((item["campaign"], key) for item in labelled for key in item if item[key] is True)
        print(name, len(labelled), dict(sorted(counts.items())))


if __name__ == "__main__":
    main()
