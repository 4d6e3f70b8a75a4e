"""What the policies for a small model share. Its replies are started for it, and held to a pattern."""

import re
from collections.abc import Iterable, Sequence

from evolve.prompts.formats import FORMATS
from evolve.prompts.steps import FINISH, Step
from evolve.solver.actions import Candidate, Effect
from evolve.solver.policies.policy import Limits, Policy
from evolve.solver.retrieval import Shown
from evolve.store.records import Failure, Node, Note
from evolve.tools.results import preview

CODE_OPENING = "```python\n"
ANSWER_OPENING = FORMATS["code"].write(Step(action=FINISH, arguments={"answer": ""}))
# A guided model cannot give up, and copies the tool that it is shown, so its record flatters it.
GUIDED_TRUST = 0.3


class GuidedPolicy(Policy):
    """Gives the model a short prompt, and does not take its word for anything."""

    capable = False
    reader = "chooser"
    _always_dated = False  # It would copy the date into queries that need none.

    def _overview(self, subject: str, reads: Sequence[str] = ()) -> str:
        return self.materials.overview.brief(subject, reads)

    def may_say(self, sentence: str, question: str, effect: Effect) -> bool:
        """A small model makes up units, so it may use only the words of the question and the result."""
        stems = self.catalog.lexicon.stems
        return set(stems(sentence)) <= set(stems(f"{question} {preview(effect.result.rows)}"))


class SingleStepPolicy(GuidedPolicy):
    """Each of the model's programs must answer the question by itself. A retry starts afresh."""

    limits = Limits(steps=3, tools=1, samples=1, rows_shown=5, trust=GUIDED_TRUST)
    backs_up = False

    def is_stuck(self, nodes: Sequence[Node]) -> bool:
        """A small model that has repeated itself goes on doing so."""
        return len({node.reply for node in nodes}) < len(nodes)

    def _notes(self, question: str) -> list[Note]:
        return self.materials.notebook.relevant(question, ("principle",), 1)

    def _values(self, question: str, tools: Shown) -> list[tuple[object, list[str]]]:
        return self.materials.retrieval.values(question, most_columns=2)

    def builds_on(self, earlier: list[Effect]) -> list[Effect]:
        return []

    def failure(self, effect: Effect) -> Failure | None:
        return effect.failure or (Failure.DOUBTED if effect.doubts else None)

    def needs_sentence(self, answer: Candidate) -> bool:
        return len(answer.rows) * len(answer.rows[0]) <= 5


def literally(text: str) -> str:
    """A pattern that matches only this text. `re.escape` would escape more than engines accept."""
    return re.sub(r"([\\.^$*+?{}\[\]|()])", r"\\\1", text).replace("\n", r"\n")


def any_of(texts: Iterable[str]) -> str:
    return "|".join(map(literally, texts))
