"""Turns a reading's conditions into a plan's: how far a "not" reaches, and what an extreme is among."""

from collections import Counter
from collections.abc import Sequence

from evolve.composing.parts import Part, Place
from evolve.composing.plans import Among, Condition, Either, Output, Related, Tallied, Test, Versus
from evolve.composing.schema import Schema
from evolve.composing.sentence import Word

_UPWARD, _DOWNWARD = ("above", "from"), ("below", "until")
_RANKING = ("quota", "tally", "rank")


class UnplacedError(Exception):
    """A part of the reading has nothing to apply to."""


class Scoper:
    def __init__(
        self, schema: Schema, words: list[Word], parts: list[Part], outputs: list[Output],
        faults: Counter[str], both: bool,
    ) -> None:  # fmt: skip
        self._schema, self._words = schema, words
        self._faults, self._both = faults, both
        self._outputs = [output for output in outputs if output.place.table]
        self._things = [part for part in parts if part.place and not part.place.column]
        tables = [each.place.table for each in self._outputs] + [part.table for part in parts if part.table]
        self._subject = (tables or list(schema.tables))[0]
        self.counted = self._countable(self._subject if self._outputs else "")
        """The table whose rows are meant where a count names none."""
        self.by_value = False
        """The question is about a column's values, not about rows."""
        self.top: tuple[Output, bool, int] | None = None

    def conditions(self, parts: Sequence[Part]) -> tuple[Condition, ...]:
        """Counts and extremes are taken among the rows that the other conditions leave."""
        found: list[Condition] = []
        rest, either, later = list(parts), False, []
        while rest:
            part = rest.pop(0)
            if part.kind == "test":
                assert part.place
                self._add(found, Test(part.place, part.operator, part.values, part.other), either)
                either = False
            elif part.kind == "or":
                either = True
            elif part.kind == "thing":
                found.append(Related(Place(part.table)))
            elif part.kind == "not":
                found.append(self._negated(self._reached(part, rest)))
            elif part.kind == "versus":
                found.append(self._versus(part, rest))
            elif part.kind in _RANKING:
                later.append(part)
        if either:
            raise UnplacedError
        for part in sorted(later, key=lambda each: _RANKING.index(each.kind)):
            found += self._ranked(part, found) if part.kind == "rank" else self._tallied(part, found)
        return tuple(dict.fromkeys(found))

    def _add(self, found: list[Condition], test: Test, either: bool) -> None:
        earlier = [each for each in found if isinstance(each, Test | Either)]
        rival = next((each for each in reversed(earlier) if _clash(each, test)), None)
        if either and not earlier:
            raise UnplacedError
        if not (joined := earlier[-1] if either else rival):
            found.append(test)
            return
        found.remove(joined)
        options = (*(joined.options if isinstance(joined, Either) else (joined,)), test)
        if self._both and not either:
            owner = self._owner(test.place.table)
            if not owner.column and self._schema.has_one(owner.table, test.place.table):
                raise UnplacedError
            self._faults["and_as_both"] += 1
            self.by_value |= bool(owner.column)
            found += [Among(owner, (each,)) for each in options]
            return
        self._faults["and_as_or"] += not either
        together = len({each.place.table for each in options}) == 1
        found.append(Either(Place(test.place.table if together else self._subject), options))

    def _reached(self, marker: Part, rest: list[Part]) -> list[Part]:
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
            elif part.kind == "test" and (not taken or taken[-1].kind == "or"):
                taken.append(part)
                if not any(each.kind == "or" for each in rest):
                    break
        for part in taken:
            rest.remove(part)
        return taken

    def _inner(self, parts: list[Part]) -> tuple[Condition, ...]:
        """Only the whole query can be cut to its first few rows."""
        if any(part.kind in ("rank", "tally") and part.values for part in parts):
            raise UnplacedError
        return self.conditions(parts)

    def _negated(self, parts: list[Part]) -> Condition:
        if not (inner := self._inner(parts)):
            raise UnplacedError
        own = all(each.place.table == self._subject for each in inner)
        whole = self._schema.repeats(self._subject)
        owner = self._schema.key(self._subject) if whole else Place(self._subject) if own else self._owner()
        return Among(owner, inner, negated=True)

    def _versus(self, part: Part, rest: list[Part]) -> Condition:
        assert part.place
        taken = [each for each in rest if each.kind in ("test", "thing", "or", "not", *_RANKING)]
        rest[:] = [each for each in rest if each not in taken]
        inner = self._inner(taken)
        if not part.function and all(isinstance(each, Related) for each in inner):
            raise UnplacedError
        function = part.function or ("max" if part.operator in _UPWARD else "min")
        return Versus(part.place, part.operator, function, inner)

    def _ranked(self, part: Part, found: list[Condition]) -> list[Condition]:
        assert part.place
        if part.values:
            return self._first(part, Output(part.place))
        # In "the loans of the widest shelf", what is said of the loans does not narrow the shelves.
        apart = part.table != self._subject and any(thing.table == part.table for thing in self._things)
        inner = [each for each in found if not apart or each.place.table != self._subject]
        return [Versus(part.place, "equals", part.operator, tuple(inner))]

    def _tallied(self, part: Part, found: list[Condition]) -> list[Condition]:
        place = part.place
        if part.function == "mode" and place:
            owner = place if place.column else self._schema.key(place.table)
            amount = Output(Place(self._countable(place.table, of_values=bool(place.column))), "count")
        else:
            self._faults["aimless_tally"] += not place and not part.function
            place = place or Place(self._countable(self._subject, of_values=bool(self._owner().column)))
            amount = Output(place, part.function if part.function not in ("", "mode", "times") else "count")
            if place.column and amount.function == "count":
                self._faults["amounts_counted" if self._schema.is_amount(place) else "values_counted"] += 1
            before = [each for each in self._things if each.first < part.first and each.table != place.table]
            before = [each for each in before if self._schema.is_named(each.table)] or before
            owner = Place(before[-1].table) if before else self._owner(place.table)
            owner = owner if owner.column else self._schema.key(owner.table)
        unique = self._schema.column(owner).distinct == self._schema.tables[owner.table].rows
        self._faults["tally_of_one"] += unique and owner.table == amount.place.table
        self.counted, self.by_value = amount.place.table, True
        if part.kind == "tally" and part.values:
            return self._first(part, amount)
        return [Tallied(owner, amount, part.operator, part.values, tuple(found))]

    def _first(self, part: Part, amount: Output) -> list[Condition]:
        if self.top or any(output.function and output != amount for output in self._outputs):
            raise UnplacedError
        self.top = amount, part.operator == "max", int(str(part.values[0]))
        return [] if amount.function else [Test(amount.place, "known", ())]

    def _owner(self, beside: str = "") -> Place:
        """What the question asks about: the subject's rows, or the values of the column that it shows."""
        shown = [each.place for each in self._outputs if each.function in ("", "count")]
        named = any(thing.table == self._subject for thing in self._things) and beside != self._subject
        if not shown or not shown[0].column or named:
            return Place(self._subject)
        whole = any(map(self._schema.identifies, shown)) and beside != self._subject
        return Place(self._subject) if whole else shown[0]

    def _countable(self, table: str, of_values: bool = False) -> str:
        others = [thing.table for thing in self._things if thing.table != table]
        children = self._schema.children(table) if table and not of_values else []
        return next(iter([*others, *children, table or self._subject]))


def _clash(earlier: Test | Either, test: Test) -> bool:
    """No row could meet both."""
    first = earlier.options[0] if isinstance(earlier, Either) else earlier
    if not isinstance(first, Test) or first.place != test.place or first == test or first.other or test.other:
        return False
    if first.operator == test.operator == "equals":
        return True
    low, high = (first, test) if first.operator in _UPWARD else (test, first)
    if low.operator not in _UPWARD or high.operator not in _DOWNWARD:
        return False
    start, end = low.values[0], high.values[0]
    numeric = isinstance(start, int | float) and isinstance(end, int | float)
    return float(str(start)) >= float(str(end)) if numeric else str(start) >= str(end)
