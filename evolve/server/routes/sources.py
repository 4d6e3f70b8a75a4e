from importlib.metadata import version

from anyio import open_file
from fastapi import APIRouter, Request
from pydantic import BaseModel

from evolve.server.errors import RefusedError
from evolve.server.routes.fields import RAW_BODY
from evolve.server.service import Served, Service
from evolve.sources.protocol import Survey
from evolve.store.records import SourceRecord
from evolve.workspace.findings import Finding

router = APIRouter(tags=["sources"])


class Offer(BaseModel):
    version: str
    models: list[str]
    upload_bytes: int
    speech: bool


class Source(BaseModel):
    name: str
    tools: int
    models: list[str]
    """Those of its latest campaign."""
    removable: bool


@router.get("/server")
async def show_server(service: Served) -> Offer:
    """What this server allows. The first model is the default."""
    policy = service.policy
    return Offer(
        version=version("evolve-tools"),
        models=policy.allowed_models,
        upload_bytes=policy.upload_bytes if service.catalogue.takes_uploads else 0,
        speech=bool(policy.speech),
    )


@router.get("/sources")
def list_sources(service: Served) -> list[Source]:
    return [_shown(service, record) for record in service.catalogue.records()]


@router.get("/sources/{source}")
async def show_source(source: str, service: Served) -> Survey:
    """How the source is read."""
    return await service.in_turn(
        lambda: service.resources.bench(service.catalogue.record(source)).catalog.survey
    )


@router.delete("/sources/{source}", status_code=204)
async def remove_source(source: str, service: Served) -> None:
    """Remove an upload that has no tools or questions yet."""

    def remove() -> None:
        if not service.catalogue.is_removable(record := service.catalogue.record(source)):
            raise RefusedError(409, "Only an upload that has no tools or questions can be removed.")
        service.jobs.forget(source)
        service.catalogue.remove(record)

    await service.in_turn(remove)


@router.get("/sources/{source}/findings")
async def list_findings(source: str, service: Served) -> list[Finding]:
    """An analysis from the source's tools and questions. It grows while a campaign runs."""
    return await service.in_turn(lambda: service.findings.of(service.catalogue.record(source).id))


@router.put("/uploads/{filename}", openapi_extra=RAW_BODY)
async def upload(filename: str, request: Request, service: Served) -> Source:
    """Make a source of the file that is the body."""
    with service.catalogue.receiving(filename) as path:
        async with await open_file(path, "wb") as file:
            async for chunk in request.stream():
                await file.write(chunk)
        return await service.in_turn(lambda: _shown(service, service.catalogue.keep(path)))


def _shown(service: Service, record: SourceRecord) -> Source:
    tools = service.catalogue.tools(record)
    removable = not tools and service.catalogue.is_removable(record)
    return Source(name=record.id, tools=tools, models=record.models, removable=removable)
