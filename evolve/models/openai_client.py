"""Any OpenAI-compatible endpoint, through the `openai` SDK."""

from collections.abc import Sequence
from typing import Any

import openai

from evolve.models.access import Access, SecretsFilter
from evolve.models.privacy import http_client
from evolve.models.refusals import RefusalError


class OpenAIClient:
    def __init__(self, access: Access, own_endpoints: Sequence[str] = ()) -> None:
        self._filter = SecretsFilter(access)
        http = http_client(access, own_endpoints)
        # Retries and timeouts are the caller's, so that both SDKs behave alike.
        self._sdk = openai.AsyncOpenAI(
            base_url=access.url, api_key=access.key, max_retries=0, timeout=None, http_client=http
        )

    async def complete(self, body: dict[str, Any]) -> str:
        try:
            response = await self._sdk.chat.completions.with_raw_response.create(**body)
        except openai.APIStatusError as error:
            raise RefusalError(error.status_code, error.response.text, error.response.headers) from None
        except openai.APIConnectionError as error:
            raise RefusalError(None, str(error.__cause__ or "") or "the connection broke") from None
        return str(response.text)

    async def close(self) -> None:
        await self._sdk.close()
        self._filter.remove()
