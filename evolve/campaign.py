"""A campaign on one source: acquire questions, refine answers, update the store, evaluate."""

import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from evolve.briefing import Briefing
from evolve.curation.curator import Curator
from evolve.explorer.builtin import BuiltinProbes
from evolve.explorer.explorer import Explorer, Unit
from evolve.explorer.facts import note_the_survey
from evolve.matching import calibration
from evolve.models.dispatch import Budget
from evolve.models.gateway import Gateway
from evolve.solver.keeping import keep
from evolve.store.records import CampaignRecord, Note
from evolve.tools.maker import ToolMaker
from evolve.workbench import Workbench
from evolve.working import Crew, Harvest, Worker, merged

_BARREN_WAVES = 3
_SMALLEST_WAVE, _USUAL_WAVE, _WAVE_PER_SLOT = 6, 24, 8
_MOST_WAITING = 256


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


def share(total: float, place: int, among: int) -> float:
    """Whole numbers that add up to the total."""
    return total if total == math.inf else (total + among - 1 - place) // among


class Campaign:
    def __init__(
        self, bench: Workbench, gateway: Gateway, record: CampaignRecord, allowance: Allowance,
        report: Callable[[Progress], None], cluster: Crew | None = None,
    ) -> None:  # fmt: skip
        self._bench, self._gateway, self._record, self._allowance = bench, gateway, record, allowance
        self._report = report
        self._trains: Callable[[int], None] | None = None
        self._maker = ToolMaker(bench.runner)
        self._cluster = cluster
        self._worker: Worker | None = None
        self._began = time.monotonic() - record.seconds
        gateway.payer, gateway.resumes, gateway.on_reply = record.id, True, self.tell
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
            self._record.barren = 0  # The next run tries again.
            self._bench.store.save(self._record)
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
        set_up_for = 0
        while self._goes_on:
            if set_up_for != record.round:
                # A wave that is resumed must find the tools as they were, or its calls would not be cached.
                if not record.next_wave:
                    self._curate()
                    if record.round > 1:
                        self._train(record.round - 1)
                    record.next_wave = self._wave_size()
                    bench.store.save(record)
                set_up_for = record.round
                worker = self._worker = Worker(bench, gateway)
                explorer = Explorer(bench, probes, record, worker.history, worker.matcher.tools)
            worker.catch_up()
            quota = int(min(self._questions_left, max(self._full_wave, _MOST_WAITING)))
            waiting = [Unit(worker.history.whole(past)) for past in worker.history.having("open")[:quota]]
            units = waiting or explorer.plan(record.next_wave, Briefing(bench, gateway).is_guided(0))
            harvest = merged(bench, (self._cluster or worker).work(record, units, quota))
            self._commit(worker, harvest)
            solved = [verdict.question for verdict in harvest.verdicts[:3]]
            self.tell(*(f"{q.text}  {q.answer}" for q in solved if q.status == "kept"))
        if gateway.budget.overflowed:
            self.tell(
                f"{gateway.budget.overflowed:,} prompts did not fit the model's context. "
                "Give its server a longer one, or lower solver.tools"
            )
        self.tell(f"stopped: {self._why_stopped()}")

    @property
    def _goes_on(self) -> bool:
        budget = self._gateway.budget
        return (
            self._record.barren < _BARREN_WAVES
            and self._questions_left > 0
            and not (budget.refused or budget.late)
        )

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
        if self._gateway.budget.refused:
            return "the next call might pass the budget of tokens. A larger --tokens goes on"
        return f"{_BARREN_WAVES} waves in a row gave no new question. `evolve questions list` says why"

    def _commit(self, worker: Worker, harvest: Harvest) -> None:
        """A wave commits whole or not at all."""
        bench, record, store = self._bench, self._record, self._bench.store
        worker.solved, began_in = 0, record.round
        outcomes = [each for past in worker.history.all() for each in past.held_out]
        outcomes += [each for question in harvest.questions for each in question.held_out]
        with bench.runner.remembering(), store.transaction():
            for verdict in harvest.verdicts:
                keep(bench, self._maker, worker.matcher, verdict)
            solved = {verdict.question.id for verdict in harvest.verdicts}
            store.save(*(question for question in harvest.questions if question.id not in solved))
            store.save(*(note for note in harvest.notes if store.get(Note, note.id) is None))
            bench.record.calibration = calibration.fit(outcomes[-calibration.MOST_OUTCOMES :])
            record.waves, record.worked_on = record.waves + 1, record.worked_on + len(solved)
            record.barren = 0 if solved else record.barren + 1
            record.round = min(self._allowance.rounds, 1 + int(self._done * self._allowance.rounds))
            record.next_wave = self._wave_size() if self._goes_on and record.round == began_in else 0
            record.seconds = time.monotonic() - self._began
            store.save(record, bench.record)

    @property
    def _full_wave(self) -> int:
        """At its end the models run dry, so a wave is many times what an endpoint takes at once."""
        remote = sum(model.batch_size for model in self._gateway.models if not model.steerable)
        workers = self._cluster.size if self._cluster else 1
        return self._bench.settings.explorer.wave or workers * max(_USUAL_WAVE, _WAVE_PER_SLOT * remote)

    def _wave_size(self) -> int:
        """Waves shrink towards the end of the budget, so that little is worded and then left unsolved."""
        full, record = self._full_wave, self._record
        fitting = record.worked_on * (1 - self._done) / self._done if record.waves and self._done else full
        # The first wave has no parents to evolve, and a small budget should see more than one.
        allowed = self._allowance
        opening = allowed.tokens / 1_000, allowed.seconds / 15, max(allowed.questions / 4, _USUAL_WAVE)
        first = full if record.waves else min(opening)
        return int(min(full, max(min(fitting, first, 1.5 * self._questions_left), _SMALLEST_WAVE)))

    @property
    def _questions_left(self) -> float:
        return self._allowance.questions - self._record.worked_on

    @property
    def _done(self) -> float:
        allowed = self._allowance
        worked_on = self._record.worked_on + (self._worker.solved if self._worker else 0)
        spent = (worked_on, self._gateway.budget.spent, time.monotonic() - self._began)
        limits = (allowed.questions, allowed.tokens, allowed.seconds)
        return min(
            1.0, max(used / limit if limit else 1.0 for used, limit in zip(spent, limits, strict=True))
        )

    def tell(self, *news: str) -> None:
        self._report(Progress(self._bench.name, self._done, self._gateway.budget.spent, list(news)))
