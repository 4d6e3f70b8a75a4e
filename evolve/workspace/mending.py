"""Lets the owner change how a workbook's sheets are read, where a guess was wrong."""

import re
from contextlib import ExitStack
from typing import Any

from pydantic import BaseModel

from evolve.environment import Environment
from evolve.errors import InputError
from evolve.settings import load_settings, to_remember
from evolve.sources.protocol import Survey
from evolve.sources.sheets.settings import SheetReading
from evolve.store.records import ProbeRecord, SourceRecord
from evolve.workspace.resources import Resources
from toolstore.records import Retirement

_REMEDY = re.compile(r' \(override: (?P<listed>[^()]*)\)\.?$|: set (?P<one>\w+) = "[^:]*$')
_COLUMN = re.compile(r"""column (['"])(.*?)\1: """)
_MOVING_CELLS = {"ranges", "header_rows", "delimiter", "encoding"}


class Remark(BaseModel):
    """Something that was guessed or left out in reading a source."""

    text: str
    sheet: str = ""
    column: str = ""
    settings: list[str] = []
    """Those of the sheet's settings that would change it."""


class HowRead(BaseModel):
    remarks: list[Remark]
    sheets: dict[str, str]
    """The sheet of each table whose reading can be changed."""
    chosen: dict[str, dict[str, Any]]
    """By sheet, the settings that the owner has chosen."""


def how_read(env: Environment) -> HowRead:
    survey = env.catalog.survey
    if survey.kind != "workbook":
        return HowRead(remarks=[Remark(text=each) for each in survey.warnings], sheets={}, chosen={})
    sheets = {table.name: _sheet_of(table.name, survey) for table in survey.tables if not table.lender}
    remarks = [_remark(warning, sheets) for warning in survey.warnings]
    columns = {(sheets.get(t.name), c.name): c for t in survey.tables for c in t.columns}

    def is_settled(remark: Remark) -> bool:
        """A view has since given the column a type."""
        column = columns.get((remark.sheet, remark.column))
        return column is not None and column.type != "text" and "kept as text" in remark.text

    standing = [remark for remark in remarks if not is_settled(remark)]
    return HowRead(remarks=standing, sheets=sheets, chosen=env.settings.reading.get("sheet", {}))


def read_otherwise(resources: Resources, record: SourceRecord, sheet: str, choices: dict[str, Any]) -> None:
    """Read the sheet with these settings, and no others of its own. If that fails, nothing changes."""
    before = resources.environment(record)
    if before.catalog.survey.kind != "workbook":
        raise InputError("Only a workbook, or a file of rows such as a CSV, can be read in another way.")
    sheets = dict(before.settings.reading.get("sheet", {}))
    earlier = sheets.pop(sheet, {})
    if record.hidden and any(earlier.get(name) != choices.get(name) for name in _MOVING_CELLS):
        raise InputError("This source has hidden columns, which another layout might show.")
    reading = {**before.settings.reading, "sheet": sheets | ({sheet: choices} if choices else {})}
    settings = load_settings({"reading": reading}, record.settings)
    with ExitStack() as unless_kept:
        opened = resources.sources.open(record.location, settings, record.file_stem)
        unless_kept.callback(opened.source.close)
        opened.hide(resources.sources.hidden_in(opened, record, settings).names(settings.shown_columns))
        tables = [table.name.lower() for table in opened.source.survey().tables]
        record = record.model_copy(update={"settings": to_remember(settings)})
        # All that rests on its tables is then tested again, as after a new rule.
        record.tested_under = record.tested_under | {f"table:{name}": "" for name in tables}
        resources.store.save(record)
        resources.sources.keep(record, settings, opened)
        unless_kept.pop_all()
    _retire_outdated(before, resources.environment(record))


def _retire_outdated(before: Environment, after: Environment) -> None:
    """A tool that was written for a column of text would compare its dates or numbers wrongly."""
    was, now = before.catalog.columns, after.catalog.columns
    recast = {path for path in was.keys() & now.keys() if was[path].type != now[path].type}
    why = Retirement(cause="outdated", reason="it was written for a column as that was read before")
    made = [tool for tool in after.tools.all(after.name) if tool.origin != "user" and not tool.pinned]
    retired = [tool.model_copy(update={"retired": why}) for tool in made if recast.intersection(tool.reads)]
    with after.store.transaction():
        after.tools.save(*retired)
        for tool in retired:  # Its probe may then be made again.
            after.store.remove(ProbeRecord, tool.name)


def _remark(warning: str, sheets: dict[str, str]) -> Remark:
    table, _, said = warning.partition(": ")
    if (remedy := _REMEDY.search(warning)) is None:
        return Remark(text=warning)
    named = [each.partition(" ")[0] for each in (remedy["listed"] or remedy["one"]).split(", ")]
    column = _COLUMN.match(said)
    return Remark(
        text=f"{warning[: remedy.start()]}.",
        sheet=sheets.get(table, table),
        column=column[2] if column else "",
        settings=[name for name in named if name in SheetReading.model_fields],
    )


def _sheet_of(table: str, survey: Survey) -> str:
    """A sheet's second table is named after the sheet, with a number."""
    first = re.sub(r"_\d+$", "", table)
    has_several = any(re.match(rf"{re.escape(first)}: read as \d+ tables", each) for each in survey.warnings)
    return first if has_several else table
