"""Tells a model what a source holds. Every prompt about the source starts with this text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from evolve.catalog import Catalog
from evolve.notebook import Notebook
from evolve.sources.dialects import quote
from evolve.sources.protocol import Table
from evolve.tools.results import preview
from toolstore.embedding import Vectors

_DIALECTS = {"sqlite": "SQLite", "duckdb": "DuckDB", "postgres": "PostgreSQL", "mysql": "MariaDB"}
_LONGEST_DOCUMENTATION = 16_000


@dataclass(frozen=True)
class _Size:
    columns: int
    types: bool
    rows: int
    characters: int


_FULL = _Size(columns=600, types=True, rows=3, characters=80)
_BRIEF = _Size(columns=100, types=False, rows=1, characters=24)


class Overview:
    """It shows the whole source, so that prompts share their start. A large one is cut to fit the subject."""

    def __init__(self, catalog: Catalog, notebook: Notebook) -> None:
        self._catalog = catalog
        self._notebook = notebook
        self.api = catalog.prompts.text("source.api.whole", methods=catalog.kind.methods())

    def full(self, subject: str, reads: Sequence[str] = ()) -> str:
        """All that a tool can read. The tables in `reads` are shown before any other."""
        survey = self._catalog.survey
        return self._catalog.prompts.text(
            "source.overview",
            **self._tables(survey.tables if survey.dialect else [], _FULL, subject, reads),
            functions=survey.functions,
            documentation=survey.documentation[:_LONGEST_DOCUMENTATION],
            titles=[document.title for document in survey.documents[:200]],
        )

    def brief(self, subject: str, reads: Sequence[str] = ()) -> str:
        """Only what questions are about, for a model that a long prompt would slow and confuse."""
        kind = self._catalog.kind
        return self._catalog.prompts.text(
            "source.overview",
            **self._tables(kind.tables, _BRIEF, subject, reads),
            functions=[],
            documentation="",
            titles=[document.title for document in kind.documents[:5]],
        )

    def _tables(
        self, tables: list[Table], size: _Size, subject: str, reads: Sequence[str]
    ) -> dict[str, object]:
        """The tables that fit, and the facts that name no other table."""
        fitting = self._fitting(subject, reads, size.columns)
        left_out = [table.name for table in self._catalog.survey.tables if table not in fitting]
        return {
            "dialect": _DIALECTS.get(self._catalog.survey.dialect),
            "tables": [self._shown(table, size) for table in fitting if table in tables],
            "facts": [
                note.text
                for note in self._notebook.standing()
                if note.author == "user"
                or not any(re.search(rf"\b{re.escape(name)}\b", note.text) for name in left_out)
            ],
        }

    def _shown(self, table: Table, size: _Size) -> dict[str, object]:
        dialect = self._catalog.survey.dialect
        columns = [quote(c.name, dialect) + (f" {c.type}" if size.types else "") for c in table.columns]
        rows = [
            [cell[: size.characters] if isinstance(cell, str) else cell for cell in row]
            for row in table.sample[: size.rows]
        ]
        sample = [preview([row])[1:-1] for row in rows]
        return {"name": quote(table.name, dialect), "columns": columns, "sample": sample}

    def _fitting(self, subject: str, reads: Sequence[str], most_columns: int) -> list[Table]:
        tables = self._catalog.survey.tables
        if sum(len(table.columns) for table in tables) <= most_columns:
            return tables
        nearness = self._table_vectors @ self._catalog.embed([subject])[0]
        chosen: list[int] = []
        for index in sorted(range(len(tables)), key=lambda i: (tables[i].name not in reads, -nearness[i])):
            most_columns -= len(tables[index].columns)
            if chosen and most_columns < 0:
                break
            chosen.append(index)
        return [tables[index] for index in sorted(chosen)]

    @cached_property
    def _table_vectors(self) -> Vectors:
        tables = self._catalog.survey.tables
        return self._catalog.embed([" ".join([t.name, *(c.name for c in t.columns)]) for t in tables])
