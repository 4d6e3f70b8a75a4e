"""Which probes make sense of a table, and which of them a budget buys.

Every part has a cost, which says how rarely people ask for it. The cheapest probes come first.
"""

import heapq
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TypeVar

from evolve.grammar.entities import Entity
from evolve.grammar.query import CHANGES, RANKING, Condition, Head, Link, Operator, Query, size
from evolve.grammar.reading import is_naming, is_single
from evolve.sources.protocol import Column

T = TypeVar("T")
Costed = tuple[float, T]
Conditions = tuple[Condition, ...]

_COLUMNS_PER_ROLE = 24
_LINKS_PER_TABLE = 12
_INNER_SELECTIONS = 16
# Each further probe of one shape costs this much more, so that rare shapes get their turn.
_REPEAT_COST = 0.04
_LIMIT = "n"


class Grammar:
    def __init__(self, entities: dict[str, Entity]) -> None:
        self.entities = entities
        self._conditions: dict[tuple[str, int], list[Costed[Condition]]] = {}

    def sample(self, budget: int, seed: int) -> list[Costed[Query]]:
        """About `budget` probes, shared among the tables, the cheapest first."""
        quota = max(4, 2 * budget // max(1, len(self.entities)))
        chosen = [probe for entity in self.entities.values() for probe in self._cheapest(entity, quota, seed)]
        return sorted(chosen, key=lambda probe: probe[0])[:budget]

    def _cheapest(self, entity: Entity, quota: int, seed: int) -> list[Costed[Query]]:
        chance = random.Random(f"{seed} {entity.table.name}")
        heads = _varied([(cost, head, head.head) for cost, head in self.heads(entity)], max(30, quota))
        selections = _varied(
            [(cost + chance.random() / 10, each, _shape(each)) for cost, each in self._selections(entity)],
            max(30, quota),
        )
        single = [is_single(entity, conditions, self.entities) for _, conditions in selections]
        pairs = [
            (head_cost + cost + chance.random() / 10, (head, conditions), (head.head, _shape(conditions)))
            for head_cost, head in heads
            for (cost, conditions), one in zip(selections, single, strict=True)
            if head_cost + cost < 7 and self._fits(entity, head, conditions, one)
        ]
        # One of every head and of every operator, whatever it costs.
        firsts: dict[str, int] = {}
        for index in sorted(range(len(pairs)), key=lambda index: pairs[index][0]):
            head, conditions = pairs[index][1]
            for part in (head.head, *(condition.operator for condition in conditions)):
                firsts.setdefault(part, index)
        for index in firsts.values():
            pairs[index] = (min(pairs[index][0], 3.0), *pairs[index][1:])
        return [(cost, head.but(conditions=each)) for cost, (head, each) in _varied(pairs, quota)]

    def fits(self, query: Query) -> bool:
        entity = self.entities[query.table]
        single = is_single(entity, query.conditions, self.entities)
        return _compatible(entity, query.conditions) and self._fits(entity, query, query.conditions, single)

    def _fits(self, entity: Entity, head: Query, conditions: Conditions, single: bool) -> bool:
        fixed = {c.link.column if c.link else c.column for c in conditions if _fixes(c)}
        named = any(is_naming(entity, condition) for condition in conditions)
        tested = {condition.link.column if condition.link else condition.column for condition in conditions}
        if head.head in ("top", "bottom", "having") and _LIMIT in _slots(entity.table.name, conditions):
            return False
        if head.head == "list":
            return not named
        if head.head == "show":
            if single:
                return fixed.isdisjoint(head.columns)
            # A bare column of numbers tells nobody anything.
            telling = len(head.columns) > 1 or entity.table.column(head.columns[0]).role != "measure"
            return fixed.isdisjoint(head.columns) and (telling or size(conditions) > 1 or not conditions)
        if head.head == "count" and named:
            return (
                len(conditions) == 1 and bool(entity.labels) and entity.labels[0].distinct < entity.table.rows
            )
        if head.head == "ratio":
            return named or not conditions
        if single or not tested.isdisjoint((*head.columns, head.group)) or head.group in fixed:
            return head.head == "count" and not single
        return bool(conditions) or head.head != "share"

    def heads(self, entity: Entity) -> Iterator[Costed[Query]]:
        def head(cost: float, kind: Head, *columns: str, group: str = "", period: str = "") -> Costed[Query]:
            fields = {"head": kind, "columns": columns, "group": group, "period": period}
            return cost, Query.model_validate({"table": entity.table.name, **fields})

        measures, times = _names(entity, "measure"), _names(entity, "date", "year")
        keys = {link.column for link in entity.links if link.kind == "parent"}
        kinds = _names(entity, "category")
        details = [*measures, *kinds, *times, *_names(entity, "text", "label", "code")]
        details = [c for c in details if c not in keys or entity.table.column(c).type == "text"]
        groups = [(column, "") for column in dict.fromkeys([*kinds, *sorted(keys), *_names(entity, "year")])]
        groups = [
            (column, "") for column, _ in groups if entity.table.column(column).distinct < entity.table.rows
        ]
        groups += [(column, period) for column in _names(entity, "date")[:1] for period in ("year", "month")]
        yield head(0.6, "count")
        yield head(2.2, "share")
        if entity.identity:
            yield head(0.2 if entity.labels else 1.6, "list")
        for column in details:
            yield head(0.8, "show", column)
            if entity.labels:
                yield head(2.2, "show", *entity.identity, column)
        for column in kinds:
            yield head(2.2, "distinct", column)
        for column in [*measures, *times] if entity.labels else []:
            yield from (head(2.4, kind, column) for kind in ("top", "descending", "ascending"))
            yield head(2.9, "bottom", column)
        for column in times:
            yield from (head(2.2, kind, column) for kind in ("max", "min"))
        for group, period in groups:
            # A thing with several rows may be in every year and of every kind, so that all groups tie.
            if not (entity.repeats and group in times):
                yield head(1.9, "count_by", group=group, period=period)
            if not entity.repeats or (group in keys and not _is_everywhere(entity, group)):
                yield head(2.0, "mode", group=group, period=period)
                yield head(3.0, "having", group=group, period=period)
        for column in measures:
            yield from (head(1.7, kind, column) for kind in ("max", "min"))
            yield head(2.9, "range", column)
            if entity.repeats:
                # Its rows repeat one thing's quantity or add to it, and only a person can say which.
                continue
            adds = column in entity.additive
            yield head(1.4, "avg", column)
            if adds:
                yield head(1.3, "sum", column)
                yield from (
                    head(3.2, "ratio", column, group=other)
                    for other in sorted(entity.additive - {column})[:2]
                )
            for group, period in groups:
                yield head(2.4, "avg_by", column, group=group, period=period)
                yield head(3.0, "max_by", column, group=group, period=period)
                if adds:
                    yield from (
                        head(2.3, kind, column, group=group, period=period) for kind in ("sum_by", "leader")
                    )
            for time in times[:1]:
                dated = entity.table.column(time).role == "date"
                changes: list[Head] = [*CHANGES, "records"] if dated else ["yearly"]
                # A table with no names and no links is a series, and change is what it is kept for.
                cost = 2.6 if entity.labels or entity.links else 1.4
                for kind in changes if dated or not entity.labels else []:
                    yield head(cost + 0.5 * kind.startswith("peak_"), kind, column, group=time)

    def _selections(self, entity: Entity) -> Iterator[Costed[Conditions]]:
        yield 0.0, ()
        conditions = self.conditions(entity)
        yield from ((cost, (condition,)) for cost, condition in conditions)
        common = conditions[:60]
        for index, (cost, first) in enumerate(common):
            for other_cost, second in common[index + 1 :]:
                if _compatible(entity, (first, second)) and not self._ranks_one(entity, first, second):
                    ranked = first.operator in RANKING or second.operator in RANKING
                    yield cost + other_cost + (-0.3 if ranked else 0.6), (first, second)

    def _ranks_one(self, entity: Entity, *conditions: Condition) -> bool:
        return sum(is_single(entity, (condition,), self.entities) for condition in conditions) > 1

    def conditions(self, entity: Entity, hops: int = 2) -> list[Costed[Condition]]:
        """The cheapest first."""
        key = (entity.table.name, hops)
        if key not in self._conditions:
            found = list(_own_conditions(entity))
            for link in entity.links[:_LINKS_PER_TABLE] if hops else []:
                found += self._linked_conditions(entity, link, hops)
            self._conditions[key] = sorted(found, key=lambda each: each[0])
        return self._conditions[key]

    def _linked_conditions(self, entity: Entity, link: Link, hops: int) -> Iterator[Costed[Condition]]:
        other = self.entities[link.table]
        inners = [
            (cost, condition)
            for cost, condition in self.conditions(other, hops - 1)
            if not (
                condition.link
                and condition.link.table == entity.table.name
                and _goes_back(link, condition.link)
            )
        ]
        for cost, inner in inners[:_INNER_SELECTIONS]:
            named = is_naming(other, inner)
            if link.kind == "same":
                if not (named and entity.labels):
                    yield cost + 0.4, Condition(operator="related", link=link, inner=(inner,))
                continue
            yield cost + (0.2 if named else 0.7), Condition(operator="related", link=link, inner=(inner,))
            # Nobody asks for all things but the one that something points to.
            if inner.operator == "equals" and not (named and link.kind == "child" and not other.repeats):
                yield cost + 2.2, Condition(operator="unrelated", link=link, inner=(inner,))
        if link.kind in ("child", "many"):
            # A role that few things have is a kind of thing, such as "the managers".
            few = 2 * other.table.column(link.other_column).distinct < entity.table.rows
            is_kind = link.role and link.kind == "child" and few
            yield 1.2 if is_kind else 2.8, Condition(operator="related", link=link)
            yield 2.0, Condition(operator="unrelated", link=link)
        counted = link.kind == "many" or (link.kind == "parent" and entity.repeats)
        if counted or (
            link.kind == "child" and other.table.column(link.other_column).distinct < other.table.rows
        ):
            costs: dict[Operator, float] = {"most": 1.5, "fewest": 2.8, "more_than": 2.4}
            yield from ((cost, Condition(operator=operator, link=link)) for operator, cost in costs.items())


def _own_conditions(entity: Entity) -> Iterator[Costed[Condition]]:
    referring = {link.column for link in entity.links if link.kind == "parent"}
    by_role: dict[str, dict[Operator, float]] = {
        "category": {"equals": 0.8, "differs": 2.4, "either": 2.6},
        "text": {"equals": 1.3, "contains": 3.2},
        "label": {"equals": 1.3},
        "code": {"equals": 2.4},
        "measure": {
            "highest": 1.0, "lowest": 1.1, "above": 1.6, "below": 1.9, "equals": 2.4, "between": 2.9,
            "at_least": 3.0, "at_most": 3.2, "above_average": 2.4, "below_average": 2.8,
        },
        "year": {
            "equals": 1.0, "highest": 1.7, "lowest": 1.7, "above": 1.8, "below": 1.9, "between": 2.9,
            "either": 2.8,
        },
        "date": {
            "year": 1.0, "month": 1.4, "equals": 1.7, "highest": 1.7, "lowest": 1.7, "above": 2.3,
            "below": 2.4,
        },
    }  # fmt: skip
    for column in entity.identity:
        yield 0.4 if entity.labels else 2.0, Condition(operator="equals", column=column)
    for label in entity.labels[:1]:
        yield 3.0, Condition(operator="contains", column=label.name)
    for role, costs in by_role.items():
        for each in entity.having(role)[:_COLUMNS_PER_ROLE]:
            if each.name not in referring or _is_own_value(entity, each):
                for operator, cost in costs.items():
                    # An average over rows would weigh a thing by how many it has.
                    if not (entity.repeats and operator.endswith("_average")):
                        yield cost, Condition(operator=operator, column=each.name)


def _is_everywhere(entity: Entity, column: str) -> bool:
    """There are rows enough for each thing to have one with every value."""
    return entity.table.rows >= entity.labels[0].distinct * entity.table.column(column).distinct


def _is_own_value(entity: Entity, column: Column) -> bool:
    """A reference that is nearly unique names its row, and may hold values that its target lacks."""
    return column.type == "text" and column.distinct > 0.9 * entity.table.rows


def _goes_back(link: Link, onward: Link) -> bool:
    return not link.via and (onward.column, onward.other_column) == (link.other_column, link.column)


def _fixes(condition: Condition) -> bool:
    upward = condition.link is not None and condition.link.kind == "parent"
    return condition.operator == "equals" or (upward and [c.operator for c in condition.inner] == ["equals"])


def _slots(table: str, conditions: Conditions) -> list[object]:
    """Equal ones would share a parameter."""
    slots: list[object] = []
    for condition in conditions:
        if condition.link is None:
            slots.append((table, condition))
        else:
            slots += [_LIMIT] * (condition.operator == "more_than")
            slots += _slots(condition.link.table, condition.inner)
    return slots


def _compatible(entity: Entity, conditions: Conditions) -> bool:
    subjects = [condition.link or condition.column for condition in conditions]
    if len(set(subjects)) < len(subjects) or sum(c.operator in RANKING for c in conditions) > 1:
        return False
    if len(set(slots := _slots(entity.table.name, conditions))) < len(slots):
        return False
    if len(conditions) > 1 and any(is_naming(entity, condition) for condition in conditions):
        # More than a name is needed only to tell namesakes apart.
        namesakes = (
            bool(entity.labels) and entity.labels[0].distinct < entity.table.rows and not entity.repeats
        )
        return all(is_naming(entity, c) or (namesakes and _fixes(c)) for c in conditions)
    return True


def _names(entity: Entity, *roles: str) -> list[str]:
    return [column.name for column in entity.having(*roles)[:_COLUMNS_PER_ROLE]]


def _shape(conditions: Conditions) -> tuple[object, ...]:
    return tuple((condition.operator, _shape(condition.inner)) for condition in conditions)


def _varied(items: Sequence[tuple[float, T, object]], count: int) -> list[Costed[T]]:
    seen: Counter[object] = Counter()
    costed = []
    for cost, item, shape in sorted(items, key=lambda each: each[0]):
        costed.append((cost + _REPEAT_COST * seen[shape], item))
        seen[shape] += 1
    return heapq.nsmallest(count, costed, key=lambda each: each[0])
