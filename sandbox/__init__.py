"""Runs untrusted Python with no network, host files or environment, in Docker or bubblewrap."""

from typing import Literal

from .protocol import Block, Host, HostError, Limits, Outcome, Sandbox, SandboxError

__all__ = ["Block", "Host", "HostError", "Limits", "Outcome", "Sandbox", "SandboxError", "open_sandbox"]


def open_sandbox(
    kind: Literal["auto", "docker", "bubblewrap"] = "auto",
    limits: Limits = Limits(),  # noqa: B008 (frozen)
    *,
    image: str | None = None,
) -> Sandbox:
    """Start a sandbox with one warm worker. `auto` is Docker if an engine answers, else bubblewrap."""
    # Imported here, so that a program that only names the protocol's types starts quickly.
    from .bubblewrap import BubblewrapProcess
    from .docker import Engine, NoEngine
    from .pool import Pool

    if kind not in ("auto", "docker", "bubblewrap"):
        raise ValueError(f"Unknown sandbox {kind!r}: choose auto, docker or bubblewrap.")
    if kind == "bubblewrap":
        return Pool("bubblewrap", BubblewrapProcess, limits)
    try:
        return Pool("docker", Engine(image, limits).launch, limits)
    except NoEngine:
        if kind == "docker":
            raise
    try:
        return Pool("bubblewrap", BubblewrapProcess, limits)
    except SandboxError as error:
        raise SandboxError(f"No sandbox is available. No Docker engine answers. {error}") from error
