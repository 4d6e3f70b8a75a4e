import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal

from fastapi import APIRouter, Query
from fastapi.responses import Response, StreamingResponse

from evolve.server.routes.fields import InSource
from evolve.server.service import Served
from evolve.training.export import ExportFormat
from evolve.workspace.reporting import report_page
from toolstore.private import scratch_folder

router = APIRouter(tags=["downloads"])

_BYTES = "application/octet-stream"
_A_FILE: dict[int | str, dict[str, Any]] = {200: {"content": {_BYTES: {}}, "description": "The file"}}


@router.get("/exports/trajectories", response_class=Response, responses=_A_FILE)
async def export_trajectories(
    service: Served,
    source: InSource = None,
    format: ExportFormat = "messages",
    outcome: Literal["success", "failure", "all"] = "success",
    demonstrations: Annotated[int, Query(ge=0, le=2_000)] = 0,
) -> Response:
    """As `evolve export`, without the data card."""

    def write() -> BinaryIO:
        """The file loses its name at once, so it is gone however the download ends."""
        service.check_source(source)
        with scratch_folder(Path(tempfile.gettempdir())) as folder:
            out = folder / "export"
            service.workspace.export(
                out, source=source, format=format, outcome=outcome, demonstrations=demonstrations
            )
            return out.open("rb")

    file = await service.in_turn(write)
    name = f"{format}.json" if format == "toolbench" else f"{format}.jsonl"
    headers = _saved_as(name) | {"content-length": str(os.fstat(file.fileno()).st_size)}
    return StreamingResponse(_chunks(file), media_type=_BYTES, headers=headers)


@router.get("/exports/tools", response_class=Response, responses=_A_FILE)
def export_tools(service: Served, source: InSource = None, group: str = "") -> Response:
    """The tools as OpenAI function schemas."""
    service.check_source(source)
    schemas = service.workspace.tools.schemas(source=source, group=group)
    return _attachment("tools.json", json.dumps(schemas, indent=1, ensure_ascii=False))


@router.get("/exports/report", response_class=Response, responses=_A_FILE)
async def export_report(service: Served, source: InSource = None) -> Response:
    """As `evolve report`."""

    def page() -> str:
        service.check_source(source)
        return report_page(service.resources, source)

    return _attachment("report.html", await service.in_turn(page))


def _attachment(name: str, text: str) -> Response:
    return Response(text, media_type=_BYTES, headers=_saved_as(name))


def _saved_as(name: str) -> dict[str, str]:
    return {"content-disposition": f'attachment; filename="{name}"'}


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while chunk := file.read(1 << 20):
            yield chunk
