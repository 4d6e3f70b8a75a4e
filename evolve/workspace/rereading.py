"""Retires the tools that were written for an earlier reading of a workbook's values."""

import sys

from sqlalchemy.exc import DBAPIError

from evolve.errors import InputError
from evolve.sources.database import DatabaseSource
from evolve.sources.protocol import Source
from evolve.sources.sheets.comments import MIXED_CURRENCIES, unit_of
from evolve.sources.sheets.durations import SECONDS
from evolve.store.records import SourceRecord
from evolve.store.store import Store
from toolstore import Tool, ToolStore
from toolstore.records import Retirement

_READING = 1
"""In reading 0, percentages were fractions, durations were text, and a format's currency was dropped."""
_REASON = "it was written when percentages were fractions, durations were text and currencies were dropped"


def retire_outdated(store: Store, tools: ToolStore, record: SourceRecord, source: Source) -> None:
    """Once for each workbook. A tool that compared a margin with 0.2 would otherwise find every row."""
    if not isinstance(source, DatabaseSource) or source.kind != "workbook":
        return
    known = store.get(SourceRecord, record.id)
    if known and known.sheet_reading < _READING:
        outdated = _readers(store, tools, record, _changed(source))
        try:
            with store.transaction():
                latest = store.get(SourceRecord, record.id) or known
                store.save(latest.model_copy(update={"sheet_reading": _READING}))
                retired = Retirement(cause="wrong", reason=_REASON)
                tools.save(*(tool.model_copy(update={"retired": retired}) for tool in outdated))
        except DBAPIError:
            if outdated:
                raise InputError(
                    f"{len(outdated):,} tools of {record.id} must be retired, since its values are now read "
                    "otherwise. Open the store once where it can be written to."
                ) from None
        if outdated:
            print(
                f"The percentages, durations or currencies of {record.id} are now read with their units, so "
                f"{len(outdated):,} tools are retired. `evolve explore` makes new ones.",
                file=sys.stderr,
            )
    record.sheet_reading = _READING


def _changed(source: DatabaseSource) -> set[str]:
    return {
        f"{table.name}.{column}".lower()
        for table in source.whole[1]
        for column, comment in table.comments.items()
        if unit_of(comment) in ("%", *SECONDS) or comment.startswith(MIXED_CURRENCIES)
    }


def _readers(store: Store, tools: ToolStore, record: SourceRecord, columns: set[str]) -> list[Tool]:
    """The tools that read these columns, here or where they are borrowed, and their callers."""
    borrowers = [each.id for each in store.each(SourceRecord) if record.location in each.companions]
    stored = [tool for name in (record.id, *borrowers) for tool in tools.all(name)] if columns else []
    columns = columns | {f"{record.id}_{column}".lower() for column in columns}
    found = {tool.name for tool in stored if not columns.isdisjoint(map(str.lower, tool.reads))}
    while callers := {tool.name for tool in stored if found.intersection(tool.calls)} - found:
        found |= callers
    return [tool for tool in stored if tool.name in found]
