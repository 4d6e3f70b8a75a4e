"""A model behind an HTTP endpoint: concurrency, retries, and replies in one form."""

import asyncio
import logging
import threading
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
from evolve.models.protocol import Model, ModelError, Pending, Reply, Request
from evolve.models.refusals import FILTERED, RefusalError
from evolve.models.settings import ModelSettings

log = logging.getLogger(__name__)

T = TypeVar("T")

_OVERFLOW = Reply("", "overflow", 0, 0, 0)
_LONGEST_BACKOFF_SECONDS = 60
_LONGEST_RETRY_AFTER_SECONDS = 600
_SMALLEST_USEFUL_REPLY = 64
_OLLAMA_CONTEXTS = (2_048, 4_096)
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
        self.batch_size = settings.concurrency or 8
        self._settings = settings
        self._access = Access.of(name, settings)
        self._connect = connect
        self._dialect = Dialect(name.partition("/")[2])
        self._has_answered = self._is_checked = False
        self._session: _Session | None = None
        self._lock = threading.Lock()

    @property
    def identity(self) -> str:
        return f"{self.name} at {self._access.address}"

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
            session = self._session = self._session or _Session(self._connect(self._access), self.batch_size)
        if not self._is_checked:
            self._start(session, partial(self._check, session.client)).result()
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

    async def _check(self, client: Client) -> None:
        ask = partial(self._ask, client)
        await handshake.require_model(self._dialect, await self._listing(client), ask, self._access)
        if self.steerable:
            await handshake.require_holding(self._dialect, ask, self._access)

    async def _listing(self, client: Client) -> handshake.Listing | None:
        """None if the server has no list, or will not show it to this key."""
        try:
            listed: str = await self._retrying(min(self._settings.retries, 1))(self._timed, client.models)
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
        async with session.slots:
            try:
                return await self._ask(session.client, self._dialect, request)
            except RefusalError as refusal:
                if not refusal.may_be_of_prompt:
                    raise
                # A fault that any prompt meets, such as an unpaid bill, is raised here and ends the run.
                await self._ask(session.client, self._dialect, handshake.without_data(request))
                return self._refused(f"HTTP {refusal.status}, {refusal.quoted(self._access)}")

    async def _ask(self, client: Client, dialect: Dialect, request: Request) -> Reply:
        """Send the request in a form that the server takes."""
        limit = request.sampling.max_tokens
        while True:
            body = dialect.body(request, limit)
            try:
                return self._read(
                    await self._retrying(self._settings.retries)(self._send, client, body), request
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
        counted = completion.usage.prompt_tokens if completion.usage else None
        if _was_cut(request, counted, self._settings.context_tokens):
            return replace(reply, text="", finish="overflow")
        return reply

    def _refused(self, cause: str) -> Reply:
        return Reply(f"{self._access.address} refused a prompt for {self.name}: {cause}.", "refused", 0, 0, 0)

    async def _send(self, client: Client, body: dict[str, Any]) -> Completion:
        try:
            completion = Completion.model_validate_json(await self._timed(partial(client.complete, body)))
        except ValidationError:
            # From a server that has answered well before, it is a passing fault and no wrong address.
            raise RefusalError(502 if self._has_answered else 200, "the reply was malformed") from None
        if completion.choices[0].finish_reason == "error":
            raise RefusalError(500, "the server failed in the middle of a reply")
        self._has_answered = True
        return completion

    async def _timed(self, request: Callable[[], Awaitable[str]]) -> str:
        try:
            async with asyncio.timeout(self._settings.timeout_seconds):
                return await request()
        except TimeoutError:
            reason = f"no reply in {self._settings.timeout_seconds:g} seconds (timeout_seconds)"
            raise RefusalError(None, reason) from None

    def _retrying(self, retries: int) -> AsyncRetrying:
        first = self._settings.backoff_seconds
        backoff = wait_exponential(first, _LONGEST_BACKOFF_SECONDS) + wait_random(0, first)

        def wait(state: RetryCallState) -> float:
            return max(_refusal(state).retry_after, backoff(state))

        def give_up(state: RetryCallState) -> bool:
            refusal = _refusal(state)
            # An address that has never answered is more likely wrong than busy.
            most = min(retries, 1) if refusal.status is None and not self._has_answered else retries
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

    def __init__(self, client: Client, concurrency: int) -> None:
        self.client = client
        self.closing = False
        self.slots = asyncio.Semaphore(concurrency)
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


def _was_cut(request: Request, counted: int | None, context: int | None) -> bool:
    """Ollama cuts a long prompt to its context and answers all the same. Only its count gives that away."""
    if not counted:
        return False
    if context:
        return counted >= context or counted < _fewest_tokens(request)
    return counted in _OLLAMA_CONTEXTS or counted < _fewest_tokens(request)
