"""Serves a tool's `data.METHOD(...)` from a source's own methods."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from evolve.sources.protocol import Answer, QueryError


def dispatch(
    methods: Mapping[str, Callable[..., Answer]],
    usage: str,
    method: str,
    args: list[Any],
    kwargs: dict[str, Any],
) -> Answer:
    if method not in methods:
        raise QueryError(f"this source has no data.{method}; {usage}")
    try:
        inspect.signature(methods[method]).bind(*args, **kwargs)
    except TypeError as error:
        raise QueryError(f"{error}; {usage}") from None
    return methods[method](*args, **kwargs)
