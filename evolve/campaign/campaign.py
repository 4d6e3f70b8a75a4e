"""A campaign's bookkeeping: its rounds, its commits and its reports of progress."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from evolve.campaign.batch import BatchResult, Worker, merged
from evolve.campaign.budget import GRACE_SECONDS, USUAL_BATCH, Allowance, Spending, at_most
from evolve.curation.curator import Curator
from evolve.environment import Environment
from evolve.explorer.assignments import PROBES_PER_CALL
from evolve.explorer.builtin import BuiltinProbes
from evolve.explorer.plan import Planner, Prober, Unit
from evolve.matching import calibration
from evolve.models.gateway import Gateway
from evolve.solver.policies.choice import is_guided
from evolve.store.records import CampaignRecord, Note
from evolve.tools.maker import ToolMaker
from toolstore import Tool

_UNITS_PER_SLOT = 8
_MOST_WAITING = 256


@dataclass(frozen=True)
class Progress:
    source: str
    done: float
    """The share of the budget that is spent."""
    tokens: int
    news: list[str] = field(default_factory=list)


class Cluster(Protocol):
    """Other processes, which do a batch's units in place of this one."""

    @property
    def size(self) -> int:
        """The processes that work at once."""

    def work(self, campaign: CampaignRecord, units: Iterable[Unit], quota: int) -> list[BatchResult]:
        """Solve at most `quota` questions in all, and give each process's result."""


