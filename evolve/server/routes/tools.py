from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from evolve.errors import EvolveError, InputError
from evolve.files import LONGEST_QUESTION
from evolve.server.errors import RefusedError, as_missing
from evolve.server.routes.fields import Body, InSource, Limit, Offset
from evolve.server.service import Served
from evolve.sources.protocol import Cell
from toolstore import Parameter, Tool
from toolstore.groups import Group

router = APIRouter(tags=["tools"])


class Listed(BaseModel):
    name: str
    description: str
    group: str
    origin: str
    source: str
    parameters: list[Parameter]
    score: float | None = None
    """How well it fits the query."""


class ToolPage(BaseModel):
    total: int
    tools: list[Listed]


class Shown(BaseModel):
    tool: Tool
    score: float
    score_parts: dict[str, float]
    versions: dict[int, str]


class Call(Body):
    arguments: dict[str, Any] = Field(default_factory=dict)


class Rows(BaseModel):
    rows: list[list[Cell]]
    columns: list[str]


@router.get("/tools")
async def list_tools(
    service: Served,
    source: InSource = None,
    group: str = "",
    query: Annotated[str, Query(max_length=LONGEST_QUESTION, description="Search by meaning.")] = "",
    limit: Limit = 50,
    offset: Offset = 0,
) -> ToolPage:
    """The most used and the plainest first, or the best for a query."""

    def page() -> ToolPage:
        service.check_source(source)
        tools = service.workspace.tools
        if query.strip():
            found = tools.search(query, min(offset + limit, 200), source, group=group)
            listed = [Listed(**dict(tool), score=score) for tool, score in found]
            return ToolPage(total=len(listed), tools=listed[offset:])
        members = tools.list(source, group=group)
        members.sort(key=lambda tool: (-tool.evidence.solved, len(tool.description)))
        return ToolPage(total=len(members), tools=[Listed(**dict(tool)) for tool in members[offset:][:limit]])

    return await service.in_turn(page)


@router.get("/groups")
def list_groups(service: Served, source: InSource = None, parent: str = "") -> list[Group]:
    """The groups of tools directly below `parent`."""
    service.check_source(source)
    return service.workspace.tools.groups(source, parent=parent)


@router.get("/tools/{tool}")
def show_tool(tool: str, service: Served) -> Shown:
    with as_missing():
        found = service.workspace.tools.get(tool)
    versions = service.workspace.tools.versions(tool)
    return Shown(tool=found, score=found.score(), score_parts=found.score_parts(), versions=versions)


@router.post("/tools/{tool}/call")
async def call_tool(tool: str, call: Call, service: Served) -> Rows:
    """Run the tool in the sandbox. If it raises, the status is 422."""

    def run() -> Rows:
        with as_missing():
            service.workspace.tools.get(tool)
        try:
            return Rows(**service.workspace.tools.call(tool, **call.arguments))
        except EvolveError as error:
            # One that has a cause comes from the sandbox or the store, and is not the tool's.
            if isinstance(error, InputError) or error.__cause__:
                raise
            raise RefusedError(422, str(error)) from None

    return await service.in_turn(run)
