"""Opens the sources that `explore` or `serve` was given, and gives each its record and settings."""

from collections.abc import Sequence
from contextlib import ExitStack

from evolve.errors import InputError
from evolve.prompts import Language
from evolve.settings import Config, SandboxKind, Settings, load_settings, to_remember
from evolve.sources import hidden_names
from evolve.sources.database import DatabaseSource
from evolve.sources.text.source import TextSource
from evolve.store.records import SourceRecord
from evolve.workspace.hiding import hidden_in, named_in
from evolve.workspace.identity import record_at, record_for
from evolve.workspace.opened import OpenSources


def register(
    sources: OpenSources, stored: Sequence[SourceRecord], addresses: Sequence[str], config: Config,
    language: Language | None, sandbox: SandboxKind | None,
) -> list[tuple[SourceRecord, Settings]]:  # fmt: skip
    """Each source once, however many of its addresses are given. Nothing is saved."""
    records, known = {record.id: record for record in stored}, {record.id for record in stored}
    registered, joinable, prose, to_hide = {}, set(), set(), list[str]()
    for address in addresses:
        with ExitStack() as unless_kept:
            # Its stored settings say how to read it, but which source it is may show only once it is open.
            earlier = record_at(address, records.values())
            first = load_settings(config, earlier.settings if earlier else {})
            opened = sources.open(address, first, stem := earlier.file_stem if earlier else "")
            unless_kept.callback(opened.source.close)
            record = record_for(opened.source, records.values(), sources.server_of)
            if language and language != record.language and record.id in known:
                raise InputError(
                    f"{record.id} was explored in {record.language}. Use another store for {language}."
                )
            record.language = language or record.language
            settings = load_settings(config, record.settings)
            if (settings.way_of_reading, record.file_stem) != (first.way_of_reading, stem):
                opened.source.close()
                opened = sources.open(address, settings, record.file_stem)
                unless_kept.callback(opened.source.close)
            hidden = hidden_in(
                opened.source, opened.sensitive, record, settings, records.values(), record.id not in known
            )
            opened.hide(hidden.names(settings.shown_columns))
            opened.source.survey()
            to_hide += settings.hidden_columns
            settings = _with_choices(settings, hidden.own, sandbox)
            record.settings = to_remember(settings)
            sources.keep(record, settings, opened)
            unless_kept.pop_all()
        if isinstance(opened.source, DatabaseSource):
            joinable.add(record.id)
        elif isinstance(opened.source, TextSource) and opened.source.prose():
            prose.add(record.id)
        records[record.id], registered[record.id] = record, (record, settings)
    hidden_names.require_matched(to_hide, named_in(*records.values()))
    together = [record for record, _ in registered.values() if record.id in joinable | prose]
    for record in (each for each in together if each.id in joinable):
        others = [other.location for other in together if other is not record]
        record.companions = list(dict.fromkeys([*record.companions, *others]))
    return list(registered.values())


def _with_choices(settings: Settings, hidden: list[str], sandbox: SandboxKind | None) -> Settings:
    # Several sources may share one list, and each keeps the names that are its own.
    chosen: dict[str, object] = {"hidden_columns": hidden} if settings.hidden_columns or hidden else {}
    if sandbox:
        chosen["sandbox"] = {**settings.sandbox.model_dump(), "kind": sandbox}
    return load_settings(chosen, settings.model_dump(exclude_unset=True))
