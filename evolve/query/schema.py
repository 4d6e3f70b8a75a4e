"""What a query needs to know of a source's tables."""

from functools import cached_property

from evolve.catalog import Catalog
from evolve.query.entities import find_entities
from evolve.query.joins import JoinGraph
from evolve.query.tree import Aggregate, Place
from evolve.sources.protocol import Column

_TIMES = ("date", "year")


class Schema:
    """A source's tables for those who build queries: what each column holds, and what identifies a row."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, survey = catalog, catalog.survey
        self.dialect = survey.dialect
        self.tables = {table.name: table for table in survey.tables}
        self.joins = JoinGraph(survey)
        self.entities = find_entities(survey, self.joins, catalog.prompts)
        self._columns = {(t.name, c.name): c for t in survey.tables for c in t.columns}
        self.places = [Place(*name) for name in self._columns]
        self.references = {Place(key.table, key.column) for key in self.joins.keys}
        ends = (end for key in self.joins.keys if not key.also for end in (key, key.backwards()))
        self._joined = {(end.table, end.column) for end in ends}
        self._referred_by = {key.other_table: key for key in self.joins.keys}

    def column(self, place: Place) -> Column:
        return self._columns[place.table, place.column]

    def is_joined(self, table: str, column: str) -> bool:
        """Whether the column is at either end of a key of one column."""
        return (table, column) in self._joined

    def is_time(self, place: Place) -> bool:
        return self.column(place).role in _TIMES

    def is_amount(self, place: Place) -> bool:
        column = self.column(place)
        return column.type in ("integer", "real") and column.role not in ("key", *_TIMES) and not column.codes

    def is_ordered(self, place: Place) -> bool:
        return self.is_amount(place) or self.is_time(place)

    def adds_up(self, place: Place) -> bool:
        """Whether a sum of the quantity means something, as one of prices does and one of ages does not."""
        return (place.table, place.column) in self._additive

    def function_of(self, aggregate: Aggregate) -> str:
        """The aggregate's function, with `overall` decided."""
        if aggregate.function != "overall":
            return aggregate.function
        return "sum" if self.adds_up(aggregate.place) else "avg"

    def identity(self, table: str) -> list[Place]:
        """The columns that show a person which row is meant."""
        columns, rows = self.tables[table].columns, self.tables[table].rows
        unique = [c.name for c in columns if (c.type, c.distinct) == ("text", rows) and c.role != "key"]
        named = self.entities[table].identity if self.is_named(table) else unique[:1]
        return [
            Place(table, name) for name in named or self.tables[table].primary_key[:1] or [columns[0].name]
        ]

    def is_named(self, table: str) -> bool:
        return table in self.entities and bool(self.entities[table].labels)

    def repeats(self, table: str) -> bool:
        """Whether one of the table's things takes several rows."""
        return table in self.entities and self.entities[table].repeats

    def keys(self, table: str) -> list[Place]:
        """The columns that together tell the table's things apart."""
        if len(primary := self.tables[table].primary_key) == 1:
            return [Place(table, primary[0])]
        if table in self._referred_by and not self.repeats(table):
            return [Place(table, column) for _, column in self._referred_by[table].pairs]
        return self.identity(table)[:1]

    def key(self, table: str) -> Place:
        """The first of `keys`, which is nearly always the only one."""
        return self.keys(table)[0]

    def is_unique(self, place: Place) -> bool:
        """Whether no two rows have the same value in this column, or the same keys in this table."""
        table, columns = self.tables[place.table], [place] if place.column else self.keys(place.table)
        declared = [each.column for each in columns] == table.primary_key or len(columns) > 1
        return declared or self.column(columns[0]).distinct == table.rows

    def identifies(self, place: Place) -> bool:
        return place == self.key(place.table) or place in self.identity(place.table)

    @cached_property
    def _additive(self) -> set[tuple[str, str]]:
        """The quantities whose names are nearer in meaning to words that add up than to words that do not."""
        embed, prompts = self._catalog.embed, self._catalog.prompts
        said = {
            (table, column.name): entity.say(column.name)
            for table, entity in self.entities.items()
            for column in entity.having("measure")
        }
        if not said:
            return set()
        names = embed(list(said.values()))
        additive, intensive = (
            (names @ embed(prompts[f"words.{kind}"]).T).max(axis=1) for kind in ("additive", "intensive")
        )
        return {measure for measure, adds in zip(said, additive >= intensive, strict=True) if adds}
