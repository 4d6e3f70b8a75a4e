"""The tables of documents, typed as the sheets of a workbook are."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from itertools import islice, pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

from evolve.errors import InputError
from evolve.sources.projection import Projected
from evolve.sources.text.cells import plain_cell
from evolve.sources.text.documents import Text

MOST_TABLES = 200
_RULE_UNDER_HEADER = re.compile(r"(?m)^[ >|:-]*(?:-[ :]*\||\|[ :]*-)[ |:-]*$")
_NUMBERED = re.compile(r"(?i)^(?:(?:table|表) ?[\d.]+\W*|\d+(?:\.\d+)*[.)]? )")
_LONGEST_NAME = 6


@dataclass
class Found:
    """A table in a document, as text."""

    document: str
    title: str
    rows: list[list[str]]
    """The first is its header."""


def find_tables(texts: Mapping[str, Text]) -> list[Found]:
    """One more than `MOST_TABLES` at most. A table with no header, or with one row, is only read as text."""
    found = (
        table
        for name, text in texts.items()
        if not text.plain and _RULE_UNDER_HEADER.search(text.body)
        for table in _tables_in(name, text)
        if len(table.rows) > 2 and len(table.rows[0]) > 1 and any(table.rows[0])
    )
    return list(islice(found, MOST_TABLES + 1))


def typed_tables(found: list[Found], taken: Collection[str], warnings: list[str]) -> Iterator[Projected]:
    """Adds to `warnings` what was left out or guessed."""
    import duckdb

    from evolve.sources.sheets.grid import Grid
    from evolve.sources.sheets.layout import Region
    from evolve.sources.sheets.names import quoted, table_name
    from evolve.sources.sheets.settings import SheetReading
    from evolve.sources.sheets.tables import write_table

    if len(found) > MOST_TABLES:
        warnings.append(f"Only the first {MOST_TABLES} tables can be queried. The rest are read as text.")
    names = list(taken)
    with duckdb.connect() as connection:
        for table in found[:MOST_TABLES]:
            names.append(name := table_name(re.sub(r"(?i)^\W*sqlite", "table sqlite", table.title), names))
            grid = Grid(width=len(table.rows[0]))
            try:
                for row in table.rows:
                    grid.append(row)
            except InputError as error:
                warnings.append(f"{name} in {table.document} is only read as text, since {error}")
                continue
            region = Region(grid, [0], [at for at, row in enumerate(grid.rows) if at and row])
            notes = write_table(connection, name, region, SheetReading(header_rows=1))
            # The settings that override a guess are for workbooks.
            warnings += [
                f"{name}: {re.sub(r' [(]override.*|: set [a-z]+ = .*', '', note)}." for note in notes
            ]
            listed = "SELECT column_name, comment FROM duckdb_columns() WHERE table_name = ? AND NOT internal"
            comments = dict(connection.execute(f"{listed} ORDER BY column_index", [name]).fetchall())
            rows = connection.execute(f"FROM {quoted(name)}").fetchall()
            cells = [[str(cell) if isinstance(cell, date) else cell for cell in row] for row in rows]
            yield Projected(name, list(comments), cells, comments=comments)


def _tables_in(document: str, text: Text) -> Iterator[Found]:
    """Each is named after its caption, or else the heading that it stands under."""
    tokens = MarkdownIt("commonmark").enable("table").parse(text.body)
    heading, caption, rows = text.title, "", list[list[str]]()
    for before, token in pairwise(tokens):
        if token.type == "tr_open":
            rows.append([])
        elif before.type in ("th_open", "td_open"):
            rows[-1].append(plain_cell(_words(token)))
        elif before.type == "heading_open":
            heading, caption = _words(token), ""
        elif before.type == "paragraph_open":
            said = _NUMBERED.sub("", _words(token))
            is_caption = said != _words(token) or not said.endswith((".", ":", "。", "："))
            caption = said if is_caption and len(said.split()) <= _LONGEST_NAME else ""
        elif token.type == "table_close":
            title = plain_cell(caption or _NUMBERED.sub("", heading))
            yield Found(document, " ".join(title.split()[:_LONGEST_NAME])[:60], rows)
            caption, rows = "", []


def _words(inline: Token) -> str:
    """The text without its emphasis, links and tags."""
    kept = ("text", "code_inline")
    spaced = ("softbreak", "hardbreak")
    parts = (
        each.content if each.type in kept else " " * (each.type in spaced or each.content.startswith("<br"))
        for each in inline.children or []
    )
    return "".join(parts)
