"""How many questions are left after each filter."""

from dataclasses import dataclass

from evolve.reporting.tallies import QuestionTally

_FILTERS = {
    "refused": "The endpoint took its prompts",
    "probe": "Its program ran and found something",
    "elimination": "It goes beyond its parent",
    "rules": "It reads as a question",
    "round_trip": "It says what its program does",
    "classification": "A model finds it sound",
    "duplicate": "It is new",
    "wording": "It was the wording chosen",
    "open": "The solver has worked on it",
    "vote": "Its answer was accepted",
    "review": "No person rejected it",
}


@dataclass(frozen=True)
class Step:
    label: str
    left: int
    lost: int = 0
    example: tuple[str, str] | None = None


def funnel(questions: QuestionTally) -> list[Step]:
    """A filter that stopped nothing is left out."""
    steps = [Step("Made", questions.fates.total())]
    for fate, label in _FILTERS.items():
        if lost := questions.fates[fate]:
            steps.append(Step(label, steps[-1].left - lost, lost, questions.examples.get(fate)))
    return [
        *steps,
        Step("Kept", questions.fates["kept"]),
        Step("Reached by the solver too", questions.solved),
    ]
