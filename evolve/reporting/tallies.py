"""Counts one source's records as they stream past, so that a large store needs little memory."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from evolve.reporting.causes import FAILURES
from evolve.reporting.documents import Documents
from evolve.store.records import Question
from evolve.training.trees import Tree

MOST_MAPPED = 500


@dataclass
class Round:
    asked: int = 0
    solved: int = 0
    first_try: int = 0


@dataclass(frozen=True)
class Asked:
    text: str
    origin: str
    solved: bool


class QuestionTally:
    def __init__(self, questions: Iterable[Question], heirs: Mapping[str, str], documents: Documents) -> None:
        """`heirs` names, for each tool, itself or the tool that it was merged into."""
        self.fates = Counter[str]()
        """By the stage that rejected them, or else by status."""
        self.examples: dict[str, tuple[str, str]] = {}
        """For each stage, a question that it rejected, and why."""
        self.rounds = defaultdict[tuple[str, int], Round](Round)
        self.tools_used: list[str] = []
        """For each question that the solver worked on, in order: its tool, if it was kept with one."""
        self.documents = Counter[str]()
        self.solved = 0
        self.sample: list[Asked] = []
        self._documents = documents
        self._chance = random.Random(0)
        for question in questions:
            self._add(question, heirs)

    def _add(self, question: Question, heirs: Mapping[str, str]) -> None:
        kept = question.status == "kept"
        self.fates[question.stage or question.status] += 1
        if question.stage and question.text:
            self.examples.setdefault(question.stage, (question.text, question.reason))
        if question.attempt:
            round = self.rounds[question.provenance.campaign, question.provenance.round]
            round.asked += 1
            round.solved += question.solved
            round.first_try += question.attempt.first_try
            self.tools_used.append(heirs.get(question.tool, "") if kept else "")
        if kept:
            self.solved += question.solved
            self.documents.update(self._documents.of(question))
            self._draw(Asked(question.text, question.origin, question.solved))

    def _draw(self, asked: Asked) -> None:
        """Reservoir sampling: each kept question is as likely to be on the map as any other."""
        if len(self.sample) < MOST_MAPPED:
            self.sample.append(asked)
        elif (place := self._chance.randrange(self.fates["kept"])) < MOST_MAPPED:
            self.sample[place] = asked


class SearchTally:
    """The paths of judged searches, counted as the exports count them."""

    def __init__(self, searches: Iterable[list[Tree]], documents: Documents) -> None:
        self.successes = 0
        self.withheld = 0
        """The searches whose paths count neither way."""
        self.failures = Counter[str]()
        self.examples: dict[str, str] = {}
        self.documents = Counter[str]()
        """How many kept questions only a search shows to have come from each."""
        for trees in searches:
            self.documents.update(set[str]().union(*map(documents.searched, trees)))
            self.withheld += sum(bool(tree.withheld) for tree in trees)
            for node in (node for tree in trees for node in tree.trajectory.nodes):
                self.successes += node.verdict == "success"
                if node.verdict == "failure" and node.failure:
                    self.failures[kind := FAILURES[node.failure]] += 1
                    self.examples.setdefault(kind, node.cause.partition("\n")[0])
