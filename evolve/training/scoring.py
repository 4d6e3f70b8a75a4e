"""Scores answers against known ones."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any

from evolve.answers import Rows, same_rows, same_text, token_f1
from evolve.files import QuestionLine
from evolve.solver.asking import Answer
from evolve.training.gate import compare

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


def is_right(rows: Rows, known: QuestionLine, from_text: bool = False) -> bool:
    accepted = [known.answer or [], *known.alternatives]
    if from_text:
        return any(same_text(_joined(rows), _joined(each)) for each in accepted)
    return any(same_rows(rows, each, known.ordered) for each in (*accepted, *map(_as_numbers, accepted)))


def score(answers: Sequence[Answer], known: Sequence[QuestionLine], text_sources: set[str]) -> dict[str, Any]:
    """Accuracy counts best guesses. Precision and coverage count only what was `answered`."""
    pairs = list(zip(answers, known, strict=True))
    right = [is_right(answer.rows, line, answer.source in text_sources) for answer, line in pairs]
    sure = [outcome for outcome, answer in zip(right, answers, strict=True) if answer.status == "answered"]
    overlaps = [
        max(token_f1(_joined(answer.rows), _joined(each)) for each in [line.answer or [], *line.alternatives])
        for answer, line in pairs
        if answer.source in text_sources
    ]
    return {
        "questions": len(pairs),
        "right": sum(right),
        "accuracy": sum(right) / len(pairs),
        "precision": sum(sure) / len(sure) if sure else None,
        "coverage": len(sure) / len(pairs),
        "f1": sum(overlaps) / len(overlaps) if overlaps else None,
        "fast": sum(answer.path == "fast" for answer in answers) / len(pairs),
        **_call_scores(pairs),
        "tokens": sum(answer.tokens for answer in answers),
        "answers": [
            {**answer.model_dump(), "right": outcome} for answer, outcome in zip(answers, right, strict=True)
        ],
    }


def compared(scores: dict[str, Any], rival: dict[str, Any]) -> dict[str, Any]:
    """The rival's figures, and how far `scores` is above them."""
    right = ([answer["right"] for answer in each["answers"]] for each in (scores, rival))
    return {name: value for name, value in rival.items() if name != "answers"} | asdict(compare(*right))


def _call_scores(pairs: Sequence[tuple[Answer, QuestionLine]]) -> dict[str, float | None]:
    """Over the questions that have reference calls: the right tools in order, and their arguments too."""
    named, exact = [], []
    for answer, line in pairs:
        if line.reference_calls is not None:
            # Code that the search wrote has no name to compare, but the stored tools that it called do.
            made, wanted = [call for call in answer.calls if not call.code], line.reference_calls
            named.append([call.tool for call in made] == [call.tool for call in wanted])
            exact.append(
                named[-1]
                and all(_same_arguments(a.arguments, b.arguments) for a, b in zip(made, wanted, strict=True))
            )
    return {"tools": fmean(named) if named else None, "arguments": fmean(exact) if exact else None}


def _same_arguments(given: dict[str, Any], wanted: dict[str, Any]) -> bool:
    def same(made: Any, known: Any) -> bool:
        if made == known or isinstance(made, list | dict) or isinstance(known, list | dict):
            return bool(made == known)
        return any(same_rows([[made]], each) for each in ([[known]], _as_numbers([[known]])))

    return given.keys() == wanted.keys() and all(same(given[name], value) for name, value in wanted.items())


def _as_numbers(rows: Rows) -> Rows:
    """A known answer that was typed or exported may hold its numbers as text."""
    return [
        [float(c) if isinstance(c, str) and _NUMBER.fullmatch(c.strip()) else c for c in row] for row in rows
    ]


def _joined(rows: Rows) -> str:
    return " ".join(str(cell) for row in rows for cell in row)
