"""Joins pieces into the parts that a query is made of, by the phrases of the language."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

from evolve.answering.composer.parts import Features, Kind, Part, score, summed
from evolve.answering.composer.pieces import SEARCHES, Pieces
from evolve.answering.composer.runs import RunFinder
from evolve.catalog import Catalog
from evolve.language.words import COMPARISONS, EXTREMES
from evolve.linking.cues import turned
from evolve.linking.periods import Period
from evolve.linking.units import MONEY, PERCENT, TIME
from evolve.linking.values import Mention
from evolve.query.schema import Schema
from evolve.query.tree import Place
from evolve.sources.protocol import Cell

Slots = dict[str, Part]

_FILLS = {
    "other": ("number",),
    "other_field": ("field",),
    "comparison": COMPARISONS,
    "bound": ("onward", "backward"),
    "function": ("sum", "avg", *EXTREMES),
    "extreme": EXTREMES,
    "other_extreme": EXTREMES,
    "frequency": ("common", "rare"),
    "direction": ("ascending", "descending"),
    "search": SEARCHES,
    "other_search": ("like",),
    "times": ("once", "twice"),
}
_MEANS = {
    "onward": "from", "backward": "until", "common": "max", "rare": "min",
    "descending": "max", "ascending": "min",
}  # fmt: skip
_AS_EXTREME = {"above": "max", "below": "min"}
_INCLUSIVE = {"above": "from", "below": "until"}
_ALONE: tuple[Kind, ...] = ("each", "not", "or", "distinct", "everything", "some")
_PASSABLE = ("", "left_weak", "left_verb", "left_unknown", "left_modifier", "left_repeat", "left_known")
_WIDEST_GAP = 4
_MOST_IMPLIED = 6


class Phraser:
    """Joins one question's pieces into parts.

    `composing.toml` lists the phrases under names such as `compare`. The method with that name builds the
    parts from the pieces that fill a phrase's slots.
    """

    def __init__(self, catalog: Catalog, schema: Schema, runs: RunFinder, pieces: Pieces) -> None:
        self._prompts, self._lexicon = catalog.prompts, catalog.lexicon
        self._schema, self._runs, self._pieces = schema, runs, pieces
        self._words, self._units = pieces.words, catalog.values.units
        self._lasting = catalog.prompts["composing.lasting"].split()
        self._starting: dict[tuple[int, str], list[Part]] = defaultdict(list)
        for piece in pieces.parts:
            self._starting[piece.first, piece.operator if piece.kind == "cue" else piece.kind].append(piece)
        named = [piece for piece in pieces.parts if "loose" not in piece.features]
        self._said = {piece.place for piece in named if piece.kind == "field"}
        self._things = [piece for piece in named if piece.kind == "thing"]
        self._after_names = {piece.after for piece in named if piece.kind in ("field", "thing")}

    def parts(self) -> Iterator[Part]:
        for piece in self._pieces.parts:
            yield from self._alone(piece)
        for name, phrases in self._prompts["composing.phrases"].items():
            build: Callable[[Slots], Iterator[Part]] = getattr(self, f"_{name}")
            for phrase, first in product(phrases, range(len(self._words))):
                for slots, passed in self._filled(phrase.split(), first, {}, {}):
                    after = max(piece.after for piece in slots.values())
                    features = summed(passed, *map(self._features_of, slots.values()))
                    for part in build(slots):
                        yield replace(
                            part, first=first, after=after, features=summed(features, part.features)
                        )

    def _alone(self, piece: Part) -> Iterator[Part]:
        """The parts that a piece makes with no phrase around it."""
        asking = self._words[piece.first].asking
        if piece.kind in ("thing", "test"):
            yield piece
        elif piece.kind in ("field", "identity"):
            is_amount = bool(piece.place and piece.place.column and self._schema.is_amount(piece.place))
            # "The number of shelves" is seldom a shelf's number.
            counts = not is_amount and any(
                c.after > c.first + 1 for c in self._starting[piece.first, "count"]
            )
            counts |= "tail" in piece.features and bool(self._starting[piece.first, "sum"])
            features = summed(piece.features, {"shown_late": not asking, "count_as_name": counts})
            yield replace(piece, features=features)
            # A column that is called "total" may be asked for, or its total.
            if is_amount and self._is_called_total(piece):
                yield replace(piece, kind="total", function="sum", features=features)
        elif piece.kind == "cue" and piece.operator in _FILLS["function"] and asking:
            yield Part("function", piece.first, piece.after, function=piece.operator)
        elif piece.kind == "cue":
            yield from (Part(kind, piece.first, piece.after) for kind in _ALONE if kind == piece.operator)

    def _features_of(self, piece: Part) -> Features:
        if piece.kind != "cue":
            return piece.features
        said = {word.term.key for word in self._words[piece.first : piece.after]}
        # "The amount of the loans" is no count, where a quantity is called just that.
        is_quantity = piece.operator == "count" and any(
            each.after == each.first + 1
            and not each.features
            and each.place
            and self._schema.is_amount(each.place)
            for each in self._starting[piece.first, "field"]
        )
        return {"cue_is_name": said <= self._runs.stems or is_quantity}

    def _is_called_total(self, piece: Part) -> bool:
        return piece.kind == "field" and any(
            cue.after == piece.after for cue in self._starting[piece.first, "sum"]
        )

    def _filled(
        self, phrase: list[str], at: int, slots: Slots, passed: Features
    ) -> Iterator[tuple[Slots, Features]]:
        """Each way to fill the phrase's slots from this word on, with the cost of the words passed over."""
        if not phrase:
            yield from [(slots, passed)] if slots else []
            return
        slot = phrase[0].removesuffix("?")
        if slot != phrase[0]:
            yield from self._filled(phrase[1:], at, slots, passed)
        for start in range(at, min(at + 1 + _WIDEST_GAP * bool(slots), len(self._words))):
            word, left = self._words[start], self._pieces.left[start]
            if slots and (word.follows_comma or word.sentence != self._words[at - 1].sentence):
                return
            for piece in (p for fill in _FILLS.get(slot, (slot,)) for p in self._starting[start, fill]):
                yield from self._filled(phrase[1:], piece.after, {**slots, slot: piece}, passed)
            if left not in _PASSABLE or (self._starting[start, "and"] and word.heading):
                return
            passed = summed(passed, {left: 1, "gap": 1} if left else {"small_gap": 1})

    def _equal(self, slots: Slots) -> Iterator[Part]:
        operator = "differs" if "not" in slots else "equals"
        named = slots["field"].place if "field" in slots else None
        if thing := slots.get("thing"):
            key, number = self._schema.key(thing.table), slots["number"]
            if thing.after == number.first and self._schema.column(key).type == "integer":
                keyed = {"field": replace(thing, place=key), "number": number}
                yield from (
                    replace(t, features=summed(t.features, {"by_key": 1}))
                    for t in self._against(keyed, operator, [number])
                )
            return
        if "not" in slots and not named:
            return
        if value := slots.get("value"):
            if named in (None, value.place):
                yield _part("test", value.place, operator, values=value.values, features={"bare": not named})
        elif "text" in slots:
            if named and self._schema.column(named).type == "text":
                yield _part("test", named, operator, values=slots["text"].values, features={"absent": 1})
        elif named or slots["number"].operator != "number":
            yield from self._against(slots, operator, [slots["number"]])

    def _compare(self, slots: Slots) -> Iterator[Part]:
        cue = slots.get("comparison") or slots.get("bound") or slots["between"]
        operator = "between" if "between" in slots else _MEANS.get(cue.operator, cue.operator)
        if "or" in slots or "or_equal" in slots:
            operator = _INCLUSIVE.get(operator, operator)
        if "not" in slots:
            operator = {"above": "until", "below": "from", "from": "below", "until": "above"}[operator]
        numbers = [slots[slot] for slot in ("number", "other") if slot in slots]
        counts = any(thing.first == numbers[-1].after for thing in self._things)
        for test in self._against(slots, operator, numbers, cue):
            test = replace(test, features=summed(test.features, {"number_of_things": counts}))
            if "function" in slots:
                yield replace(test, kind="quota", function=slots["function"].operator)
            else:
                yield test

    def _again(self, slots: Slots) -> Iterator[Part]:
        """The end of "below 3 or above 9", which tests the column that was tested last."""
        first = min(piece.first for piece in slots.values())
        before = next((at for at in reversed(range(first)) if not self._words[at].empty), None)
        number = slots.get("number")
        if number and (
            number.operator == "period" or ((said := self._measured(number)) and said.is_converted)
        ):
            return
        if before is not None and (self._words[first].heading or self._starting[before, "or"]):
            cue = slots.get("comparison") or slots.get("bound") or slots.get("search")
            operator = _MEANS.get(cue.operator, cue.operator) if cue else ""
            yield _part(
                "test",
                None,
                operator,
                values=(slots.get("number") or slots["text"]).values,
                features={"again": 1},
            )

    def _rivals(self, slots: Slots) -> Iterator[Part]:
        one, other = slots["field"].place, slots["other_field"].place
        assert one and other
        alike = any(fits(one) and fits(other) for fits in (self._schema.is_amount, self._schema.is_time))
        kinds = {(self._schema.column(each).role == "date", each.period) for each in (one, other)}
        if alike and len(kinds) == 1 and one.table == other.table and one != other:
            yield replace(
                _part("test", one, slots["comparison"].operator, features={"rivals": 1}), other=other
            )

    def _against(
        self, slots: Slots, operator: str, numbers: list[Part], cue: Part | None = None
    ) -> Iterator[Part]:
        domain, measured = numbers[0].operator, [self._measured(number) for number in numbers]
        domains = {number.operator for number in numbers}
        for place, features in self._ordered(slots, cue, domain != "number", measured[-1]):
            column, name = self._schema.column(place), f"{place.table}.{place.column}"
            values = tuple(
                said.values.get(name, number.values[0]) if said else number.values[0]
                for number, said in zip(numbers, measured, strict=True)
            )
            if domain == "period" or (len(domains) > 1 and not domains <= {"number", "year"}):
                if column.role == "date" and "number" not in domains:
                    yield _within(replace(place, period=""), operator, numbers, features)
                continue
            if column.role == "date":
                if domain == "number":
                    continue
                place = replace(place, period=domain * (domain != "date"))
            elif domain in ("date", "month"):
                continue
            elif isinstance(low := column.low, int | float) and isinstance(high := column.high, int | float):
                margin = 0 if operator in ("equals", "differs") else high - low
                outside = any(not low - margin <= float(str(value)) <= high + margin for value in values)
                features = {**features, "out_of_range": outside}
            yield _part("test", place, operator, values=values, features=features)

    def _measured(self, number: Part) -> Mention | None:
        return self._pieces.measured.get((number.first, number.after))

    def _is_whole(self, slots: Slots) -> bool:
        """Whether the number, if there is one, can count things. That of "the top 10%" cannot."""
        if not (number := slots.get("number")):
            return True
        is_count = number.operator == "number" and isinstance(n := number.values[0], int) and n > 0
        return is_count and not self._is_amount(number)

    def _is_amount(self, number: Part) -> bool:
        """Whether it is surely of a unit. The "days" of "3 days" may be things that are counted."""
        said = self._measured(number)
        with_word = any(
            first == number.first and after < number.after for first, after in self._pieces.measured
        )
        return bool(said and said.unit and (with_word or said.unit.dimension in (PERCENT, MONEY)))

    def _search(self, slots: Slots) -> Iterator[Part]:
        text, how = slots["text"], slots["search"].operator if "search" in slots else "like"
        places = [slots["field"].place] if "field" in slots else self._schema.places
        for place in places:
            column = self._schema.column(place) if place else None
            if column and column.type == "text" and ("field" in slots or column.role == "label"):
                features = {"implied": "field" not in slots}
                yield _part(
                    "test", place, "un" * ("not" in slots) + how, values=text.values, features=features
                )

    def _flag(self, slots: Slots) -> Iterator[Part]:
        place = slots["field"].place
        assert place
        column, yes = self._schema.column(place), self._prompts["words.yes"].split()
        is_flag = column.distinct == 2 and column.role != "measure" and place not in self._schema.references
        for value in column.examples if is_flag else []:
            if str(value).casefold() in yes:
                features = {"flag_asked": self._words[slots["field"].first].heading}
                yield _part("test", place, "equals", values=(value,), features=features)
        if column.nulls and not self._words[slots["field"].first].asking:
            yield _part("test", place, "known", features={"presence": 1})

    def _missing(self, slots: Slots) -> Iterator[Part]:
        place = slots["field"].place
        if place and self._schema.column(place).nulls:
            yield _part("test", place, "missing", features={"presence": 1})

    def _versus(self, slots: Slots) -> Iterator[Part]:
        cue, other = slots["comparison"], slots.get("other_field")
        if other and slots.setdefault("field", other).place != other.place:
            return
        for place, features in self._ordered(slots, cue):
            function = slots["function"].operator if "function" in slots else ""
            yield _part("versus", place, self._turned(cue, place, cue.operator), function, features=features)

    def _rank(self, slots: Slots) -> Iterator[Part]:
        cue = slots.get("other_extreme") or slots.get("extreme") or slots.get("comparison")
        operator = _AS_EXTREME.get(cue.operator, cue.operator) if cue else ""
        if operator not in EXTREMES or not self._is_whole(slots):
            return
        assert cue
        word, function = self._words[cue.first], slots["function"].operator if "function" in slots else ""
        is_after = "field" in slots and slots["field"].first < cue.first
        if is_after and (self._starting[cue.after, "sum"] or self._starting[cue.after, "avg"]):
            return  # In "which shelf has the highest total", it is the total that is highest.
        for place, features in self._ordered(slots, cue):
            # "The most loans" are not the latest.
            if self._words[cue.after - 1].text in self._lexicon.counting and self._schema.is_time(place):
                continue
            own = {
                "rank_early": word.heading and word.asking and "field" in slots and "number" not in slots,
                "comparative": "comparison" in slots,
                "rank_after": is_after,
                "ranked_by_total": "field" in slots
                and not function
                and self._is_called_total(slots["field"]),
            }
            if own["ranked_by_total"]:
                yield _part("tally", place, operator, "sum", _limit(slots), {**features, **own})
            yield _part(
                "tally" if function else "rank", place, self._turned(cue, place, operator), function,
                _limit(slots), {**features, **own},
            )  # fmt: skip

    def _total(self, slots: Slots) -> Iterator[Part]:
        named, cue = slots["field"], slots.get("function") or slots["count"]
        assert named.place
        function = cue.operator if "function" in slots else "sum"
        fits = self._schema.is_ordered if function in EXTREMES else self._schema.is_amount
        if self._words[cue.after - 1].text in self._lexicon.times:
            fits = self._schema.is_time
        if fits(named.place):
            features = {
                "total_late": not self._words[cue.first].asking,
                "total_after": named.first < cue.first,
                "count_as_sum": "function" not in slots,
                "total_apart": named.after < cue.first,
            }
            yield _part(
                "total", named.place, function=self._turned(cue, named.place, function), features=features
            )
            if "function" not in slots:
                yield _part(
                    "field", named.place, features={"count_as_field": 1, "shown_late": features["total_late"]}
                )

    def _count(self, slots: Slots) -> Iterator[Part]:
        first = min(piece.first for piece in slots.values())
        word = self._words[first]
        features = {
            "count_late": not word.asking,
            "sum_as_count": slots.keys() == {"sum"},
            "bare_count": "figure" in slots,
            "count_in_name": not word.heading and first in self._after_names,
        }
        yield _part("count", features=features)

    def _tally(self, slots: Slots) -> Iterator[Part]:
        cue = slots.get("extreme") or slots.get("frequency") or slots["comparison"]
        operator = {**_MEANS, **_AS_EXTREME}.get(cue.operator, cue.operator)
        counting = self._words[cue.first].text in self._lexicon.counting
        timed = any(word.text in self._lexicon.times for word in self._words[cue.first : cue.after + 1])
        if operator in EXTREMES and self._is_whole(slots) and not timed:
            features = {
                "tally_unsaid": not counting and slots.keys().isdisjoint(("count", "frequency")),
                "comparative": "comparison" in slots,
            }
            function = "mode" if "frequency" in slots else "times" * ("occasions" in slots)
            yield _part("tally", None, operator, function, _limit(slots), features)

    def _few(self, slots: Slots) -> Iterator[Part]:
        """The start of "the 3 shelves with the most books", or of "the top 3 shelves by width"."""
        first, cue = min(piece.first for piece in slots.values()), slots.get("extreme")
        word = self._words[first]
        if self._is_whole(slots) and (self._has("by", after=first) if cue else word.heading and word.asking):
            yield _part("few", None, cue.operator if cue else "", values=_limit(slots))
        # In "the top 3 shelves with the most books", the "top" says no more than "the".
        is_timed = cue is not None and self._words[cue.first].text in self._lexicon.times
        is_ranked = word.asking and any(self._has(each, after=first + 1) for each in EXTREMES)
        if cue and "number" in slots and is_ranked and self._is_whole(slots) and not is_timed:
            yield _part("few", values=_limit(slots))

    def _ranked_by(self, slots: Slots) -> Iterator[Part]:
        if not any(self._has(cue) for cue in EXTREMES):
            return
        if "count" in slots:
            yield _part("tally")
        elif (place := slots["field"].place) and self._schema.is_ordered(place):
            function = slots["function"].operator if "function" in slots else ""
            if not function or self._schema.is_amount(place):
                yield _part("tally" if function else "rank", place, function=function)

    def _has(self, cue: str, after: int = -1) -> bool:
        return any(piece.operator == cue and piece.first > after for piece in self._pieces.parts)

    def _quota(self, slots: Slots) -> Iterator[Part]:
        if "several" in slots:
            yield _part("quota", None, "above", values=(1,))
            return
        cue, number = slots.get("comparison") or slots.get("bound"), slots.get("number") or slots["times"]
        is_count = isinstance(number.values[0], int) and not self._is_amount(number)
        if number.operator in ("number", *_FILLS["times"]) and is_count:
            operator = _MEANS.get(cue.operator, cue.operator) if cue else "equals"
            function = "times" * ("occasions" in slots or "times" in slots)
            degree = cue is not None and self._words[cue.first].text in self._lexicon.dimensions
            yield _part(
                "quota",
                None,
                operator,
                function,
                number.values,
                {"exact_quota": not cue, "tally_unsaid": degree},
            )

    def _order(self, slots: Slots) -> Iterator[Part]:
        if "other_extreme" in slots:
            start, end = slots["extreme"], slots["other_extreme"]
            if start.operator != end.operator and not self._words[slots["and"].first].heading:
                yield _part("order", None, start.operator, "age" * self._is_age(start))
            return
        operator = _MEANS[slots["direction"].operator] if "direction" in slots else ""
        place = slots["field"].place if "field" in slots else None
        function = slots["function"].operator if "function" in slots else ""
        if not function or (place and self._schema.is_amount(place)):
            yield _part("by" if slots.keys() == {"by", "field"} else "order", place, operator, function)

    def _then(self, slots: Slots) -> Iterator[Part]:
        """The end of "sorted by width and depth"."""
        first = min(piece.first for piece in slots.values())
        if self._words[first].heading and any(self._starting[at, "sort"] for at in range(first)):
            direction = _MEANS[slots["direction"].operator] if "direction" in slots else ""
            yield _part("then", slots["field"].place, direction)

    def _ordered(
        self, slots: Slots, cue: Part | None, dated: bool = False, measured: Mention | None = None
    ) -> list[tuple[Place, dict[str, float]]]:
        """The column that is compared: the one that is named, or those that the cue's word suggests."""
        schema = self._schema
        word = self._words[cue.after - 1].term if cue else None
        is_timed = word is not None and word.text in self._lexicon.times
        if named := slots.get("field"):
            assert named.place
            if schema.is_time(named.place):
                return [(named.place, {})]
            if is_timed and cue and cue.operator in EXTREMES:
                return []
            numeric = schema.column(named.place).type in ("integer", "real")
            numeric &= cue is None or named.place not in schema.references
            return [(named.place, {"unordered": not schema.is_ordered(named.place)})] if numeric else []
        found, at = [], min(piece.first for piece in slots.values())
        nearest = min(self._things, key=lambda t: abs(t.first - at) + 3 * (t.first > at + 1), default=None)
        near = {thing.table for thing in self._things if nearest and thing.first == nearest.first}
        for place in filter(schema.is_time if is_timed else schema.is_ordered, schema.places):
            unit = self._units.of.get(f"{place.table}.{place.column}")
            if unit and measured and measured.unit:
                misfit = float(unit.dimension != measured.unit.dimension)
            elif unit and unit.dimension == TIME and word and word.text in self._lasting and not dated:
                misfit = 0.0
            elif dated or is_timed:
                misfit = float(not schema.is_time(place))
            elif self._is_age(cue) and schema.is_time(place):
                misfit = 0.4
            else:
                misfit = 1 - self._runs.likeness(word, place) if word else 1.0
            far = bool(near) and place.table not in near
            features = {
                "implied": 1.0,
                "misfit": misfit,
                "unnamed": place not in self._said,
                "far_table": far,
            }
            found.append((place, features))
        return sorted(found, key=lambda each: -score(each[1]))[:_MOST_IMPLIED]

    def _turned(self, cue: Part, place: Place, operator: str) -> str:
        is_time = self._schema.is_time(place)
        return turned(self._lexicon, self._words[cue.first].text, operator) if is_time else operator

    def _is_age(self, cue: Part | None) -> bool:
        return cue is not None and self._words[cue.first].text in self._lexicon.ages


def _part(
    kind: Kind, place: Place | None = None, operator: str = "", function: str = "",
    values: tuple[Cell, ...] = (), features: Features | None = None,
) -> Part:  # fmt: skip
    return Part(kind, 0, 0, place, operator, function, values, features or {})


def _within(place: Place, operator: str, numbers: list[Part], features: Features) -> Part:
    """A test of a date against periods, by their first and last days."""
    start, end = (Period.of(each.operator, each.values[0]) for each in (numbers[0], numbers[-1]))
    first, last = str(start.first), str(end.last)
    if operator in ("equals", "differs", "between"):
        how = "unbetween" if operator == "differs" else "between"
        return _part("test", place, how, values=(first, last), features=features)
    return _part(
        "test",
        place,
        operator,
        values=(last if operator in ("above", "until") else first,),
        features=features,
    )


def _limit(slots: Slots) -> tuple[Cell, ...]:
    return slots["number"].values if "number" in slots else ()
