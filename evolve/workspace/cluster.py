"""Spreads a batch's units over Ray's workers. Ray places the tasks, and repeats those whose node dies."""

import logging
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from evolve import clock
from evolve.campaign.batch import BatchResult, Worker, set_up
from evolve.campaign.budget import share
from evolve.campaign.loop import work
from evolve.environment import Environment
from evolve.errors import EvolveError, InputError
from evolve.explorer.plan import Unit
from evolve.models.dispatch import Budget
from evolve.models.gateway import Gateway
from evolve.settings import Settings
from evolve.store.records import CampaignRecord, Note
from evolve.workspace.answering import campaign_models
from evolve.workspace.resources import Resources, own_errors
from toolstore.private import scratch_folder

LOCAL = "local"
_TRIES = 5
_PATIENCE_SECONDS = 300
# A call reserves a few thousand, so a smaller share would buy next to nothing.
_SMALLEST_SHARE_OF_TOKENS = 50_000


@dataclass(frozen=True)
class Setting:
    """What a worker needs. Keys and a source's password come from its own environment."""

    store: str | Path = field(repr=False)
    source: str
    settings: Settings = field(repr=False)
    private: bool
    notes: object = None
    """It changes with the store's notes, so that a worker from an earlier run opens its source anew."""


@contextmanager
def connected(address: str, store: str | Path) -> Iterator[None]:
    if address != LOCAL and isinstance(store, Path):
        raise InputError("A cluster needs a store that its workers can reach: a postgresql:// URL.")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == LOCAL:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # On any system, this keeps Ray to loopback.
    try:
        import ray
    except ImportError:
        raise InputError("A cluster needs Ray: pip install 'evolve-tools[cluster]'.") from None
    with ExitStack() as stack:
        own: dict[str, Any] = {}
        if address == LOCAL:
            # Ray's logs and spilled results may quote the data, and it opens its folder to everyone. So that
            # goes inside a private one, with a short name, as the paths of its sockets must be short.
            (parent := Path(os.environ.get("RAY_TMPDIR", "/tmp"))).mkdir(parents=True, exist_ok=True)
            own["_temp_dir"] = str(stack.enter_context(scratch_folder(parent)) / "r")
        # Even with statistics off, Ray's API server would ask cloud providers' metadata addresses.
        node = import_module("ray._private.node").Node
        start_api_server, node.start_api_server = node.start_api_server, lambda *_, **__: None
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise EvolveError(f"Cannot join the cluster {address}: {_cause(error)}") from None
        finally:
            node.start_api_server = start_api_server
        try:
            yield
        finally:
            ray.shutdown()


class RayCluster:
    """Gives each of Ray's cores a share of a batch's units, quota and tokens."""

    def __init__(self, resources: Resources, env: Environment, gateway: Gateway) -> None:
        import ray

        store = resources.location.resolve() if isinstance(resources.location, Path) else resources.location
        self._setting = Setting(store, env.name, env.settings, resources.private, env.store.revision(Note))
        self._store, self._gateway = env.store, gateway
        self._task = ray.remote(num_cpus=1, max_retries=_TRIES)(_work)

    @property
    def size(self) -> int:
        return max(1, _cores())

    def work(self, campaign: CampaignRecord, units: Iterable[Unit], quota: int) -> list[BatchResult]:
        import ray

        budget, listed = self._gateway.budget, list(units)
        left = budget.tokens - budget.spent
        count = max(1, int(min(self.size, len(listed), quota, left / _SMALLEST_SHARE_OF_TOKENS)))
        ends = time.time() + budget.deadline - time.monotonic()
        tasks = [
            self._task.remote(
                self._setting, campaign, listed[place::count], share(quota, place, count), left / count, ends
            )
            for place in range(count)
        ]
        try:
            self._await(tasks)
            results: list[tuple[BatchResult, Budget, float] | EvolveError] = ray.get(tasks)
        except (ray.exceptions.RayError, ConnectionError) as error:
            raise EvolveError(f"The cluster failed: {_cause(error)} The same command resumes.") from None
        finally:
            budget.spent = sum(self._store.tokens(campaign.id).values())
        batches = []
        for result in results:
            if isinstance(result, EvolveError):
                raise type(result)(f"On a worker: {result}")
            batches.append(result[0])
            budget.refused += result[1].refused
            budget.declined += result[1].declined
            budget.overflowed += result[1].overflowed
        budget.extend(max(result[2] for result in results if not isinstance(result, EvolveError)))
        return batches

    def _await(self, tasks: list[Any]) -> None:
        """Ray would wait for ever for a worker."""
        import ray

        seen = time.monotonic()
        while tasks := ray.wait(tasks, num_returns=len(tasks), timeout=2)[1]:
            self._gateway.on_reply()
            seen = time.monotonic() if _cores() else seen
            if time.monotonic() - seen > _PATIENCE_SECONDS:
                raise EvolveError("The cluster has no worker. Start one, and run the same command to resume.")


def _cause(error: Exception) -> str:
    """Ray puts a traceback before it."""
    return str(error).strip().rpartition("\n")[2]


def _cores() -> int:
    import ray

    return int(ray.cluster_resources().get("CPU", 0))


class _Process:
    """A worker process keeps its sandbox, source and model from task to task."""

    def __init__(self) -> None:
        self._open = ExitStack()
        self._held: tuple[object, Worker] | None = None

    def worker(self, setting: Setting, campaign: CampaignRecord) -> Worker:
        key = (setting, campaign.id, campaign.round)
        if self._held is None or self._held[0] != key:
            self._open.close()
            resources = Resources(setting.store, setting.private, quiet=True)
            self._open.callback(resources.close)
            env = resources.environment(resources.record(setting.source), setting.settings)
            # This refuses to turn to the vendor on a node that lacks the address of the user's own server.
            gateway = resources.gateway(campaign_models(env, needed=True), env.settings, campaign.seed)
            gateway.payer, gateway.resumes = campaign.id, True
            set_up(env, gateway)
            self._held = key, Worker(env, gateway)
        self._held[1].catch_up()
        return self._held[1]


_process = _Process()


def _work(
    setting: Setting, campaign: CampaignRecord, units: list[Unit], quota: int, tokens: float, ends: float
) -> tuple[BatchResult, Budget, float] | EvolveError:
    """The result, what it spent, and the seconds of set-up. An error is returned, since Ray would wrap it."""
    try:
        with own_errors(), clock.on(campaign.today or None):
            began = time.monotonic()
            worker = _process.worker(setting, campaign)
            setting_up = time.monotonic() - began
            deadline = time.monotonic() + ends - time.time() + setting_up
            budget = worker.gateway.budget = Budget(tokens, deadline, counts_cached=True)
            result = work(worker, campaign, units, quota)
    except EvolveError as error:
        return error
    return result, budget, setting_up
