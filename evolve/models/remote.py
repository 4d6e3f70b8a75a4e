"""A model behind an HTTP endpoint: concurrency, retries, and replies in one form."""

import asyncio
import json
import logging
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, TypeVar

from pydantic import ValidationError
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, wait_exponential, wait_random

from evolve.models import handshake
from evolve.models.access import Access
from evolve.models.completions import Completion, Dialect
from evolve.models.concurrency import Level, Slots, Timeouts
from evolve.models.protocol import Model, ModelError, Pending, Reply, Request
from evolve.models.refusals import FILTERED, TIMED_OUT, RefusalError
from evolve.models.settings import ModelSettings

log = logging.getLogger(__name__)

T = TypeVar("T")

_OVERFLOW = Reply("", "overflow", 0, 0, 0)
_LONGEST_BACKOFF_SECONDS = 60
_LONGEST_RETRY_AFTER_SECONDS = 600
_SMALLEST_USEFUL_REPLY = 64
_OLLAMA_CONTEXTS = (2_048, 4_096, 32_768)
# Batches are planned for so many slots whatever level is found, so that a campaign repeats.
_PLANNED_SLOTS = 64
# A server reads a prompt about this many times as fast as it writes.
_READING_SPEED = 20
# What a server's chat template may add to the text that we send.
_TEMPLATE_TOKENS, _TURN_TOKENS, _FUNCTION_TEMPLATE_TOKENS = 96, 8, 256


class Client(Protocol):
    """A vendor's SDK, reduced to the two requests that Evolve makes."""

    async def models(self) -> str:
        """Return the JSON of the list of models, or raise `RefusalError`."""

    async def complete(self, body: dict[str, Any]) -> str:
        """Send one chat completion request and return the reply's JSON, or raise `RefusalError`."""

    async def close(self) -> None: ...


