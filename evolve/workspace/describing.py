"""A source's schema and knowledge, as another agent is told of them."""

from typing import Any

from evolve.environment import Environment
from evolve.errors import InputError
from evolve.knowledge.proposals import open_proposals
from evolve.sources.protocol import ORDERED_ROLES, Column, Table
from evolve.store.records import Note

_EXAMPLES, _LONGEST_EXAMPLE = 5, 60
# What changes an answer comes first.
_KINDS = ("rule", "definition", "procedure", "view", "column", "fact", "principle", "lesson")


def schema_of(env: Environment, table: str = "") -> dict[str, Any]:
    """Its tables as tools see them: through its views and rules, and without its hidden columns."""
    survey = env.catalog.survey
    tables = [each for each in survey.tables if table in ("", each.name)]
    if table and not tables:
        raise InputError(f"{env.name} has no table called {table}.")
    joins = [join for join in survey.joins if table in ("", join.table, join.target_table)]
    return {
        "source": env.name,
        "kind": survey.kind,
        "dialect": survey.dialect,
        "tables": list(map(_table, tables)),
        "joins": [
            " AND ".join(f"{j.table}.{own} = {j.target_table}.{other}" for own, other in j.pairs())
            for j in joins
        ],
        "documents": [document.title for document in survey.documents],
        "functions": [f"{function.name}: {function.description}" for function in survey.functions],
    }


def knowledge_of(env: Environment) -> list[dict[str, Any]]:
    """The notes that hold, and the proposals that are open. A stale note is not obeyed, so it is left out."""
    stale = {each.note for each in env.catalog.survey.stale}
    notes = [note for note in env.store.each(Note, env.name) if not note.dropped]
    standing = [*(note for note in notes if note.status == "holds"), *open_proposals(notes)]
    told = [note for note in standing if note.kind in _KINDS and note.id not in stale]
    return [
        _filled(
            source=env.name, kind=note.kind, status=note.status, title=note.title, text=note.text,
            tool=getattr(note.form, "tool", ""), cited_from=note.citation and note.citation.origin,
        )
        for note in sorted(told, key=lambda note: _KINDS.index(note.kind))
    ]  # fmt: skip


def _table(table: Table) -> dict[str, Any]:
    about = _filled(name=table.name, label=table.label, description=table.description)
    return {**about, "rows": table.rows, "columns": list(map(_column, table.columns))}


def _column(column: Column) -> dict[str, Any]:
    is_range = column.role in ORDERED_ROLES
    examples = [v[:_LONGEST_EXAMPLE] if isinstance(v, str) else v for v in column.examples[:_EXAMPLES]]
    return _filled(
        name=column.name, type=column.type, label=column.label, description=column.description,
        unit=column.unit, codes=column.codes, range=is_range and [column.low, column.high],
        examples=not (is_range or column.codes) and examples,
    )  # fmt: skip


def _filled(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
