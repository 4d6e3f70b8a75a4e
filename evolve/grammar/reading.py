"""Says a built-in probe in words, with `{parameter}` in the place of each value."""

import re
from collections.abc import Iterator
from string import Template

from evolve.grammar.entities import Entity, of_one
from evolve.grammar.query import CHANGES, RANKING, Condition, Link, Query
from evolve.grammar.sql import compared_amount, group_link
from evolve.linking.plurals import plural
from evolve.prompts import Prompts

_VARIANTS = 3

Slots = dict[tuple[str, Condition | None], list[str]]


def is_single(entity: Entity, conditions: tuple[Condition, ...], entities: dict[str, Entity]) -> bool:
    """Whether a person would expect one thing."""
    for condition in conditions:
        if condition.operator in RANKING or is_naming(entity, condition):
            return True
        link = condition.link
        if link and condition.operator == "related" and link.kind in ("same", "child"):
            other = entities[link.table]
            if not other.repeats and is_single(other, condition.inner, entities):
                return True
    return False


def is_naming(entity: Entity, condition: Condition) -> bool:
    return condition.operator == "equals" and condition.column in entity.identity


def readings(query: Query, entities: dict[str, Entity], slots: Slots, prompts: Prompts) -> list[str]:
    entity = entities[query.table]
    # A thing that is in several groups at once has no "most common" one.
    variants = 1 if query.head == "mode" and entity.repeats and _parent_by(entity, query.group) else _VARIANTS
    said = (_Reader(entities, slots, prompts, variant).question(query) for variant in range(variants))
    return list(dict.fromkeys(re.sub(r" (?=[ ?.,])", "", text) for text in said))


class _Reader:
    def __init__(self, entities: dict[str, Entity], slots: Slots, prompts: Prompts, variant: int) -> None:
        self._entities = entities
        self._slots = slots
        self._prompts = prompts
        self._variant = variant

    def question(self, query: Query) -> str:
        entity = self._entities[query.table]
        single = is_single(entity, query.conditions, self._entities)
        head: str = query.head
        columns = [entity.say(column) for column in query.columns]
        if head in ("list", "show") and single:
            counted = [
                c for c in entity.having("measure") if (c.name,) == query.columns and c.type == "integer"
            ]
            head += "_count" if counted else "_one"
        elif head in ("show", "distinct"):
            columns = [plural(column) for column in columns]
        elif head in CHANGES:
            if (amount := compared_amount(query, entity)) == "max" or not self._variant:
                columns = [self._fill(f"amounts.{amount}", column=columns[0])]
            head = head.removeprefix("peak_")
        group = self._prompts[f"readings.periods.{query.period}"] if query.period else entity.say(query.group)
        if query.group and query.head != "ratio":
            link = group_link(entity, query.group) or _parent_by(entity, query.group)
            if link:
                # Where a thing has a row for each of several, the role is what it does, and names none.
                by_role = self._variant == 0 and not entity.repeats
                group = link.role if link.role and by_role else self._entities[link.table].noun
        return self._fill(
            f"heads.{head}",
            bool(query.conditions),
            selection=self._selection(entity, query.conditions),
            bare=self._bare(entity, query.conditions, many=True),
            things=plural(entity.noun),
            column=self._prompts["readings.joiner"].join(columns),
            group=group,
            limit="{n}",
            period="".join(f"{{{name}}}" for name in self._slots.get((query.table, None), [])),
        )

    def _selection(self, entity: Entity, conditions: tuple[Condition, ...], article: str = "the") -> str:
        bare = self._bare(entity, conditions, many=not is_single(entity, conditions, self._entities))
        return self._fill(article, things=bare)

    def _bare(self, entity: Entity, conditions: tuple[Condition, ...], many: bool) -> str:
        things = plural(entity.noun) if many else entity.noun
        rest, extreme = [], None
        # A linked condition goes last, or what follows it would seem to be about the linked thing.
        for owner, condition in sorted(self._own(entity, conditions), key=lambda each: bool(each[1].inner)):
            link = condition.link
            has_role = link and link.kind == "child" and link.role and condition.operator == "related"
            if condition.operator in ("highest", "lowest"):
                extreme = owner, condition
            elif is_naming(owner, condition) and not many:
                things += self._prompts["words.space"] + self._values(owner, condition)["value"]
            elif link and has_role and self._variant:
                # The role is a noun of its own: "the manager of", not "the employee that is the manager of".
                things = plural(link.role) if many else link.role
                if condition.inner:
                    other = self._selection(self._entities[link.table], condition.inner)
                    rest.append(self._fill("conditions.parent", other=other))
            else:
                rest.append(self._condition(owner, condition))
        joined = self._prompts["readings.and"].join
        said = joined(rest if many else map(of_one, rest))
        if extreme is None:
            return self._fill("plain", things=things, rest=said).strip()
        owner, condition = extreme
        kind: str = condition.operator
        if owner.table.column(condition.column).role in ("date", "year"):
            kind = "latest" if kind == "highest" else "earliest"
        among, column = said and self._fill("among", rest=joined(rest)), owner.say(condition.column)
        return self._fill(f"extremes.{kind}", things=things, rest=said, among=among, column=column).strip()

    def _own(self, entity: Entity, conditions: tuple[Condition, ...]) -> Iterator[tuple[Entity, Condition]]:
        """What holds in another table of the same things is said as if it were their own."""
        for condition in conditions:
            if condition.link and condition.link.kind == "same":
                yield from self._own(self._entities[condition.link.table], condition.inner)
            else:
                yield entity, condition

    def _condition(self, entity: Entity, condition: Condition) -> str:
        if condition.link is not None:
            return self._linked(entity, condition, condition.link)
        kind: str = condition.operator
        if entity.table.column(condition.column).role in ("date", "year"):
            kind = {"above": "after", "below": "before", "equals": "year"}.get(kind, kind)
        if is_naming(entity, condition) and entity.labels:
            kind = "called"
        values = self._values(entity, condition)
        return self._fill(f"conditions.{kind}", column=entity.say(condition.column), **values)

    def _linked(self, entity: Entity, condition: Condition, link: Link) -> str:
        other = self._entities[link.table]
        alone = sum(each.table == link.table for each in entity.links) == 1 and other is not entity
        role = "" if link.kind == "parent" and alone and self._variant else link.role
        if condition.operator not in ("related", "unrelated"):
            others = self._bare(other, condition.inner, many=True)
            others = f"{role}{self._prompts['words.space']}{others}" if role else others
            return self._fill(f"conditions.{condition.operator}", others=others, value="{n}")
        kind = ("not_" if condition.operator == "unrelated" else "") + link.kind + ("_role" if role else "")
        definite = condition.inner and (
            link.kind != "child" or is_single(other, condition.inner, self._entities)
        )
        phrase = self._selection(other, condition.inner, "the" if definite else "any")
        return self._fill(f"conditions.{kind}", role=role, other=phrase)

    def _values(self, entity: Entity, condition: Condition) -> dict[str, str]:
        names = self._slots.get((entity.table.name, condition), [])
        return {key: f"{{{name}}}" for key, name in zip(("value", "other"), names, strict=False)}

    def _fill(self, path: str, conditional: bool = False, /, **parts: str) -> str:
        entry = self._prompts[f"readings.{path}"]
        if conditional:
            entry = [each for each in entry if re.search(r"\$\{?(selection|bare)", each)]
        return Template(entry if isinstance(entry, str) else entry[self._variant % len(entry)]).substitute(
            parts
        )


def _parent_by(entity: Entity, column: str) -> Link | None:
    return next((link for link in entity.links if link.kind == "parent" and link.column == column), None)
