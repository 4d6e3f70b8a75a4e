"""A campaign that the server was asked to run."""

from typing import Literal

from pydantic import Field

from evolve.store.records import Record

State = Literal["queued", "running", "stopped", "done", "failed"]


class Job(Record):
    """It names its source, and holds no location: that may have a password in it."""

    models: list[str]
    questions: int | None = None
    minutes: float | None = None
    tokens: int | None = None
    rounds: int = 3
    seed: int = 0
    goal: str = ""
    analyse: bool = False

    state: State = "queued"
    queued_at: float = 0.0
    progress: float = 0.0
    """The share of the budget that is spent."""
    news: list[str] = Field(default_factory=list)
    error: str = ""

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")
