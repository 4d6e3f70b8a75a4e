"""Python values as JSON values."""

import datetime
import json
import math
from collections import deque
from collections.abc import Iterator, Mapping, MappingView, Set
from decimal import Decimal
from typing import Any

PLAIN = frozenset({str, int, bool, type(None)})


def to_json(value: Any) -> Any:
    if type(value) in PLAIN:
        return value
    if isinstance(value, (list, tuple)):
        return [item if type(item) in PLAIN else to_json(item) for item in value]
    if isinstance(value, (float, Decimal)):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, (str, int)):
        return value
    if isinstance(value, Mapping):
        return {_to_key(key): to_json(item) for key, item in value.items()}
    # A dictionary's keys are a Set too, but have an order worth keeping.
    if isinstance(value, (MappingView, Iterator, range, deque)):
        return [to_json(item) for item in value]  # type: ignore[union-attr]
    if isinstance(value, Set):
        return _in_stable_order([to_json(item) for item in value])
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    raise TypeError(f"a value of type {type(value).__name__} cannot be turned into JSON")


def _to_key(key: Any) -> str:
    converted = to_json(key)
    if isinstance(converted, (list, dict)):
        raise TypeError(f"a key of type {type(key).__name__} cannot be turned into JSON")
    return converted if isinstance(converted, str) else json.dumps(converted)


def _in_stable_order(items: list[Any]) -> list[Any]:
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=json.dumps)


def rows_as_tuples(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(row, list) for row in value):
        return [tuple(row) for row in value]
    return value
