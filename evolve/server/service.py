"""What the routes share: one workspace with the thread that works on it, the sources, and the campaigns."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Annotated, TypeVar

from fastapi import Depends, Request
from starlette.requests import ClientDisconnect

import evolve
from evolve.analysis.findings import Findings
from evolve.analysis.labels import Label, labels_of
from evolve.answering.answer import Answer
from evolve.answers import Rows
from evolve.clock import Day
from evolve.server.catalogue import Catalogue
from evolve.server.errors import RefusedError
from evolve.server.jobs import Jobs
from evolve.server.policy import Policy
from evolve.server.speech import Transcriber
from evolve.settings import load_settings
from evolve.store.lock import BusyError
from evolve.workspace.answering import Mode
from evolve.workspace.opened import UnavailableError
from evolve.workspace.resources import own_errors

T = TypeVar("T")

MOST_IN_LINE = 256
_FRESH_SECONDS = 60


class Service:
    @own_errors()
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        with ExitStack() as opened:
            self.workspace = opened.enter_context(evolve.open(policy.store, private=policy.private))
            self.resources = self.workspace.resources
            # A bad setting, a bad name or a missing key stops the server, and not each request.
            settings = load_settings(policy.config)
            for name in policy.models:
                self.resources.models([name], settings)
            self.catalogue = Catalogue(self.workspace, policy)
            self.transcriber = Transcriber(policy.speech) if policy.speech else None
            self._thread = ThreadPoolExecutor(1, "workspace")
            opened.callback(self._thread.shutdown, cancel_futures=True)
            self.jobs = Jobs(self.resources.store, policy, self.catalogue.location)
            opened.callback(self.jobs.close)
            self.close = opened.pop_all().close
        self.in_line = 0
        self._findings: tuple[Findings, float] | None = None

    async def in_turn(self, work: Callable[[], T]) -> T:
        """For all that uses a source, a model or the embedder. Reading the store alone needs no turn."""
        if self.in_line >= MOST_IN_LINE:
            raise RefusedError(429, "Too many requests are waiting. Try again shortly.")
        self.in_line += 1
        try:
            return await asyncio.wrap_future(self._thread.submit(work))
        finally:
            self.in_line -= 1

    def warm_up(self) -> None:
        """The embedder takes seconds to load, which the first question should not wait for."""
        for record in self.catalogue.records()[:1]:
            self._thread.submit(lambda each: self.resources.tools(each).embedder.embed([each.id]), record)

    def check_source(self, name: str | None) -> None:
        """None stands for all."""
        if name is not None:
            self.catalogue.record(name)

    def findings(self, source: str) -> Findings:
        """The app asks again every few seconds while a campaign runs, so the latest are kept for a while."""
        env = self.resources.environment(self.catalogue.record(source))
        kept, made = self._findings or (None, 0.0)
        # A source that has changed is another object.
        if (
            kept
            and kept.env.catalog.source is env.catalog.source
            and time.monotonic() - made < _FRESH_SECONDS
        ):
            return kept
        self._findings = Findings(env), time.monotonic()
        return self._findings[0]

    def labels(self, source: str, tool: str, columns: list[str], rows: Rows, code: str = "") -> list[Label]:
        """How to show the rows of a stored tool, or of other code. A source that is gone gives no labels."""
        with suppress(UnavailableError):
            env = self.resources.environment(self.catalogue.record(source))
            stored = None if code else env.tools.get(tool)
            width = len(rows[0]) if rows else 0
            named = [columns, [field.name for field in stored.result] if stored else [], [""] * width]
            names = next(each for each in named if len(each) == width)
            return labels_of(env.catalog, stored.code if stored else code, names, rows)
        return []

    def change_source(self, name: str, change: Callable[[], T]) -> T:
        """Repoint or remove a source. A campaign that is in the way is paused for it."""
        if not self.jobs.is_active_on(name):
            with suppress(BusyError):
                return change()
        with self.jobs.paused():
            try:
                return change()
            except BusyError:
                raise RefusedError(
                    409, "`evolve explore` is running on this store. Try again after it."
                ) from None

    def ask(
        self, question: str, source: str | None, mode: Mode, model: str | list[str] | None,
        history: Sequence[str] = (), today: Day = None,
    ) -> Answer:  # fmt: skip
        models, config = self.policy.checked_models(model), self.policy.config
        self.check_source(source)
        return self.workspace.ask(
            question, source=source, mode=mode, model=models, config=config, history=history, today=today
        )


async def while_connected(request: Request, work: Awaitable[T]) -> T:
    """A search may take a minute, so one whose client has given up leaves the line."""
    working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Served = Annotated[Service, Depends(_service)]
