"""Checks `hidden_columns` and `shown_columns` against sources. Only databases and workbooks hide columns."""

import json
import re
from collections.abc import Collection, Mapping, Sequence

from evolve.errors import InputError
from evolve.sources.database import DatabaseSource
from evolve.sources.protocol import Source


def matching(source: Source, names: Sequence[str]) -> list[str]:
    """The names that match a column of the source."""
    tables = source.whole[1] if names and isinstance(source, DatabaseSource) else []
    places = [f"{table.name}.{column}" for table in tables for column in table.columns]
    return [name for name in dict.fromkeys(names) if any(map(_pattern([name]).fullmatch, places))]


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


def not_shown(sensitive: Mapping[str, str], shown: Sequence[str]) -> dict[str, str]:
    return {name: why for name, why in sensitive.items() if not _pattern(shown).fullmatch(name)}


def explained(sensitive: Mapping[str, str]) -> list[str]:
    """Lines that say which columns are hidden by default, why, and how to show them."""
    lines = [f"{name} is hidden, since {why}." for name, why in sensitive.items()]
    if lines:
        example = json.dumps([next(iter(sensitive))], ensure_ascii=False)
        lines.append(f"To show such a column, put shown_columns = {example} at the top of a --config file.")
    return lines


def unchanged(
    source: Source, stored: Sequence[str], given: Sequence[str], anyway: Sequence[str]
) -> list[str]:
    """The names to hide in a source that was explored with `stored`: no config shows or hides more.

    `anyway` are hidden for other reasons, so a config may name them too.
    """
    names = matching(source, [*stored, *given])
    if lost := [name for name in stored if name in given and name not in names]:
        raise InputError(
            f"{source.name} no longer has the hidden column {lost[0]}. If it was dropped, explore with a "
            "hidden_columns that leaves it out. If it was renamed, hide the new name in a new store."
        )
    if shown := columns(source, names) - columns(source, [*stored, *anyway]):
        raise InputError(
            f"{min(shown)} was not hidden when {source.name} was explored, so this store may hold its "
            "values. Explore into a new --store, and delete this one and its exports."
        )
    return names


def columns(source: Source, names: Sequence[str]) -> set[str]:
    """The columns that the names hide, as `table.column`, with those that would give them away."""
    return source.columns_hidden_by(names) if isinstance(source, DatabaseSource) else set()


def _pattern(names: Sequence[str]) -> re.Pattern[str]:
    return re.compile("(?is)" + "|".join(".*".join(map(re.escape, name.split("*"))) for name in names))