class RemoteModel(Model):
    """A model on a server. It is sent no data until the server has shown that it has the model."""

    def __init__(self, name: str, settings: ModelSettings, connect: Callable[[Access], Client]) -> None:
        self.name = name
        self.steerable = bool(settings.guided)
        self.batch_size = settings.concurrency or _PLANNED_SLOTS
        self.level = Level(settings.concurrency)
        self._settings = settings
        self._access = Access.of(name, settings)
        self._connect = connect
        self._dialect = Dialect(name.partition("/")[2], settings.extra_body)
        self._has_answered = self._is_checked = False
        self._session: _Session | None = None
        self._lock = threading.Lock()

    @property
    def identity(self) -> str:
        extra = self._settings.extra_body
        return f"{self.name} at {self._access.address}" + (f" with {json.dumps(extra)}" if extra else "")

    @property
    def weights_known(self) -> bool:
        return False

    def prepare(self) -> None:
        self._checked_session()

    def submit(self, requests: Sequence[Request]) -> list[Pending]:
        session = self._checked_session()
        return [self._start(session, partial(self._reply, session, request)) for request in requests]

    def most_tokens(self, requests: Sequence[Request]) -> list[int]:
        """The server's tokenizer is unknown, but no token is shorter than a byte."""
        return [
            _TEMPLATE_TOKENS
            + sum(_TURN_TOKENS + len(turn.content.encode(errors="replace")) for turn in request.messages)
            + (_FUNCTION_TEMPLATE_TOKENS + len(request.functions.encode()) if request.functions else 0)
            + request.sampling.max_tokens
            for request in requests
        ]

    def close(self) -> None:
        with self._lock:
            session, self._session = self._session, None
        if session:
            session.close()

    def _checked_session(self) -> "_Session":
        with self._lock:
            if self._session is None:
                self._session = _Session(
                    self._connect(self._access), self.level, self._settings.timeout_seconds
                )
            session = self._session
        if not self._is_checked:
            self._start(session, partial(self._check, session)).result()
            self._is_checked = True
        return session

    def _start(self, session: "_Session", work: Callable[[], Awaitable[T]]) -> Future[T]:
        async def explained() -> T:
            try:
                return await work()
            except RefusalError as refusal:
                # The SDK's own exception may quote the key, so it is not chained.
                raise ModelError(refusal.explain(self.name, self._access)) from None
            except asyncio.CancelledError:
                if session.closing:
                    raise ModelError(f"{self.name} was closed in the middle of a batch.") from None
                raise

        return asyncio.run_coroutine_threadsafe(explained(), session.loop)

    async def _check(self, session: "_Session") -> None:
        ask = partial(self._ask, session)
        await handshake.require_model(self._dialect, await self._listing(session), ask, self._access)
        if self.steerable:
            await handshake.require_holding(self._dialect, ask, self._access)

    async def _listing(self, session: "_Session") -> handshake.Listing | None:
        """None if the server has no list, or will not show it to this key."""
        try:
            listed: str = await self._retrying(min(self._settings.retries, 1))(
                self._timed, session, session.client.models
            )
            return handshake.Listing.model_validate_json(listed)
        except ValidationError:
            return None
        except RefusalError as refusal:
            if refusal.status is None:
                raise
            return None

    async def _reply(self, session: "_Session", request: Request) -> Reply:
        context = self._settings.context_tokens
        if context and _fewest_tokens(request) >= context:
            return _OVERFLOW
        if not self.steerable:
            request = replace(request, prefill="", pattern="")
        async with session.begun.one():
            try:
                return await self._ask(session, self._dialect, request)
            except RefusalError as refusal:
                if not refusal.may_be_of_prompt:
                    raise
                # A fault that any prompt meets, such as an unpaid bill, is raised here and ends the run.
                await self._ask(session, self._dialect, handshake.without_data(request))
                return self._refused(f"HTTP {refusal.status}, {refusal.quoted(self._access)}")

    async def _ask(self, session: "_Session", dialect: Dialect, request: Request) -> Reply:
        """Send the request in a form that the server takes."""
        limit = request.sampling.max_tokens
        while True:
            body = dialect.body(request, limit)
            try:
                return self._read(
                    await self._retrying(self._settings.retries)(self._send, session, body), request
                )
            except RefusalError as refusal:
                if refusal.fault_of_prompt:
                    return self._refused(refusal.fault_of_prompt)
                if refusal.is_overflow:
                    # vLLM counts the reply's limit against the context, so the prompt itself may fit.
                    limit //= 2
                    if limit < _SMALLEST_USEFUL_REPLY:
                        return _OVERFLOW
                    continue
                dialect.learn(refusal)
                if dialect.body(request, limit) == body:
                    raise

    def _read(self, completion: Completion, request: Request) -> Reply:
        reply = completion.reply(request)
        if completion.is_filtered:
            return replace(reply, text=self._refused(FILTERED).text, finish="refused")
        if _was_cut(request, completion, self._settings.context_tokens):
            return replace(reply, text="", finish="overflow")
        return reply

    def _refused(self, cause: str) -> Reply:
        return Reply(f"{self._access.address} refused a prompt for {self.name}: {cause}.", "refused", 0, 0, 0)

    async def _send(self, session: "_Session", body: dict[str, Any]) -> Completion:
        """Make one attempt, and tell the level how the server bore it."""
        async with session.sent.one():
            level, began, is_full = self.level.now, time.monotonic(), session.begun.has_queue
            try:
                completion = self._parsed(await self._timed(session, partial(session.client.complete, body)))
            except RefusalError as refusal:
                if refusal.is_crowded:
                    self.level.crowded(session.sent.taken - 1)
                raise
            if is_full:
                self.level.answered(level, time.monotonic() - began, _work(completion))
            return completion

    def _parsed(self, reply: str) -> Completion:
        try:
            completion = Completion.model_validate_json(reply)
        except ValidationError:
            raise RefusalError.of_reply(reply, self._has_answered) from None
        if completion.choices[0].finish_reason == "error":
            raise RefusalError(500, "the server failed in the middle of a reply")
        self._has_answered = True
        return completion

    async def _timed(self, session: "_Session", request: Callable[[], Awaitable[str]]) -> str:
        try:
            return await session.timeouts.within(request)
        except TimeoutError:
            reason = f"no reply in {self._settings.timeout_seconds:g} {TIMED_OUT}"
            raise RefusalError(None, reason) from None

    def _retrying(self, retries: int) -> AsyncRetrying:
        first = self._settings.backoff_seconds
        backoff = wait_exponential(first, _LONGEST_BACKOFF_SECONDS) + wait_random(0, first)

        def wait(state: RetryCallState) -> float:
            return max(_refusal(state).retry_after, backoff(state))

        def give_up(state: RetryCallState) -> bool:
            refusal = _refusal(state)
            # An address that has never answered is more likely wrong than busy.
            most = min(retries, 1) if refusal.status in (None, 200) and not self._has_answered else retries
            return state.attempt_number > most or refusal.retry_after > _LONGEST_RETRY_AFTER_SECONDS

        return AsyncRetrying(
            retry=retry_if_exception(lambda error: isinstance(error, RefusalError) and error.may_pass),
            wait=wait,
            stop=give_up,
            before_sleep=lambda state: log.debug("%s: retrying in %.1f s", self.name, state.upcoming_sleep),
            reraise=True,
        )


class _Session:
    """An event loop in its own thread: unlike a blocking call, a request on it can be cancelled."""

    def __init__(self, client: Client, level: Level, timeout_seconds: float) -> None:
        self.client = client
        self.closing = False
        # A request stays begun while it waits to be retried, so that no other is sent in its place.
        self.begun, self.sent = Slots(level), Slots(level)
        self.timeouts = Timeouts(timeout_seconds)
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._drain(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()

    async def _drain(self) -> None:
        self.closing = True
        requests = asyncio.all_tasks() - {asyncio.current_task()}
        for request in requests:
            request.cancel()
        await asyncio.gather(*requests, return_exceptions=True)
        await self.client.close()
        await self.loop.shutdown_asyncgens()


def _refusal(state: RetryCallState) -> RefusalError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, RefusalError)
    return error


def _fewest_tokens(request: Request) -> int:
    """Words, less a margin for the few tokens that span a space."""
    return sum(len(turn.content.split()) for turn in request.messages) * 9 // 10


def _work(completion: Completion) -> float:
    """About what a reply cost its server, in tokens written."""
    usage = completion.usage
    return 1 + ((usage.completion_tokens or 0) + (usage.prompt_tokens or 0) / _READING_SPEED if usage else 0)


def _was_cut(request: Request, completion: Completion, context: int | None) -> bool:
    """Behind a proxy, Ollama cuts a long prompt and answers all the same. Only its count gives that away."""
    if not (counted := completion.usage and completion.usage.prompt_tokens):
        return False
    if context:
        return counted >= context or counted < _fewest_tokens(request)
    is_full = completion.system_fingerprint == "fp_ollama" and counted in _OLLAMA_CONTEXTS
    return is_full or counted < _fewest_tokens(request)