class Campaign:
    """One run of a campaign. It starts where the record says that the last run stopped."""

    def __init__(
        self, env: Environment, gateway: Gateway, record: CampaignRecord, allowance: Allowance,
        report: Callable[[Progress], None], cluster: Cluster | None = None,
    ) -> None:  # fmt: skip
        self.env, self.record = env, record
        self.probes = BuiltinProbes(env, ToolMaker(env.runner))
        self.train: Callable[[int], None] | None = None
        """If set, it is called with the number of each round that ends."""
        self._gateway, self._report, self._cluster = gateway, report, cluster
        self._worker: Worker | None = None
        self._spending = Spending(allowance, record, sum(env.store.tokens(record.id).values()))
        gateway.payer, gateway.resumes = record.id, True
        gateway.on_reply, gateway.budget = self.tell, self._spending.calls

    @contextmanager
    def running(self) -> Iterator[None]:
        """Ends the last round if the block ends well, and saves the time taken however it ends."""
        store, record = self.env.store, self.record
        try:
            yield
            self._end_round(record.round)
            record.barren = 0  # The next run tries again.
            store.save(record)
        finally:
            # Only the time is added: the rest of a batch that did not commit must not count.
            stored = store.get(CampaignRecord, record.id) or record
            store.save(stored.model_copy(update={"seconds": self._spending.seconds}))

    def follow(self, learning: Iterable[list[Tool]]) -> None:
        """Report built-in tools as they are made, while there is time. A model is left half of that time."""
        made = 0
        with at_most(self._spending.calls.seconds_left / (2 if self._gateway.models else 1)):
            for tools in filter(None, learning):
                for tool in [] if made else tools[:: -(-len(tools) // 4)]:
                    self.tell(f"tool {tool.name}: {tool.description}")
                made += len(tools)
        if made:
            self.tell(f"{made:,} tools from built-in probes")

    def batches(self) -> Iterator[tuple[Worker, Iterable[Unit], int]]:
        """Each batch's worker, units and quota of questions. Questions that wait come before new ones."""
        env, record, spending = self.env, self.record, self._spending
        if not self._gateway.models:
            if spending.calls.late:
                self._tell_why_stopped()
            return
        while not spending.why_stopped:
            # A batch that is resumed must find the tools as they were, or its calls would not be cached.
            if not record.next_batch:
                self._end_round(record.round - 1)
                record.next_batch = self._next_batch
                env.store.save(record)
            worker = self._worker = Worker(env, self._gateway)
            planner = Planner(env, self.probes, record, worker.history, worker.matcher.tools)
            round = record.round
            while record.round == round and not spending.why_stopped:
                worker.catch_up()
                quota = int(min(spending.questions_left, max(self._full_batch, _MOST_WAITING)))
                waiting = [Unit(worker.history.whole(each)) for each in worker.history.having("open")[:quota]]
                yield worker, waiting or planner.plan(record.next_batch, self._prober), quota
        self._tell_why_stopped()

    def on_cluster(self, units: Iterable[Unit], quota: int) -> BatchResult | None:
        """None where there is no cluster."""
        return merged(self.env, self._cluster.work(self.record, units, quota)) if self._cluster else None

    @contextmanager
    def committing(self, worker: Worker, result: BatchResult) -> Iterator[None]:
        """Save what the block keeps, the rest of the batch and the campaign's record in one transaction."""
        env, record, store, spending = self.env, self.record, self.env.store, self._spending
        worker.solved, began_in = 0, record.round
        matches = [each for summary in worker.history.all() for each in summary.held_out]
        matches += [each for question in result.questions for each in question.wording.held_out]
        solved = {outcome.question.id for outcome in result.outcomes}
        with env.runner.remembering(), store.transaction():
            yield
            store.save(*(question for question in result.questions if question.id not in solved))
            store.save(*(note for note in result.notes if store.get(Note, note.id) is None))
            env.record.calibration = calibration.fit(matches[-calibration.MOST_OUTCOMES :])
            record.batches, record.worked_on = record.batches + 1, record.worked_on + len(solved)
            record.barren = 0 if solved or result.plan else record.barren + 1
            record.plan, record.drilled = result.plan or record.plan, record.drilled + result.drilled
            record.round, record.seconds = spending.round, spending.seconds
            goes_on = record.round == began_in and not spending.why_stopped
            record.next_batch = self._next_batch if goes_on else 0
            store.save(record, env.record)
        self.tell(*(f"plan: {subject}" for subject in result.plan))
        if result.drilled:
            self.tell(f"{len(result.drills):,} of {result.drilled:,} drills were confirmed")
        shown = [outcome.question for outcome in result.outcomes[:3]]
        self.tell(*(f"{each.text}  {each.answer}" for each in shown if each.status == "kept"))

    def tell(self, *news: str) -> None:
        done = self._spending.done(self._worker.solved if self._worker else 0)
        self._report(Progress(self.env.name, done, self._spending.calls.spent, list(news)))

    @cached_property
    def _prober(self) -> Prober:
        """Only queries can be guided."""
        if not is_guided(self.env, self._gateway.model(0)):
            return "capable"
        return "guided" if self.env.catalog.kind.tables else "none"

    @property
    def _next_batch(self) -> int:
        """Nearly all of a capable model's probes reach the solver, and each costs several long prompts."""
        cost, spare = (5_000, 1.0) if self._prober == "capable" else (1_000, 1.5)
        return self._spending.batch_size(self._full_batch, cost, spare)

    @property
    def _full_batch(self) -> int:
        """Slots sit idle while a batch finishes, so it is much larger than the endpoints' concurrency.

        A capable model starts a batch by writing its probes, and those few long calls must fill the slots.
        """
        each = PROBES_PER_CALL if self._prober == "capable" else _UNITS_PER_SLOT
        slots = sum(model.batch_size for model in self._gateway.models if not model.weights_known)
        workers = self._cluster.size if self._cluster else 1
        return self.env.settings.explorer.wave or workers * max(USUAL_BATCH, each * slots)

    def _end_round(self, round: int) -> None:
        """Curate the tools, and train if there is anything new to train on. Round 0 is before the first."""
        record, changes = self.record, None
        with at_most(self._spending.seconds_left + GRACE_SECONDS):
            changes = Counter(each.action for each in Curator(self.env, self._gateway).between_rounds())
        if changes is None:
            self.tell("no time was left to curate the tools. `evolve tools curate` does that")
        elif changes:
            self.tell("curated: " + ", ".join(f"{count:,} {action}" for action, count in changes.items()))
        if round and self.train and record.trained_after != record.batches:
            with self._spending.off_the_clock():
                self.train(round)
            record.trained_after = record.batches
            self.env.store.save(record, self.env.record)

    def _tell_why_stopped(self) -> None:
        calls = self._spending.calls
        if calls.declined:
            self.tell(
                f"{calls.declined:,} prompts were refused by the endpoint. `evolve questions list` says why"
            )
        if calls.overflowed:
            self.tell(
                f"{calls.overflowed:,} prompts did not fit the model's context. "
                "Give its server a longer one, or lower solver.tools"
            )
        self.tell(f"stopped: {self._spending.why_stopped}")
