from functools import partial
from importlib.metadata import version
from typing import get_args

from anyio import open_file
from fastapi import APIRouter, Request
from pydantic import BaseModel

from evolve.analysis.findings import Finding, Summary
from evolve.knowledge.applying import holding
from evolve.knowledge.proposals import open_proposals
from evolve.server.errors import RefusedError
from evolve.server.routes.fields import RAW_BODY, Body, Text
from evolve.server.service import Served, Service
from evolve.settings import load_settings
from evolve.sources.opening import path_of
from evolve.sources.protocol import Survey
from evolve.sources.sheets.settings import SheetReading
from evolve.store.records import Note, SourceRecord, key_of
from evolve.training.export import ExportFormat
from evolve.workspace.mending import HowRead, how_read

router = APIRouter(tags=["sources"])


class Offer(BaseModel):
    version: str
    models: list[str]
    upload_bytes: int
    speech: bool
    formats: list[str]
    """Of exports."""
    repoint_in: list[str]


class Source(BaseModel):
    name: str
    tools: int
    models: list[str]
    """Those of its latest campaign."""
    removable: bool
    """It is an upload that was neither explored nor taught, so removing it needs no confirmation."""
    location: str
    """An absolute path, or a URL without its password."""
    upload: bool
    proposals: int
    """How many wait for the owner."""
    revision: str
    """It changes with the source's place, its reading and the notes that it obeys."""


class Place(Body):
    location: Text


@router.get("/server")
async def show_server(service: Served) -> Offer:
    """What this server allows. The first model is the default."""
    policy = service.policy
    return Offer(
        version=version("evolve-tools"),
        models=policy.allowed_models,
        upload_bytes=policy.upload_bytes if service.catalogue.takes_uploads else 0,
        speech=bool(policy.speech),
        formats=list(get_args(ExportFormat)),
        repoint_in=[str(path_of(str(folder))) for folder in policy.repoint_in],
    )


@router.get("/sources")
def list_sources(service: Served) -> list[Source]:
    return [_shown(service, record) for record in service.catalogue.records()]


@router.get("/sources/{source}")
async def show_source(source: str, service: Served) -> Survey:
    """How the source is read."""
    return await service.in_turn(
        lambda: service.resources.environment(service.catalogue.record(source)).catalog.survey
    )


@router.delete("/sources/{source}", status_code=204)
async def remove_source(source: str, service: Served, confirm: bool = False) -> None:
    """Remove a source with its tools, questions and campaigns. Of files, only an upload is deleted."""

    def remove() -> None:
        service.catalogue.remove(source)
        service.jobs.forget(source)

    def remove_if_meant() -> None:
        record = service.catalogue.record(source)
        if not confirm and (
            service.jobs.is_active_on(source) or not service.catalogue.is_unused_upload(record)
        ):
            raise RefusedError(409, "All that was learnt of this source would be lost. Add `?confirm=true`.")
        service.change_source(source, remove)

    await service.in_turn(remove_if_meant)


@router.post("/sources/{source}/repoint")
async def repoint_source(source: str, place: Place, service: Served) -> Source:
    """Read a source from another place that the server allows. What was learnt is kept."""
    service.check_source(source)
    return await service.in_turn(
        lambda: _studied(service, _repoint(service, source, service.policy.checked_location(place.location)))
    )


@router.get("/sources/{source}/findings")
async def list_findings(source: str, service: Served) -> list[Finding]:
    """An analysis from the source's tools and questions. It grows while a campaign runs."""
    return await service.in_turn(lambda: service.findings(source).all())


@router.get("/sources/{source}/summary")
async def show_summary(source: str, service: Served) -> Summary:
    """A few sentences on what matters, if a capable model has analysed the source."""
    return await service.in_turn(lambda: service.findings(source).summary())


@router.get("/sources/{source}/reading")
async def show_reading(source: str, service: Served) -> HowRead:
    """What was guessed in reading the source, and which settings would change each guess."""
    return await service.in_turn(
        lambda: how_read(service.resources.environment(service.catalogue.record(source)))
    )


@router.put("/sources/{source}/reading/{sheet:path}")
async def read_sheet(source: str, sheet: str, reading: SheetReading, service: Served) -> Source:
    """Replace the settings of one sheet of a workbook. If it cannot be read so, nothing changes."""
    service.check_source(source)
    if load_settings(service.policy.config).reading:
        raise RefusedError(
            409, "This server's own settings say how files are read, so they cannot be changed here."
        )
    chosen = reading.model_dump(exclude_unset=True, exclude_none=True)

    def read() -> Source:
        service.change_source(source, lambda: service.workspace.sources.read_sheet(source, sheet, chosen))
        return _shown(service, service.catalogue.record(source))

    return await service.in_turn(read)


@router.put("/uploads/{filename}", openapi_extra=RAW_BODY)
async def upload(filename: str, request: Request, service: Served, source: str | None = None) -> Source:
    """Make a source of the file that is the body, or repoint `source` at it."""
    service.check_source(source)
    take = None if source is None else partial(_repoint, service, source)
    with service.catalogue.receiving(filename, source) as path:
        async with await open_file(path, "wb") as file:
            async for chunk in request.stream():
                await file.write(chunk)
        return await service.in_turn(lambda: _studied(service, service.catalogue.keep(path, take)))


def _repoint(service: Service, name: str, location: str) -> SourceRecord:
    return service.change_source(name, lambda: service.catalogue.repoint(name, location))


def _studied(service: Service, record: SourceRecord) -> Source:
    """New data may hold new traps, which the very next answer must not fall into."""
    service.workspace.sources.study(record.id)
    return _shown(service, record)


def _shown(service: Service, record: SourceRecord) -> Source:
    catalogue = service.catalogue
    tools, store = catalogue.tools(record), service.resources.store
    forms = [note.form for note in holding(store, record.id)]
    return Source(
        name=record.id,
        tools=tools,
        models=record.models,
        removable=not tools and catalogue.is_unused_upload(record),
        location=record.location,
        upload=catalogue.is_upload(record),
        proposals=len(open_proposals(store.each(Note, record.id))),
        revision=key_of(record.location, record.settings.get("reading") or {}, forms),
    )
