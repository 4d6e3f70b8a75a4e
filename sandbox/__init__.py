"""Runs untrusted Python with no network, host files or environment, in Docker or bubblewrap."""

from typing import Literal

from .protocol import Block, Host, HostError, Limits, Outcome, Sandbox, SandboxError

__all__ = ["Block", "Host", "HostError", "Limits", "Outcome", "Sandbox", "SandboxError", "open_sandbox"]


def open_sandbox(
    kind: Literal["auto", "docker", "bubblewrap"] = "auto",
    limits: Limits = Limits(),  # noqa: B008 (frozen)
) -> Sandbox:
    """Start a sandbox with one warm worker. `auto` is Docker if it can start one, else bubblewrap.

    An engine on another machine is used only if `EVOLVE_DOCKER_HOST` names it.
    """
    # Imported here, so that a program that only names the protocol's types starts quickly.
    from .bubblewrap import BubblewrapProcess
    from .docker import Engine
    from .pool import Pool

    if kind == "docker":
        return Pool(kind, Engine(limits).launch, limits)
    if kind == "bubblewrap":
        return Pool(kind, BubblewrapProcess, limits)
    if kind != "auto":
        raise ValueError(f"Unknown sandbox {kind!r}: choose auto, docker or bubblewrap.")
    causes = []
    for choice in ("docker", "bubblewrap"):
        try:
            return open_sandbox(choice, limits)
        except SandboxError as error:
            causes.append(str(error))
    raise SandboxError(f"A sandbox needs Docker or bubblewrap, and neither works here. {' '.join(causes)}")
