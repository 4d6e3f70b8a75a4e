"""Scores answers against known ones."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any

from evolve.answering.answer import Answer
from evolve.answers import RowEquality, Rows
from evolve.files import QuestionLine
from evolve.training.gate import compare

_ROWS = RowEquality()


def is_right(rows: Rows, known: QuestionLine, equality: RowEquality = _ROWS) -> bool:
    return any(equality.is_right(rows, each, known.ordered) for each in _accepted(known))


def score(
    answers: Sequence[Answer], known: Sequence[QuestionLine], equalities: Mapping[str, RowEquality]
) -> dict[str, Any]:
    """Accuracy counts best guesses, and precision only what was `answered`. Each source has its rule."""
    pairs = list(zip(answers, known, strict=True))
    right = [is_right(answer.rows, line, equalities[answer.source]) for answer, line in pairs]
    sure = [outcome for outcome, answer in zip(right, answers, strict=True) if answer.status == "answered"]
    credits = ([equalities[a.source].overlap(a.rows, each) for each in _accepted(line)] for a, line in pairs)
    overlaps = [max(filter(None, each), default=0.0) for each in credits if None not in each]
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
        return _ROWS.is_right([[made]], [[known]])

    return given.keys() == wanted.keys() and all(same(given[name], value) for name, value in wanted.items())


def _accepted(known: QuestionLine) -> list[Rows]:
    return [known.answer or [], *known.alternatives]
