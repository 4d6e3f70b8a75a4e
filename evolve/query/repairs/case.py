"""What the repairs know of one query."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlglot import exp

from evolve.catalog import Catalog
from evolve.language.words import spoken
from evolve.linking.values import Mention, longest
from evolve.query.lookups import Lookups
from evolve.query.schema import Schema
from evolve.sources.dialects import quote
from evolve.sources.protocol import Table
from evolve.tools.queries import ParsedQuery

TYPO = 0.5
"""A mention with this much doubt may be another name that the data lacks, so no repair rests on it."""


@dataclass
class Case:
    """A query under repair, and the question that it is meant to answer. Repairs change its tree in place."""

    query: ParsedQuery
    question: str
    catalog: Catalog
    schema: Schema
    lookups: Lookups

    @cached_property
    def mentions(self) -> list[Mention]:
        """The values that the question surely names."""
        found = self.catalog.values.mentions(self.question, self.catalog.names.stems)
        return longest([mention for mention in found if mention.doubt < TYPO])

    def says(self, table: str) -> bool:
        """Whether the question has every word of the table's name."""
        stems = self.catalog.lexicon.stems
        return bool(name := set(stems(spoken(table)))) and name <= set(stems(self.question))

    def asks(self, what: str) -> bool:
        return bool(re.search(self.catalog.prompts[f"solver.asks.{what}"], self.question, re.IGNORECASE))

    def all(self, *kinds: Any) -> list[Any]:
        return list(self.query.tree.find_all(*kinds))

    def tables(self, select: Any) -> dict[str, Table]:
        """The source's tables that one SELECT names itself, by alias."""
        nodes = (node for node in select.find_all(exp.Table) if node.parent_select is select)
        return {node.alias_or_name: table for node in nodes if (table := self.query.table(node))}

    def name(self, name: str) -> Any:
        return exp.Identifier(this=name, quoted=quote(name, self.schema.dialect) != name)

    def column(self, select: Any, table: str, column: str) -> Any:
        """A column as this SELECT must spell it. If it lacks the table, the join is filled in later."""
        alias = next((alias for alias, own in self.tables(select).items() if own.name == table), table)
        return exp.Column(this=self.name(column), table=self.name(alias))

    def place(self, name: str) -> tuple[str, str]:
        """The table and the column of a key of `Catalog.columns`. Either name may hold a dot."""
        column = self.catalog.columns[name].name
        return name[: -len(column) - 1], column
