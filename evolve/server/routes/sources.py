from functools import partial
from importlib.metadata import version

from anyio import open_file
from fastapi import APIRouter, Request
from pydantic import BaseModel

from evolve.server.errors import RefusedError
from evolve.server.routes.fields import RAW_BODY, Body, Text
from evolve.server.service import Served, Service
from evolve.sources.opening import path_of
from evolve.sources.protocol import Survey
from evolve.store.records import SourceRecord
from evolve.workspace.findings import Finding

router = APIRouter(tags=["sources"])


class Offer(BaseModel):
    version: str
    models: list[str]
    upload_bytes: int
    speech: bool
    repoint_in: list[str]


class Source(BaseModel):
    name: str
    tools: int
    models: list[str]
    """Those of its latest campaign."""
    removable: bool
    """It is an upload with no tools or questions, so removing it needs no confirmation."""
    location: str
    """An absolute path, or a URL without its password."""
    upload: bool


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
        lambda: _shown(service, _repoint(service, source, service.policy.checked_location(place.location)))
    )


@router.get("/sources/{source}/findings")
async def list_findings(source: str, service: Served) -> list[Finding]:
    """An analysis from the source's tools and questions. It grows while a campaign runs."""
    return await service.in_turn(lambda: service.findings.of(service.catalogue.record(source).id))


@router.put("/uploads/{filename}", openapi_extra=RAW_BODY)
async def upload(filename: str, request: Request, service: Served, source: str | None = None) -> Source:
    """Make a source of the file that is the body, or repoint `source` at it."""
    service.check_source(source)
    take = None if source is None else partial(_repoint, service, source)
    with service.catalogue.receiving(filename, source) as path:
        async with await open_file(path, "wb") as file:
            async for chunk in request.stream():
                await file.write(chunk)
        return await service.in_turn(lambda: _shown(service, service.catalogue.keep(path, take)))


def _repoint(service: Service, name: str, location: str) -> SourceRecord:
    return service.change_source(name, lambda: service.catalogue.repoint(name, location))


def _shown(service: Service, record: SourceRecord) -> Source:
    catalogue = service.catalogue
    tools = catalogue.tools(record)
    return Source(
        name=record.id,
        tools=tools,
        models=record.models,
        removable=not tools and catalogue.is_unused_upload(record),
        location=record.location,
        upload=catalogue.is_upload(record),
    )
