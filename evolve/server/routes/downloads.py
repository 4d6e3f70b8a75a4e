import json
import os
import re
import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal
from urllib.parse import quote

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

    def write() -> tuple[BinaryIO, int]:
        """The file loses its name at once, so it is gone however the download ends."""
        service.check_source(source)
        with scratch_folder(Path(tempfile.gettempdir())) as folder:
            out = folder / "export"
            card = service.workspace.export_with_card(
                out, source=source, format=format, outcome=outcome, demonstrations=demonstrations
            )
            return out.open("rb"), card["files"]["train"]["rows"]

    file, rows = await service.in_turn(write)
    name = f"{format}-{outcome}.{'json' if format == 'toolbench' else 'jsonl'}"
    headers = _saved_as(source, name, rows) | {"content-length": str(os.fstat(file.fileno()).st_size)}
    return StreamingResponse(_chunks(file), media_type=_BYTES, headers=headers)


@router.get("/exports/tools", response_class=Response, responses=_A_FILE)
def export_tools(service: Served, source: InSource = None, group: str = "") -> Response:
    """The tools as OpenAI function schemas."""
    service.check_source(source)
    schemas = service.workspace.tools.schemas(source=source, group=group)
    text = json.dumps(schemas, indent=1, ensure_ascii=False)
    return Response(text, media_type=_BYTES, headers=_saved_as(source, "tools.json", len(schemas)))


@router.get("/exports/report", response_class=Response, responses=_A_FILE)
async def export_report(service: Served, source: InSource = None) -> Response:
    """As `evolve report`."""

    def page() -> str:
        service.check_source(source)
        return report_page(service.resources, source)

    return Response(await service.in_turn(page), media_type=_BYTES, headers=_saved_as(source, "report.html"))


def _saved_as(source: str | None, name: str, rows: int | None = None) -> dict[str, str]:
    """The name says what the file is of, and when it was made. `x-rows` says how many records it holds."""
    whole = f"{source or 'evolve'}-{datetime.now().astimezone():%Y%m%d-%H%M}-{name}"
    plain = re.sub(r"[^\w.-]", "_", whole, flags=re.ASCII)
    disposition = f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(whole, safe='')}"
    return {"content-disposition": disposition} | ({} if rows is None else {"x-rows": str(rows)})


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while chunk := file.read(1 << 20):
            yield chunk
