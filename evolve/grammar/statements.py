"""States a built-in probe's query in words, with `{parameter}` in the place of each value."""

import re
from collections.abc import Iterator
from string import Template

from evolve.grammar.shapes import (
    columns_of,
    group_of,
    head_of,
    inner_of,
    is_naming,
    is_single,
    operator_of,
    path_of,
)
from evolve.language.plurals import plural
from evolve.prompts import Prompts
from evolve.query.entities import Entity, Relation
from evolve.query.tree import (
    Change,
    Compare,
    Condition,
    Conditions,
    Extreme,
    InGroup,
    Query,
    Related,
    place_of,
)
from evolve.query.written import WrittenQuery

_VARIANTS = 3
_OF_TIME = {"above": "after", "below": "before", "equals": "year", "highest": "latest", "lowest": "earliest"}


def statements(query: Query, written: WrittenQuery, prompts: Prompts) -> list[str]:
    """A few literal ways to ask the query, the plainest first."""
    entity, group = written.schema.entities[query.table], group_of(query)
    # A thing that is in several groups at once has no "most common" one.
    in_several = head_of(query) == "mode" and entity.repeats and group and group.column in entity.parents
    said = (
        _Speaker(written, prompts, variant).question(query)
        for variant in range(1 if in_several else _VARIANTS)
    )
    return list(dict.fromkeys(re.sub(r" (?=[ ?.,])", "", text) for text in said))


