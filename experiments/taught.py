"""Draws taught rows from stores, for a reader to label, and counts the successes of several tool steps.

Half of the rows may be demonstrations, as in any export.
"""

import argparse
import json
import random
from collections import Counter
from pathlib import Path
from typing import Any

import evolve

Row = dict[str, Any]


def exported(store: Path, folder: Path, demonstrations: int, seed: int) -> tuple[list[Row], Counter[str]]:
    """The rows, and how many of the searches' successes took each number of tool steps."""
    searches, both = folder / f"{store.stem}-searches.jsonl", folder / f"{store.stem}-{seed}.jsonl"
    if not both.exists():
        with evolve.open(store) as workspace:
            workspace.export(searches)
            workspace.export(both, demonstrations=demonstrations, seed=seed)
    card = json.loads(Path(f"{searches}.card.json").read_text(encoding="utf-8"))
    rows = [json.loads(line) for line in both.read_text(encoding="utf-8").splitlines()]
    return rows, Counter(card["spread"]["steps"])


def page(rows: list[Row]) -> str:
    """Each system turn is shown once, and each row names its own."""
    systems = {text: n for n, text in enumerate(dict.fromkeys(r["messages"][0]["content"] for r in rows), 1)}
    parts = [
        "# Taught rows",
        "Label each row: is every TAUGHT turn right, a reply to what comes before it, and natural? "
        "A turn that is marked CONTEXT failed, and is not trained on.",
        *(f"## System prompt {number}\n````\n{text}\n````" for text, number in systems.items()),
    ]
    for number, row in enumerate(rows, 1):
        system, *turns = row["messages"]
        marks = iter("TAUGHT" if taught else "CONTEXT" for taught in row["taught"])
        said = (f"[{'USER' if t['role'] == 'user' else next(marks)}] {t['content']}" for t in turns)
        kind = "demonstration" if row["origin"] == "demonstration" else "search"
        head = f"## Row {number}: {kind}, {row['source']}, system prompt {systems[system['content']]}"
        parts.append("\n".join([head, "````", *said, "````"]))
    return "\n\n".join(parts) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stores", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True, help="the page for the reader")
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", type=Path, default=Path("runs/taught"), help="exports to resume from")
    given = parser.parse_args()
    given.runs.mkdir(parents=True, exist_ok=True)
    rows, steps = list[Row](), Counter[str]()
    for store in given.stores:
        own, counted = exported(store, given.runs, given.rows, given.seed)
        rows += own
        steps += counted
    drawn = random.Random(given.seed).sample(rows, min(given.rows, len(rows)))
    given.out.write_text(page(drawn), encoding="utf-8")
    several = steps.total() - steps["0"] - steps["1"]
    result = {
        "models": sorted({row["model"] for row in rows} - {""}),
        "successes": steps.total(),
        "by_tool_steps": dict(sorted(steps.items())),
        "two_or_more": round(several / steps.total(), 3),
        "rows": len(rows),
        "drawn": dict(Counter(row["origin"] for row in drawn)),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
