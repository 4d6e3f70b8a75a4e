"""What the user allows Evolve to ask of a site, a module's functions and a database server."""

from fnmatch import fnmatchcase

from pydantic import BaseModel, ConfigDict, Field


class AccessSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    harmless: list[str] = []
    """Names of functions, or paths of forms, that only read, though they may not seem to. `*` is any text."""
    side_effects: list[str] = []
    """Names of functions, or paths, that are allowed to change something."""
    ignore_nofollow: bool = False
    """Follow a site's links that are marked `nofollow`, and those of pages so marked."""
    pages: int = Field(default=200, ge=1, le=20_000)
    requests_a_second: float = Field(default=2, gt=0)
    server_seconds_an_hour: float = Field(default=600, gt=0, allow_inf_nan=False)
    """How long a database server may work for one process in an hour. Then its queries wait."""

    def is_harmless(self, name: str) -> bool:
        return any(fnmatchcase(name, each) for each in self.harmless) and not self.may_act(name)

    def may_act(self, name: str) -> bool:
        return any(fnmatchcase(name, each) for each in self.side_effects)
