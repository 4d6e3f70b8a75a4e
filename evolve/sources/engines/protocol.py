"""What the survey and `data.sql` need of an engine."""

from collections.abc import Sequence
from typing import Protocol

from pydantic import BaseModel

from evolve.sources.dialects import mentions
from evolve.sources.engines.results import Limits
from evolve.sources.protocol import Answer, Cell


class ForeignKey(BaseModel):
    columns: list[str]
    target_table: str
    target_columns: list[str]
    """Empty where the target's primary key is meant."""


class Declaration(BaseModel):
    """What the catalog says of a table or a view."""

    name: str
    columns: dict[str, str]
    """Each column's type, in the engine's words."""
    qualified: list[str] = []
    """Schema and table, where the table cannot go by its own name. `name` is then the two with a dot."""
    path: list[str] = []
    """Schema and table, which no WITH clause can take for its own."""
    view: bool = False
    definition: str | None = None
    """The query that its rows come from, if they are not its own. Empty if it may read any table."""
    computed: dict[str, str] = {}
    """Each generated column, with the SQL that makes it. That is empty where it is not known."""
    parents: list[str] = []
    """Tables whose columns may hold the same values as its own of the same name, as by inheritance."""
    warnings: list[str] = []
    """What cannot be read as the database's own program reads it."""
    comments: dict[str, str] = {}
    """What the schema says of each column. The table's own comment has the empty name."""
    estimated_rows: int = 0
    writes: str = ""
    """What a server's statistics say of the writes to it. They may lag by some seconds."""
    required: list[str] = []
    """The columns that a server keeps from being NULL."""
    lists: list[str] = []
    """The columns of lists that a note has split into a table. No join is inferred for them."""
    primary_key: list[str] = []
    foreign_keys: list[ForeignKey] = []

    def as_declared(self) -> dict[str, object]:
        """All that does not change with its rows."""
        return self.model_dump(exclude={"estimated_rows", "writes"})


def tables_under(view: Declaration, catalog: Sequence[Declaration]) -> set[str]:
    """The tables and views that a view names, at any depth. Empty if it may read others."""
    found, waiting = set[str](), [view]
    for each in waiting:
        if not each.definition:
            return set()
        for table in catalog:
            is_new = table.name != view.name and table.name not in found
            if is_new and mentions(each.definition, (table.path or [table.name])[-1], ""):
                found.add(table.name)
                waiting += [table] * table.view
    return found


class Engine(Protocol):
    dialect: str

    def run(self, query: str, values: Sequence[Cell], limits: Limits) -> Answer:
        """Run one read-only statement with `dialects.placeholder`s in it, or raise `QueryError`."""

    def catalog(self) -> list[Declaration]: ...

    def close(self) -> None: ...
