from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from evolve.analysis.labels import Label
from evolve.errors import EvolveError, InputError
from evolve.files import LONGEST_QUESTION
from evolve.server.errors import RefusedError, as_missing
from evolve.server.routes.fields import Body, InSource, Limit, Offset, Text
from evolve.server.service import Served, Service
from evolve.sources.protocol import Cell
from evolve.store.ratings import Rating
from toolstore import Parameter, Tool
from toolstore.groups import Group, is_within
from toolstore.records import Evidence, Maker, Retirement

router = APIRouter(tags=["tools"])

_MOST_FOUND, _RATINGS_SHOWN = 200, 20


class Listed(BaseModel):
    name: str
    description: str
    group: str
    origin: str
    made_by: Maker
    source: str
    parameters: list[Parameter]
    evidence: Evidence
    retired: Retirement | None
    score: float | None = None
    """How well it fits the query."""


class ToolPage(BaseModel):
    total: int
    tools: list[Listed]
    makers: dict[Maker, int]
    """How many there are of each origin, whatever `made_by` selects."""


class Shown(BaseModel):
    tool: Tool
    made_by: Maker
    score: float
    score_parts: dict[str, float]
    versions: dict[int, str]
    ratings: list[Rating]
    """The latest of those that count for or against it."""


class Call(Body):
    arguments: dict[str, Any] = Field(default_factory=dict)


class Rows(BaseModel):
    rows: list[list[Cell]]
    columns: list[str]
    labels: list[Label]


class Retiring(Body):
    reason: Text = "its owner retired it"


@router.get("/tools")
async def list_tools(
    service: Served,
    source: InSource = None,
    group: str = "",
    query: Annotated[str, Query(max_length=LONGEST_QUESTION, description="Search by meaning.")] = "",
    made_by: Maker | None = None,
    retired: Annotated[
        bool, Query(description="The retired ones, which are searched by their words.")
    ] = False,
    together: Annotated[bool, Query(description="Also the sources that it was explored with.")] = False,
    limit: Limit = 50,
    offset: Offset = 0,
) -> ToolPage:
    """The best for a query. Otherwise the most used and the plainest first, and built-in ones last."""

    def page() -> ToolPage:
        service.check_source(source)
        names = _explored_with(service, source) if source and together else [source]
        found = [
            each for name in names for each in _found(service, name, group, query.strip(), retired, together)
        ]
        if not query.strip():
            last = {"drill": 1, "builtin": 2}
            found.sort(key=lambda t: (last.get(t.made_by, 0), -t.evidence.solved, len(t.description)))
        elif len(names) > 1:
            found.sort(key=lambda each: -(each.score or 0))
        chosen = [each for each in found if made_by in (None, each.made_by)]
        makers = Counter(each.made_by for each in found)
        return ToolPage(total=len(chosen), tools=chosen[offset:][:limit], makers=makers)

    return await service.in_turn(page)


def _explored_with(service: Service, source: str) -> list[str]:
    own = service.catalogue.record(source)
    others = service.catalogue.records()
    return [source, *(r.id for r in others if r.location in own.companions or own.location in r.companions)]


def _found(
    service: Service, source: str | None, group: str, query: str, retired: bool, may_lack_group: bool
) -> list[Listed]:
    tools = service.workspace.tools
    if (
        may_lack_group
        and group
        and not any(is_within(each, group) for each in tools.list(source, retired=retired))
    ):
        return []
    found: list[tuple[Tool, float | None]]
    if query and not retired:
        found = [*tools.search(query, _MOST_FOUND, source, group=group)]
    else:
        words, members = query.casefold().split(), tools.list(source, group=group, retired=retired)
        found = [
            (t, None) for t in members if all(w in f"{t.name} {t.description}".casefold() for w in words)
        ]
    if retired:  # One may hold a value of a column that has since been hidden.
        masks = {name: service.resources.store.mask(name) for name in {tool.source for tool, _ in found}}
        found = [(mask.apply(t) if (mask := masks[t.source]) else t, score) for t, score in found]
    return [Listed(**dict(tool), made_by=tool.made_by, score=score) for tool, score in found]


@router.get("/groups")
def list_groups(service: Served, source: InSource = None, parent: str = "") -> list[Group]:
    """The groups of tools directly below `parent`."""
    service.check_source(source)
    return service.workspace.tools.groups(source, parent=parent)


@router.get("/tools/{tool}")
async def show_tool(tool: str, service: Served) -> Shown:
    return await service.in_turn(lambda: _shown(service, tool))


def _shown(service: Service, tool: str) -> Shown:
    with as_missing():
        found = service.workspace.tools.get(tool)
    found = found if found.retired else service.workspace.tools.with_choices([found])[0]
    versions = service.workspace.tools.versions(tool)
    ratings = service.workspace.ratings.list(found.source)
    return Shown(
        tool=found,
        made_by=found.made_by,
        score=found.score(),
        score_parts=found.score_parts(),
        versions=versions,
        ratings=[each for each in ratings if any(call.tool == tool for call in each.calls)][:_RATINGS_SHOWN],
    )


@router.post("/tools/{tool}/retire")
async def retire_tool(tool: str, retiring: Retiring, service: Served) -> Shown:
    """It is no longer found, called or exported, until it is restored."""
    with as_missing():
        service.workspace.tools.get(tool)
    await service.in_turn(lambda: service.workspace.tools.retire(tool, retiring.reason))
    return await show_tool(tool, service)


@router.post("/tools/{tool}/restore")
async def restore_tool(tool: str, service: Served) -> Shown:
    with as_missing():
        service.workspace.tools.get(tool)
    await service.in_turn(lambda: service.workspace.tools.restore(tool))
    return await show_tool(tool, service)


@router.post("/tools/{tool}/call")
async def call_tool(tool: str, call: Call, service: Served) -> Rows:
    """Run the tool in the sandbox. If it raises, the status is 422."""

    def run() -> Rows:
        with as_missing():
            source = service.workspace.tools.get(tool).source
        try:
            given = service.workspace.tools.call(tool, **call.arguments)
        except EvolveError as error:
            # One that has a cause comes from the sandbox or the store, and is not the tool's.
            if isinstance(error, InputError) or error.__cause__:
                raise
            raise RefusedError(422, str(error)) from None
        return Rows(**given, labels=service.labels(source, tool, given["columns"], given["rows"]))

    return await service.in_turn(run)
