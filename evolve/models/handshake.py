"""What an endpoint must show before it is sent any data: that it has the model, and can hold it if asked."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches

from pydantic import BaseModel

from evolve.models.access import Access
from evolve.models.completions import HOLDING_FIELDS, Dialect
from evolve.models.protocol import Message, ModelError, Reply, Request, Sampling
from evolve.models.refusals import RefusalError

Ask = Callable[[Dialect, Request], Awaitable[Reply]]
"""Sends a request, and raises `RefusalError` for a fault that is not known to be the prompt's."""

_GREETING = Request((Message("user", "Say hello."),), Sampling(max_tokens=16))
_FUNCTIONS = json.dumps([{"name": "wave", "parameters": {"type": "object", "properties": {}}}])
# No model would write this unless it were held to it.
_PREFILL, _HELD_TO = "Hello", " 7q4z"
_INVENTED_NAME = "evolve-no-such-model"


class _Listed(BaseModel):
    id: str
    aliases: list[str] | None = None
    owned_by: str | None = None


class Listing(BaseModel):
    """An endpoint's reply to `GET /models`."""

    data: list[_Listed]
    has_more: bool | None = None

    @property
    def names(self) -> list[str]:
        return [name for model in self.data for name in (model.id, *(model.aliases or ()))]

    @property
    def is_binding(self) -> bool:
        """False for a list with further pages, and for llama.cpp, which serves its model under any name."""
        return not (self.has_more or any(model.owned_by == "llamacpp" for model in self.data))


async def require_model(dialect: Dialect, listing: Listing | None, ask: Ask, access: Access) -> None:
    """A model that is not listed must answer a greeting, as Azure's deployments and many aliases do."""
    names = listing.names if listing else []
    # Ollama adds the tag to a name that has none.
    if dialect.model in names or f"{dialect.model}:latest" in names:
        return
    try:
        await ask(dialect, _GREETING)
    except RefusalError as refusal:
        if not (refusal.is_unknown_model or (names and refusal.status == 404)):
            raise
    else:
        # A server that answers to any name has shown nothing: another of its models may have answered.
        if not (listing and names and listing.is_binding and await _answers(Dialect(_INVENTED_NAME), ask)):
            return
    raise ModelError(access.lacks(dialect.model, get_close_matches(dialect.model, names, cutoff=0)))


async def require_holding(dialect: Dialect, ask: Ask, access: Access) -> None:
    """Find the field in which this server takes a pattern. Most ignore a field that they do not know."""
    said = ""
    for field in HOLDING_FIELDS:
        dialect.holding_field = field
        try:
            reply = await ask(dialect, replace(_GREETING, prefill=_PREFILL, pattern=_HELD_TO))
        except RefusalError as refusal:
            if not (refusal.is_about_request or refusal.status == 500):
                raise
            said = f" ({refusal.quoted(access)})"
        else:
            if reply.text == _PREFILL + _HELD_TO:
                return
    dialect.holding_field = ""
    raise ModelError(
        f"{access.address} does not hold {dialect.model} to a pattern{said}. "
        "Serve it with vLLM or llama.cpp, or remove `guided = true` from its settings."
    )


def without_data(request: Request) -> Request:
    """A greeting with the request's settings. If that is refused too, the prompt was not the cause."""
    functions = _FUNCTIONS if request.functions else ""
    return replace(request, messages=_GREETING.messages, prefill="", pattern="", functions=functions)


async def _answers(dialect: Dialect, ask: Ask) -> bool:
    with suppress(RefusalError):
        await ask(dialect, _GREETING)
        return True
    return False
