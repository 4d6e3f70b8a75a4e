"""Opens the store, sources, models and sandbox on first use, and closes them together."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache, cached_property, partial
from pathlib import Path

from evolve.errors import InputError
from evolve.models.gateway import Gateway
from evolve.models.protocol import Model
from evolve.models.providers import ModelSettings, open_model, silence_telemetry
from evolve.prompts import Language, Prompts
from evolve.settings import Config, SandboxKind, Settings, load_settings
from evolve.sources.opening import open_source
from evolve.sources.protocol import Source
from evolve.store.records import SourceRecord
from evolve.store.store import Store
from evolve.workbench import Workbench
from sandbox import Limits, Sandbox, open_sandbox
from toolstore import ToolStore
from toolstore.embedding import SentenceEmbedder

_embedder = cache(SentenceEmbedder)


class Resources:
    def __init__(self, location: str | Path) -> None:
        silence_telemetry()
        self.location = location if "://" in str(location) else Path(location).expanduser()
        self._open = ExitStack()
        self._may_create = False
        self._sources: dict[str, Source] = {}
        self._sandbox = cache(self._start_sandbox)
        self._model = cache(self._open_model)
        self._tool_store = cache(lambda embedder: ToolStore(self.store.database, _embedder(embedder)))

    @cached_property
    def store(self) -> Store:
        if isinstance(self.location, Path) and not (self._may_create or self.location.exists()):
            raise InputError(f"There is no store at {self.location}. Make one with `evolve explore SOURCE`.")
        store = Store(self.location)
        self._open.callback(store.database.close)
        return store

    def records(self, name: str | None = None) -> list[SourceRecord]:
        """The sources in the store, or the one of that name."""
        records = self.store.all(SourceRecord)
        if not records:
            raise InputError("The store has no source yet. Run `evolve explore SOURCE`.")
        if name and name not in (names := [record.id for record in records]):
            raise InputError(f"The store has no source called {name}. It has {', '.join(names)}.")
        return [record for record in records if name in (None, record.id)]

    def record(self, name: str | None) -> SourceRecord:
        first, *others = self.records(name)
        if others:
            raise InputError(
                f"Name one with --source: {', '.join(record.id for record in (first, *others))}."
            )
        return first

    def register(self, location: str, config: Config, language: Language | None) -> Workbench:
        """The workbench of a source that may be new to the store. Its record is not saved."""
        reading = load_settings(config).reading
        source = open_source(location, reading or None)
        self._open.callback(source.close)
        source.survey()
        if isinstance(self.location, Path) and self.location.resolve() == Path(source.location):
            raise InputError("The store cannot be the source itself: sources are never written to.")
        self._may_create = True
        record = self._record_for(source)
        if language and language != record.language and self.store.get(SourceRecord, record.id):
            raise InputError(
                f"{record.id} was explored in {record.language}. Use another store for {language}."
            )
        record.language = language or record.language
        settings = load_settings(config, record.settings)
        record.settings = settings.model_dump(exclude_defaults=True)
        self._sources.pop(record.id, None)
        if settings.reading == reading:
            self._sources[record.id] = source
        return self.bench(record)

    def bench(self, record: SourceRecord, config: Config = None) -> Workbench:
        settings = load_settings(config, record.settings)
        if record.id not in self._sources:
            self._sources[record.id] = source = open_source(record.location, settings.reading or None)
            self._open.callback(source.close)
        limits = Limits(seconds=settings.sandbox.seconds, memory_mb=settings.sandbox.memory_mb)
        sandbox = partial(self._sandbox, settings.sandbox.kind, limits)
        return Workbench(record, self._sources[record.id], settings, self.store, self.tools(record), sandbox)

    def tools(self, record: SourceRecord) -> ToolStore:
        return self._tool_store(record.settings.get("embedder") or Prompts(record.language)["words.embedder"])

    def models(self, names: Sequence[str], settings: Settings) -> list[Model]:
        if "none" in names and len(names) > 1:
            raise InputError("The model `none` cannot be used with others.")
        return [
            self._model(name, settings.models.get(name, ModelSettings())) for name in names if name != "none"
        ]

    def gateway(self, names: Sequence[str], settings: Settings, seed: int = 0) -> Gateway:
        sampling = {role: each.model_dump(exclude_none=True) for role, each in settings.sampling.items()}
        return Gateway(self.models(names, settings), self.store, sampling, seed)

    def close(self) -> None:
        self._open.close()

    def _record_for(self, source: Source) -> SourceRecord:
        records = {record.id: record for record in self.store.all(SourceRecord)}
        if known := next((record for record in records.values() if record.location == source.location), None):
            return known
        namesake = records.get(source.name)
        if namesake and "://" not in namesake.location and not Path(namesake.location).exists():
            return namesake.model_copy(update={"location": source.location})  # It was moved.
        names = (source.name, *(f"{source.name}_{number}" for number in range(2, len(records) + 2)))
        name = next(name for name in names if name not in records)
        return SourceRecord(id=name, source=name, location=source.location)

    def _start_sandbox(self, kind: SandboxKind, limits: Limits) -> Sandbox:
        sandbox = open_sandbox(kind, limits)
        self._open.callback(sandbox.close)
        return sandbox

    def _open_model(self, name: str, settings: ModelSettings) -> Model:
        model = open_model(name, settings)
        self._open.callback(model.close)
        return model
