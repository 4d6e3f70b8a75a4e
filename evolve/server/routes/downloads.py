import json
import shutil
import tempfile
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi.responses import FileResponse, Response
from starlette.background import BackgroundTask

from evolve.server.routes.fields import InSource
from evolve.server.service import Served
from evolve.training.export import ExportFormat
from evolve.workspace.reporting import report_page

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

    def write() -> Path:
        service.check_source(source)
        out = Path(tempfile.mkdtemp(prefix="evolve-export-"), "export")
        try:
            service.workspace.export(
                out, source=source, format=format, outcome=outcome, demonstrations=demonstrations
            )
        except BaseException:
            shutil.rmtree(out.parent)
            raise
        return out

    path = await service.in_turn(write)
    name = f"{format}.json" if format == "toolbench" else f"{format}.jsonl"
    return FileResponse(
        path, media_type=_BYTES, filename=name, background=BackgroundTask(shutil.rmtree, path.parent)
    )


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
    return Response(
        text, media_type=_BYTES, headers={"content-disposition": f'attachment; filename="{name}"'}
    )
