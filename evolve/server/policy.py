"""What the operator allows."""

import ipaddress
import re
from dataclasses import dataclass, field
from pathlib import Path

from evolve.errors import InputError
from evolve.models.providers import DEFAULT_MODEL
from evolve.prompts import Language
from evolve.server.errors import RefusedError

TOKEN_VARIABLE, TRIGGER_VARIABLE = "EVOLVE_TOKEN", "EVOLVE_TRIGGER_TOKEN"


@dataclass(frozen=True)
class Policy:
    store: str
    sources: tuple[str, ...] = field(default=(), repr=False)
    """Locations, besides those that the store holds already."""
    models: tuple[str, ...] = ()
    config: Path | None = None
    language: Language | None = None
    private: bool = False
    host: str = "127.0.0.1"
    token: str = field(default="", repr=False)
    trigger_token: str = field(default="", repr=False)
    upload_bytes: int = 100_000_000
    uploads: Path | None = None
    speech: str = ""

    def __post_init__(self) -> None:
        for name, token in ((TOKEN_VARIABLE, self.token), (TRIGGER_VARIABLE, self.trigger_token)):
            if token and not re.fullmatch(r"[!-~]{16,}", token):
                raise InputError(f"{name} must have 16 or more ASCII characters, and no space.")
        if self.token and self.token == self.trigger_token:
            raise InputError(f"{TRIGGER_VARIABLE} must differ from {TOKEN_VARIABLE}.")
        if not (is_loopback(self.host) or self.needs_token):
            raise InputError(f"Other machines can reach {self.host}, so set {TOKEN_VARIABLE} first.")

    @property
    def needs_token(self) -> bool:
        """With a trigger token alone too, or its holder would just leave it out."""
        return bool(self.token or self.trigger_token)

    @property
    def allowed_models(self) -> list[str]:
        """The first is the default."""
        return list(dict.fromkeys([*(self.models or [DEFAULT_MODEL]), "none"]))

    def checked_models(self, named: str | list[str] | None) -> list[str]:
        """Empty if neither the request nor the operator names one."""
        names = [named] if isinstance(named, str) else named or list(self.models[:1])
        if not set(names) <= set(self.allowed_models):
            raise RefusedError(403, f"This server allows only the models {', '.join(self.allowed_models)}.")
        if "none" in names and len(names) > 1:
            raise InputError("The model `none` cannot be used with others.")
        return names


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
