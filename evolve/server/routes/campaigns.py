from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from evolve.files import LONGEST_QUESTION
from evolve.server.errors import RefusedError
from evolve.server.routes.fields import Body, Models
from evolve.server.service import Served
from evolve.store.jobs import Job, State
from evolve.store.records import key_of

router = APIRouter(tags=["campaigns"], prefix="/campaigns")


class Order(Body):
    """As the flags of `evolve explore`."""

    source: str
    model: Models = None
    questions: int | None = Field(default=None, ge=0, le=10**7)
    minutes: float | None = Field(default=None, ge=0, le=10**6)
    tokens: int | None = Field(default=None, ge=0, le=10**12)
    rounds: int = Field(default=3, ge=1, le=100)
    seed: int = Field(default=0, ge=0, le=10**6)
    goal: str = Field(default="", max_length=LONGEST_QUESTION)
    analyse: bool = Field(
        default=False, description="A capable model then writes an analysis, as in auto-plan."
    )


class Campaign(BaseModel):
    """For a trigger token, `goal`, `news` and `error` are empty: they may quote the data."""

    id: str
    source: str
    models: list[str]
    questions: int | None
    minutes: float | None
    tokens: int | None
    rounds: int
    seed: int
    state: State
    progress: float
    analyse: bool = False
    goal: str = ""
    news: list[str] = []
    error: str = ""


class Outcomes(BaseModel):
    success: int
    failure: int


class Counts(BaseModel):
    """Of all the source's campaigns."""

    questions: int
    tools: int
    trajectories: Outcomes
    tokens: int
    seconds: float


class CountedCampaign(Campaign):
    counts: Counts


@router.get("")
async def list_campaigns(request: Request, service: Served) -> list[Campaign]:
    """Those that were started over HTTP, the latest first."""
    return [_shown(job, request) for job in service.jobs.all()]


@router.post("", status_code=202)
def start_campaign(order: Order, request: Request, service: Served) -> Campaign:
    """The same source, models, seed and goal are the same campaign, which a larger budget extends."""
    goal = order.goal.strip()
    if goal and request.state.trigger_only:
        # With words in the prompts, counts could be made to answer questions about the data.
        raise RefusedError(403, "A trigger token cannot set a goal.")
    service.check_source(order.source)
    models = service.policy.checked_models(order.model) or service.policy.allowed_models[:1]
    key = key_of(order.source, models, order.seed, goal)
    job = Job(id=key, models=models, goal=goal, **order.model_dump(exclude={"model", "goal"}))
    return _shown(service.jobs.start(job), request)


@router.get("/{campaign}")
def show_campaign(campaign: str, request: Request, service: Served) -> CountedCampaign:
    job = service.jobs.get(campaign)
    counts = Counts.model_validate(service.workspace.status(job.source))
    return CountedCampaign(**_shown(job, request).model_dump(), counts=counts)


@router.post("/{campaign}/stop")
def stop_campaign(campaign: str, request: Request, service: Served) -> Campaign:
    return _shown(service.jobs.stop(campaign), request)


@router.post("/{campaign}/resume", status_code=202)
def resume_campaign(campaign: str, request: Request, service: Served) -> Campaign:
    job = service.jobs.get(campaign)
    service.policy.checked_models(job.models)
    return _shown(service.jobs.start(job), request)


def _shown(job: Job, request: Request) -> Campaign:
    hidden = {"goal", "news", "error"} if request.state.trigger_only else set()
    return Campaign.model_validate(job.model_dump(exclude=hidden))
