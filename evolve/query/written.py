"""A query once it is written: its SQL and its parameters."""

from dataclasses import dataclass, field

from evolve.language.words import spoken
from evolve.query.functions import SEARCHES
from evolve.query.schema import Schema
from evolve.query.tree import Link, Place
from evolve.sources.domains import column_parameter
from evolve.sources.protocol import Cell
from evolve.tools.programs import identifier, quoted
from toolstore import Parameter

HOW_MANY = "n"


@dataclass(frozen=True)
class Slot:
    """Where a value stands in a query. The same slot is the same parameter, however often it is written."""

    place: Place | None
    """The column that it is compared with. None for a limit, or for the bound of an aggregate."""
    operator: str = ""
    position: int = 0
    value: Cell = None


@dataclass
class WrittenQuery:
    """The SQL of a query, with what a caller needs to run it or to make a tool of it."""

    schema: Schema
    sql: str = ""
    slots: dict[Slot, Parameter] = field(default_factory=dict)
    links: set[Link] = field(default_factory=set)
    """The joins that it follows."""
    chosen: set[Link] = field(default_factory=set)
    """Those of them that the join graph chose, since the query left it open."""
    may_miscount: bool = False
    """A join repeats the rows that it sums, and it cannot tell the repeats from rows that are alike."""

    @property
    def parameters(self) -> list[Parameter]:
        return list(self.slots.values())

    @property
    def arguments(self) -> dict[str, Cell]:
        """The values that the query itself holds."""
        return {each.name: slot.value for slot, each in self.slots.items() if slot.value is not None}

    @property
    def body(self) -> str:
        """The line of Python with which a tool runs it."""
        passed = "".join(f", {each.name}={each.name}" for each in self.parameters)
        return f"return data.sql({quoted(self.sql)}{passed})"

    def names(self, place: Place, operator: str) -> list[str]:
        """The names of the parameters of one comparison."""
        return [
            each.name for slot, each in self.slots.items() if (slot.place, slot.operator) == (place, operator)
        ]

    def parameter(self, slot: Slot) -> Parameter:
        """The slot's parameter, which is made when it is first asked for."""
        if slot not in self.slots:
            self.slots[slot] = self._new_parameter(slot.place, slot.operator)
        return self.slots[slot]

    def _new_parameter(self, place: Place | None, operator: str) -> Parameter:
        taken = {each.name for each in self.parameters}
        if place is None:
            name = identifier(HOW_MANY, taken)
            return Parameter(name=name, type="int", domain="number", description="How many.")
        column = self.schema.column(place)
        part = "text" if operator in SEARCHES else place.period
        entity = self.schema.entities.get(place.table)
        noun = entity.noun if entity and entity.labels and entity.identity == [place.column] else ""
        name = identifier(part or noun or spoken(column.name), {HOW_MANY, *taken})
        return column_parameter(name, self.schema.tables[place.table], place.column, part)
