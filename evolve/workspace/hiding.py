"""Works out what is hidden in a source: by its own list, by the store's other lists, and by default."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from evolve.settings import Settings
from evolve.sources import hidden_names
from evolve.sources.database import DatabaseSource
from evolve.sources.engines.protocol import Declaration
from evolve.sources.protocol import Source
from evolve.store.records import HiddenTable, SourceRecord, key_of


@dataclass
class Hidden:
    """The names to hide in one source, by why they are hidden."""

    own: list[str]
    """Those of its `hidden_columns` that match a column."""
    inherited: list[str]
    """Those that the store hides in another source, and that match a column here too."""
    sensitive: dict[str, str]
    """Columns of credentials and such numbers, each with its reason. `shown_columns` may show them."""

    def names(self, shown: list[str]) -> list[str]:
        return [*self.own, *self.inherited, *hidden_names.not_shown(self.sensitive, shown)]


def hidden_in(
    source: Source, found: dict[str, str], record: SourceRecord, settings: Settings,
    records: Collection[SourceRecord], is_new: bool = False,
) -> Hidden:  # fmt: skip
    """`found` is what looks sensitive in the source today. `records` are all the store's sources."""
    listed = [*named_in(*records), *_in_copies(source, records)]
    inherited, stored = hidden_names.matching(source, listed), named_in(record)
    given = settings.hidden_columns if "hidden_columns" in settings.model_fields_set else stored
    # A sample may miss today what it showed before.
    earlier = {name: why for each in records for name, why in each.sensitive.items()}
    sensitive = {name: earlier[name] for name in hidden_names.matching(source, list(earlier))} | found
    if is_new:
        own = hidden_names.matching(source, given)
    else:
        own = hidden_names.unchanged(source, stored, given, [*inherited, *record.sensitive])
    covered = hidden_names.columns(source, own)
    more = [name for name in inherited if name not in own and hidden_names.columns(source, [name]) - covered]
    return Hidden(own, more, sensitive)


def named_in(*records: SourceRecord) -> list[str]:
    return [name for record in records for name in record.settings.get("hidden_columns", [])]


def hidden_tables(source: Source, names: list[str], earlier: list[HiddenTable]) -> list[HiddenTable]:
    """The tables in which these names hide something, after those that were known."""
    hidden, tables = hidden_names.columns(source, names), list(earlier)
    for table in _tables(source):
        columns = [column for column in table.columns if f"{table.name}.{column}" in hidden]
        if (
            columns
            and (new := HiddenTable(name=table.name, layout=_layout(table), columns=columns)) not in tables
        ):
            tables.append(new)
    return tables


def _in_copies(source: Source, records: Collection[SourceRecord]) -> Iterator[str]:
    """A copy of a table may have another name, as that of a CSV file does. It has the same columns."""
    tables = _tables(source)
    for known in (table for record in records for table in record.hidden_tables):
        # Many small tables of a database are alike, as `id` and `name`, and are no copies.
        telling = (table for table in tables if len(table.columns) > 2 or len(tables) == 1)
        namesakes = [table for table in tables if table.name == known.name]
        for table in namesakes or [table for table in telling if _layout(table) == known.layout]:
            yield from (f"{table.name}.{column}" for column in known.columns)


def _tables(source: Source) -> list[Declaration]:
    return source.whole[1] if isinstance(source, DatabaseSource) else []


def _layout(table: Declaration) -> str:
    return key_of(sorted(map(str.lower, table.columns)))
