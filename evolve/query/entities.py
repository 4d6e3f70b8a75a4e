"""Tables as people see them: things with names, and relations that may have roles."""

import re
from dataclasses import dataclass, field
from typing import Literal

from evolve.language.plurals import singular
from evolve.language.words import spoken, without_unit
from evolve.prompts import Prompts
from evolve.query.joins import JoinGraph
from evolve.query.tree import Link, Path, Place
from evolve.sources.protocol import Column, Survey, Table

_FILLER = re.compile(r"\b(id|key|code|no|name|tbl|dim|ref|list|data|info)\b")
_PART_OF_A_NAME = re.compile(r"first|last|given|family|sur|^[fl] ?name")


@dataclass(frozen=True)
class Relation:
    """A path from one entity to another, with the way that people speak of it."""

    kind: Literal["parent", "child", "same", "many"]
    """`same` leads to more columns of the same things, and `many` leads through a table of pairs."""
    path: Path
    role: str = ""
    """What the relation is called, where its key says more than the table's name: "manager"."""

    @property
    def place(self) -> Place:
        return Place(self.path[-1].other_table, via=self.path)


@dataclass
class Entity:
    """A table whose rows are things that people ask about."""

    table: Table
    noun: str
    labels: list[Column]
    """What a row is called: one column, or the parts of a person's name."""
    relations: dict[Path, Relation] = field(default_factory=dict)

    def having(self, *roles: str) -> list[Column]:
        return [column for column in self.table.columns if column.role in roles and column not in self.labels]

    @property
    def repeats(self) -> bool:
        """Whether one thing takes several rows."""
        lone = len(self.labels) == 1 and len(self.table.primary_key) != 1
        return lone and self.labels[0].distinct < self.table.rows / 2

    @property
    def identity(self) -> list[str]:
        """The columns by which a question picks one thing."""
        return [label.name for label in self.labels] or self.table.primary_key[:1]

    @property
    def parents(self) -> dict[str, Relation]:
        """The relations to the things that it refers to, by the referring column."""
        upward = [relation for relation in self.relations.values() if relation.kind == "parent"]
        return {relation.path[0].column: relation for relation in reversed(upward)}

    def say(self, column: str) -> str:
        """A column's label, or else its name, in words."""
        if label := next((each.label for each in self.table.columns if each.name == column), ""):
            return spoken(label).removeprefix(self.noun + " ")
        if any(each.name == column for each in self.having("measure")):
            column = without_unit(column, (each.name for each in self.table.columns))
        return spoken(column).removeprefix(self.noun + " ")

    def relate(self, relation: Relation) -> None:
        self.relations.setdefault(relation.path, relation)


def find_entities(survey: Survey, joins: JoinGraph, prompts: Prompts) -> dict[str, Entity]:
    """An entity for each table that has rows and holds more than pairs of keys."""
    tables = [table for table in survey.tables if table.rows]
    entities = {
        table.name: _entity(table, prompts, alone=len(tables) == 1)
        for table in tables
        if not _holds_pairs(table, joins.keys_of(table.name))
    }
    for table in tables:
        keys = [key for key in joins.keys_of(table.name) if key.other_table in entities]
        if table.name in entities:
            for key in keys:
                _relate(key, entities[key.table], entities[key.other_table])
        elif len(keys) == 2:
            _relate_pairs(keys, entities)
    return entities


def _entity(table: Table, prompts: Prompts, alone: bool) -> Entity:
    noun = singular(spoken(table.label) or _bare(table.name) or spoken(table.name))
    labels = [column for column in table.columns if column.role == "label"]
    parts = [label for label in labels if _PART_OF_A_NAME.search(spoken(label.name))]
    # A file is often named in another script than its columns.
    script = re.compile(prompts["words.script"])
    foreign = alone and not script.search(noun) and any(script.search(each.name) for each in table.columns)
    if foreign or re.fullmatch(r"(sheet|table)?[ \d]*", noun):
        named = prompts["readings.person"] if len(parts) == 2 else _bare(labels[0].name) if labels else ""
        noun = named or singular(prompts["readings.rows"])
    return Entity(table, noun, parts if len(parts) == 2 else labels[:1])


def _bare(name: str) -> str:
    return " ".join(_FILLER.sub("", spoken(name)).split())


def _holds_pairs(table: Table, keys: list[Link]) -> bool:
    referring = {column for key in keys for column, _ in key.pairs}
    rest = [column for column in table.columns if column.name not in referring]
    two_keys = len(keys) == len({key.column for key in keys}) == 2
    return two_keys and all(column.role in ("key", "constant") for column in rest)


def _role(key: Link, target: Entity) -> str:
    said = singular(_bare(key.column))
    plain = said in target.noun or said.replace(" ", "") in target.noun.replace(" ", "")
    return "" if plain or spoken(key.column) == spoken(key.other_column) else said


def _relate(key: Link, child: Entity, parent: Entity) -> None:
    column, role = child.table.column(key.column), _role(key, parent)
    own_label = [label for label in child.labels if label.name != key.column]
    same = column.distinct == child.table.rows > 1 and not own_label and not role and child is not parent
    if same:
        child.noun = parent.noun
        child.labels = [column] if key.other_column in [label.name for label in parent.labels] else []
    child.relate(Relation("same" if same else "parent", (key,), role))
    parent.relate(Relation("same" if same else "child", (key.backwards(),), role))


def _relate_pairs(keys: list[Link], entities: dict[str, Entity]) -> None:
    roles = [_role(key, entities[key.other_table]) for key in keys]
    within_one = keys[0].other_table == keys[1].other_table
    for index, (near, far) in enumerate((keys, keys[::-1])):
        # Pairs within one table can be put in words only from the end that has a role.
        if not within_one or roles[index] or not (index or any(roles)):
            role = roles[index] if within_one else ""
            entities[near.other_table].relate(Relation("many", (near.backwards(), far), role))
