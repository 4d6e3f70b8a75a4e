"""Runs a slow job for an MCP client, which gives up on silence and may cancel."""

import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio
from mcp.server.mcpserver.exceptions import ToolError

from evolve.models.dispatch import Budget
from evolve.workspace.answering import allowed

T = TypeVar("T")

_REPORT_SECONDS = 2.0
_GRACE_SECONDS = 5.0


async def within(seconds: float, job: Callable[[Budget], T], report: Callable[[float], Awaitable[None]]) -> T:
    """The job's searches end after `seconds`, or once this is cancelled. `report` gets the time spent."""
    began = time.monotonic()
    budget, outcomes = Budget(deadline=began + seconds), list[T | Exception]()

    def work() -> None:
        token = allowed.set(budget)
        try:
            outcomes.append(job(budget))
        except Exception as error:  # A task group would wrap it.
            outcomes.append(error)
        finally:
            allowed.reset(token)

    async def keep_reporting() -> None:
        while True:
            await report(time.monotonic() - began)
            await anyio.sleep(_REPORT_SECONDS)

    try:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(keep_reporting)
            # Loading a model or a source cannot be cut short. It goes on, and serves the next request.
            with anyio.move_on_after(seconds + _GRACE_SECONDS):
                await anyio.to_thread.run_sync(work, abandon_on_cancel=True)
            tasks.cancel_scope.cancel()
    finally:
        budget.deadline = -math.inf
    if not outcomes:
        raise ToolError(f"No answer in {seconds:g} s: the model or the source is still busy. Ask again.")
    if isinstance(outcome := outcomes[0], Exception):
        raise outcome
    return outcome
