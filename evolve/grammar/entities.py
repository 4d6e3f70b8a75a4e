"""The survey as people see it: things with names, quantities and relations."""

import re
from dataclasses import dataclass, field

from evolve.grammar.query import Link
from evolve.linking.plurals import plural, singular
from evolve.linking.words import spoken, without_unit
from evolve.prompts import Prompts
from evolve.sources.protocol import Column, Join, Survey, Table
from toolstore.embedding import Embedder

_FILLER = re.compile(r"\b(id|key|code|no|name|tbl|dim|ref|list|data|info)\b")


@dataclass
class Entity:
    table: Table
    noun: str
    labels: list[Column]
    """What a row is called: one column, or the parts of a person's name."""
    links: list[Link] = field(default_factory=list)
    additive: set[str] = field(default_factory=set)

    def having(self, *roles: str) -> list[Column]:
        return [column for column in self.table.columns if column.role in roles and column not in self.labels]

    @property
    def repeats(self) -> bool:
        """One thing takes several rows."""
        lone = len(self.labels) == 1 and len(self.table.primary_key) != 1
        return lone and self.labels[0].distinct < self.table.rows / 2

    @property
    def identity(self) -> list[str]:
        """The columns that tell a person which row is meant."""
        return [label.name for label in self.labels] or self.table.primary_key[:1]

    def say(self, column: str) -> str:
        if any(each.name == column for each in self.having("measure")):
            column = without_unit(column, (each.name for each in self.table.columns))
        return spoken(column).removeprefix(self.noun + " ")


def of_one(clause: str) -> str:
    """ "That are" as "that is", and so for any verb."""
    irregular = {"are": "is", "do": "does", "have": "has", "is": "is", "has": "has"}
    return re.sub(r"(?<=^that )[a-z]+", lambda verb: irregular.get(verb[0]) or plural(verb[0]), clause)


def find_entities(survey: Survey, prompts: Prompts, embedder: Embedder) -> dict[str, Entity]:
    tables = [table for table in survey.tables if table.rows]
    references = {table.name: [join for join in survey.joins if join.table == table.name] for table in tables}
    pairs = {table.name for table in tables if _holds_pairs(table, references[table.name])}
    entities = {
        table.name: _entity(table, prompts, len(tables) == 1) for table in tables if table.name not in pairs
    }
    for name, joins in references.items():
        if name in pairs:
            _link_pairs(name, joins, entities)
        else:
            for join in joins:
                if join.target_table in entities:
                    _link(join, entities[name], entities[join.target_table])
    _mark_additive(list(entities.values()), prompts, embedder)
    return entities


def _entity(table: Table, prompts: Prompts, alone: bool) -> Entity:
    noun = singular(_bare(table.name) or spoken(table.name))
    labels = [column for column in table.columns if column.role == "label"]
    parts = [
        label for label in labels if re.search(r"first|last|given|family|sur|^[fl] ?name", spoken(label.name))
    ]
    # A file is often named in another script than its columns.
    script = re.compile(prompts["words.script"])
    foreign = alone and not script.search(noun) and any(script.search(each.name) for each in table.columns)
    if foreign or re.fullmatch(r"(sheet|table)?[ \d]*", noun):
        named = prompts["readings.person"] if len(parts) == 2 else _bare(labels[0].name) if labels else ""
        noun = named or singular(prompts["readings.rows"])
    return Entity(table, noun, parts if len(parts) == 2 else labels[:1])


def _bare(name: str) -> str:
    return " ".join(_FILLER.sub("", spoken(name)).split())


def _holds_pairs(table: Table, joins: list[Join]) -> bool:
    referring = {join.column for join in joins}
    rest = [column for column in table.columns if column.name not in referring]
    return len(joins) == len(referring) == 2 and all(column.role in ("key", "constant") for column in rest)


def _role(column: str, target: Entity, target_column: str) -> str:
    said = singular(_bare(column))
    plain = said in target.noun or said.replace(" ", "") in target.noun.replace(" ", "")
    return "" if plain or spoken(column) == spoken(target_column) else said


def _link(join: Join, child: Entity, parent: Entity) -> None:
    column = child.table.column(join.column)
    role = _role(join.column, parent, join.target_column)
    own_label = [label for label in child.labels if label.name != join.column]
    same = column.distinct == child.table.rows > 1 and not own_label and not role and child is not parent
    if same:
        # More columns of the same things.
        child.noun = parent.noun
        child.labels = [column] if join.target_column in [label.name for label in parent.labels] else []
    child.links.append(
        Link(
            kind="same" if same else "parent",
            column=join.column,
            table=join.target_table,
            other_column=join.target_column,
            role=role,
        )
    )
    parent.links.append(
        Link(
            kind="same" if same else "child",
            column=join.target_column,
            table=join.table,
            other_column=join.column,
            role=role,
        )
    )


def _link_pairs(table: str, joins: list[Join], entities: dict[str, Entity]) -> None:
    if any(join.target_table not in entities for join in joins):
        return
    roles = [_role(join.column, entities[join.target_table], join.target_column) for join in joins]
    for index, (near, far) in enumerate((joins, joins[::-1])):
        # Within one table, only the end that has a name of its own can be read.
        if near.target_table != far.target_table or roles[index] or not (index or any(roles)):
            link = Link(
                kind="many",
                column=near.target_column,
                table=far.target_table,
                other_column=far.target_column,
                role=roles[index] if near.target_table == far.target_table else "",
                via=(table, near.column, far.column),
            )
            entities[near.target_table].links.append(link)


def _mark_additive(entities: list[Entity], prompts: Prompts, embedder: Embedder) -> None:
    measures = [(entity, column.name) for entity in entities for column in entity.having("measure")]
    if not measures:
        return
    names = embedder.embed([entity.say(column) for entity, column in measures])
    additive, intensive = (
        (names @ embedder.embed(prompts[f"words.{kind}"]).T).max(axis=1) for kind in ("additive", "intensive")
    )
    for (entity, column), adds in zip(measures, additive >= intensive, strict=True):
        if adds:
            entity.additive.add(column)
