"""Explores a company's database, workbook and glossary together, and asks its questions.

Run it again to resume: the campaign goes on where it stopped, and saved answers are not asked again.
"""

import json
import math
from itertools import permutations
from pathlib import Path
from typing import Any

import evolve
from evolve.answering.answer import Answer
from evolve.campaign.campaign import Progress
from evolve.settings import load_settings
from experiments.common import parser_for

SOURCES = ("acme.sqlite", "targets.xlsx", "glossary.md")


def is_right(rows: list[list[Any]], known: list[list[Any]]) -> bool:
    """Rows as sets, under one order of columns. A number is right if it rounds to the known one."""

    def same(cell: object, label: object) -> bool:
        if isinstance(cell, int | float) and isinstance(label, int | float):
            decimals = len(repr(label).partition(".")[2])
            return math.isclose(cell, label, abs_tol=0.501 * 10**-decimals if decimals else 0)
        return str(cell).strip().casefold() == str(label).strip().casefold()

    def fits(order: tuple[int, ...]) -> bool:
        pairs = [
            [all(same(row[at], c) for at, c in zip(order, k, strict=True)) for k in known] for row in rows
        ]
        return all(map(any, pairs)) and all(map(any, zip(*pairs, strict=True)))

    width = len(known[0])
    return (
        bool(rows) and all(len(row) == width for row in rows) and any(map(fits, permutations(range(width))))
    )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument(
        "--questions", type=int, default=0, help="for the campaign; 0 only reads the glossary"
    )
    parser.add_argument("--probes", type=int, help="fewer built-in probes than usual, to save time")
    parser.add_argument("--config", type=Path, help="settings, in TOML")
    parser.add_argument("--mode", choices=["auto", "fast", "slow"], default="auto")
    parser.add_argument("--answerer", help="another model, to answer from what --model has explored")
    given = parser.parse_args()
    folder, run = given.data / "company", given.runs / "company" / given.model.replace("/", "_")
    run.mkdir(parents=True, exist_ok=True)
    config = load_settings(given.config).model_dump(exclude_unset=True)
    if given.probes is not None:
        config["explorer"] = {**config.get("explorer", {}), "probes": given.probes}
    lines = map(json.loads, (folder / "questions.jsonl").read_text(encoding="utf-8").splitlines())
    known = {line["id"]: line for line in lines}
    for line in known.values():
        line["history"] = [known[line["follows"]]["question"]] if "follows" in line else []
    asked, saved = run / "questions.jsonl", run / f"answers_{given.mode}.jsonl"
    if given.answerer:
        saved = saved.with_stem(f"{saved.stem}_{given.answerer.replace('/', '_')}")
    with evolve.open(run / "store.db") as workspace:
        status = workspace.explore(
            *(folder / name for name in SOURCES), model=given.model, questions=given.questions, config=config,
            progress=_tell,
        )  # fmt: skip
        for note in workspace.notes.list():
            if note.citation or note.status == "proposed":
                print(f"{note.status} {note.kind}: {note.title} {note.text} [{note.evidence}]")
        if left := [line for key, line in known.items() if key not in _answers(saved)]:
            asked.write_text("".join(json.dumps(line) + "\n" for line in left), encoding="utf-8")
            with saved.open("a", encoding="utf-8") as file:
                for answer in workspace.ask_file(asked, mode=given.mode, model=given.answerer, config=config):
                    print(answer.model_dump_json(), file=file, flush=True)
    answers = _answers(saved)
    right = {key for key, answer in answers.items() if is_right(answer.rows, known[key]["answer"])}
    for key, answer in answers.items():
        print(f"\n{'right' if key in right else 'WRONG'}  {answer.question}")
        print(f"  {answer.status} {answer.confidence:.2f}, {answer.path}, {answer.tokens:,} tokens")
        print(f"  {json.dumps(answer.rows[:8])[:300]}  known: {json.dumps(known[key]['answer'])[:120]}")
        print(*(f"  {doubt}\n" for doubt in answer.doubts), sep="", end="")
    sure = {key for key, answer in answers.items() if answer.status == "answered"}
    print(
        f"\n{given.answerer or given.model}: {len(right)} of {len(answers)} right."
        f" {len(sure)} answered, {len(sure - right)} wrongly."
    )
    print(
        f"{status['tokens']:,} tokens to explore, and {sum(a.tokens for a in answers.values()):,} to answer."
    )


def _tell(progress: Progress) -> None:
    for line in progress.news:
        print(f"{progress.source}: {line}", flush=True)


def _answers(file: Path) -> dict[str | int, Answer]:
    lines = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
    return {answer.id: answer for answer in map(Answer.model_validate_json, lines)}


if __name__ == "__main__":
    main()
