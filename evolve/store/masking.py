"""Keeps out of sight the values that a store took in before their column was hidden.

Nothing is deleted, so a column that was hidden by mistake can be shown again.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from os.path import commonprefix
from typing import Any, TypeVar

from pydantic import BaseModel

M = TypeVar("M", bound=BaseModel)

MASK = "[hidden]"
_HEAD = 4
_LONG_START = 16
"""A sample may show only the start of a value. This much of it is taken for the value."""
_LONG_NUMBER = 10**8
# Masking these would garble ordinary words and numbers.
_EVERYDAY = re.compile(r".{,3}|[a-z_]{,15}|[\d.-]{,5}", re.DOTALL)
_START = re.compile(r"(?<![A-Za-z0-9])\S")
_REST = re.compile(r"""[^\s"',|\]]*""")
_NOT_TEXT = {"id", "source", "at"}


class Mask:
    """Puts `MASK` in the place of some values, wherever a record has them."""

    def __init__(self, values: Iterable[str]) -> None:
        longest_first = sorted(values, key=len, reverse=True)
        self._pattern = re.compile(
            rf"(?<![A-Za-z0-9])(?:{'|'.join(map(re.escape, longest_first))})(?![A-Za-z0-9])"
        )

    def apply(self, record: M) -> M:
        return type(record).model_validate_json(json.dumps(self._masked(record.model_dump(mode="json"))))

    def text(self, text: str) -> str:
        return self._pattern.sub(MASK, text)

    def _masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: each if key in _NOT_TEXT else self._masked(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self._masked, value))
        if isinstance(value, int) and value >= _LONG_NUMBER and self._pattern.fullmatch(str(value)):
            return MASK
        return self.text(value) if isinstance(value, str) else value


@lru_cache(maxsize=32)
def mask_of(values: frozenset[str]) -> Mask:
    return Mask(values)


class Finder:
    """Finds which of a column's values, perhaps very many, stand in a text."""

    def __init__(self, values: Iterable[str]) -> None:
        self._values = sorted({value for value in values if not _EVERYDAY.fullmatch(value)})
        self._heads = {value[:_HEAD] for value in self._values}
        self._longest = max(map(len, self._values), default=0)

    def in_text(self, text: str) -> Iterator[str]:
        """Each as it stands there, whole or cut short."""
        for start in (match.start() for match in _START.finditer(text)):
            if text[start : start + _HEAD] in self._heads:
                rest = text[start : start + self._longest]
                place = bisect_right(self._values, rest)
                for value in self._values[max(0, place - 1) : place + 1]:
                    end = start + len(commonprefix([value, rest]))  # noqa: RUF071 (they are not paths)
                    if end - start == len(value) and not re.match("[A-Za-z0-9]", text[end : end + 1]):
                        yield value
                    elif end - start >= _LONG_START and (tail := _REST.match(text, end)):
                        yield text[start : tail.end()]


def texts_of(value: Any) -> Iterator[str]:
    """All the text and whole numbers in a record, or in a part of one."""
    if isinstance(value, BaseModel):
        value = value.model_dump(mode="json")
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts_of(each)
    elif isinstance(value, str | int):
        yield str(value)
