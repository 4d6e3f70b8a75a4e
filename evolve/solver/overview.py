"""Tells a model what a source holds. Every prompt about the source starts with this text."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property

from evolve.catalog import Catalog
from evolve.language.words import spoken
from evolve.notebook import Notebook
from evolve.query.lookups import Lookups, find_lookups
from evolve.query.schema import Schema
from evolve.solver.selection import Selection
from evolve.sources.dialects import quote
from evolve.sources.protocol import Cell, Column, Table
from evolve.store.records import Note
from evolve.tools.results import preview

_DIALECTS = {"sqlite": "SQLite", "duckdb": "DuckDB", "postgres": "PostgreSQL", "mysql": "MySQL"}
_LONGEST_DOCUMENTATION = 16_000
_FULL_COLUMNS, _BRIEF_COLUMNS = 600, 150
# What is chosen for one question is computed for that question alone, so a small model gets less of it.
_CHOSEN_COLUMNS = 60
_MOST_NAMES = 1_000
_ROWS, _LONGEST_CELL, _LONGEST_ROW = 2, 80, 4_000
# In a source of more columns than this, a small model is shown fewer values of each.
_FEW_COLUMNS = 60
_LONGEST_VALUE = 24
_SHORT_LIST = 6
_BRIEF_WORDS, _FULL_WORDS = 80, 400


class Overview:
    """It shows the whole source, so that prompts share their start. A large one is cut to fit the subject."""

    def __init__(self, catalog: Catalog, notebook: Notebook) -> None:
        self._catalog = catalog
        self._notebook = notebook
        self.api = catalog.prompts.text("source.api.whole", methods=catalog.kind.methods())

    @cached_property
    def schema(self) -> Schema:
        return Schema(self._catalog)

    @cached_property
    def lookups(self) -> Lookups:
        """The names that the brief overview shows as columns of the tables that refer to them."""
        return find_lookups(self.schema)

    def full(self, subject: str, reads: Sequence[str] = ()) -> str:
        """All that a tool can read. The tables in `reads` are shown before any other."""
        survey = self._catalog.survey
        fitting = self._fitting(subject, reads, _FULL_COLUMNS, _FULL_COLUMNS)
        shown = {table.name for table in fitting}
        return self._catalog.prompts.text(
            "source.overview",
            dialect=_DIALECTS.get(survey.dialect),
            tables=[self._listed(table, fitting[:at]) for at, table in enumerate(fitting) if survey.dialect],
            others=[self._quoted(table.name) for table in survey.tables if table.name not in shown][
                :_MOST_NAMES
            ],
            facts=self._facts(fitting, are_keys_shown=bool(survey.dialect)),
            functions=survey.functions,
            documentation=survey.documentation[:_LONGEST_DOCUMENTATION],
            titles=[document.title for document in survey.documents[:200]],
        )

    def brief(self, subject: str, reads: Sequence[str] = ()) -> str:
        """Only what questions are about, for a model that a long prompt would slow and confuse.

        Tables are written as `CREATE TABLE`, the form in which small models have met them most.
        """
        catalog, fitting = self._catalog, self._fitting(subject, reads, _BRIEF_COLUMNS, _CHOSEN_COLUMNS)
        queried = {table.name for table in catalog.kind.tables}
        return catalog.prompts.text(
            "source.brief",
            dialect=_DIALECTS.get(catalog.survey.dialect),
            tables=[self._created(table, fitting) for table in fitting if table.name in queried],
            facts=self._facts(fitting, are_keys_shown=True),
            titles=[document.title for document in catalog.kind.documents[:5]],
        )

    def _facts(self, shown: list[Table], are_keys_shown: bool) -> list[str]:
        """The owner's facts, and those of the others that name no table that is left out."""
        names, in_sql = {table.name for table in shown}, self._catalog.in_sql
        keys = [
            (in_sql(f"{j.table}.{j.column}"), in_sql(f"{j.target_table}.{j.target_column}"))
            for j in self._catalog.survey.joins
            if are_keys_shown and j.table in names and not j.also
        ]
        return [
            note.text
            for note, named in self._standing
            if note.author == "user"
            or (named <= names and not any(a in note.text and b in note.text for a, b in keys))
        ]

    @cached_property
    def _standing(self) -> list[tuple[Note, set[str]]]:
        """Each fact, with the tables that it names."""
        names = [table.name for table in self._catalog.survey.tables]
        return [
            (note, {n for n in names if n in note.text and re.search(rf"\b{re.escape(n)}\b", note.text)})
            for note in self._notebook.standing()
        ]

    def _listed(self, table: Table, earlier: list[Table]) -> dict[str, object]:
        """A table's columns, a few of its rows, and a line for each column that the rows do not explain.

        One with the very columns of an earlier table shows no rows, and only the lines that differ.
        """
        names = [column.name for column in table.columns]
        twin = next((each for each in earlier if [column.name for column in each.columns] == names), None)
        said = {(column.name, _full_remark(column, twin.rows)) for column in twin.columns} if twin else set()
        rows = [] if twin else table.sample[:_ROWS]
        remarks = [(column.name, _full_remark(column, table.rows)) for column in table.columns]
        return {
            "name": self._quoted(table.name),
            "meaning": _meaning(table, _FULL_WORDS),
            "columns": [self._declared(table, column, self.schema.tables) for column in table.columns],
            "rows": table.rows,
            "sample": [sample_row(row, _LONGEST_CELL, _LONGEST_ROW) for row in rows],
            "remarks": [
                (self._quoted(name), text) for name, text in remarks if text and (name, text) not in said
            ],
        }

    def _created(self, table: Table, shown: list[Table]) -> dict[str, object]:
        """A table's columns and the names that it looks up, each with a remark."""
        is_small = sum(len(each.columns) for each in shown) <= _FEW_COLUMNS
        names = {each.name for each in shown}
        columns = []
        for column in table.columns:
            text = self._declared(table, column, names)
            count = _values_shown(column) if is_small else int(column.type not in ("integer", "real"))
            columns.append((text, _remark(column, _BRIEF_WORDS, count, _LONGEST_VALUE)))
        for lookup in self.lookups[table.name]:
            remark = _remark(lookup.column, _BRIEF_WORDS, int(is_small), _LONGEST_VALUE)
            columns.append((f"{lookup.name} {lookup.column.type}", remark))
        return {
            "name": self._quoted(table.name),
            "meaning": _meaning(table, _BRIEF_WORDS),
            "columns": columns,
        }

    def _declared(self, table: Table, column: Column, shown: Collection[str]) -> str:
        """A column's name and type, and what it refers to."""
        text = f"{self._quoted(column.name)} {column.type}"
        for key in self.schema.joins.keys_of(table.name):
            if key.column == column.name and not key.also and key.other_table in shown:
                text += f" REFERENCES {self._quoted(key.other_table)}({self._quoted(key.other_column)})"
        return text

    def _quoted(self, name: str) -> str:
        return quote(name, self._catalog.survey.dialect)

    def _fitting(self, subject: str, reads: Sequence[str], most_columns: int, room: int) -> list[Table]:
        if len(self._catalog.columns) <= most_columns:
            return self._catalog.survey.tables
        return self._selection.tables(subject, reads, room)

    @cached_property
    def _selection(self) -> Selection:
        return Selection(self._catalog, self.schema)


