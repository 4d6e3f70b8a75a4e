"""Opens the store, sources, models and sandbox on first use, and closes them together."""

import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property, partial
from pathlib import Path

from evolve.catalog import Catalog
from evolve.environment import Environment
from evolve.errors import EvolveError, InputError
from evolve.files import home_expanded
from evolve.models import privacy
from evolve.models.gateway import Gateway
from evolve.models.protocol import Model
from evolve.models.providers import ModelSettings, open_model, silence_telemetry
from evolve.prompts import Language, Prompts
from evolve.settings import Config, SandboxKind, SandboxSettings, Settings, load_settings
from evolve.store.records import SourceRecord
from evolve.store.store import Store, store_location
from evolve.tools.runner import Runner
from evolve.workspace.identity import refuse_the_store
from evolve.workspace.opened import OpenSources
from evolve.workspace.registering import register
from sandbox import Limits, Sandbox, SandboxError, open_sandbox
from toolstore import StoreError, ToolStore
from toolstore.embedding import SentenceEmbedder

_embedder = cache(SentenceEmbedder)


@contextmanager
def own_errors() -> Iterator[None]:
    """The sandbox and the tool store stand alone, but a caller should need to catch only `EvolveError`."""
    try:
        yield
    except (SandboxError, StoreError) as error:
        raise EvolveError(str(error)) from error


class Resources:
    """All that a workspace has open, which its parts share."""

    def __init__(self, location: str | Path, private: bool = False, *, quiet: bool = False) -> None:
        """`quiet` is for a worker whose campaign has already said what a hosted model is sent."""
        silence_telemetry()
        self.private = private
        self.location = store_location(location)
        self.turn = threading.RLock()
        """Held by whatever agents may call from several threads."""
        self._open = ExitStack()
        self._may_create = False
        self._quiet, self._notices = quiet, set[str]()
        self.sources = OpenSources(lambda: self.store, self.tools)
        self._sandbox = cache(self._start_sandbox)
        self._model = cache(self._open_model)
        self._tool_store = cache(lambda embedder: ToolStore(self.store.database, _embedder(embedder)))

    @property
    def has_store(self) -> bool:
        return not isinstance(self.location, Path) or os.path.exists(self.location)  # noqa: PTH110 (never raises)

    @cached_property
    def store(self) -> Store:
        if not (self._may_create or self.has_store):
            raise InputError(f"There is no store at {self.location}. Make one with `evolve explore SOURCE`.")
        store = Store(self.location, self._may_create)
        self._open.callback(store.database.close)
        return store

    def records(self, name: str | None = None) -> list[SourceRecord]:
        """The sources in the store, or the one of that name."""
        records = self.store.all(SourceRecord)
        if not records:
            raise InputError("The store has no source yet. Run `evolve explore SOURCE`.")
        if name is not None and name not in (names := [record.id for record in records]):
            raise InputError(f"The store has no source called {name}. It has {', '.join(names)}.")
        return [record for record in records if name in (None, record.id)]

    def screened(self, name: str | None = None) -> list[SourceRecord]:
        """As `records`, for a command that hands out what was learnt without opening the sources."""
        self.sources.screen(records := self.records(name))
        return records

    def record(self, name: str | None) -> SourceRecord:
        first, *others = self.records(name)
        if others:
            raise InputError(
                f"Name one with --source: {', '.join(record.id for record in (first, *others))}."
            )
        return first

    def register(
        self, locations: Sequence[str], config: Config, language: Language | None, sandbox: SandboxKind | None
    ) -> list[tuple[SourceRecord, Settings]]:
        """Sources that may be new to the store, each once. Nothing is saved, and no store is made yet."""
        refuse_the_store(self.location, locations)
        self._may_create = True
        stored = self.store.all(SourceRecord) if self.has_store else []
        return register(self.sources, stored, locations, config, language, sandbox)

    def environment(self, record: SourceRecord, config: Config = None) -> Environment:
        settings = load_settings(config, record.settings)
        source = self.sources.get(record, settings)
        tools = self.tools(record)
        beside = self.sources.documents_beside(record, source)
        catalog = Catalog(record.id, source, record.language, tools.embedder, beside)
        runner = Runner(catalog, tools, partial(self.sandbox, settings))
        return Environment(record, settings, self.store, catalog, runner, self.retriever(record))

    def refuse_to_overwrite(self, out: str | Path) -> None:
        path = home_expanded(out).resolve()
        places = [Path(each).resolve() for each in (self.location, *(r.location for r in self.records()))]
        if any(map(path.is_relative_to, places)) and os.access(path, os.F_OK):
            raise InputError(f"{out} is the store or part of a source, so it is not overwritten.")

    def folder(self, out: str | Path | None, kind: str) -> Path:
        """Where trained weights go: beside the store, unless the user names a place."""
        if out is None and not isinstance(self.location, Path):
            raise InputError(f"The store is on a server, so name a folder for its {kind} with --out.")
        folder = _absolute(str(out or f"{self.location}.{kind}"))
        if self.has_store and any(folder.is_relative_to(r.location) for r in self.store.all(SourceRecord)):
            raise InputError(f"{folder} is part of a source, and sources are never written to.")
        nearest = next(each for each in (folder, *folder.parents) if each.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise InputError(f"Cannot write to the folder {folder}.")
        return folder

    def sandbox(self, settings: Settings) -> Sandbox:
        return self._sandbox(settings.sandbox)

    def tools(self, record: SourceRecord) -> ToolStore:
        return self._tool_store(record.settings.get("embedder") or Prompts(record.language)["words.embedder"])

    def retriever(self, record: SourceRecord) -> ToolStore:
        """A store that was copied without its trained embedder searches with the plain one."""
        trained = record.retriever and Path(record.retriever).is_dir()
        return self._tool_store(record.retriever) if trained else self.tools(record)

    def models(self, names: Sequence[str], settings: Settings) -> list[Model]:
        if "none" in names and len(names) > 1:
            raise InputError("The model `none` cannot be used with others.")
        chosen, own = _settings_of(names, settings), tuple(settings.own_endpoints)
        for name, each in chosen if self.private else []:
            privacy.require_own(name, each, own)
        return [self._model(name, each, own) for name, each in chosen]

    def gateway(self, names: Sequence[str], settings: Settings, seed: int = 0) -> Gateway:
        models = self.models(names, settings)
        for name, each in [] if self._quiet else _settings_of(names, settings):
            if (notice := privacy.notice(name, each, settings.own_endpoints)) and notice not in self._notices:
                self._notices.add(notice)
                print(notice, file=sys.stderr, flush=True)
        sampling = {role: each.model_dump(exclude_none=True) for role, each in settings.sampling.items()}
        return Gateway(models, self.store, sampling, seed)

    def close(self) -> None:
        self.sources.close()
        self._open.close()

    def _start_sandbox(self, settings: SandboxSettings) -> Sandbox:
        sandbox = open_sandbox(settings.kind, Limits(seconds=settings.seconds, memory_mb=settings.memory_mb))
        self._open.callback(sandbox.close)
        return sandbox

    def _open_model(self, name: str, settings: ModelSettings, own_endpoints: tuple[str, ...]) -> Model:
        model = open_model(name, settings, own_endpoints)
        self._open.callback(model.close)
        return model


def _settings_of(names: Sequence[str], settings: Settings) -> list[tuple[str, ModelSettings]]:
    return [(name, settings.models.get(name, ModelSettings())) for name in names if name != "none"]


def _absolute(location: str) -> Path:
    return home_expanded(location).resolve()
