"""Decides what a reading's parts apply to: what is shown, what is counted, and which rows are meant."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from evolve.composing.parts import Part, Place
from evolve.composing.pieces import SEARCHES
from evolve.composing.plans import Output, Plan
from evolve.composing.schema import Schema
from evolve.composing.scoping import Scoper, UnplacedError
from evolve.composing.sentence import Word
from evolve.linking.words import EXTREMES

_NAMES = ("thing", "field")
_TAKING_A_NAME = ("count", "each", "tally", "quota", "everything")


def plans(schema: Schema, words: list[Word], parts: tuple[Part, ...]) -> Iterator[tuple[Plan, Counter[str]]]:
    """Two, where "A and B" may mean either of them or both."""
    for both in (False, True):
        try:
            planner = _Planner(schema, words, parts)
            plan = planner.plan(both)
        except UnplacedError:
            return
        yield plan, planner.faults
        if not planner.faults["and_as_or"]:
            return


class _Planner:
    def __init__(self, schema: Schema, words: list[Word], parts: tuple[Part, ...]) -> None:
        self._schema, self._words = schema, words
        self.faults = Counter[str]()
        self._parts = _with_limit(self._attached(_with_columns(parts)))
        self._sorting_count = next(
            (count for order, count in pairwise(self._parts) if _is_sorted_by(order, count)), None
        )
        self._tables = [part.table for part in self._parts if part.table] or list(schema.tables)

    def plan(self, both: bool) -> Plan:
        schema, parts = self._schema, self._parts
        outputs = self._outputs()
        first, *others = [output for output in outputs if output.function] or [Output(Place(""))]
        if first.function in EXTREMES and not others and len(outputs) > 1 and not self._is_grouped:
            # "The highest price and its shop" wants one row, not each shop's highest.
            self.faults["extreme_with_row"] += 1
            outputs = list(dict.fromkeys(Output(output.place) for output in outputs))
            parts = [*parts, Part("rank", 0, 0, first.place, first.function)]
        plain = [output.place for output in outputs if not output.function]
        scoper = Scoper(schema, self._words, parts, outputs, self.faults, both)
        conditions = scoper.conditions(parts)
        counts = [output for output in outputs if output.function == "count" and output.place.table]
        unaimed = counts[0] if counts else Output(Place(scoper.counted), "count")
        outputs = list(dict.fromkeys(output if output.place.table else unaimed for output in outputs))
        order, descending, limit = self._order(outputs, scoper)
        totals = [output for output in (*outputs, order) if output and output.function]
        groups = self._groups(plain, totals) if totals else []
        self._note_faults(outputs, plain, totals)
        self.faults["one_row_sorted"] += bool(order and totals and not groups)
        distinct = self._having("distinct") or scoper.by_value or schema.repeats(outputs[0].place.table)
        then = tuple(self._tie_breakers(descending, groups if totals else None))
        distinct = bool(distinct) and not totals and {order, *dict(then)} <= {None, *outputs}
        return Plan(tuple(outputs), conditions, tuple(groups), order, descending, limit, distinct, then)

    def _tie_breakers(self, descending: bool, groups: list[Place] | None) -> Iterator[tuple[Output, bool]]:
        """One that names no direction follows the first key's."""
        for before, part in pairwise([Part("cue", 0, 0), *self._parts]):
            sorts = before.kind in ("order", "by", "then") and bool(self._having("order"))
            if part.kind == "then" and part.place:
                if not sorts or (groups is not None and part.place not in groups):
                    raise UnplacedError
                yield Output(part.place), part.operator == "max" if part.operator else descending
            self.faults["shown_after_order"] += (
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
                compound = part.first == end and part.kind in _NAMES and not part.faults.get("loose")
                if any(word.heading for word in between) or (target and not compound):
                    break
                if part.kind in _NAMES:
                    target = index
                elif part.kind not in ("test", "distinct", "or"):
                    break
                self.faults["reach"] += sum(not word.empty for word in between[:-1]) + (len(between) > 3)
                end = part.after
            if target:
                name = parts.pop(target)
                parts[at] = replace(marker, place=name.place, after=name.after)
                self.faults["shown_late"] -= "shown_late" in name.faults
        return parts

    def _outputs(self) -> list[Output]:
        schema, parts, outputs = self._schema, self._parts, list[Output]()
        for at, part in enumerate(parts):
            word, place = self._words[part.first], part.place
            if part.kind == "field" and place:
                outputs.append(Output(place, self._inherited(at, outputs)))
                joined = at and parts[at - 1].kind == "field" and parts[at - 1].after == part.first
                self.faults["run_together"] += bool(joined) and not word.heading
            elif part.kind == "total" and place:
                outputs.append(Output(place, part.function))
            elif part.kind == "function":
                total = next((each for each in parts[at:] if each.kind != "function"), part)
                if total.kind != "total" or not total.place or not self._words[parts[at + 1].first].heading:
                    raise UnplacedError
                outputs.append(Output(total.place, part.function))
            elif part is self._sorting_count:
                self.faults["count_late"] -= not word.asking
            elif part.kind == "count":
                outputs.append(Output(place or Place(""), "count"))
                self.faults["aimless_count"] += not place and at == 0
                self.faults["values_counted"] += bool(place and place.column) and not self._having("distinct")
                self.faults["amounts_counted"] += bool(place and place.column and schema.is_amount(place))
            elif part.kind == "everything":
                table = part.table or self._tables[0]
                outputs += [Output(each) for each in schema.places if each.table == table]
            elif part.function == "mode" and place and place.column:
                outputs += [Output(place)] if (word.asking and word.heading) or not outputs else []
            elif part.kind == "identity" or (part.kind == "thing" and self._is_asked_for(at)):
                outputs += map(Output, schema.identity(part.table))
        if any(output.function for output in outputs):
            outputs = [*self._keys_shown(outputs), *outputs]
        else:
            # "Show each shelf's code and its width" asks for the code too.
            each = [
                p.place for p in parts[:1] if p.kind == "each" and p.place and self._words[p.first].asking
            ]
            outputs = [*(Output(p) for p in each if p.column and Output(p) not in outputs), *outputs]
        if not outputs:
            things = self._having("thing")
            self.faults["thing_assumed" if things else "nothing_asked"] += 1
            outputs += map(Output, schema.identity(things[0].table if things else self._tables[0]))
        self.faults["shown_twice"] += len(outputs) - len(set(outputs))
        return list(dict.fromkeys(outputs))

    def _inherited(self, at: int, outputs: list[Output]) -> str:
        """In "the average width and depth", both are averages."""
        part = self._parts[at]
        assert part.place
        follows = any(
            each.kind in ("total", "count", "field") and 0 <= part.first - each.after <= 1
            for each in self._parts[:at]
        )
        if not (follows and self._words[part.first].heading and outputs) or self._having("each"):
            return ""
        last = outputs[-1]
        fits = last.place.column if last.function == "count" else self._schema.is_amount(part.place)
        return last.function if fits else ""

    def _is_asked_for(self, at: int) -> bool:
        part, parts = self._parts[at], self._parts
        start = at
        while start and parts[start - 1].kind in ("test", "rank", "distinct", "thing"):
            between = self._words[parts[start - 1].after : parts[start].first]
            if self._words[parts[start].first].heading or between:
                break
            start -= 1
        word = self._words[parts[start].first]
        qualifies = any(
            p.kind in (*_NAMES, "identity", "total")
            and p.first == part.after
            and not self._words[p.first].heading
            for p in parts
        )
        # "Which shelf is full? Give its code." wants only the code.
        detailed = any(
            p.kind == "field" and p.table == part.table and self._words[p.first].sentence != word.sentence
            for p in parts
        )
        return word.heading and word.asking and not qualifies and not detailed

    def _keys_shown(self, outputs: list[Output]) -> Iterator[Output]:
        """A total for each of something comes with what it is for, unless that is asked for otherwise."""
        shown = {output.place.table for output in outputs if not output.function}
        by = [] if self._having("order") else self._having("by")
        for place in (part.place for part in (*self._having("each"), *by) if part.place):
            if place.column and Output(place) not in outputs:
                yield Output(place)
            elif not place.column and not shown:
                yield from map(Output, self._schema.identity(place.table))

    def _groups(self, plain: list[Place], totals: list[Output]) -> list[Place]:
        schema = self._schema
        things = {part.table for part in self._having("each") if part.place and not part.place.column}
        things |= {place.table for place in plain if schema.identifies(place)}
        # Namesakes stay apart, unless it is they that are counted.
        things -= {total.place.table for total in totals}
        return list(dict.fromkeys([*plain, *map(schema.key, sorted(things))])) if plain else []

    def _order(self, outputs: list[Output], scoper: Scoper) -> tuple[Output | None, bool, int]:
        if top := scoper.top:
            return top
        if not (orders := self._having("order")):
            if self._having("by") and not any(output.function for output in outputs):
                raise UnplacedError
            return None, False, 0
        keys = [Output(part.place, part.function) for part in (*orders, *self._having("by")) if part.place]
        if count := self._sorting_count:
            keys.append(Output(count.place or Place(scoper.counted), "count"))
        if len(set(keys)) > 1:
            raise UnplacedError
        self.faults["order_implied"] += not keys and len(outputs) > 1
        totals = [output for output in outputs if output.function]
        key = ([total for total in totals if not keys or total.place == keys[0].place] or keys or outputs)[0]
        if totals and not key.function and key not in outputs:
            raise UnplacedError
        direction = next((part for part in orders if part.operator), orders[0])
        turned = direction.function == "age" and bool(key.place.column) and self._schema.is_time(key.place)
        return key, (direction.operator == "max") != turned, 0

    def _note_faults(self, outputs: list[Output], plain: list[Place], totals: list[Output]) -> None:
        schema, faults = self._schema, self.faults
        faults["group_implied"] += bool(plain and totals) and not self._is_grouped
        faults["distinct_summed"] += bool(self._having("distinct")) and any(
            t.function == "sum" for t in totals
        )
        faults["idle_each"] += bool(self._having("each")) and not totals
        faults["rank_in_each"] += bool(self._having("each") and self._having("rank"))
        faults["split_outputs"] += len({place.table for place in plain}) > 1
        faults["split_totals"] += len({total.place.table for total in totals}) > 1
        # Such rows repeat one thing's quantity or add to it, and only a person can say which.
        faults["total_of_repeats"] += any(
            total.function in ("sum", "avg") and schema.repeats(total.place.table) for total in totals
        )
        faults["grouped_by_itself"] += sum(
            total.place in plain or (not total.place.column and schema.key(total.place.table) in plain)
            for total in totals
        )
        faults["reference_shown"] += (
            0
            if self._having("everything")
            else sum(place in schema.references and schema.column(place).role == "key" for place in plain)
        )
        fixed = [part.place for part in self._having("test") if part.operator == "equals"]
        faults["shown_tested"] += sum(fixed.count(output.place) == 1 for output in outputs)
        faults["split_list"] += sum(
            one.place != other.place and "bare" in other.faults and other.first - one.after <= 1
            for one, other in pairwise(self._having("test"))
            if self._words[other.first].heading
        )
        faults["ranks"] += len(self._having("rank") + self._having("tally")) > 1
        things = [part for part in self._parts if part.kind != "identity"]
        named = [part.table for part in things if part.place and not part.place.column]
        faults["thing_repeated"] += len(named) - len(set(named))

    @property
    def _is_grouped(self) -> bool:
        return any(part.kind in ("each", "by", "order", "tally", "quota") for part in self._parts)

    def _having(self, kind: str) -> list[Part]:
        return [part for part in self._parts if part.kind == kind]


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
