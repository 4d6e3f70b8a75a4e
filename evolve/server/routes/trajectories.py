from collections import Counter
from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from evolve.server.errors import RefusedError
from evolve.server.routes.fields import InSource, Limit, Offset
from evolve.server.service import Served
from evolve.store.records import Node, Question, Trajectory
from evolve.store.store import Store

router = APIRouter(tags=["trajectories"], prefix="/trajectories")


class Search(BaseModel):
    id: str
    source: str
    question: str
    model: str
    tokens: int
    steps: int
    success: int
    failure: int


class SearchPage(BaseModel):
    total: int
    searches: list[Search]


class Tree(Search):
    plan: str
    nodes: list[Node]
    """A node's `parent` is its place in this list, or null at the start."""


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
    store = service.resources.store
    keys = [
        each.id
        for each in store.each(Trajectory, source)
        if outcome is None or any(node.verdict == outcome for node in each.nodes)
    ]
    page = [Search(**dict(_tree(store, key))) for key in keys[::-1][offset:][:limit]]
    return SearchPage(total=len(keys), searches=page)


@router.get("/{trajectory}")
def show_trajectory(trajectory: str, service: Served) -> Tree:
    return _tree(service.resources.store, trajectory)


def _tree(store: Store, key: str) -> Tree:
    if (search := store.get(Trajectory, key)) is None:
        raise RefusedError(404, "There is no such trajectory.")
    question = store.get(Question, search.question)
    verdicts = Counter(node.verdict for node in search.nodes)
    return Tree(
        **search.model_dump(include={"id", "source", "model", "tokens", "plan"}),
        question=question.text if question else "",
        nodes=search.nodes,
        steps=len(search.nodes),
        success=verdicts["success"],
        failure=verdicts["failure"],
    )
