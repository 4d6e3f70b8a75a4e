"""Turns a parse into a query: what is shown, how it is grouped and sorted, and which rows are meant."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from evolve.answering.composer.outputs import NAMES, UNAIMED, Output, OutputFinder, output
from evolve.answering.composer.parts import Part, UnplacedError
from evolve.answering.composer.pieces import SEARCHES
from evolve.answering.composer.rivals import has_many
from evolve.answering.composer.scoping import Scoper
from evolve.answering.composer.sentence import Word
from evolve.language.words import EXTREMES
from evolve.query.schema import Schema
from evolve.query.tree import Aggregate, Order, Place, Query, places

_TAKING_A_NAME = ("count", "each", "tally", "quota", "everything")
_COMPUTING = ("total", "count", "function", "rank", "tally", "quota", "order", "few")


def queries(
    schema: Schema, words: list[Word], parts: tuple[Part, ...]
) -> Iterator[tuple[Query, Counter[str]]]:
    """The query of a parse, with its features. There are two where "A and B" may mean either or both."""
    for both in (False, True):
        try:
            planner = _Planner(schema, words, parts)
            query = planner.query(both)
        except UnplacedError:
            return
        yield query, planner.features
        if not planner.features["and_as_or"]:
            return


class _Planner:
    """Builds one query from one parse, and counts the features of doing so."""

    def __init__(self, schema: Schema, words: list[Word], parts: tuple[Part, ...]) -> None:
        self._schema, self._words = schema, words
        self.features = Counter[str]()
        self._parts = self._with_totals(_with_limit(self._attached(_with_columns(parts))))
        self._sorting_count = next(
            (count for order, count in pairwise(self._parts) if _is_sorted_by(order, count)), None
        )

    def query(self, both: bool) -> Query:
        outputs, parts = self._outputs()
        scoper = Scoper(self._schema, self._words, parts, outputs, self.features, both)
        where = scoper.conditions(parts)
        outputs = _aimed(outputs, scoper.counted)
        order, limit = scoper.top or (self._order(outputs, scoper.counted), None)
        plain = [each for each in outputs if isinstance(each, Place)]
        totals = [each for each in (*outputs, order and order.key) if isinstance(each, Aggregate)]
        groups = self._groups(plain, totals)
        self._note_features_of_totals(plain, totals)
        self._note_features_of_parts(outputs, plain)
        self.features["one_row_sorted"] += bool(order and totals and not groups)
        then = list(self._tie_breakers(bool(order and order.descending), groups if totals else None))
        keys, table = (order, *then) if order else (), places(*outputs)[0].table
        once = bool(self._having("distinct") or scoper.by_value or self._schema.repeats(table))
        # "Which shops sell ink?" lists each shop once, however many sales it has.
        once |= not any(part.table == table for part in self._having("thing") + self._having("each")) and all(
            each.table == table and has_many(self._schema, each, table) for each in plain
        )
        distinct = once and not totals and all(each.key in outputs for each in keys)
        return Query(table, tuple(outputs), where, tuple(groups), order=keys, limit=limit, distinct=distinct)

    def _outputs(self) -> tuple[list[Output], list[Part]]:
        """What is shown, and the parts that the conditions come from."""
        outputs = OutputFinder(self._schema, self._words, self._parts, self.features).outputs(
            self._sorting_count
        )
        totals = [each for each in outputs if isinstance(each, Aggregate)]
        if len(totals) == 1 < len(outputs) and totals[0].function in EXTREMES and not self._is_grouped:
            # "The highest price and its shop" wants one row, not each shop's highest.
            self.features["extreme_with_row"] += 1
            rank = Part("rank", 0, 0, totals[0].place, totals[0].function)
            return [*dict.fromkeys(places(*outputs))], [*self._parts, rank]
        return outputs, self._parts

    def _tie_breakers(self, descending: bool, groups: list[Place] | None) -> Iterator[Order]:
        """The further keys of a sort. One that names no direction follows the first key's."""
        for before, part in pairwise([Part("cue", 0, 0), *self._parts]):
            sorts = before.kind in ("order", "by", "then") and bool(self._having("order"))
            if part.kind == "then" and part.place:
                if not sorts or (groups is not None and part.place not in groups):
                    raise UnplacedError
                yield Order(part.place, part.operator == "max" if part.operator else descending)
            self.features["shown_after_order"] += (
                sorts and part.kind == "field" and part.first - before.after <= 1
            )

    def _attached(self, parts: list[Part]) -> list[Part]:
        """A marker such as "how many" or "each" takes the next name, past any adjectives."""
        for at, marker in enumerate(parts):
            if marker.kind not in _TAKING_A_NAME or marker.place or marker.function == "times":
                continue
            end, target = marker.after, None
            for index, part in enumerate(parts[at + 1 :], at + 1):
                between = self._words[end : part.first + 1]
                compound = part.first == end and part.kind in NAMES and not part.features.get("loose")
                if any(word.heading for word in between) or (target and not compound):
                    break
                if part.kind in NAMES:
                    target = index
                elif part.kind not in ("test", "distinct", "or"):
                    break
                self.features["reach"] += sum(not word.empty for word in between[:-1]) + (len(between) > 3)
                end = part.after
            if target:
                name = parts.pop(target)
                parts[at] = replace(marker, place=name.place, after=name.after)
                self.features["shown_late"] -= "shown_late" in name.features
        return parts

    def _with_totals(self, parts: list[Part]) -> list[Part]:
        """In "takings by shop", where a shop has many rows, each amount stands for its total."""
        schema = self._schema
        groups = [part.place for part in parts if part.kind in ("by", "each") and part.place]
        fields = [part for part in parts if part.kind == "field" and part.place]
        if len(groups) != 1 or any(part.kind in _COMPUTING for part in parts):
            return parts
        if not all(
            p.place and schema.adds_up(p.place) and has_many(schema, groups[0], p.table) for p in fields
        ):
            return parts
        return [replace(part, kind="total", function="sum") if part in fields else part for part in parts]

    def _groups(self, plain: list[Place], totals: list[Aggregate]) -> list[Place]:
        if not (plain and totals):
            return []
        things = {part.table for part in self._having("each") if part.place and not part.place.column}
        things |= {place.table for place in plain if self._schema.identifies(place)}
        # Namesakes stay apart, unless it is they that are counted.
        things -= {total.place.table for total in totals}
        return list(
            dict.fromkeys([*plain, *(key for each in sorted(things) for key in self._schema.keys(each))])
        )

    def _order(self, outputs: list[Output], counted: str) -> Order | None:
        """The first key of the sort that the question asks for."""
        totals = [each for each in outputs if isinstance(each, Aggregate)]
        if not (orders := self._having("order")):
            if self._having("by") and not totals:
                raise UnplacedError
            return None
        keys = [output(part.place, part.function) for part in (*orders, *self._having("by")) if part.place]
        if count := self._sorting_count:
            keys.append(Aggregate("count", count.place or Place(counted)))
        self.features["order_implied"] += not keys and len(outputs) > 1
        key = [*(total for total in totals if places(*keys[:1]) in ([], [total.place])), *keys, *outputs][0]
        if len(set(keys)) > 1 or (totals and isinstance(key, Place) and key not in outputs):
            raise UnplacedError
        direction, (place,) = next((part for part in orders if part.operator), orders[0]), places(key)
        # The oldest has the highest age, but the earliest date.
        turned = direction.function == "age" and bool(place.column) and self._schema.is_time(place)
        return Order(key, (direction.operator == "max") != turned)

    def _note_features_of_totals(self, plain: list[Place], totals: list[Aggregate]) -> None:
        schema, features = self._schema, self.features
        features["group_implied"] += bool(plain and totals) and not self._is_grouped
        features["distinct_summed"] += bool(self._having("distinct")) and any(
            t.function == "sum" for t in totals
        )
        features["idle_each"] += bool(self._having("each")) and not totals
        features["split_totals"] += len({total.place.table for total in totals}) > max(
            1, len(self._having("total"))
        )
        # Such rows repeat one thing's quantity or add to it, and only a person can say which.
        features["total_of_repeats"] += any(
            total.function in ("sum", "avg") and schema.repeats(total.place.table) for total in totals
        )
        features["grouped_by_itself"] += sum(
            total.place in plain or (not total.place.column and schema.key(total.place.table) in plain)
            for total in totals
        )

    def _note_features_of_parts(self, outputs: list[Output], plain: list[Place]) -> None:
        schema, features = self._schema, self.features
        # "Which shelf has the greatest width in each room" ranks, though it may be read as a total.
        late = [p for p in self._having("total") if p.function in EXTREMES and "total_late" in p.features]
        features["rank_in_each"] += bool(
            self._having("each") and (self._having("rank") or (late and plain[1:]))
        )
        features["split_outputs"] += len({place.table for place in plain}) > 1
        if not self._having("everything"):
            keys = [place for place in plain if place in schema.references]
            features["reference_shown"] += sum(schema.column(place).role == "key" for place in keys)
        fixed = [part.place for part in self._having("test") if part.operator == "equals"]
        features["shown_tested"] += sum(fixed.count(place) == 1 for place in places(*outputs))
        features["split_list"] += sum(
            one.place != other.place and "bare" in other.features and other.first - one.after <= 1
            for one, other in pairwise(self._having("test"))
            if self._words[other.first].heading
        )
        features["ranks"] += len(self._having("rank") + self._having("tally")) > 1
        things = [part for part in self._parts if part.kind != "identity"]
        named = [part.table for part in things if part.place and not part.place.column]
        features["thing_repeated"] += len(named) - len(set(named))

    @property
    def _is_grouped(self) -> bool:
        return any(part.kind in ("each", "by", "order", "tally", "quota") for part in self._parts)

    def _having(self, kind: str) -> list[Part]:
        return [part for part in self._parts if part.kind == kind]


