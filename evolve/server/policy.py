"""What the operator allows."""

import ipaddress
import os
import re
import secrets
from dataclasses import dataclass, field
from pathlib import Path

from evolve.errors import InputError
from evolve.models.providers import DEFAULT_MODEL
from evolve.prompts import Language
from evolve.server.errors import RefusedError
from evolve.sources.opening import path_of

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
    """The one that the operator chose, if any."""
    trigger_token: str = field(default="", repr=False)
    upload_bytes: int = 100_000_000
    uploads: Path | None = None
    repoint_in: tuple[Path, ...] = ()
    """Folders in which a request may name a source's new place."""
    speech: str = ""
    made_token: str = field(default_factory=lambda: secrets.token_hex(24), init=False, repr=False)

    def __post_init__(self) -> None:
        for name, token in ((TOKEN_VARIABLE, self.token), (TRIGGER_VARIABLE, self.trigger_token)):
            if token and not re.fullmatch(r"[!-~]{16,}", token):
                raise InputError(f"{name} must have 16 or more ASCII characters, and no space.")
        if self.token and self.token == self.trigger_token:
            raise InputError(f"{TRIGGER_VARIABLE} must differ from {TOKEN_VARIABLE}.")
        if not (_is_loopback(self.host) or self.token or self.trigger_token):
            raise InputError(f"Other machines can reach {self.host}, so set {TOKEN_VARIABLE} first.")
        for folder in self.repoint_in:
            if not os.path.isdir(os.path.expanduser(folder)):  # noqa: PTH111, PTH112 (they never raise)
                raise InputError(f"--repoint-in takes a folder, and {folder} is none.")

    @property
    def owners_token(self) -> str:
        """What a request needs in order to do everything. There always is one."""
        return self.token or self.made_token

    @property
    def allowed_models(self) -> list[str]:
        """The first is the default."""
        return list(dict.fromkeys([*(self.models or [DEFAULT_MODEL]), "none"]))

    def checked_location(self, location: str) -> str:
        """The real path of a place that a request names, if it is in a folder that the operator allows."""
        path = None if "://" in location else path_of(location)
        # Links are resolved first, and a module is code that would run outside the sandbox.
        folders = filter(None, map(path_of, map(str, self.repoint_in)))
        if path and path.suffix.lower() != ".py" and any(map(path.is_relative_to, folders)):
            return str(path)
        raise RefusedError(
            403,
            "This server may not read that place. Upload the file, start the server with "
            "`--repoint-in FOLDER`, or run `evolve sources repoint`.",
        )

    def checked_models(self, named: str | list[str] | None) -> list[str]:
        """Empty if neither the request nor the operator names one."""
        names = [named] if isinstance(named, str) else named or list(self.models[:1])
        if not set(names) <= set(self.allowed_models):
            raise RefusedError(403, f"This server allows only the models {', '.join(self.allowed_models)}.")
        if "none" in names and len(names) > 1:
            raise InputError("The model `none` cannot be used with others.")
        return names


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
