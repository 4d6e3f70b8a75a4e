"""Invents a wave of questions: find, evolve, word and filter."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from evolve.briefing import Briefing
from evolve.explorer import evolution
from evolve.explorer.builtin import BuiltinProbes
from evolve.explorer.filters import Clusters, broken_rule, classified_fault
from evolve.explorer.probing import PROBES_PER_FOCUS, Prober
from evolve.explorer.round_trip import RoundTrip
from evolve.explorer.seeds import Seeds
from evolve.explorer.wording import wordings
from evolve.matching.matcher import Matcher
from evolve.models.gateway import Gateway
from evolve.models.tasks import Task, together
from evolve.notebook import Notebook
from evolve.store.records import CampaignRecord, Note, Question, key_of
from evolve.toolmaking.maker import ToolMaker
from evolve.workbench import Workbench

_EVOLVED_SHARE = 0.4
_DEEPEST = 3
# The model's share of the probes follows how many of them are kept, within these bounds.
_MODEL_SHARE = (0.25, 0.8)


@dataclass
class Wave:
    questions: list[Question] = field(default_factory=list)
    """Every wording, whatever became of it. Those that are `open` are for the solver."""
    notes: list[Note] = field(default_factory=list)


class Explorer:
    def __init__(
        self,
        bench: Workbench,
        gateway: Gateway,
        matcher: Matcher,
        probes: BuiltinProbes,
        campaign: CampaignRecord,
    ) -> None:
        self._bench = bench
        self._gateway = gateway
        self._probes = probes
        self._campaign = campaign
        self._maker = ToolMaker(bench)
        self._round_trip = RoundTrip(bench, matcher, self._maker)
        procedures = [f"{note.title}. {note.text}" for note in Notebook(bench).procedures()]
        self._seeds = Seeds(bench, [campaign.goal] if campaign.goal else procedures)
        self._clusters = Clusters(
            bench, (q for q in bench.store.each(Question, bench.name) if q.status in ("kept", "open"))
        )

    def invent(self, size: int, briefing: Briefing) -> Task[Wave]:
        bench, campaign = self._bench, self._campaign
        history = bench.store.all(Question, bench.name)
        chance = random.Random(f"{campaign.seed} {campaign.waves} {len(history)}")
        prober = Prober(bench, self._gateway, briefing, self._maker, campaign.goal)
        # A weak model cannot write a probe unaided, and only SQL can be guided.
        share = 0.0 if briefing.is_guided(0) and not bench.speaks_sql else _model_share(history)
        drafts, writing = self._evolve(round(size * _EVOLVED_SHARE), history, share, prober, chance)
        left = size - len(drafts) - len(writing)
        taken = [*history, *drafts]
        drafts += islice(
            self._seeds.choose(taken, campaign.round > 1, chance.randrange(2**32)), round(left * (1 - share))
        )
        foci = islice(
            prober.foci(history, chance),
            -((len(drafts) + len(writing) - size) // PROBES_PER_FOCUS) if share else 0,
        )
        writing += [prober.explore(focus, chance.randrange(1_000)) for focus in foci]
        drafts += [draft for written in (yield from together(writing)) for draft in written or []]
        seen = {question.finding for question in history}
        for draft in drafts:
            if draft.finding in seen and draft.status == "open":
                draft.reject("duplicate", "this probe was made before")
            seen.add(draft.finding)
            draft.id = key_of(
                campaign.id, campaign.waves, draft.finding, draft.parent, draft.text, draft.status
            )
            draft.campaign, draft.round, draft.model = (
                campaign.id,
                campaign.round,
                self._gateway.model(0).name,
            )
        first = chance.randrange(1_000)
        worded = yield from together(
            self._word(draft, number, briefing.is_guided(number))
            for number, draft in enumerate(drafts, first)
        )
        return Wave([question for questions in worded for question in questions or []], prober.notes)

    def _evolve(
        self, count: int, history: Sequence[Question], share: float, prober: Prober, chance: random.Random
    ) -> tuple[list[Question], list[Task[list[Question]]]]:
        """Operations take turns, the one with the fewest kept questions first."""
        bench = self._bench
        parents = [q for q in history if q.status == "kept" and q.tool and q.depth < _DEEPEST]
        parents = [q for q in parents if (tool := bench.tools.get(q.tool)) and bench.is_usable(tool)]
        done = Counter(question.operation for question in history if question.status == "kept")
        taken = {question.finding for question in history}
        drafts, writing = [], []
        for _ in range(count if parents and share else 0):
            operation = min(evolution.OPERATIONS, key=lambda each: done[each] + chance.random())
            done[operation] += 1
            # What the solver found easy, and what is already deep, is evolved first.
            weights = [(1 + 2 * parent.first_try) * (1 + parent.depth) for parent in parents]
            chosen = chance.choices(parents, weights, k=8)
            evolved = (
                evolution.by_grammar(bench, self._probes, parent, operation, taken, chance)
                for parent in chosen
                if parent.query
            )
            if chance.random() >= share and (draft := next(filter(None, evolved), None)):
                taken.add(draft.finding)
                drafts.append(draft)
            else:
                writing.append(
                    _listed(evolution.by_model(bench, prober, chosen[0], operation, chance.randrange(1_000)))
                )
        return drafts, writing

    def _word(self, draft: Question, number: int, guided: bool) -> Task[list[Question]]:
        if draft.status == "rejected":
            return [draft]
        questions = yield from wordings(self._bench, draft, number)
        for question in questions:
            if fault := broken_rule(self._bench, question):
                question.reject("rules", fault)
            elif fault := self._round_trip.fault(question):
                question.reject("round_trip", fault)
        # The solver gets the safest that passes, unless it only repeats the literal reading.
        passed = sorted(
            (q for q in questions if q.status == "open"),
            key=lambda q: (q.text.casefold() == q.reading.casefold(), self._round_trip.drift(q)),
        )
        if not guided and (trial := self._left_to_the_solver(draft, questions, passed)):
            trial.status, trial.stage, trial.reason, trial.needs_solving = "open", None, "", True
            passed = [trial, *(question for question in passed if question is not trial)]
        chosen = None
        for question in passed:
            if chosen is None and (fault := (yield from classified_fault(self._bench, question, number))):
                question.reject("classification", fault)
            elif chosen is None and (leader := self._clusters.leader_of(question)):
                question.reject("duplicate", f"it is nearly {leader.id}: {leader.text}")
            else:
                question.held_out = self._round_trip.held_out(question)
                if chosen is None:
                    question.needs_solving |= self._round_trip.drift(question) > 0
                    self._clusters.add(chosen := question)
                else:
                    question.status = "wording"
        for question in questions:
            if question is not chosen:
                question.witness = None if question.witness is None else question.witness[:5]
        return questions

    def _left_to_the_solver(
        self, draft: Question, worded: list[Question], passed: list[Question]
    ) -> Question | None:
        """A strong model says things in words that the round trip does not know. Solving them is the test."""
        usable = [q for q in worded if q.stage != "rules" and self._round_trip.keeps_values(q)]
        meant = [question for question in usable if question.text == draft.text]
        return next(iter(meant or ([] if passed else usable)), None)


def _model_share(history: Sequence[Question]) -> float:
    made = {question.finding for question in history if question.origin == "model"}
    kept = sum(question.origin == "model" and question.status == "kept" for question in history)
    return min(max((kept + 1) / (len(made) + 3), _MODEL_SHARE[0]), _MODEL_SHARE[1])


def _listed(task: Task[Question]) -> Task[list[Question]]:
    return [(yield from task)]
