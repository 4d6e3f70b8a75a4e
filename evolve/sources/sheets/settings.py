"""The `[reading]` table, which overrides each guess."""

import re
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from evolve.errors import InputError
from evolve.sources.sheets.grid import Area, column_index

_RANGE = re.compile(r"([A-Z]{1,3})([1-9]\d{0,8}):([A-Z]{1,3})([1-9]\d{0,8})?")


class SheetReading(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    encoding: str | None = None
    delimiter: str | None = Field(default=None, pattern=r'^[^"\r\n]$')
    hidden_sheets: Literal["skip", "read"] = "skip"
    hidden_rows: Literal["skip", "read"] | None = None
    ranges: list[str] = []
    header_rows: int | None = Field(default=None, ge=0, le=20)
    totals: Literal["drop", "keep"] | None = None
    merged: Literal["fill", "once"] = "fill"
    decimal: Literal[".", ","] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    missing: list[str] | None = None
    types: dict[str, Literal["text", "number", "date", "hours", "minutes"]] = {}

    @field_validator("encoding")
    @classmethod
    def _is_a_codec(cls, name: str | None) -> str | None:
        try:
            "a".encode("utf-8" if name is None else name)
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding") from None
        return name

    @field_validator("ranges")
    @classmethod
    def _are_ranges(cls, ranges: list[str]) -> list[str]:
        for text in ranges:
            parse_range(text)
        return ranges


class Reading(SheetReading):
    table: str = ""
    """The name of the table in a lone CSV, Parquet or JSON Lines file. Unset: the file's own."""
    skip: list[str] = []
    sheet: dict[str, SheetReading] = {}

    @classmethod
    def checked(cls, table: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(dict(table))
        except ValidationError as error:
            fault = error.errors()[0]
            reason = fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "extra_forbidden":
                known = cls if len(fault["loc"]) == 1 else SheetReading
                reason = f"no such setting; choose from {', '.join(known.model_fields)}"
            raise InputError(f"reading.{'.'.join(map(str, fault['loc']))}: {reason}.") from None

    def of(self, sheet: str) -> SheetReading:
        own = self.sheet.get(sheet, SheetReading())
        return self.model_copy(update=own.model_dump(exclude_unset=True) | {"types": self.types | own.types})


def parse_range(text: str) -> Area:
    """`B3:F20`, or `B3:F` down to the last row."""
    if match := _RANGE.fullmatch(text.upper()):
        area = Area(
            int(match[2]) - 1, column_index(match[1]), int(match[4] or 10**9), column_index(match[3]) + 1
        )
        if area.top < area.bottom and area.left < area.right:
            return area
    raise ValueError(f"{text!r} is not a range such as B3:F20 or B3:F")
