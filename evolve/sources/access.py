"""What the user allows a site's forms and a module's functions to do."""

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

    def is_harmless(self, name: str) -> bool:
        return any(fnmatchcase(name, each) for each in self.harmless) and not self.may_act(name)

    def may_act(self, name: str) -> bool:
        return any(fnmatchcase(name, each) for each in self.side_effects)
