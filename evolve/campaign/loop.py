"""The campaign's loop: learn, explore, evolve, word, filter, solve, vote and keep."""

from collections.abc import Iterable

from evolve.campaign.batch import Batch, BatchResult, Worker
from evolve.campaign.budget import GRACE_SECONDS, at_most
from evolve.campaign.campaign import Campaign
from evolve.explorer.agent import Assignment, Evolving
from evolve.explorer.draft import Draft
from evolve.explorer.drills import Drilling, keep_drills
from evolve.explorer.evolve import evolve
from evolve.explorer.learn import learn
from evolve.explorer.plan import Unit
from evolve.explorer.topics import Topic
from evolve.explorer.word import word
from evolve.models.tasks import Task, together
from evolve.solver.keep import keep
from evolve.solver.vote import vote
from evolve.store.records import CampaignRecord, Question


def run(campaign: Campaign) -> None:
    """Learn what needs no model. Then work in batches, which commit whole, until a budget is spent."""
    with campaign.running():
        campaign.follow(learn(campaign.env, campaign.probes))
        for worker, units, quota in campaign.batches():
            result = campaign.on_cluster(units, quota) or work(worker, campaign.record, units, quota)
            with campaign.committing(worker, result):
                keep(campaign.env.store, worker.maker, worker.matcher, result.outcomes)
                keep_drills(worker.maker, result.drills)


def work(worker: Worker, campaign: CampaignRecord, units: Iterable[Unit], quota: int) -> BatchResult:
    """Do a batch's units, here or on a cluster's worker. Nothing is written but the cache of calls."""
    batch = Batch(worker, campaign, quota)
    with at_most(worker.gateway.budget.seconds_left + GRACE_SECONDS), worker.env.runner.remembering():
        worker.gateway.run_each(_do(batch, unit) for unit in units)
    return batch.result


def _do(batch: Batch, unit: Unit) -> Task[None]:
    drafts: list[Draft] = []
    with batch.catching_refusal(unit):
        match unit.subject:
            case Assignment() as assignment:
                drafts = yield from batch.assign(assignment, unit.number)
                batch.embed_ahead(drafts)
            case Drilling() as drilling:
                yield from batch.drill(drilling, unit.number)
            case Topic() as topic:
                drafts = [(yield from batch.explorer(unit.number).explore(topic, batch.campaign.goal))]
            case Evolving(parent, operation):
                drafts = [(yield from evolve(batch.explorer(unit.number), parent, operation))]
            case Draft() as draft:
                drafts = [draft]
            case Question() as question:
                yield from _solve(batch, question, batch.stored_wordings(question))
    yield from together(_ask(batch, draft, number) for number, draft in enumerate(drafts, unit.number))


def _ask(batch: Batch, draft: Draft, number: int) -> Task[None]:
    if batch.admits(draft):
        with batch.catching_refusal(Unit(draft, number)):
            wordings = yield from word(batch.catalog, draft, number)
            question = yield from batch.filters.filter(draft, wordings, batch.is_capable(number))
            batch.add(wordings)
            if question:
                yield from _solve(
                    batch, question, [each.text for each in wordings if each.status == "wording"]
                )


def _solve(batch: Batch, question: Question, wordings: list[str]) -> Task[None]:
    if batch.takes_one_more():
        with batch.solving(question):
            solution = yield from batch.solver.solve(question)
            batch.settle((yield from vote(batch.solver, question, solution, wordings)))
