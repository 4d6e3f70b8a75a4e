"""Sends a query only once where several readings of one question come to the same SQL."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_REPLIES = ContextVar[dict[str, dict[str, Any]] | None]("replies", default=None)


@contextmanager
def without_repeats() -> Iterator[None]:
    """In this block, a query that was just sent gets the same reply. Keep it as short as one question."""
    token = _REPLIES.set({})
    try:
        yield
    finally:
        _REPLIES.reset(token)


def reply_to(request: object, send: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    if (replies := _REPLIES.get()) is None:
        return send()
    if (key := repr(request)) not in replies:
        replies[key] = send()
    return replies[key] | {"rows": [list(row) for row in replies[key].get("rows", ())]}
