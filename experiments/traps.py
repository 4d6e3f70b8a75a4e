"""Scores files that hold traps, kind by kind. They are explored with no model. The same command resumes.

A question whose answer is null cannot be answered from the data, so it is right unless it is `answered`.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from experiments.no_model import Outcomes, Question, answered, explored


def measure(
    folder: Path, questions: Sequence[Question], stores: Path, out: Path, model: str = "none"
) -> Outcomes:
    """Answers the questions that `out` has no outcome for yet."""
    file, partial = out / "traps.json", out / "traps.partial"
    outcomes: Outcomes = json.loads(file.read_bytes()) if file.exists() else {}
    left: dict[str, list[Question]] = defaultdict(list)
    for question in questions:
        if question["id"] not in outcomes:
            left[question["source"]].append(question)
    out.mkdir(parents=True, exist_ok=True)
    for source, asked in left.items():
        # `evaluate` takes only questions that have an answer.
        known = [{**each, "answer": each["answer"] or []} for each in asked]
        outcomes |= answered(explored(folder / source, stores), known, model)
        for outcome in (outcomes[each["id"]] for each in asked if each["answer"] is None):
            outcome["right"] = outcome["status"] != "answered"
        partial.write_text(json.dumps(outcomes, indent=1, ensure_ascii=False), encoding="utf-8")
        partial.replace(file)
    return outcomes


def report(questions: Sequence[Question], outcomes: Outcomes) -> Iterator[str]:
    """A table of the kinds, and then each wrong answer that was `answered`."""
    kinds: dict[str, list[Question]] = defaultdict(list)
    for question in questions:
        kinds[question["kind"]].append(question)
    yield "| Kind | Questions | Right | Answered | Wrong and answered |\n|---|---|---|---|---|"
    for kind, asked in [*kinds.items(), ("All", list(questions))]:
        found = [outcomes[each["id"]] for each in asked]
        sure = [each["right"] for each in found if each["status"] == "answered"]
        right = sum(each["right"] for each in found)
        yield f"| {kind} | {len(found)} | {right} | {len(sure)} | {sure.count(False)} |"
    for question in questions:
        outcome = outcomes[question["id"]]
        if outcome["status"] == "answered" and not outcome["right"]:
            yield f"Wrong in {question['source']}: {question['question']} {outcome['sentence']}"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, help="holds the files, and questions.jsonl with a `kind` on each line"
    )
    parser.add_argument("--kinds", nargs="+", help="only these kinds")
    parser.add_argument("--out", type=Path, default=Path("runs/traps"), help="for each question's outcome")
    parser.add_argument("--stores", type=Path, help="explored stores to use again (default: OUT/stores)")
    parser.add_argument("--model", default="none", help="the one that answers")
    given = parser.parse_args(arguments)
    lines = (given.folder / "questions.jsonl").read_text(encoding="utf-8").splitlines()
    questions = [each for each in map(json.loads, lines) if not given.kinds or each["kind"] in given.kinds]
    outcomes = measure(given.folder, questions, given.stores or given.out / "stores", given.out, given.model)
    print(*report(questions, outcomes), sep="\n")


if __name__ == "__main__":
    main()