def _aimed(outputs: list[Output], counted: str) -> list[Output]:
    """A count that names nothing repeats one that does, or else counts the rows of this table."""
    counts = (each for each in outputs if isinstance(each, Aggregate) and each.function == "count")
    meant = next((each for each in counts if each != UNAIMED), Aggregate("count", Place(counted)))
    return list(dict.fromkeys(meant if each == UNAIMED else each for each in outputs))


def _with_columns(parts: tuple[Part, ...]) -> list[Part]:
    """A test that names no column goes on from the one before it."""
    whole: list[Part] = []
    for part in parts:
        if part.kind == "test" and not part.place:
            last = next((each for each in reversed(whole) if each.kind != "or"), part)
            if last is part or last.kind != "test" or not _goes_on(last, part):
                raise UnplacedError
            part = replace(part, place=last.place, operator=part.operator or last.operator)
        whole.append(part)
    return whole


def _goes_on(last: Part, part: Part) -> bool:
    if not last.values or isinstance(last.values[0], str) != isinstance(part.values[0], str):
        return False
    if last.operator in SEARCHES or part.operator in SEARCHES:
        return last.operator in SEARCHES and part.operator in ("", *SEARCHES)
    return bool(part.operator) or last.operator == "equals"


def _with_limit(parts: list[Part]) -> list[Part]:
    """What stands before the things asked for, such as "top 3", belongs to the ranking that follows."""
    few = [part for part in parts if part.kind == "few"]
    ranks = [part for part in parts if part.kind in ("rank", "tally") and not part.values]
    if not few and all(rank.operator for rank in ranks):
        return parts
    if (len(few), len(ranks)) != (1, 1) or bool(few[0].operator) == bool(ranks[0].operator):
        raise UnplacedError
    whole = replace(ranks[0], operator=few[0].operator or ranks[0].operator, values=few[0].values)
    return [whole if part is ranks[0] else part for part in parts if part is not few[0]]


def _is_sorted_by(order: Part, count: Part) -> bool:
    unkeyed = order.kind == "order" and not order.place
    return unkeyed and count.kind == "count" and count.first - order.after <= 2
