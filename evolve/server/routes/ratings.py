from fastapi import APIRouter
from pydantic import Field

from evolve.analysis.labels import Label
from evolve.answering.answer import Answer
from evolve.errors import InputError
from evolve.server.routes.fields import Body, InSource, Limit, Offset
from evolve.server.service import Served
from evolve.sources.protocol import Cell
from evolve.store.ratings import Rating
from evolve.workspace.ratings import ForReview

router = APIRouter(tags=["ratings"], prefix="/ratings")


class Verdict(Body):
    """Of a stored question, by its `id`, or of an `answer` as `/api/ask` gave it."""

    id: str | None = None
    answer: Answer | None = None
    score: int = Field(ge=1, le=5, strict=True, description="4 and 5 are usable.")
    correction: list[list[Cell]] | list[Cell] | Cell = None


class Pending(ForReview):
    labels: list[Label]


@router.get("/pending")
async def list_pending(service: Served, source: InSource = None, limit: Limit = 20) -> list[Pending]:
    """Answers that nobody has rated, the least checked first."""

    def labelled(item: ForReview) -> Pending:
        tool = item.calls[-1].tool if item.calls else ""
        return Pending(**dict(item), labels=service.labels(item.source, tool, item.columns, item.rows))

    service.check_source(source)
    return await service.in_turn(
        lambda: list(map(labelled, service.workspace.ratings.pending(source, limit)))
    )


@router.get("")
def list_ratings(
    service: Served, source: InSource = None, limit: Limit = 50, offset: Offset = 0
) -> list[Rating]:
    """The latest first."""
    service.check_source(source)
    return service.workspace.ratings.list(source)[offset:][:limit]


@router.post("")
async def rate(verdict: Verdict, service: Served) -> Rating:
    """A second rating of an answer replaces the first."""
    ratings, key, answer = service.workspace.ratings, verdict.id, verdict.answer
    if key is not None and answer is None:
        return await service.in_turn(lambda: ratings.rate(key, verdict.score, verdict.correction))
    if answer is not None and key is None:
        return await service.in_turn(lambda: ratings.rate_answer(answer, verdict.score, verdict.correction))
    raise InputError("Give either an id or an answer.")
