"""Turns the parts of a parse into conditions: how far a "not" reaches, and what an extreme is among."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from evolve.answering.composer.outputs import Output
from evolve.answering.composer.parts import Part, UnplacedError
from evolve.answering.composer.sentence import Word
from evolve.query.schema import Schema
from evolve.query.scope import start_of
from evolve.query.tree import (
    Aggregate,
    AnyOf,
    Compare,
    Condition,
    Conditions,
    Extreme,
    InGroup,
    Not,
    Order,
    Place,
    Query,
    Related,
    Value,
    admits_none,
    place_of,
    places,
)

_OPERATORS = {"from": "at_least", "until": "at_most", "like": "contains"}
"""The operators that a query names otherwise than a cue does."""
_UPWARD, _DOWNWARD = ("above", "at_least"), ("below", "at_most")
_RANKING = ("quota", "tally", "rank")


class Scoper:
    """Builds the conditions of one parse. With `both`, "A and B" means both of them, and otherwise either."""

    def __init__(
        self, schema: Schema, words: list[Word], parts: list[Part], outputs: list[Output],
        features: Counter[str], both: bool,
    ) -> None:  # fmt: skip
        self._schema, self._words = schema, words
        self._features, self._both = features, both
        self._outputs = [output for output in outputs if places(output)[0].table]
        self._things = [part for part in parts if part.place and not part.place.column]
        tables = [place.table for place in places(*self._outputs)] + [
            part.table for part in parts if part.table
        ]
        self._subject = (tables or list(schema.tables))[0]
        self._tests: set[Condition] = set()
        """The plain tests of a column, to which an "or" may add another."""
        self.counted = self._countable(self._subject if self._outputs else "")
        """The table whose rows are meant where a count names none."""
        self.by_value = False
        """Whether the question is about a column's values, and not about rows."""
        self.top: tuple[Order, Value] | None = None
        """The order and the limit of "the top three"."""

    def conditions(self, parts: Sequence[Part]) -> Conditions:
        """Counts and extremes are taken among the rows that the other conditions leave."""
        found: list[Condition] = []
        rest, either, later = list(parts), False, []
        while rest:
            part = rest.pop(0)
            if part.operator == "differs" and rest and self._lists(part, rest[0]):
                rest[0] = replace(rest[0], operator="differs", function=part.function)
            if part.kind == "test" and part.function == "group":
                found.append(self._negated([replace(part, operator="equals", function="")], of_group=True))
            elif part.kind == "test":
                self._add(found, _test(part), either)
                either = False
            elif part.kind == "or":
                either = True
            elif part.kind in _RANKING:
                later.append(part)
            else:
                found += self._taking(part, rest)
        if either:
            raise UnplacedError
        for part in sorted(later, key=lambda each: _RANKING.index(each.kind)):
            found = self._ranked(part, found) if part.kind == "rank" else self._tallied(part, found)
        return tuple(dict.fromkeys(found))

    def _taking(self, part: Part, rest: list[Part]) -> list[Condition]:
        """The condition of a part, which takes from `rest` the parts that it governs."""
        if part.kind == "not":
            denied = self._denied(part, rest)
            if table := self._described(part, denied):
                return [Not(Place(table), self._inner(denied))]
            return [self._negated(denied, of_group=part.function == "group")]
        if part.kind == "versus":
            return [self._versus(part, rest)]
        return [Related(Place(part.table))] if part.kind == "thing" else []

    def _add(self, found: list[Condition], test: Condition, either: bool) -> None:
        """A test joins an earlier one after "or", and where no row could meet both."""
        earlier = [each for each in found if each in self._tests]
        self._tests.add(test)
        rival = next((each for each in reversed(earlier) if _clash(each, test)), None)
        if either and not earlier:
            raise UnplacedError
        if not (joined := earlier[-1] if either else rival):
            found.append(test)
            return
        found.remove(joined)
        options = (*(joined.conditions if isinstance(joined, AnyOf) else (joined,)), test)
        table = start_of(place_of(test))
        if self._both and not either:
            found += self._each_of(table, options)
            return
        self._features["and_as_or"] += not either
        together = all(start_of(place_of(each)) == table for each in options)
        found.append(AnyOf(Place(table if together else self._subject), options))
        self._tests.add(found[-1])

    def _each_of(self, table: str, options: Conditions) -> list[Condition]:
        """Each test holds of a row of its own, as in "the shops that stock pens and ink"."""
        owner, joins = self._owner(table), self._schema.joins
        if not owner.column and all(map(joins.leads_to_one, joins.path([owner.table], table))):
            raise UnplacedError
        self._features["and_as_both"] += 1
        self.by_value |= bool(owner.column)
        return [Related(owner, (each,)) for each in options]

    def _denied(self, marker: Part, rest: list[Part]) -> list[Part]:
        """Takes from `rest` what a "not" denies: the next test of the subject, or all about other tables."""
        taken: list[Part] = []
        for part in list(rest):
            if self._words[part.first].sentence != self._words[marker.first].sentence:
                break
            if part.kind in ("not", *_RANKING):
                taken += [part] if part.kind != "not" else []
                break
            own = part.table == self._subject
            if part.kind == "or" or (part.kind in ("thing", "test") and not own):
                taken.append(part)
            elif part.kind == "test" and (
                not taken or taken[-1].kind == "or" or self._lists(taken[-1], part)
            ):
                taken.append(part)
                if not any(each.kind == "or" or self._lists(part, each) for each in rest):
                    break
        for part in taken:
            rest.remove(part)
        return taken

    def _described(self, marker: Part, denied: list[Part]) -> str:
        """In "shops with sales that are not late", the table whose rows are denied something: the sales."""
        for thing in (each for each in self._things if each.table != self._subject):
            between = self._words[thing.after : marker.first]
            is_next = between and between[-1].links and all(word.empty for word in between)
            if is_next and denied and all(p.kind == "test" and p.table == thing.table for p in denied):
                return thing.table
        return ""

    def _lists(self, test: Part, following: Part) -> bool:
        """Whether the next test only adds a value to a list, as in "except pens, ink and glue"."""
        between = self._words[test.after : following.first + 1]
        is_next = 0 < len(between) <= 2 and all(word.heading for word in between)
        return is_next and following.operator == "equals" and following.place == test.place

    def _inner(self, parts: list[Part]) -> Conditions:
        """Only the whole query can be cut to its first few rows."""
        if any(part.kind in ("rank", "tally") and part.values for part in parts):
            raise UnplacedError
        return self.conditions(parts)

    def _negated(self, parts: list[Part], of_group: bool) -> Condition:
        if not (inner := self._inner(parts)):
            raise UnplacedError
        if of_group:
            self.by_value = True
            return Not(self._owner(beside=self._subject), inner)
        own = all(start_of(place_of(each)) == self._subject for each in inner)
        return Not(
            Place(self._subject) if own or self._schema.repeats(self._subject) else self._owner(), inner
        )

    def _versus(self, part: Part, rest: list[Part]) -> Condition:
        """A column is compared with its own average or extreme, over the rows that the rest describes."""
        assert part.place
        taken = [each for each in rest if each.kind in ("test", "thing", "or", "not", *_RANKING)]
        rest[:] = [each for each in rest if each not in taken]
        inner = self._inner(taken)
        if not part.function and all(isinstance(each, Related) and not each.conditions for each in inner):
            raise UnplacedError
        operator = _OPERATORS.get(part.operator, part.operator)
        mark = Aggregate(part.function or ("max" if operator in _UPWARD else "min"), part.place)
        return Compare(part.place, operator, (Query(part.table, (mark,), inner),))

    def _ranked(self, part: Part, found: list[Condition]) -> list[Condition]:
        """The conditions so far, with a ranking by a column."""
        assert part.place
        if part.values:
            self._keep_top(part, part.place)
            return found
        # In "the loans of the widest shelf", what is said of the loans does not narrow the shelves.
        apart = part.table != self._subject and any(thing.table == part.table for thing in self._things)
        among = [each for each in found if not apart or start_of(place_of(each)) != self._subject]
        return [*found, Extreme(part.place, part.operator, tuple(among))]

    def _tallied(self, part: Part, found: list[Condition]) -> list[Condition]:
        """The conditions so far, with a ranking or a bound on a count or a total."""
        owner, amount = self._tally(part)
        self._features["tally_of_one"] += self._schema.is_unique(owner) and owner.table == amount.place.table
        self.counted, self.by_value = amount.place.table, True
        if part.kind == "tally" and part.values:
            self._keep_top(part, amount)
            return found
        test = Extreme(amount, part.operator) if part.kind == "tally" else _compare(amount, part)
        # A shop that has the fewest sales of ink may have none, so it is not required to have one.
        path = self._schema.joins.path
        to_counted = path([owner.table], amount.place.table)[:1] if admits_none(test) else ()
        kept = [
            each
            for each in found
            if not to_counted or path([owner.table], start_of(place_of(each)))[:1] != to_counted
        ]
        return [*kept, InGroup(owner, test, tuple(found))]

    def _tally(self, part: Part) -> tuple[Place, Aggregate]:
        """What the rows are grouped by, and what is worked out for each group."""
        place = part.place
        if part.function == "mode" and place:
            return place, Aggregate(
                "count", Place(self._countable(place.table, of_values=bool(place.column)))
            )
        self._features["aimless_tally"] += not place and not part.function
        place = place or Place(self._countable(self._subject, of_values=bool(self._owner().column)))
        amount = Aggregate(part.function if part.function not in ("", "mode", "times") else "count", place)
        if place.column and amount.function == "count":
            self._features["amounts_counted" if self._schema.is_amount(place) else "values_counted"] += 1
            # "More than 30 hours" are a total, and no count of different lengths.
            amount = Aggregate("sum", place) if self._schema.adds_up(place) else amount
        before = [each for each in self._things if each.first < part.first and each.table != place.table]
        before = [each for each in before if self._schema.is_named(each.table)] or before
        return Place(before[-1].table) if before else self._owner(place.table), amount

    def _keep_top(self, part: Part, key: Output) -> None:
        if self.top or any(isinstance(each, Aggregate) and each != key for each in self._outputs):
            raise UnplacedError
        self.top = Order(key, part.operator == "max"), Value(part.values[0])

    def _owner(self, beside: str = "") -> Place:
        """What the question asks about: the subject's rows, or the values of the column that it shows."""
        shown = places(
            *(each for each in self._outputs if isinstance(each, Place) or each.function == "count")
        )
        named = any(thing.table == self._subject for thing in self._things) and beside != self._subject
        if not shown or not shown[0].column or named:
            return Place(self._subject)
        whole = any(map(self._schema.identifies, shown)) and beside != self._subject
        return Place(self._subject) if whole else shown[0]

    def _countable(self, table: str, of_values: bool = False) -> str:
        """The table whose rows are likeliest to be counted for each thing of this one."""
        others = [thing.table for thing in self._things if thing.table != table]
        children = self._schema.joins.children(table) if table and not of_values else []
        return next(iter([*others, *children, table or self._subject]))


