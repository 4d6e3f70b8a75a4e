"""Takes each unit of a wave from its probe to its verdict. It writes nothing but the cache of calls."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

from evolve.explorer import evolution
from evolve.explorer.explorer import Evolving, Unit
from evolve.explorer.filters import Clusters
from evolve.explorer.foci import Focus
from evolve.explorer.history import LEADING, History
from evolve.explorer.probing import Prober
from evolve.explorer.round_trip import RoundTrip
from evolve.explorer.screening import screened
from evolve.matching.matcher import Matcher
from evolve.models.gateway import Gateway
from evolve.models.tasks import Task, together
from evolve.solver.keeping import Verdict, settle
from evolve.solver.solver import STRONG_VOTE, Solver
from evolve.store.records import CampaignRecord, Note, Question, key_of
from evolve.tools.maker import ToolMaker
from evolve.workbench import Workbench


@dataclass
class Harvest:
    questions: list[Question] = field(default_factory=list)
    """Every new wording, whatever became of it."""
    verdicts: list[Verdict] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


class Crew(Protocol):
    @property
    def size(self) -> int:
        """The processes that work at once."""

    def work(self, campaign: CampaignRecord, units: Iterable[Unit], quota: int) -> list[Harvest]:
        """Solve at most `quota` questions. Each harvest was gathered with no knowledge of the others."""


class Worker:
    """It holds what is costly to set up, for the waves of one round."""

    def __init__(self, bench: Workbench, gateway: Gateway) -> None:
        self.bench, self.gateway = bench, gateway
        self.maker, self.matcher = ToolMaker(bench.runner), Matcher(bench.catalog, bench.tools)
        self.history, self.clusters = History(bench.store, bench.name), Clusters(bench)
        self.solved = 0
        """In the wave in hand."""
        self.clusters.follow(self.history.catch_up())

    def catch_up(self) -> None:
        """Take in the waves that were committed since."""
        changed = self.history.catch_up()
        taught = dict.fromkeys(past.tool for past in changed if past.status == "kept")
        self.matcher.know(*filter(None, map(self.bench.tools.get, taught)))
        self.clusters.follow(changed)

    def work(self, campaign: CampaignRecord, units: Iterable[Unit], quota: int) -> list[Harvest]:
        with self.bench.runner.remembering():
            return [Wave(self, campaign, quota).work(units)]


def merged(bench: Workbench, harvests: list[Harvest]) -> Harvest:
    """Where two found the same, the first stands."""
    if len(harvests) == 1:
        return harvests[0]
    whole, clusters, findings = Harvest(), Clusters(bench), set[str]()
    for harvest in harvests:
        questions = [question for question in harvest.questions if question.finding not in findings]
        dropped = {question.id for question in harvest.questions} - {question.id for question in questions}
        dropped |= {q.id for q in questions if q.status in LEADING and not clusters.admits(q)}
        findings |= {question.finding for question in questions}
        whole.questions += questions
        whole.verdicts += [verdict for verdict in harvest.verdicts if verdict.question.id not in dropped]
        whole.notes += harvest.notes
    return whole


class Wave:
    def __init__(self, worker: Worker, campaign: CampaignRecord, quota: int) -> None:
        bench, gateway = worker.bench, worker.gateway
        self._worker, self._bench, self._campaign, self._quota = worker, bench, campaign, quota
        self._solver = Solver(bench, gateway, worker.matcher, worker.maker)
        self._prober = Prober(bench, gateway, self._solver.briefing, worker.maker, campaign.goal)
        self._round_trip = RoundTrip(bench, worker.matcher, worker.maker)
        self._clusters = Clusters(bench, worker.clusters)
        self._findings: set[str] = set()
        self._harvest = Harvest(notes=self._prober.notes)

    def work(self, units: Iterable[Unit]) -> Harvest:
        self._worker.gateway.run_each(map(self._do, units))
        return self._harvest

    def _do(self, unit: Unit) -> Task[None]:
        subject, number = unit.subject, unit.number
        if isinstance(subject, Focus):
            drafts = yield from self._prober.explore(subject, number)
            yield from together(self._follow(draft, each) for each, draft in enumerate(drafts, number))
        elif isinstance(subject, Evolving):
            child = evolution.by_model(self._bench, self._prober, subject.parent, subject.operation, number)
            yield from self._follow((yield from child), number)
        elif subject.id:
            history = self._worker.history.having("wording") if subject.finding else []
            yield from self.solve(subject, [past.text for past in history if past.finding == subject.finding])
        else:
            yield from self._follow(subject, number)

    def _follow(self, draft: Question, number: int) -> Task[None]:
        campaign = self._campaign
        if draft.status == "open" and any(
            draft.finding in s for s in (self._findings, self._worker.history.findings)
        ):
            draft.reject("duplicate", "this probe was made before")
        self._findings.add(draft.finding)
        draft.id = key_of(campaign.id, campaign.waves, draft.finding, draft.parent, draft.text, draft.status)
        draft.campaign, draft.round = campaign.id, campaign.round
        draft.model = self._worker.gateway.model(0).name
        guided = self._solver.briefing.is_guided(number)
        questions = yield from screened(self._bench, self._round_trip, self._clusters, draft, number, guided)
        self._harvest.questions += questions
        for question in questions:
            if question.status == "open":
                yield from self.solve(question, [q.text for q in questions if q.status == "wording"])

    def solve(self, question: Question, wordings: list[str]) -> Task[None]:
        if self._quota <= 0:
            return
        self._quota -= 1
        bench, worker, witnessed = self._bench, self._worker, question.witness is not None
        solution = yield from self._solver.solve(
            question.text, question.witness, question.tool, 0 if witnessed else STRONG_VOTE
        )
        yield from self._solver.verify(solution, witnessed, judged=not question.tool)
        question.model = worker.gateway.model(0).name
        # Another wording of a sentence may well ask for another part of it.
        verdict = settle(bench, worker.maker, question, solution, [] if bench.catalog.is_text else wordings)
        self._harvest.verdicts.append(verdict)
        worker.solved += 1
