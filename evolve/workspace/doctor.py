"""Finds what is missing on this machine."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from evolve.errors import EvolveError
from evolve.models.checkup import check_model
from evolve.models.protocol import Model
from evolve.models.providers import DEFAULT_MODEL
from evolve.settings import Config, Settings, load_settings
from evolve.workspace.resources import Resources
from sandbox import SandboxError, open_sandbox
from toolstore import StoreError
from toolstore.embedding import DEFAULT_EMBEDDER, SentenceEmbedder


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str


def checks(store: str, models: Sequence[str], config: Config, private: bool = False) -> Iterator[Check]:
    settings = load_settings(config)
    with closing(Resources(store, private)) as resources:
        tests: dict[str, Callable[[], str]] = {
            "sandbox": partial(_sandbox, settings),
            "store": partial(_store, resources),
            "embedder": partial(_embedder, settings.embedder or DEFAULT_EMBEDDER),
            **{
                model.name: partial(_model, model)
                for model in resources.models(models or [DEFAULT_MODEL], settings)
            },
        }
        for name, test in tests.items():
            try:
                yield Check(name, True, test())
            except (EvolveError, SandboxError, StoreError) as error:
                yield Check(name, False, str(error))


def _sandbox(settings: Settings) -> str:
    with closing(open_sandbox(settings.sandbox.kind)) as sandbox:
        outcome = sandbox.run("def ping(data): return data.ping()", "ping", {}, lambda *_: "pong")
    if outcome.value != "pong":
        raise SandboxError(f"{sandbox.name} starts, but cannot run code: {outcome.error}")
    return sandbox.name


def _store(resources: Resources) -> str:
    if not resources.has_store:
        return "none yet"
    envs = [resources.environment(record) for record in resources.records()]
    stale = [tool.name for env in envs for tool in env.tools.all(env.name) if env.catalog.missing(tool)]
    warning = f"; {len(stale)} tools are stale, such as {stale[0]}" if stale else ""
    return f"it reads {', '.join(env.name for env in envs)}{warning}"


def _embedder(name: str) -> str:
    return f"{name}, {SentenceEmbedder(name).embed(['check']).shape[1]} dimensions"


def _model(model: Model) -> str:
    checkup = check_model(model)
    verdict = f"{checkup.right} of {checkup.total} tasks right in {checkup.seconds:.0f} s"
    if not checkup.passed:
        raise EvolveError(
            f"{verdict}, and a sound model gets {checkup.needed}: it is too weak, or its engine is damaged."
        )
    return verdict
