"""Checks what `explore` was given, and runs a campaign on each source."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from datetime import date
from functools import partial
from importlib.resources import files
from itertools import product
from pathlib import Path
from typing import Any, get_args

from evolve import clock
from evolve.cache import cache_folder
from evolve.campaign.batch import set_up
from evolve.campaign.budget import GRACE_SECONDS, TIME_IS_SPENT, Allowance, Spending, at_most, spent, worth
from evolve.campaign.campaign import Campaign, Progress
from evolve.campaign.estimate import Cost, estimate
from evolve.campaign.loop import run
from evolve.curation.retesting import retest
from evolve.errors import InputError
from evolve.explorer.learn import STUDIES
from evolve.files import checked_text
from evolve.models.providers import DEFAULT_MODEL
from evolve.notebook import note_of, read_procedures
from evolve.prompts import Language
from evolve.settings import Config, SandboxKind, Settings
from evolve.store.lock import sole_campaign
from evolve.store.records import CampaignRecord, SourceRecord, key_of
from evolve.training.tuning.running import check_installed
from evolve.workspace.answering import Models, listed
from evolve.workspace.cluster import RayCluster, connected
from evolve.workspace.resources import Resources
from evolve.workspace.rounds import Rounds
from evolve.workspace.training import with_base
from toolstore.private import private_folder, scratch_folder

_DEFAULT_QUESTIONS = 100


@dataclass(frozen=True)
class Order:
    """What one `explore` asks for. Its sources share the allowance."""

    models: list[str]
    allowance: Allowance
    seed: int
    goal: str
    procedures: dict[str, str]
    today: date | None
    train: bool
    cluster: str | None
    progress: Callable[[Progress], None]

    def campaign_id(self, source: SourceRecord) -> str:
        return key_of(source.id, self.models, self.seed, self.goal)


def explore(
    resources: Resources, sources: Sequence[str | Path], *, model: Models, questions: int | None, rounds: int,
    minutes: float | None, tokens: int | None, seed: int, goal: str, procedures: str | Path | None,
    language: Language | None, sandbox: SandboxKind | None, config: Config, train: bool, cluster: str | None,
    today: clock.Day, progress: Callable[[Progress], None],
) -> None:  # fmt: skip
    allowance = _checked(sources, language, questions, tokens, minutes, seed, rounds)
    if train and not isinstance(resources.location, Path):
        raise InputError("--train keeps its models beside the store, so the store must be a file.")
    order = Order(
        models=listed(model) or [DEFAULT_MODEL],
        allowance=allowance,
        seed=seed,
        goal=checked_text(goal, "The goal") if goal.strip() else "",
        today=clock.checked(today),
        procedures=read_procedures(procedures) if procedures else {},
        train=train,
        cluster=cluster,
        progress=progress,
    )
    registered = resources.register([str(each) for each in sources], config, language, sandbox)
    for _, settings in registered:
        resources.models(order.models, settings)  # Bad input is refused before any work, and leaves no store.
        resources.sandbox(settings)
        if train:
            check_installed(with_base(settings, None))
    with (
        connected(cluster, resources.location) if cluster else nullcontext(),
        sole_campaign(resources.location),
        clock.on(order.today),
    ):
        for source, _ in registered:
            source.trained = source.trained if source.models == order.models else ""
            source.models, source.own_server = order.models, bool(os.environ.get("OPENAI_BASE_URL"))
        # The first campaign may already hold values that it borrowed from the others.
        resources.store.save(*(source for source, _ in registered))
        if _study(resources, order, registered):
            _run_campaigns(resources, order, registered)


def estimate_cost(
    resources: Resources, sources: Sequence[str | Path], *, model: Models, questions: int | None,
    tokens: int | None, language: Language | None, config: Config,
) -> dict[str, Any]:  # fmt: skip
    """No model is called, and nothing is saved."""
    allowance, names = (
        _checked(sources, language, questions, tokens, None, 0, 1),
        listed(model) or [DEFAULT_MODEL],
    )
    with ExitStack() as stack:
        if not resources.has_store:
            folder = stack.enter_context(scratch_folder(private_folder(cache_folder())))
            stack.callback((resources := Resources(folder / "empty.db", resources.private)).close)
        registered = resources.register([str(each) for each in sources], config, language, None)
        environments = [resources.environment(source, settings) for source, settings in registered]
        worths = [worth(env.catalog.survey) for env in environments]
        count, total = 0, Cost(0, 0, 0)
        for place, env in enumerate(environments):
            part = allowance.part(worths, place, Allowance(0, 0, 0))
            if models := resources.models(names, env.settings):
                fitting, cost = estimate(env, models, part.questions, part.tokens)
                count, total = count + fitting, total + cost
    return {
        "questions": count,
        "calls": round(total.calls),
        "tokens": int(round(min(total.tokens, allowance.tokens), -2)),
        "shared_tokens": int(round(total.shared, -2)),
    }


def _checked(
    sources: Sequence[str | Path], language: Language | None, questions: int | None, tokens: int | None,
    minutes: float | None, seed: int, rounds: int,
) -> Allowance:  # fmt: skip
    if not sources:
        raise InputError("Name a source: a file, a folder or a database URL.")
    numbers = {"questions": questions, "tokens": tokens, "minutes": minutes, "seed": seed}
    if wrong := [name for name, number in numbers.items() if number is not None and not number >= 0]:
        raise InputError(f"{wrong[0]} must be 0 or more.")
    if rounds < 1:
        raise InputError("rounds must be 1 or more.")
    if language not in (None, *_languages()):
        raise InputError(f"There are prompts in {' and '.join(_languages())}, and none in {language}.")
    limits = [math.inf if limit is None else limit for limit in (questions, tokens, minutes)]
    if min(limits) == math.inf:
        limits[0] = _DEFAULT_QUESTIONS
    return Allowance(limits[0], limits[1], 60 * limits[2], rounds)


def _study(resources: Resources, order: Order, registered: list[tuple[SourceRecord, Settings]]) -> bool:
    """Learn the knowledge of all sources first, so that every probe of every campaign obeys it.

    The models get half of the time that is left. It gives False if the whole of it was not enough.
    """
    campaigns = [order.campaign_id(source) for source, _ in registered]
    gateways = [resources.gateway(order.models, settings, order.seed) for _, settings in registered]
    for gateway, (source, settings) in zip(gateways, registered, strict=True):
        set_up(resources.environment(source, settings), gateway)
        gateway.payer, gateway.resumes = order.campaign_id(source), True
    worths = [worth(resources.sources.get(source, settings).survey()) for source, settings in registered]
    before = spent(resources.store, campaigns)
    together = CampaignRecord(id="", source="", models=order.models, seed=order.seed, seconds=before.seconds)
    spending, is_done = Spending(order.allowance, together, int(before.tokens)), False
    spending.calls.deadline -= spending.calls.seconds_left / 2 if order.allowance.seconds < math.inf else 0
    with at_most(spending.seconds_left + GRACE_SECONDS):
        for study, (gateway, (source, settings)) in product(STUDIES, zip(gateways, registered, strict=True)):
            gateway.budget = spending.calls
            if news := list(study(resources.environment(source, settings), gateway)):
                order.progress(Progress(source.id, 0.0, gateway.budget.spent, news))
        for source, settings in registered:
            if retested := retest(resources.environment(source, settings)):
                order.progress(Progress(source.id, 0.0, 0, [retested]))
        is_done = True
    for (source, _), its_worth in zip(registered, worths, strict=True):
        record = _record(resources, order, source)
        record.seconds += (spending.seconds - before.seconds) * its_worth / sum(worths)
        resources.store.save(record)
        if not is_done:
            order.progress(Progress(source.id, 1.0, spending.calls.spent, [f"stopped: {TIME_IS_SPENT}"]))
    return is_done


def _record(resources: Resources, order: Order, source: SourceRecord) -> CampaignRecord:
    key = order.campaign_id(source)
    return resources.store.get(CampaignRecord, key) or CampaignRecord(
        id=key, source=source.id, models=order.models, seed=order.seed, goal=order.goal
    )


def _run_campaigns(
    resources: Resources, order: Order, registered: list[tuple[SourceRecord, Settings]]
) -> None:
    worths = [worth(resources.sources.get(source, settings).survey()) for source, settings in registered]
    for place, (source, settings) in enumerate(registered):
        env, record = resources.environment(source, settings), _record(resources, order, source)
        record.today = str(order.today or record.today or clock.today())
        notes = [
            note_of(source.id, "procedure", text, "user", title) for title, text in order.procedures.items()
        ]
        env.store.save(record, *notes)
        others = spent(
            resources.store, (order.campaign_id(each) for each, _ in registered if each is not source)
        )
        gateway = resources.gateway(order.models, settings, order.seed)
        rounds = Rounds(resources, env, gateway, record) if order.train else None
        set_up(env, gateway)  # The campaign's clock starts after this.
        ray = RayCluster(resources, env, gateway) if order.cluster else None
        campaign = Campaign(
            env, gateway, record, order.allowance.part(worths, place, others), order.progress, ray
        )
        if rounds:
            campaign.train = partial(rounds.update, tell=campaign.tell)
        with clock.on(record.today):
            run(campaign)


def _languages() -> list[str]:
    return [language for language in get_args(Language) if (files("evolve.prompts") / language).is_dir()]
