"""Scores answers against known ones."""

import re
from collections.abc import Sequence
from typing import Any

from evolve.answers import Rows, same_rows, same_text, token_f1
from evolve.files import QuestionLine
from evolve.solver.asking import Answer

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
        "tokens": sum(answer.tokens for answer in answers),
        "answers": [
            {**answer.model_dump(), "right": outcome} for answer, outcome in zip(answers, right, strict=True)
        ],
    }


def _as_numbers(rows: Rows) -> Rows:
    """A known answer that was typed or exported may hold its numbers as text."""
    return [
        [float(c) if isinstance(c, str) and _NUMBER.fullmatch(c.strip()) else c for c in row] for row in rows
    ]


def _joined(rows: Rows) -> str:
    return " ".join(str(cell) for row in rows for cell in row)
