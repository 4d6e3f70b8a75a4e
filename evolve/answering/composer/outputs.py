"""Decides what a question asks to be shown."""

from collections import Counter
from collections.abc import Iterator

from evolve.answering.composer.parts import Part, UnplacedError
from evolve.answering.composer.sentence import Word
from evolve.query.schema import Schema
from evolve.query.tree import Aggregate, Place

Output = Place | Aggregate

NAMES = ("thing", "field")
UNAIMED = Aggregate("count", Place(""))
"""A count that does not say what is counted."""


def output(place: Place, function: str = "") -> Output:
    return Aggregate(function, place) if function else place


class OutputFinder:
    """Finds the columns and aggregates that one parse asks for, and notes the features of taking them so."""

    def __init__(self, schema: Schema, words: list[Word], parts: list[Part], features: Counter[str]) -> None:
        self._schema, self._words, self._parts, self._features = schema, words, parts, features
        self._kinds = {part.kind for part in parts}
        self._first_table = next((part.table for part in parts if part.table), next(iter(schema.tables)))

    def outputs(self, sorting_count: Part | None) -> list[Output]:
        """`sorting_count` is a count that is only sorted by."""
        found: list[Output] = []
        for at, part in enumerate(self._parts):
            if part is sorting_count:
                self._features["count_late"] -= not self._words[part.first].asking
            else:
                found += self._of_part(at, found)
        has_totals = any(isinstance(each, Aggregate) for each in found)
        found = [*(self._groups_shown(found) if has_totals else self._each_shown(found)), *found]
        found = found or self._assumed()
        self._features["shown_twice"] += len(found) - len(set(found))
        return list(dict.fromkeys(found))

    def _of_part(self, at: int, earlier: list[Output]) -> list[Output]:
        part = self._parts[at]
        word, place = self._words[part.first], part.place
        if part.kind == "field" and place:
            return [self._field(at, place, earlier)]
        if part.kind == "total" and place:
            return [output(place, part.function)]
        if part.kind == "function":
            return [self._shared_total(at)]
        if part.kind == "count":
            return [self._count(at)]
        if part.kind == "everything":
            return [each for each in self._schema.places if each.table == (part.table or self._first_table)]
        if part.function == "mode" and place and place.column:
            return [place] if (word.asking and word.heading) or not earlier else []
        is_named = part.kind == "identity" or (part.kind == "thing" and self._is_asked_for(at))
        return [*self._schema.identity(part.table)] if is_named else []

    def _field(self, at: int, place: Place, earlier: list[Output]) -> Output:
        """A column may take the function before it: in "the average width and depth", both are averages."""
        part, before = self._parts[at], self._parts[:at]
        starts_a_phrase = self._words[part.first].heading
        touches = any(each.kind == "field" and each.after == part.first for each in before[-1:])
        self._features["run_together"] += touches and not starts_a_phrase
        follows = any(
            p.kind in ("total", "count", "field") and 0 <= part.first - p.after <= 1 for p in before
        )
        last = earlier[-1] if earlier and follows and starts_a_phrase and "each" not in self._kinds else None
        if not isinstance(last, Aggregate):
            return place
        fits = last.place.column if last.function == "count" else self._schema.is_amount(place)
        return Aggregate(last.function, place) if fits else place

    def _shared_total(self, at: int) -> Aggregate:
        """In "the lowest and the highest width", the first function takes the second one's column."""
        part = self._parts[at]
        total = next((each for each in self._parts[at:] if each.kind != "function"), part)
        if total.kind != "total" or not total.place or not self._words[self._parts[at + 1].first].heading:
            raise UnplacedError
        return Aggregate(part.function, total.place)

    def _count(self, at: int) -> Aggregate:
        if (place := self._parts[at].place) is None:
            self._features["aimless_count"] += at == 0
            return UNAIMED
        if place.column:
            # To count the rows' own names is to count the rows.
            is_name = self._schema.column(place).role == "label" and self._schema.is_unique(place)
            self._features["values_counted"] += "distinct" not in self._kinds and not is_name
            self._features["amounts_counted"] += self._schema.is_amount(place)
        return Aggregate("count", place)

    def _is_asked_for(self, at: int) -> bool:
        """Whether the things that a noun names are to be listed, and not only mentioned."""
        part, parts, words = self._parts[at], self._parts, self._words
        start = at
        while start and parts[start - 1].kind in ("test", "rank", "distinct", "thing"):
            if words[parts[start].first].heading or words[parts[start - 1].after : parts[start].first]:
                break
            start -= 1
        word = words[parts[start].first]
        qualifies = any(
            p.kind in (*NAMES, "identity", "total") and p.first == part.after and not words[p.first].heading
            for p in parts
        )
        # "Which shelf is full? Give its code." wants only the code.
        detailed = any(
            p.kind == "field" and p.table == part.table and words[p.first].sentence != word.sentence
            for p in parts
        )
        return word.heading and word.asking and not qualifies and not detailed

    def _groups_shown(self, found: list[Output]) -> Iterator[Place]:
        """A total for each of something comes with what it is for, unless that is asked for otherwise."""
        has_plain = any(isinstance(each, Place) for each in found)
        kinds = ("each",) if "order" in self._kinds else ("each", "by")
        for place in (
            part.place for kind in kinds for part in self._parts if part.kind == kind and part.place
        ):
            if place.column and place not in found:
                yield place
            elif not place.column and not has_plain:
                yield from self._schema.identity(place.table)

    def _each_shown(self, found: list[Output]) -> list[Place]:
        """In "show each shelf's code and its width", the code is asked for too."""
        each = [p.place for p in self._parts[:1] if p.kind == "each" and self._words[p.first].asking]
        return [place for place in each if place and place.column and place not in found]

    def _assumed(self) -> list[Output]:
        """Where nothing is asked for, the first things that are named are listed."""
        things = [part.table for part in self._parts if part.kind == "thing"]
        self._features["thing_assumed" if things else "nothing_asked"] += 1
        return [*self._schema.identity(things[0] if things else self._first_table)]
