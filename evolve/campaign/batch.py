"""What a process holds while it works on a batch, and what it hands back."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from evolve.environment import Environment
from evolve.explorer.agent import Agent, Assignment, briefing
from evolve.explorer.draft import Draft
from evolve.explorer.drills import Drill, Drilling, drill
from evolve.explorer.duplicates import Clusters
from evolve.explorer.explore import Explorer
from evolve.explorer.filter import Filters
from evolve.explorer.history import LEADING, History
from evolve.explorer.plan import Unit
from evolve.explorer.round_trip import RoundTrip
from evolve.matching.matcher import Matcher
from evolve.models.gateway import Gateway
from evolve.models.tasks import PromptRefusedError, Task
from evolve.solver.outcome import Outcome
from evolve.solver.policies.choice import is_guided
from evolve.solver.solve import Solver
from evolve.sources.engines.deadline import TimeUpError, seconds_left
from evolve.store.records import CampaignRecord, Finding, Note, Provenance, Question, key_of
from evolve.tools.maker import ToolMaker
from toolstore.records import masked


@dataclass
class BatchResult:
    """All that a batch made. It is plain data, so it can travel between processes."""

    questions: list[Question] = field(default_factory=list)
    """Every new wording, whatever became of it."""
    outcomes: list[Outcome] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    plan: list[str] = field(default_factory=list)
    """Only the batch in which the model planned has one."""
    drills: list[Drill] = field(default_factory=list)
    drilled: int = 0
    """How many drills were asked for and answered, kept or not."""


def set_up(env: Environment, gateway: Gateway) -> None:
    """Download, convert and load the models and the embedders. No budget pays for this."""
    for model in gateway.models:
        model.prepare()
    env.tools.embedder.prepare()
    env.retriever.embedder.prepare()


class Worker:
    """Holds what is costly to set up, for the batches of one round."""

    def __init__(self, env: Environment, gateway: Gateway) -> None:
        self.env, self.gateway = env, gateway
        # Drills are left out, so that a worker that starts late matches as one that started early does.
        self.maker, self.matcher = ToolMaker(env.runner), Matcher(env.catalog, env.tools, drills=False)
        self.history, self.clusters = History(env.store, env.name), Clusters(env.catalog, env.store)
        self.solved = 0
        """The questions that the solver has finished in the batch under way."""
        self.clusters.follow(self.history.catch_up())

    def catch_up(self) -> None:
        """Take in the batches that were committed since the last call."""
        changed = self.history.catch_up()
        taught = dict.fromkeys(each.tool for each in changed if each.status == "kept")
        self.matcher.know(*filter(None, map(self.env.tools.get, taught)))
        self.clusters.follow(changed)


class Batch:
    """Gives the loop its stages, and gathers what they make. It solves at most `quota` questions."""

    def __init__(self, worker: Worker, campaign: CampaignRecord, quota: int) -> None:
        env = worker.env
        self.campaign, self.catalog, self.result = campaign, env.catalog, BatchResult()
        self.solver = Solver(env, worker.gateway, worker.matcher, worker.maker)
        clusters = Clusters(env.catalog, env.store, worker.clusters)
        round_trip = RoundTrip(env.runner, worker.matcher, worker.maker, env.settings.solver.compose)
        self.filters = Filters(env.catalog, round_trip, clusters)
        self._worker, self._quota = worker, quota
        self._findings: set[str] = set()

    def assign(self, assignment: Assignment, number: int) -> Task[list[Draft]]:
        """Have a capable model work on it, and keep its notes and its plan."""
        worker, voter = self._worker, self._prober(number)
        agent = Agent(
            self.solver.policies.free, worker.maker, worker.gateway.model(voter).name, voter, number
        )
        drafts = yield from agent.work(assignment, worker.env.settings.explorer.steps)
        self.result.notes += agent.notes
        if not assignment.count:
            self.result.plan = agent.plan or [self.catalog.prompts["explorer.agent.any_subject"]]
        return drafts

    def drill(self, drilling: Drilling, number: int) -> Task[None]:
        worker, voter = self._worker, self._prober(number)
        system = briefing(self.solver.policies.free, "drill", drilling.text)
        drills = yield from drill(worker.maker, system, drilling, worker.gateway.model(voter).name, voter)
        self.result.drills += drills
        self.result.drilled += drilling.count

    def embed_ahead(self, drafts: Sequence[Draft]) -> None:
        """Embed what the filters, the solver and the commit will need of drafts that come with their words.

        Together they cost less than half as much, and the models do not wait for them at the commit.
        """
        matcher, maker, texts = self._worker.matcher, self._worker.maker, list[str]()
        for draft in drafts:
            if draft.paraphrases is not None and not draft.rejection:
                texts += [draft.intent, *matcher.to_embed(matcher.linker.link(draft.intent))]
                if tool := draft.finding.probe:
                    phrasings = (
                        maker.phrasing(each, draft.arguments) for each in (draft.intent, *draft.paraphrases)
                    )
                    texts += map(masked, filter(None, (tool.description, *phrasings)))
        self.catalog.embed(texts)

    def explorer(self, number: int) -> Explorer:
        worker, voter = self._worker, self._prober(number)
        return Explorer(
            self.solver.policies.query, worker.maker, worker.gateway.model(voter).name, voter, number
        )

    def is_capable(self, number: int) -> bool:
        return not is_guided(self._worker.env, self._worker.gateway.model(number))

    def _prober(self, number: int) -> int:
        """The models take turns. The first stands in for one that is not of the kind that was planned for."""
        return number if self.is_capable(number) == self.is_capable(0) else 0

    def admits(self, draft: Draft) -> bool:
        """Whether the draft is worth wording. One that has failed, or that was made before, is recorded."""
        seconds_left()  # This ends the batch if there are none.
        key = draft.finding.key
        if not draft.rejection and (key in self._findings or key in self._worker.history.findings):
            draft.rejection = ("duplicate", "this probe was made before")
        self._findings.add(key)
        if draft.rejection:
            self._add_rejected(draft)
        return not draft.rejection

    def add(self, questions: Iterable[Question]) -> None:
        campaign, model = self.campaign, self._worker.gateway.model(0).name
        for question in questions:
            question.provenance = Provenance(campaign=campaign.id, round=campaign.round, model=model)
            self.result.questions.append(question)

    def stored_wordings(self, question: Question) -> list[str]:
        others = self._worker.history.having("wording") if question.finding.key else []
        return [each.text for each in others if each.finding == question.finding.key]

    def takes_one_more(self) -> bool:
        self._quota -= 1
        return self._quota >= 0

    def settle(self, outcome: Outcome) -> None:
        # Another wording of a sentence may well ask for another part of it, so only the first is taught.
        if self.catalog.kind.documents and outcome.question.origin == "builtin":
            del outcome.wordings[1:]
        self.result.outcomes.append(outcome)
        self._worker.solved += 1

    @contextmanager
    def catching_refusal(self, unit: Unit) -> Iterator[None]:
        """If an endpoint refuses a prompt, that unit alone is rejected. It leaves no trajectory."""
        try:
            yield
        except PromptRefusedError as error:
            subject = unit.subject
            if isinstance(subject, Question):
                self.settle(Outcome(subject.reject("refused", str(error)), [], []))
                return
            unwritten = Draft("model", Finding(key=key_of(self.campaign.id, unit.number)))
            draft = subject if isinstance(subject, Draft) else unwritten
            draft.rejection = ("refused", str(error))
            self._add_rejected(draft)

    @contextmanager
    def solving(self, question: Question) -> Iterator[None]:
        """If the time runs out in this block, the question stays as it was, for the next run."""
        before = dict(vars(question))
        try:
            seconds_left()
            with self.catching_refusal(Unit(question)):
                yield
        except TimeUpError:
            vars(question).update(before)
            raise

    def _add_rejected(self, draft: Draft) -> None:
        campaign = self.campaign
        key = key_of(campaign.id, campaign.batches, draft.finding.key, draft.parent, draft.intent, "rejected")
        self.add([draft.question(key, self.catalog.name, draft.intent)])


def merged(env: Environment, results: list[BatchResult]) -> BatchResult:
    """Join the results of several workers. Where two found the same, the first stands."""
    if len(results) == 1:
        return results[0]
    whole, clusters, findings = BatchResult(), Clusters(env.catalog, env.store), set[str]()
    for result in results:
        questions = [question for question in result.questions if question.finding.key not in findings]
        dropped = {question.id for question in result.questions} - {question.id for question in questions}
        dropped |= {q.id for q in questions if q.status in LEADING and not clusters.admits(q)}
        findings |= {question.finding.key for question in questions}
        whole.questions += questions
        whole.outcomes += [outcome for outcome in result.outcomes if outcome.question.id not in dropped]
        whole.notes += result.notes
        whole.plan += result.plan
        whole.drills += result.drills
        whole.drilled += result.drilled
    return whole
