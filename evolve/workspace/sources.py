"""Lists a store's sources, points one at a new place, and removes one."""

import builtins
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from typing import Any

from pydantic import BaseModel

from evolve.curation.retesting import retest_all
from evolve.errors import InputError
from evolve.explorer.learn import STUDIES
from evolve.knowledge.withdrawing import forget_document
from evolve.settings import load_settings
from evolve.sources.copies import forget_copies
from evolve.sources.opening import path_of
from evolve.sources.protocol import Survey
from evolve.store.lock import sole_campaign
from evolve.store.records import CampaignRecord, Note, Question, SourceRecord
from evolve.workspace.hiding import named_in
from evolve.workspace.identity import move, refuse_the_store, same_database
from evolve.workspace.mending import read_otherwise
from evolve.workspace.opened import UnavailableError
from evolve.workspace.resources import Resources, own_errors
from toolstore import Tool


class SourceSummary(BaseModel):
    """One source of a store, as `evolve sources` shows it."""

    name: str
    location: str
    """An absolute path, or a URL without its password."""
    missing: bool
    """Nothing is at its path. A server or a site is not asked, and never counts as missing."""
    tools: int
    questions: int
    hidden_columns: list[str]
    """Each column that was hidden when it was last opened, for whatever reason."""


class Sources:
    """What `workspace.sources` offers. None of it writes to a source."""

    def __init__(self, resources: Resources, changed: Callable[[], None]) -> None:
        self._resources = resources
        self._changed = changed

    @own_errors()
    def list(self) -> builtins.list[SourceSummary]:
        return [self._summary(record) for record in self._resources.store.all(SourceRecord)]

    @own_errors()
    def repoint(self, name: str, location: str | os.PathLike[str]) -> SourceSummary:
        """Read a source from another place. What was learnt is kept, and what was hidden stays hidden."""
        resources, address = self._resources, os.fspath(location)
        refuse_the_store(resources.location, [address])
        with self._between_campaigns(name), resources.turn, ExitStack() as unless_kept:
            records = {record.id: record for record in resources.records()}
            record, settings = records[name], load_settings(records[name].settings)
            opened = resources.sources.open(address, settings, record.stem)
            unless_kept.callback(opened.source.close)
            place, others = opened.location, [each for each in records.values() if each is not record]
            if taken := same_database(opened.source, others, resources.sources.server_of):
                raise InputError(f"{place} is already the source {taken.id}. Remove one of the two first.")
            move(record, place, records.values())
            opened.hide(resources.sources.hidden_in(opened, record, settings).names(settings.shown_columns))
            if _fits_none(opened.source.survey(), resources.tools(record).all(name)):
                raise InputError(
                    f"{place} has none of the tables that the tools of {name} read. "
                    "To add it as a new source, run `evolve explore` on it."
                )
            resources.store.save(*records.values())
            resources.sources.keep(record, settings, opened)
            unless_kept.pop_all()
        self._changed()
        return self._summary(record)

    @own_errors()
    def read_sheet(self, name: str, sheet: str, settings: dict[str, Any]) -> None:
        """Read one sheet of a workbook with these settings in place of its earlier ones."""
        with self._between_campaigns(name), self._resources.turn:
            read_otherwise(self._resources, self._resources.record(name), sheet, settings)
        self.study(name)

    @own_errors()
    def study(self, name: str) -> None:
        """Learn what needs no model, such as views for traps, and test again what rests on it."""
        resources = self._resources
        for study in STUDIES:
            env = resources.environment(resources.record(name))
            list(study(env, resources.gateway(["none"], env.settings)))
        retest_all(resources.store, resources.tools, resources.environment)
        self._changed()

    @own_errors()
    def remove(self, name: str) -> SourceSummary:
        """Delete all that the store and the cache hold of a source, and say what that was."""
        resources, store = self._resources, self._resources.store
        with self._between_campaigns(name), resources.turn:
            with store.transaction():
                record = resources.record(name)
                summary, tools = self._summary(record), resources.tools(record)
                for note in (each for each in store.all(Note) if each.holder == name):
                    forget_document(store, tools, note)
                tools.remove_source(name)
                tools.forget_embedder(record.retriever)
                store.remove_source(record)
            resources.sources.forget(name)
            self._changed()
            forget_copies(record.location)
            with suppress(UnavailableError):  # The next campaign or export does it.
                retest_all(store, resources.tools, resources.environment)
            store.scrub()
        return summary

    def _between_campaigns(self, name: str) -> AbstractContextManager[None]:
        """A running campaign would write its source back. One that was never explored is not in it."""
        resources = self._resources
        record = resources.record(name)
        if record.companions or resources.store.count(CampaignRecord, name):
            return sole_campaign(resources.location)
        return nullcontext()

    def _summary(self, record: SourceRecord) -> SourceSummary:
        path = path_of(record.location)
        return SourceSummary(
            name=record.id,
            location=record.location,
            missing=path is not None and not os.path.exists(path),  # noqa: PTH110 (never raises)
            tools=len(self._resources.tools(record).all(record.id)),
            questions=self._resources.store.count(Question, record.id),
            hidden_columns=named_in(record) if record.hidden is None else record.hidden,
        )


def _fits_none(survey: Survey, tools: list[Tool]) -> bool:
    read = {name for tool in tools for name in tool.reads}
    present = [*(table.name for table in survey.tables), *(function.name for function in survey.functions)]
    return bool(read) and not survey.documents and read.isdisjoint(present)