def _full_remark(column: Column, rows: int) -> str:
    """All of a column's categories, or the span of its amounts or times. A few rows show neither."""
    count = len(column.examples) if column.role == "category" else 0
    remark = _remark(column, _FULL_WORDS, count, _LONGEST_CELL) + ", ..." * (0 < count < column.distinct)
    if column.role in ("measure", "year", "date") and column.low is not None and rows > _ROWS:
        span = " .. ".join(literal(value, _LONGEST_CELL) for value in (column.low, column.high))
        return "; ".join(filter(None, [remark, span]))
    return remark


def _values_shown(column: Column) -> int:
    """A short list of categories is shown whole. The numbers in a key say nothing."""
    if column.role == "category":
        return column.distinct if column.distinct <= _SHORT_LIST else 3
    return int(column.type != "integer") if column.role == "key" else 1 if column.role == "text" else 2


def _meaning(described: Table | Column, longest: int) -> str:
    """On one line, so that it stays inside its comment."""
    label = "" if described.label.casefold() == spoken(described.name) else described.label
    return _cut(": ".join(filter(None, [label, described.description.rstrip(".。")])), longest)


def _remark(column: Column, longest: int, count: int, longest_value: int) -> str:
    """What a column means, its unit, and its codes or else its most frequent values."""
    if column.codes:
        is_text = column.type not in ("integer", "real", "boolean")
        codes = [
            f"{literal(code, longest) if is_text else code} = {word}" for code, word in column.codes.items()
        ]
        values = _cut(", ".join(codes), 3 * longest)
    else:
        # A model copies a value that is cut as it stands, so those that fit come first.
        examples = sorted(column.examples, key=lambda value: len(str(value)) > longest_value)
        values = ", ".join(literal(value, longest_value) for value in examples[:count])
    return "; ".join(filter(None, [_meaning(column, longest), _cut(column.unit, longest), values]))


def sample_row(row: Sequence[Cell], longest_cell: int, longest_row: int) -> str:
    """One row of a table, as a model is shown it."""
    cut = [cell[:longest_cell] if isinstance(cell, str) else cell for cell in row]
    return preview([cut], characters=longest_row)[1:-1]


def literal(value: object, longest: int) -> str:
    if isinstance(value, str):
        return "'" + _cut(value, longest).replace("'", "''") + "'"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _cut(text: str, longest: int) -> str:
    line = " ".join(text.splitlines())
    return line if len(line) <= longest else line[:longest] + "..."