def _test(part: Part) -> Condition:
    assert part.place
    if part.through:
        key, column = part.through
        return Related(Place(key.other_table, via=(key,)), (_compare(column, part),))
    test = _compare(part.place, part)
    return (
        Not(Place(part.table), (test,))
        if part.operator.startswith("un") and part.operator != "until"
        else test
    )


def _compare(subject: Output, part: Part) -> Compare:
    said = part.operator if part.operator in _OPERATORS else part.operator.removeprefix("un")
    operands = (part.other,) if part.other else tuple(map(Value, part.values))
    return Compare(subject, _OPERATORS.get(said, said), operands)


def _clash(earlier: Condition, test: Condition) -> bool:
    """Whether no row could meet both."""
    first = earlier.conditions[0] if isinstance(earlier, AnyOf) else earlier
    match first, test:
        case Related(place, (one_test,)), Related(same, (other_test,)) if place == same:
            return _clash(one_test, other_test)
        case Compare(place, one, (Value(value),)), Compare(same, other, (Value(other_value),)) if (
            place == same and first != test
        ):
            if one == other == "equals":
                return True
            (up, start), (down, end) = sorted(
                [(one, value), (other, other_value)], key=lambda t: t[0] not in _UPWARD
            )
            if up in _UPWARD and down in _DOWNWARD:
                numeric = isinstance(start, int | float) and isinstance(end, int | float)
                return float(str(start)) >= float(str(end)) if numeric else str(start) >= str(end)
        case Compare(place, "between", (Value(start), Value(end))), Compare(
            same, "between", (Value(other_start), Value(other_end))
        ) if place == same and isinstance(start, str):
            return str(end) < str(other_start) or str(other_end) < start
    return False
