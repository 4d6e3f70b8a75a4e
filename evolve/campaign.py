"""A campaign on one source: acquire questions, refine answers, update the store, evaluate."""

import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from evolve.curation.curator import Curator
from evolve.explorer.builtin import BuiltinProbes
from evolve.explorer.explorer import Explorer, Wave
from evolve.explorer.facts import note_the_survey
from evolve.matching import calibration
from evolve.matching.matcher import Matcher
from evolve.models.gateway import Budget, Gateway
from evolve.models.tasks import Task, together
from evolve.solver.keeping import keep
from evolve.solver.solver import STRONG_VOTE, Solution, Solver
from evolve.store.records import CampaignRecord, Note, Question
from evolve.toolmaking.maker import ToolMaker
from evolve.workbench import Workbench

_BARREN_WAVES = 3
_SMALLEST_WAVE = 6


@dataclass(frozen=True)
class Allowance:
    questions: float = math.inf
    tokens: float = math.inf
    seconds: float = math.inf
    rounds: int = 1


@dataclass(frozen=True)
class Progress:
    source: str
    done: float
    """The share of the budget that is spent."""
    tokens: int
    news: list[str] = field(default_factory=list)


class Campaign:
    def __init__(
        self, bench: Workbench, gateway: Gateway, record: CampaignRecord, allowance: Allowance,
        report: Callable[[Progress], None],
    ) -> None:  # fmt: skip
        self._bench, self._gateway, self._record, self._allowance = bench, gateway, record, allowance
        self._report = report
        self._trains: Callable[[int], None] | None = None
        self._maker = ToolMaker(bench)
        self._uncommitted = 0
        self._began = time.monotonic() - record.seconds
        gateway.payer, gateway.refused, gateway.on_reply = record.id, 0, self.tell
        gateway.budget = Budget(
            allowance.tokens, self._began + allowance.seconds, sum(bench.store.tokens(record.id).values())
        )

    def run(self, train: Callable[[int], None] | None = None) -> None:
        """`train` is called with the number of each round that ends."""
        self._trains = train
        try:
            probes = self._probe()
            if self._gateway.models:
                self._loop(probes)
            self._curate()
            self._train(self._record.round)
        finally:
            # Only the time is added: the rest of a wave that did not commit must not count.
            stored = self._bench.store.get(CampaignRecord, self._record.id) or self._record
            self._bench.store.save(stored.model_copy(update={"seconds": time.monotonic() - self._began}))

    def _probe(self) -> BuiltinProbes:
        probes = BuiltinProbes(self._bench, self._maker)
        note_the_survey(self._bench, probes.grammar.entities)
        made = 0
        for tools in probes.make_tools():
            if tools and not made:
                self.tell(
                    *(f"tool {tool.name}: {tool.description}" for tool in tools[:: -(-len(tools) // 4)])
                )
            made += len(tools)
            if self._gateway.budget.late:
                break
        if made:
            self.tell(f"{made:,} tools from built-in probes")
        return probes

    def _loop(self, probes: BuiltinProbes) -> None:
        bench, gateway, record = self._bench, self._gateway, self._record
        barren = curated_for = 0
        while barren < _BARREN_WAVES and not (
            gateway.refused or gateway.budget.late or self._questions_left <= 0
        ):
            if curated_for != record.round:
                # A wave that is resumed must find the tools as they were, or its calls would not be cached.
                if not record.next_wave:
                    self._curate()
                    if record.round > 1:
                        self._train(record.round - 1)
                curated_for, matcher = record.round, Matcher(bench)
                explorer = Explorer(bench, gateway, matcher, probes, record)
            record.next_wave = record.next_wave or self._wave_size()
            bench.store.save(record)
            solver = Solver(bench, gateway, matcher, self._maker)
            waiting = [
                question for question in bench.store.each(Question, bench.name) if question.status == "open"
            ]
            wave = (
                Wave(waiting) if waiting else gateway.run(explorer.invent(record.next_wave, solver.briefing))
            )
            asked = [q for q in wave.questions if q.status == "open"][: int(min(self._questions_left, 256))]
            solutions = gateway.run(together(self._solve(solver, question) for question in asked))
            solved = [(q, solution) for q, solution in zip(asked, solutions, strict=True) if solution]
            self._update(matcher, wave, solved)
            barren = 0 if solved else barren + 1
            self.tell(*(f"{q.text}  {q.answer}" for q, _ in solved[:3] if q.status == "kept"))
        self.tell(f"stopped: {self._why_stopped()}")

    def _curate(self) -> None:
        if changes := Counter(each.action for each in Curator(self._bench, self._gateway).between_rounds()):
            self.tell("curated: " + ", ".join(f"{count:,} {action}" for action, count in changes.items()))

    def _train(self, round: int) -> None:
        record, began = self._record, time.monotonic()
        if self._trains is None or record.trained_after == record.waves:
            return
        try:
            self._trains(round)
        finally:
            # The budget of time is for exploring.
            self._began += (taken := time.monotonic() - began)
            self._gateway.budget.deadline += taken
        record.trained_after = record.waves
        self._bench.store.save(record, self._bench.record)

    def _why_stopped(self) -> str:
        """Budgets count earlier runs too, so a run that does nothing must say why."""
        if self._questions_left <= 0:
            return f"{self._record.worked_on:,} questions were worked on. A larger --questions goes on"
        if self._gateway.budget.late:
            return "the time is spent. A larger --minutes goes on"
        if self._gateway.refused:
            return "the next call might pass the budget of tokens. A larger --tokens goes on"
        return f"{_BARREN_WAVES} waves in a row gave no new question. `evolve questions list` says why"

    def _solve(self, solver: Solver, question: Question) -> Task[Solution]:
        witnessed = question.witness is not None
        solution = yield from solver.solve(
            question.text, question.witness, question.tool, 0 if witnessed else STRONG_VOTE
        )
        yield from solver.verify(solution, witnessed, judged=not question.tool)
        self._uncommitted += 1
        return solution

    def _update(self, matcher: Matcher, wave: Wave, solved: list[tuple[Question, Solution]]) -> None:
        """A wave commits whole or not at all."""
        bench, record, store = self._bench, self._record, self._bench.store
        self._uncommitted = 0
        with store.transaction():
            store.save(*wave.questions, *(note for note in wave.notes if store.get(Note, note.id) is None))
            everything = store.all(Question, bench.name)
            for question, solution in solved:
                others = [
                    q.text for q in everything if q.status == "wording" and q.finding == question.finding
                ]
                # Another wording of a sentence may well ask for another part of it.
                others = [] if bench.is_text else others
                question.model = self._gateway.model(0).name
                keep(bench, self._maker, matcher, question, solution, others)
            bench.record.calibration = calibration.fit(
                [outcome for q in everything for outcome in q.held_out]
            )
            record.waves, record.worked_on, record.next_wave = (
                record.waves + 1,
                record.worked_on + len(solved),
                0,
            )
            record.round = min(self._allowance.rounds, 1 + int(self._done * self._allowance.rounds))
            record.seconds = time.monotonic() - self._began
            store.save(record, bench.record)

    def _wave_size(self) -> int:
        """Waves shrink towards the end of the budget, so that little is worded and then left unsolved."""
        full, record = self._bench.settings.explorer.wave or 24, self._record
        fitting = record.worked_on * (1 - self._done) / self._done if record.waves and self._done else full
        # The first wave has no parents to evolve, and a small budget should see more than one.
        first = (
            min(self._allowance.tokens / 1_000, self._allowance.seconds / 15) if not record.waves else full
        )
        return int(min(full, max(min(fitting, first, 1.5 * self._questions_left), _SMALLEST_WAVE)))

    @property
    def _questions_left(self) -> float:
        return self._allowance.questions - self._record.worked_on

    @property
    def _done(self) -> float:
        allowed = self._allowance
        worked_on = self._record.worked_on + self._uncommitted
        spent = (worked_on, self._gateway.budget.spent, time.monotonic() - self._began)
        limits = (allowed.questions, allowed.tokens, allowed.seconds)
        return min(
            1.0, max(used / limit if limit else 1.0 for used, limit in zip(spent, limits, strict=True))
        )

    def tell(self, *news: str) -> None:
        self._report(Progress(self._bench.name, self._done, self._gateway.budget.spent, list(news)))
