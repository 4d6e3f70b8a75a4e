"""What a rule could be about: the rows that a column marks, and the columns that could be converted."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from sqlglot import exp

from evolve.catalog import Catalog
from evolve.environment import Environment
from evolve.knowledge.applying import spelt
from evolve.language.words import spoken
from evolve.sources.database import DatabaseSource
from evolve.sources.dialects import quote
from evolve.sources.protocol import Cell, Column, Table
from evolve.store.forms import Filter, Rewrite

_YES = {"1", "true", "t", "y", "yes", "是"}
_NO = {"0", "false", "f", "n", "no", "否"}
TEST = {"test", "testing", "dummy", "demo", "fake", "sandbox", "qa", "测试", "是否测试", "测试账号"}
DELETED = {"deleted", "del", "removed", "trashed", "discarded", "purged", "voided", "void"}
DELETED |= {"已删除", "是否删除", "删除时间"}
FAMILIES = (TEST, DELETED)
"""The words of each stand for one another in a column's name."""
_INCIDENTAL = {"is", "was", "has", "flag", "flg", "ind", "yn", "at", "on", "date", "time", "ts", "dt", "utc"}
_INCIDENTAL |= {"soft", "account", "user", "row", "record", "data", "mode"}


@dataclass(frozen=True)
class Mark:
    """The rows in which a column has one value. With no value, those in which it has any."""

    table: Table
    column: Column
    value: Cell
    dialect: str
    is_flag: bool = False
    """The column's name says what these rows are, as for a yes-or-no column or a time of deletion."""
    is_unflagged: bool = False
    """These are the rows for which a yes-or-no column says no."""
    is_negated: bool = False
    """All the other rows are meant."""

    @property
    def literal(self) -> str:
        return exp.convert(self.value).sql(self.dialect)

    def left_out(self, cascades: bool) -> Filter:
        return Filter(table=self.table.name, sql=self._condition(self.is_negated), cascades=cascades)

    def kept_alone(self, cascades: bool) -> Filter:
        return Filter(table=self.table.name, sql=self._condition(not self.is_negated), cascades=cascades)

    def _condition(self, is_marked: bool) -> str:
        name = quote(self.column.name, self.dialect)
        if self.value is None:
            return f"{name} IS NOT NULL" if is_marked else f"{name} IS NULL"
        return f"{name} = {self.literal}" if is_marked else f"{name} IS NULL OR {name} <> {self.literal}"


def telling_words(catalog: Catalog, table: Table, column: Column) -> set[str]:
    """The words of a flag's name that say what it marks: "test" of `is_test_customer`."""
    nouns = catalog.names.stems_of([table.name])
    return {
        word for word in spoken(column.name).split() if catalog.lexicon.stem(word) not in nouns
    } - _INCIDENTAL


def own_columns(env: Environment) -> Iterator[tuple[Table, Column]]:
    """The columns that the source itself stores: none that is borrowed, looked up or derived."""
    source = env.catalog.source
    stored = (
        {each.name: each.columns for each in source.whole[1]} if isinstance(source, DatabaseSource) else {}
    )
    for table in env.catalog.survey.tables:
        yield from ((table, column) for column in table.columns if column.name in stored.get(table.name, ()))


def marks(catalog: Catalog, table: Table, column: Column) -> Iterator[Mark]:
    dialect, spellings = catalog.survey.dialect, {str(value).lower(): value for value in column.examples}
    yes = _YES & spellings.keys()
    if len(yes) == 1 and spellings.keys() <= _YES | _NO and (column.nulls or column.distinct > 1):
        yield from (
            Mark(table, column, value, dialect, said in yes, said not in yes)
            for said, value in spellings.items()
        )
    elif column.type in ("date", "datetime") or column.role == "date":
        if 0 < column.nulls < table.rows:
            yield Mark(table, column, None, dialect, is_flag=True)
    elif column.distinct <= len(column.examples) and column.type in ("text", "integer"):
        yield from (Mark(table, column, value, dialect) for value in column.examples if str(value).strip())


def converted(
    catalog: Catalog, table: Table, column: str, divisor: float, old_unit: Collection[str], unit: str
) -> Rewrite:
    """The column in another unit, under a name that does not state the old one."""
    dialect, words = catalog.survey.dialect, spoken(column).split()
    kept = [word for word in words if word not in old_unit]
    kept = kept[:-1] if kept[-1:] == ["in"] else kept
    name = column if kept == words else "_".join(kept)
    if name != column and (not name or spelt(name, (each.name for each in table.columns))):
        name = "_".join([*kept, unit or "converted"])
    # A whole number over a decimal gives only four more places in MariaDB.
    number = f"{divisor:.0f}{'e0' if dialect == 'mysql' else '.0'}"
    operation = f"/ {number}" if divisor > 1 else f"* {1 / divisor:.0f}"
    sql, replaces = f"{quote(column, dialect)} {operation}", column if name != column else ""
    return Rewrite(table=table.name, column=name, sql=sql, replaces=replaces, unit=unit)
