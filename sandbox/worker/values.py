"""Python values as JSON values."""

import datetime
import json
import math
import sys
from collections import deque
from collections.abc import Iterator, Mapping, MappingView, Set
from decimal import Decimal
from typing import Any

PLAIN = frozenset({str, int, bool, type(None)})


def result_of(value: Any) -> tuple[Any, list[str]]:
    """What a function returned, and the names of its columns if it has any."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(value, (pandas.DataFrame, pandas.Series)):
        return _table(pandas, value)
    return to_json(value), []


def to_json(value: Any) -> Any:
    if type(value) in PLAIN:
        return value
    if isinstance(value, (list, tuple)):
        return [item if type(item) in PLAIN else to_json(item) for item in value]
    if isinstance(value, (float, Decimal)):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, (str, int)):
        return value
    if type(value).__module__.partition(".")[0] in ("numpy", "pandas"):
        return _from_library(value)
    if isinstance(value, Mapping):
        return {_to_key(key): to_json(item) for key, item in value.items()}
    # A dictionary's keys are a Set too, but have an order worth keeping.
    if isinstance(value, (MappingView, Iterator, range, deque)):
        return [to_json(item) for item in value]  # type: ignore[union-attr]
    if isinstance(value, Set):
        return _in_stable_order([to_json(item) for item in value])
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    raise _no_json(value)


def _no_json(value: Any) -> TypeError:
    return TypeError(f"a value of type {type(value).__name__} cannot be turned into JSON")


def _from_library(value: Any) -> Any:
    numpy, pandas = sys.modules["numpy"], sys.modules.get("pandas")
    if isinstance(value, (numpy.ndarray, numpy.generic)) and value.dtype.kind not in "mM":
        return to_json(float(value) if isinstance(value, numpy.floating) else value.tolist())
    if pandas is None:
        raise _no_json(value)
    if isinstance(value, (pandas.DataFrame, pandas.Series)):
        return _table(pandas, value)[0]
    if isinstance(value, (numpy.ndarray, pandas.Index, pandas.api.extensions.ExtensionArray)):
        return [to_json(item) for item in value]
    if pandas.isna(value) is True:
        return None
    # Times are spelt as sources spell them.
    if isinstance(value, (pandas.Timestamp, numpy.datetime64)):
        return pandas.Timestamp(value).isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, (pandas.Timedelta, numpy.timedelta64)):
        return pandas.Timedelta(value).total_seconds()
    if isinstance(value, (pandas.Period, pandas.Interval)):
        return str(value)
    raise _no_json(value)


def _table(pandas: Any, value: Any) -> tuple[list[list[Any]], list[str]]:
    """The index gives the first columns, unless it only numbers the rows."""
    if isinstance(value, pandas.Series):
        value = value.to_frame("value" if value.name is None else value.name)
    levels = [value.index.get_level_values(n) for n in range(value.index.nlevels)]
    named = [(name, value.iloc[:, n]) for n, name in enumerate(value.columns)]
    labels = [
        ("label" if level.name is None else level.name, level)
        for level in levels
        if (level.name is not None or level.dtype.kind not in "iu")
        and not any(name == level.name and pandas.Index(cells).equals(level) for name, cells in named)
    ]
    columns = [*labels, *named]
    rows = zip(*([to_json(cell) for cell in cells.tolist()] for _, cells in columns), strict=True)
    names = ["_".join(filter(None, map(str, n))) if isinstance(n, tuple) else str(n) for n, _ in columns]
    return [list(row) for row in rows], names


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
