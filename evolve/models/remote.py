"""A model behind an HTTP endpoint: concurrency, retries, and replies in one form."""

import asyncio
import logging
import threading
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from pydantic import ValidationError
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, wait_exponential, wait_random

from evolve.models.access import Access
from evolve.models.completions import Completion, Dialect
from evolve.models.protocol import Model, ModelError, Pending, Reply, Request
from evolve.models.refusals import RefusalError
from evolve.models.settings import ModelSettings

log = logging.getLogger(__name__)

_OVERFLOW = Reply("", "overflow", 0, 0, 0)
_LONGEST_BACKOFF_SECONDS = 60
_LONGEST_RETRY_AFTER_SECONDS = 600
_SMALLEST_USEFUL_REPLY = 64
_OLLAMA_CONTEXTS = (2_048, 4_096)
# What a server's chat template may add to the text that we send.
_TEMPLATE_TOKENS, _TURN_TOKENS, _FUNCTION_TEMPLATE_TOKENS = 96, 8, 256


class Client(Protocol):
    async def complete(self, body: dict[str, Any]) -> str:
        """Send one chat completion request and return the reply's JSON, or raise `RefusalError`."""

    async def close(self) -> None: ...


class RemoteModel(Model):
    steerable = False

    def __init__(self, name: str, settings: ModelSettings, connect: Callable[[Access], Client]) -> None:
        self.name = name
        self.batch_size = settings.concurrency or 8
        self._settings = settings
        self._access = Access.of(name, settings)
        self._connect = connect
        self._dialect = Dialect(name.partition("/")[2])
        self._has_answered = False
        self._session: _Session | None = None
        self._lock = threading.Lock()

    def submit(self, requests: Sequence[Request]) -> list[Pending]:
        with self._lock:
            session = self._session = self._session or _Session(self._connect(self._access), self.batch_size)
        return [asyncio.run_coroutine_threadsafe(self._reply(session, r), session.loop) for r in requests]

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

    async def _reply(self, session: "_Session", request: Request) -> Reply:
        context = self._settings.context_tokens
        if context and _fewest_tokens(request) >= context:
            return _OVERFLOW
        try:
            async with session.slots:
                completion = await self._negotiate(session.client, request)
        except asyncio.CancelledError:
            if session.closing:
                raise ModelError(f"{self.name} was closed in the middle of a batch.") from None
            raise
        if completion is None:
            return _OVERFLOW
        reply = completion.reply(request)
        if _was_cut(request, completion.usage.prompt_tokens if completion.usage else None, context):
            return Reply("", "overflow", reply.prompt_tokens, reply.cached_tokens, reply.output_tokens)
        return reply

    async def _negotiate(self, client: Client, request: Request) -> Completion | None:
        """Send the request in a form that the server takes. None if its prompt is too long."""
        limit = request.sampling.max_tokens
        while True:
            body = self._dialect.body(request, limit)
            try:
                completion: Completion = await self._retrying()(self._send, client, body)
                return completion
            except RefusalError as refusal:
                if refusal.is_overflow:
                    # vLLM counts the reply's limit against the context, so the prompt itself may fit.
                    limit //= 2
                    if limit < _SMALLEST_USEFUL_REPLY:
                        return None
                    continue
                self._dialect.learn(refusal)
                if self._dialect.body(request, limit) == body:
                    # The SDK's own exception may quote the key, so it is not chained.
                    raise ModelError(refusal.explain(self.name, self._access)) from None

    async def _send(self, client: Client, body: dict[str, Any]) -> Completion:
        try:
            async with asyncio.timeout(self._settings.timeout_seconds):
                completion = Completion.model_validate_json(await client.complete(body))
        except TimeoutError:
            reason = f"no reply in {self._settings.timeout_seconds:g} seconds (timeout_seconds)"
            raise RefusalError(None, reason) from None
        except ValidationError:
            # From a server that has answered well before, it is a passing fault and no wrong address.
            raise RefusalError(502 if self._has_answered else 200, "the reply was malformed") from None
        if completion.choices[0].finish_reason == "error":
            raise RefusalError(500, "the server failed in the middle of a reply")
        self._has_answered = True
        return completion

    def _retrying(self) -> AsyncRetrying:
        first = self._settings.backoff_seconds
        backoff = wait_exponential(first, _LONGEST_BACKOFF_SECONDS) + wait_random(0, first)

        def wait(state: RetryCallState) -> float:
            return max(_refusal(state).retry_after, backoff(state))

        def give_up(state: RetryCallState) -> bool:
            refusal, retries = _refusal(state), self._settings.retries
            # An address that has never answered is more likely wrong than busy.
            if refusal.status is None and not self._has_answered:
                retries = min(retries, 1)
            return state.attempt_number > retries or refusal.retry_after > _LONGEST_RETRY_AFTER_SECONDS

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
