"""Any OpenAI-compatible endpoint, through the `openai` SDK."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import parse_qsl

import httpx2
import openai

from evolve.models import ollama
from evolve.models.access import Access, SecretsFilter
from evolve.models.privacy import http_client
from evolve.models.refusals import RefusalError


class OpenAIClient:
    def __init__(self, access: Access, own_endpoints: Sequence[str] = ()) -> None:
        self._filter = SecretsFilter(access)
        http = http_client(access, own_endpoints)
        # The SDK would append each path after the query, such as Azure's `?api-version=`.
        url, _, query = access.url.partition("?")
        self._root = url.removesuffix("/v1")
        self._is_ollama = False
        # Retries and timeouts are the caller's, so that both SDKs behave alike.
        self._sdk = openai.AsyncOpenAI(
            base_url=url,
            default_query=dict(parse_qsl(query)),
            api_key=access.key,
            default_headers=access.headers,
            max_retries=0,
            timeout=None,
            http_client=http,
        )

    async def models(self) -> str:
        listing = await self._get("/models")
        if names := ollama.names_in(listing, "data", "id"):
            # The same models at its own address show that this is Ollama itself, and no proxy before it.
            with suppress(RefusalError):
                tags = await self._get(f"{self._root}/api/tags")
                self._is_ollama = names == ollama.names_in(tags, "models", "name")
        return listing

    async def complete(self, body: dict[str, Any]) -> str:
        if self._is_ollama:
            return ollama.as_completion(
                await self._post(f"{self._root}/api/chat", ollama.native_request(body))
            )
        return await self._post("/chat/completions", body)

    async def close(self) -> None:
        await self._sdk.close()
        self._filter.remove()

    async def _get(self, path: str) -> str:
        with _as_refusal():
            return (await self._sdk.get(path, cast_to=httpx2.Response)).text

    async def _post(self, path: str, body: dict[str, Any]) -> str:
        """The SDK's typed methods would check and copy each message, and lack the fields of other servers."""
        with _as_refusal():
            return (await self._sdk.post(path, cast_to=httpx2.Response, body=body)).text


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except openai.APIStatusError as error:
        raise RefusalError(error.status_code, error.response.text, error.response.headers) from None
    except openai.APIConnectionError as error:
        raise RefusalError(None, str(error.__cause__ or "") or "the connection broke") from None
