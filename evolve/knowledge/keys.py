"""Checks a key or a join against the rows. A wrong join would count rows twice."""

from collections.abc import Sequence

from evolve.knowledge.applying import WHOLE_TABLE, spelt
from evolve.sources.database import DatabaseSource
from evolve.sources.dialects import quote
from evolve.sources.protocol import QueryError
from evolve.store.forms import Key, Reference


def key_evidence(source: DatabaseSource, form: Key | Reference) -> str:
    """What the rows show of a form whose names exist, or a `QueryError` if they belie it."""
    table, columns = _quoted(source, form.table, form.columns)
    if isinstance(form, Key):
        if not is_unique(source, form.table, form.columns):
            raise QueryError(f"several rows of {form.table} have the same {' and '.join(form.columns)}")
        return "No two rows have the same value."
    if not is_unique(source, form.target, form.target_columns):
        raise QueryError(f"several rows of {form.target} have the same {' and '.join(form.target_columns)}")
    target, theirs = _quoted(source, form.target, form.target_columns)
    same = " AND ".join(f"own.{a} = other.{b}" for a, b in zip(columns, theirs, strict=True))
    counted = f"COUNT(own.{columns[0]}), COUNT(other.{theirs[0]})"
    query = f"SELECT {counted} FROM {table} AS own LEFT JOIN {target} AS other ON {same}"
    ((filled, found),) = source.run(query, WHOLE_TABLE).value
    if filled and not found:
        raise QueryError(f"no row of {form.table} finds a row of {form.target}")
    return f"{found:,} of the {filled:,} rows that have a value find one row of {form.target}."


def is_unique(source: DatabaseSource, table: str, columns: Sequence[str]) -> bool:
    relation, names = _quoted(source, table, columns)
    filled = " AND ".join(f"{name} IS NOT NULL" for name in names)
    query = f"SELECT 1 FROM {relation} WHERE {filled} GROUP BY {', '.join(names)} HAVING COUNT(*) > 1 LIMIT 1"
    return not source.run(query, WHOLE_TABLE).value


def _quoted(source: DatabaseSource, table: str, columns: Sequence[str]) -> tuple[str, list[str]]:
    views = source.views
    declared = views.tables[spelt(table, views.tables)]
    names = [quote(spelt(name, declared.columns), views.dialect) for name in columns]
    return quote(declared.name, views.dialect), names
