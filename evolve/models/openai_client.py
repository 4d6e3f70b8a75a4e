"""Any OpenAI-compatible endpoint, through the `openai` SDK."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl

import openai

from evolve.models.access import Access, SecretsFilter
from evolve.models.privacy import http_client
from evolve.models.refusals import RefusalError


class OpenAIClient:
    def __init__(self, access: Access, own_endpoints: Sequence[str] = ()) -> None:
        self._filter = SecretsFilter(access)
        http = http_client(access, own_endpoints)
        # The SDK would append each path after the query, such as Azure's `?api-version=`.
        url, _, query = access.url.partition("?")
        # Retries and timeouts are the caller's, so that both SDKs behave alike.
        self._sdk = openai.AsyncOpenAI(
            base_url=url,
            default_query=dict(parse_qsl(query)),
            api_key=access.key,
            max_retries=0,
            timeout=None,
            http_client=http,
        )

    async def models(self) -> str:
        with _as_refusal():
            return str((await self._sdk.models.with_raw_response.list()).text)

    async def complete(self, body: dict[str, Any]) -> str:
        # As extras, the SDK also passes on the fields that only vLLM or llama.cpp know.
        with _as_refusal():
            response = await self._sdk.chat.completions.with_raw_response.create(
                model=body["model"], messages=body["messages"], extra_body=body
            )
        return str(response.text)

    async def close(self) -> None:
        await self._sdk.close()
        self._filter.remove()


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except openai.APIStatusError as error:
        raise RefusalError(error.status_code, error.response.text, error.response.headers) from None
    except openai.APIConnectionError as error:
        raise RefusalError(None, str(error.__cause__ or "") or "the connection broke") from None
