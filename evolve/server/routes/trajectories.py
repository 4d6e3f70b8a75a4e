"""The solver's searches, each with the verdicts that hold today."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from evolve.analysis.labels import Label
from evolve.models.protocol import Message
from evolve.server.errors import RefusedError
from evolve.server.routes.fields import InSource, Limit, Offset
from evolve.server.service import Served, Service
from evolve.sources.protocol import Cell
from evolve.store.ratings import Call, Rating
from evolve.store.records import Node, SourceRecord, Trajectory
from evolve.training import trees
from evolve.training.verdicts import Verdicts

router = APIRouter(tags=["trajectories"], prefix="/trajectories")

_ROWS_SHOWN = 100


class Search(BaseModel):
    id: str
    source: str
    question: str
    model: str
    tokens: int
    steps: int
    success: int
    failure: int
    withheld: str
    """Why none of its paths counts, or is exported."""


class SearchPage(BaseModel):
    total: int
    searches: list[Search]
    success: int
    """The paths of all the searches, whatever `outcome` selects. An export has as many."""
    failure: int


class Tree(Search):
    plan: str
    prompt: list[Message]
    nodes: list[Node]
    """A node's `parent` is its place in this list, or null at the start."""
    question_id: str
    rows: list[list[Cell]]
    """The first rows of the accepted answer, which may be a person's correction."""
    total_rows: int
    labels: list[Label]
    call: Call | None
    rating: Rating | None
    """That of this question itself."""
    score: int | None
    """A person's score for its answer, which may have been given to another wording."""


@router.get("")
def list_trajectories(
    service: Served,
    source: InSource = None,
    outcome: Literal["success", "failure"] | None = None,
    limit: Limit = 50,
    offset: Offset = 0,
) -> SearchPage:
    """Searches, the latest first. With `outcome`, those that have such a leaf."""
    service.check_source(source)
    records = [each for each in service.catalogue.records() if source in (None, each.id)]
    searches = [
        _search(tree) for r in records for group in _verdicts(service, r).searches() for tree in group
    ]
    chosen = [each for each in reversed(searches) if outcome is None or getattr(each, outcome)]
    return SearchPage(
        total=len(chosen),
        searches=chosen[offset:][:limit],
        success=sum(each.success for each in searches),
        failure=sum(each.failure for each in searches),
    )


@router.get("/{trajectory}")
async def show_trajectory(trajectory: str, service: Served) -> Tree:
    return await service.in_turn(lambda: _tree(service, trajectory))


def _tree(service: Service, trajectory: str) -> Tree:
    store = service.resources.store
    if (stored := store.get(Trajectory, trajectory)) is None:
        raise RefusedError(404, "There is no such trajectory.")
    tree = _verdicts(service, service.catalogue.record(stored.source)).judge(stored)
    question, rows = tree.question, [list(row) for row in tree.answer[:_ROWS_SHOWN]]
    call = Call(tool=question.tool, arguments=question.arguments) if question.tool else None
    return Tree(
        **dict(_search(tree)),
        plan=stored.plan,
        prompt=stored.prompt,
        nodes=tree.trajectory.nodes,
        question_id=question.id,
        rows=rows,
        total_rows=len(tree.answer),
        labels=service.labels(stored.source, question.tool, [], rows),
        call=call,
        rating=store.get(Rating, question.id),
        score=tree.rating,
    )


def _verdicts(service: Service, record: SourceRecord) -> Verdicts:
    return Verdicts(service.resources.store, service.resources.tools(record), record)


def _search(tree: trees.Tree) -> Search:
    return Search(
        **tree.trajectory.model_dump(include={"id", "source", "model", "tokens"}),
        question=tree.question.text,
        steps=len(tree.trajectory.nodes),
        success=len(tree.leaves("success")),
        failure=len(tree.leaves("failure")),
        withheld=tree.withheld,
    )
