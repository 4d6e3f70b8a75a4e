"""Mistral's API, through the `mistralai` SDK."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import httpx2
from mistralai.client import Mistral
from mistralai.client.errors import MistralError, ResponseValidationError
from mistralai.client.utils.logger import NoOpLogger
from pydantic import ValidationError

from evolve.models.access import Access, SecretsFilter
from evolve.models.offline import silence_telemetry
from evolve.models.privacy import http_client
from evolve.models.protocol import ModelError
from evolve.models.refusals import RefusalError

# The caller times requests out. Left unset, the SDK would apply a shorter limit of its own.
_A_DAY_MS = 86_400_000


class MistralClient:
    def __init__(self, access: Access, own_endpoints: Sequence[str] = ()) -> None:
        silence_telemetry()
        self._filter = SecretsFilter(access)
        self._http = http_client(access, own_endpoints)
        # The SDK adds the version to the path itself.
        url = access.url.removesuffix("/v1")
        self._sdk = Mistral(
            api_key=access.key,
            server_url=url,
            async_client=self._http,
            timeout_ms=_A_DAY_MS,
            debug_logger=NoOpLogger(),  # Under MISTRAL_DEBUG, its own would print the key.
        )

    async def models(self) -> str:
        with _as_refusal():
            try:
                listed = (await self._sdk.models.list_async()).model_dump(mode="json")
            except ResponseValidationError as error:
                return error.body  # Other servers' lists lack Mistral's own fields.
        # The SDK wraps an entry whose type it does not know.
        return json.dumps({"data": [entry.get("raw", entry) for entry in listed.get("data") or []]})

    async def complete(self, body: dict[str, Any]) -> str:
        fields = {"random_seed" if name == "seed" else name: value for name, value in body.items()}
        try:
            with _as_refusal():
                return (await self._sdk.chat.complete_async(**fields)).model_dump_json()
        except RefusalError as refusal:
            if refusal.status != 200:
                raise
            return refusal.body  # The caller says what is wrong with it, as it does for the other SDK.
        except (TypeError, ValidationError) as error:  # The SDK checks the fields of `extra_body` itself.
            cause = error.errors()[0]["loc"] if isinstance(error, ValidationError) else error
            raise ModelError(f"Mistral's SDK does not take this model's extra_body: {cause}.") from None

    async def close(self) -> None:
        await self._http.aclose()
        self._filter.remove()


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except MistralError as error:
        raise RefusalError(error.status_code, error.body, error.headers) from None
    except httpx2.RequestError as error:
        raise RefusalError(None, str(error) or "the connection broke") from None
