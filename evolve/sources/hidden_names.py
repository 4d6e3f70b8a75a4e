"""Checks the names in `hidden_columns` against sources. Only databases and workbooks can hide a column."""

from collections.abc import Collection, Sequence

from evolve.errors import InputError
from evolve.sources.database import DatabaseSource
from evolve.sources.protocol import Source


def matching(source: Source, names: Sequence[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if _hidden(source, [name])]


def hide(source: Source, names: Sequence[str]) -> None:
    if isinstance(source, DatabaseSource):
        source.hide(names)


def require_matched(names: Sequence[str], matched: Collection[str]) -> None:
    """A mistyped name would leave its column in plain sight."""
    if unmatched := [name for name in names if name not in matched]:
        raise InputError(
            f"hidden_columns: {unmatched[0]} matches no column of a database or a workbook. "
            "Write TABLE.COLUMN, as `evolve inspect` shows them."
        )


def unchanged(source: Source, stored: Sequence[str], given: Sequence[str]) -> list[str]:
    """The names to hide in a source that was explored with `stored`: no config shows or hides more."""
    names = matching(source, [*stored, *given])
    if lost := [name for name in stored if name in given and name not in names]:
        raise InputError(
            f"{source.name} no longer has the hidden column {lost[0]}. If it was dropped, explore with a "
            "hidden_columns that leaves it out. If it was renamed, hide the new name in a new store."
        )
    if shown := _hidden(source, names) - _hidden(source, stored):
        raise InputError(
            f"{min(shown)} was not hidden when {source.name} was explored, so this store may hold its "
            "values. Explore into a new --store, and delete this one and its exports."
        )
    return names


def _hidden(source: Source, names: Sequence[str]) -> set[str]:
    return source.columns_hidden_by(names) if isinstance(source, DatabaseSource) else set()