class _Speaker:
    """Fills the templates of readings.toml, taking the same variant of each."""

    def __init__(self, written: WrittenQuery, prompts: Prompts, variant: int) -> None:
        self._written, self._schema, self._entities = written, written.schema, written.schema.entities
        self._prompts, self._variant = prompts, variant

    def question(self, query: Query) -> str:
        entity, first = self._entities[query.table], query.select[0]
        head, columns = self._head(entity, query)
        group = columns.pop() if head == "ratio" else self._group(entity, query)
        periods = self._written.names(first.time, "change") if isinstance(first, Change) else []
        return self._fill(
            f"heads.{head}",
            bool(query.where),
            selection=self._selection(entity, query.where),
            bare=self._bare(entity, query.where, many=True),
            things=plural(entity.noun),
            column=self._prompts["readings.joiner"].join(columns),
            group=group,
            limit="{n}",
            period="".join(f"{{{name}}}" for name in periods),
        )

    def _head(self, entity: Entity, query: Query) -> tuple[str, list[str]]:
        """The key of the question's template, and its columns in words."""
        head, names = head_of(query), columns_of(query)
        columns = [entity.say(name) for name in names]
        if head in ("list", "show") and is_single(entity, query.where, self._entities):
            is_count = any([c.name] == names and c.type == "integer" for c in entity.having("measure"))
            return head + ("_count" if is_count else "_one"), columns
        if head in ("show", "distinct"):
            return head, [plural(column) for column in columns]
        if isinstance(change := query.select[0], Change):
            function = self._schema.function_of(change.amount)
            if function == "max" or not self._variant:
                columns = [self._fill(f"amounts.{function}", column=columns[0])]
        return head.removeprefix("peak_"), columns

    def _group(self, entity: Entity, query: Query) -> str:
        if (group := group_of(query)) is None:
            return ""
        if parent := entity.parents.get(group.column):
            # Where a thing has a row for each of several, the role is what it does, and names none.
            by_role = parent.role and not self._variant and not entity.repeats
            return parent.role if by_role else self._entities[parent.place.table].noun
        return (
            str(self._prompts[f"readings.periods.{group.period}"])
            if group.period
            else entity.say(group.column)
        )

    def _selection(self, entity: Entity, conditions: Conditions, article: str = "the") -> str:
        bare = self._bare(entity, conditions, many=not is_single(entity, conditions, self._entities))
        return self._fill(article, things=bare)

    def _bare(self, entity: Entity, conditions: Conditions, many: bool) -> str:
        """The things and their conditions, with no article."""
        things = plural(entity.noun) if many else entity.noun
        rest, extreme = [], None
        # A linked condition goes last, or what follows it would seem to be about the linked thing.
        for owner, condition in sorted(
            self._own(entity, conditions), key=lambda each: bool(inner_of(each[1]))
        ):
            if isinstance(condition, Extreme):
                extreme = owner, condition
            elif is_naming(owner, condition) and not many:
                things += self._prompts["words.space"] + self._values(condition)["value"]
            elif role := self._role_as_noun(owner, condition):
                things = plural(role) if many else role
                if inner := inner_of(condition):
                    other = self._selection(self._entities[place_of(condition).table], inner)
                    rest.append(self._fill("conditions.parent", other=other))
            else:
                rest.append(self._condition(owner, condition))
        joined = self._prompts["readings.and"].join
        said = joined(rest if many else map(_of_one, rest))
        if extreme is None:
            return self._fill("plain", things=things, rest=said).strip()
        owner, condition = extreme
        among, column = said and self._fill("among", rest=joined(rest)), owner.say(place_of(condition).column)
        kind = self._operator(condition)
        return self._fill(f"extremes.{kind}", things=things, rest=said, among=among, column=column).strip()

    def _own(self, entity: Entity, conditions: Conditions) -> Iterator[tuple[Entity, Condition]]:
        """What holds in another table of the same things is said as if it were their own."""
        for condition in conditions:
            if isinstance(condition, Related) and entity.relations[condition.place.via].kind == "same":
                yield from self._own(self._entities[condition.place.table], condition.conditions)
            else:
                yield entity, condition

    def _role_as_noun(self, entity: Entity, condition: Condition) -> str:
        """The later variants say "the manager of", and not "the employee that is the manager of"."""
        if not (isinstance(condition, Related) and self._variant):
            return ""
        relation = entity.relations[condition.place.via]
        return relation.role if relation.kind == "child" else ""

    def _operator(self, condition: Condition) -> str:
        operator = operator_of(condition)
        return _OF_TIME.get(operator, operator) if self._schema.is_time(place_of(condition)) else operator

    def _condition(self, entity: Entity, condition: Condition) -> str:
        if path := path_of(condition):
            return self._linked(entity, condition, entity.relations[path])
        kind = "called" if is_naming(entity, condition) and entity.labels else self._operator(condition)
        column = entity.say(place_of(condition).column)
        return self._fill(f"conditions.{kind}", column=column, **self._values(condition))

    def _linked(self, entity: Entity, condition: Condition, relation: Relation) -> str:
        other, inner = self._entities[relation.place.table], inner_of(condition)
        ways = sum(each.place.table == other.table.name for each in entity.relations.values())
        needless = relation.kind == "parent" and ways == 1 and other is not entity and self._variant
        role = "" if needless else relation.role
        if isinstance(condition, InGroup):
            others = self._prompts["words.space"].join(filter(None, [role, self._bare(other, (), many=True)]))
            return self._fill(f"conditions.{operator_of(condition)}", others=others, value="{n}")
        kind = ("" if isinstance(condition, Related) else "not_") + relation.kind + ("_role" if role else "")
        definite = inner and (relation.kind != "child" or is_single(other, inner, self._entities))
        phrase = self._selection(other, inner, "the" if definite else "any")
        return self._fill(f"conditions.{kind}", role=role, other=phrase)

    def _values(self, condition: Condition) -> dict[str, str]:
        assert isinstance(condition, Compare)
        names = self._written.names(place_of(condition), condition.operator)
        return {key: f"{{{name}}}" for key, name in zip(("value", "other"), names, strict=False)}

    def _fill(self, path: str, conditional: bool = False, /, **parts: str) -> str:
        """With `conditional`, only a template that has room for the conditions is taken."""
        entry = self._prompts[f"readings.{path}"]
        if conditional:
            entry = [each for each in entry if re.search(r"\$\{?(selection|bare)", each)]
        template = entry if isinstance(entry, str) else entry[self._variant % len(entry)]
        return Template(template).substitute(parts)


def _of_one(clause: str) -> str:
    """Make a clause's verb singular: "that are" becomes "that is"."""
    irregular = {"are": "is", "do": "does", "have": "has", "is": "is", "has": "has"}
    return re.sub(r"(?<=^that )[a-z]+", lambda verb: irregular.get(verb[0]) or plural(verb[0]), clause)
