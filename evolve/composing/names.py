"""Finds the runs of a question's words that may name a table or a column."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from rapidfuzz import fuzz

from evolve.catalog import Catalog
from evolve.composing.parts import Faults, Kind, Part, Place, score, summed
from evolve.composing.schema import Schema
from evolve.composing.sentence import Word
from evolve.linking.words import Term, spoken, without_unit
from evolve.matching.vocabulary import Vocabulary

_LONGEST_RUN = 7
_RELATED = 0.42
_ABBREVIATED, _MISSPELT, _STANDS_FOR = 0.85, 0.8, 0.75
_ALIAS = 0.25
_A_PLACE = 0.5
_SHARED_WITHIN = 5
_READINGS_OF_A_RUN = 10
# A rival for the same words is one that is at most this much less likely.
_AS_GOOD = 1.0


@dataclass(frozen=True)
class _Name:
    place: Place
    own: tuple[Term, ...]
    owner: tuple[Term, ...] = ()
    """The words of its table, which may be said with it."""
    doubt: float = 0.0
    kind: Kind = "field"
    alias: str = ""
    """The fault of calling it so, where that is not its name."""


class _Likeness(NamedTuple):
    amount: float
    by_meaning: bool = False


class Names:
    def __init__(self, catalog: Catalog, schema: Schema, vocabulary: Vocabulary) -> None:
        self._catalog, self._schema, self._vocabulary = catalog, schema, vocabulary
        words = catalog.prompts["composing"]
        self._joining, self._endings, self._naming, self._identifiers = (
            words[key].split() for key in ("joining", "endings", "naming", "identifiers")
        )
        self._light, self._tails, self._quantities = (
            set(map(catalog.lexicon.stem, words[key].split())) for key in ("light", "tails", "quantities")
        )
        self._where: str = words["where"]
        self._whole_name: str = words["whole_name"]
        self._roles: dict[str, str] = words["roles"]
        self._in_full: dict[str, str] = words["abbreviations"]
        self.dimensions = catalog.lexicon.dimensions | {
            word: name for name, said in words["dimensions"].items() for word in said.split()
        }
        self._by_word: dict[Term, list[_Name]] = defaultdict(list)
        self._words_of: dict[Place, tuple[Term, ...]] = {}
        for name in self._names():
            self._words_of.setdefault(name.place, name.own)
            for term in name.own:
                self._by_word[term].append(name)
        self.stems = {term.key for term in self._by_word}

    def find(self, words: list[Word], taken: Collection[int], counted: Collection[int]) -> list[Part]:
        """Words that are `taken` by a cue or a value match only as spelt. What is `counted` owns nothing."""
        self._vocabulary.vectors([*(w.text for w in words if not w.empty), *(t.text for t in self._by_word)])
        alike = [self._alike(word, at in taken) for at, word in enumerate(words)]
        names = dict.fromkeys(name for each in alike for term in each for name in self._by_word[term])
        runs: dict[tuple[int, int], dict[Place | None, Part]] = defaultdict(dict)
        found = [part for name in names for part in self._runs(words, alike, name)]
        for part in sorted([*found, *self._initials(words), *self._by_role(words)], key=_unlikeliness):
            if len(readings := runs[part.first, part.after]) < _READINGS_OF_A_RUN:
                readings.setdefault(part.place, part)
        things = [part for each in runs.values() for part in each.values() if part.kind == "thing"]
        things = [t for t in things if t.faults.get("loose", 0) <= 1 - _MISSPELT and t.first not in counted]
        return [part for each in runs.values() for part in _with_owners([*each.values()], things, words)]

    def likeness(self, word: Term, place: Place) -> float:
        """How near the word, or the dimension that it stands for, is in meaning to any word of the name."""
        if dimension := self.dimensions.get(word.text):
            word = self._terms(dimension)[0]
        return max(self._vocabulary.similarity(word, term) for term in self._words_of[place])

    def _names(self) -> Iterator[_Name]:
        schema, periods = self._schema, self._catalog.prompts["readings.periods"]
        for table in schema.tables.values():
            nouns = self._terms(table.name)
            yield _Name(Place(table.name), nouns, kind="thing")
            for column in table.columns:
                place = Place(table.name, column.name)
                said = self._terms(without_unit(column.name, (c.name for c in table.columns)), nouns)
                own = tuple(term for term in said if not any(_is_short_for(term, noun) for noun in nouns))
                yield _Name(place, own or said, nouns if own else (), 0 if own else 0.1)
                if column.role == "date":
                    for period, word in periods.items():
                        yield _Name(replace(place, period=period), self._terms(word), said, 0.2)
            first, *rest = schema.identity(table.name)
            for naming in (self._naming[0], self._whole_name) if rest else ():
                yield _Name(Place(table.name), self._terms(naming), nouns, _ALIAS, "identity", "as_name")
            if not rest and schema.column(first).type == "text":
                yield _Name(first, self._terms(self._naming[0]), nouns, _ALIAS, alias="as_name")
            if schema.column(key := schema.key(table.name)).role != "label":
                yield _Name(key, self._terms(self._identifiers[0]), nouns, _ALIAS, alias="as_id")
        for join in self._catalog.survey.joins:
            # A column called "owner id" gives the table that it refers to another name.
            said, nouns = self._terms(join.column), self._terms(f"{join.table} {join.target_table}")
            role = tuple(term for term in said if term.text not in self._identifiers)
            is_new = not any(_is_short_for(term, noun) for term in role for noun in nouns)
            if is_new and 0 < len(role) < len(said) and join.table != join.target_table:
                yield _Name(Place(join.target_table), role, kind="thing", alias="by_reference")

    def _terms(self, name: str, nouns: tuple[Term, ...] = ()) -> tuple[Term, ...]:
        text = " ".join(piece for word in spoken(name).split() for piece in self._pieces(word, nouns))
        pieces = re.sub(
            rf"\b({'|'.join(self._in_full)})\b", lambda short: self._in_full[short[0]], text
        ).split()
        said = [piece for piece in pieces if piece not in self._joining] or pieces
        return tuple(Term("word", word, self._catalog.lexicon.stem(word), 0, 0) for word in said)

    def _pieces(self, word: str, nouns: tuple[Term, ...]) -> list[str]:
        for ending in self._endings:
            start = word.removesuffix(ending)
            if start and start != word and (len(ending) > 2 or any(n.key.startswith(start) for n in nouns)):
                return [start, ending]
        return [word]

    def _alike(self, word: Word, taken: bool) -> dict[Term, _Likeness]:
        likeness = {term: self._likeness(word, term, taken) for term in self._by_word}
        return {term: each for term, each in likeness.items() if each.amount >= _RELATED}

    def _likeness(self, word: Word, term: Term, taken: bool) -> _Likeness:
        if (spelt := self._by_spelling(word, term, taken)) is not None:
            return _Likeness(spelt)
        # "Oslo" is near to "city" in meaning, and is no other word for it.
        return _Likeness(
            0 if word.proper else min(self._vocabulary.similarity(word.term, term), _MISSPELT), True
        )

    def _by_spelling(self, word: Word, term: Term, taken: bool) -> float | None:
        """None leaves it to their meanings."""
        said = word.term
        if said.key == term.key:
            return 1.0
        if len(term.text) == 1:
            return _ABBREVIATED * (said.text[0] == term.text and not word.empty)
        if word.empty or said.text[0].isdigit():
            return 0.0
        stands_for = any(
            said.text in each and term.text == each[0] for each in (self._naming, self._identifiers)
        )
        if stands_for and said.key not in self.stems:
            return _STANDS_FOR
        if taken or said.key in self.stems:
            return _ABBREVIATED * (len(term.text) <= 4 and _is_short_for(term, said))
        if _is_short_for(term, said) or (len(said.key) > 3 and term.text.startswith(said.key)):
            return _ABBREVIATED
        if len(term.key) > 4 and said.text.startswith(term.key):
            return _ABBREVIATED
        return _MISSPELT if fuzz.ratio(said.text, term.text) >= 100 * _MISSPELT else None

    def _runs(self, words: list[Word], alike: list[dict[Term, _Likeness]], name: _Name) -> Iterator[Part]:
        is_amount = name.kind == "field" and self._schema.is_amount(name.place)
        for first in range(len(words)):
            unsaid, owner, faults = list(name.own), list(name.owner), {"loose": name.doubt}
            for last in range(first, min(first + _LONGEST_RUN, len(words))):
                word = words[last]
                if last > first and (word.heading or word.asking != words[first].asking):
                    break
                fitting = [term for term in (*unsaid, *owner) if term in alike[last]]
                if not fitting:
                    if last == first or not (word.empty or (is_amount and word.term.key in self._quantities)):
                        break
                    continue
                best = max(fitting, key=alike[last].__getitem__)
                amount, by_meaning = alike[last][best]
                faults = summed(faults, {"loose": 1 - amount, "by_meaning": by_meaning * (1 - amount)})
                if best not in unsaid:
                    # Said afterwards, the table is a part of its own.
                    if len(unsaid) < len(name.own):
                        break
                    owner.remove(best)
                    continue
                unsaid.remove(best)
                if any(len(term.text) > 1 and term not in unsaid for term in name.own):
                    own = summed(faults, self._omissions(name, unsaid, words, last + 1))
                    owned = "owned" * (len(owner) < len(name.owner))
                    yield (part := Part(name.kind, first, last + 1, name.place, owned, faults=own))
                    if name.kind == "field" and not unsaid and self._has_tail(words, last + 1, is_amount):
                        yield replace(part, after=last + 2, faults=summed(own, {"tail": 1}))

    def _has_tail(self, words: list[Word], at: int, is_amount: bool) -> bool:
        tails = self._quantities if is_amount else self._tails
        return any(word.term.key in tails and not word.heading for word in words[at : at + 1])

    def _omissions(self, name: _Name, unsaid: list[Term], words: list[Word], after: int) -> Faults:
        share, missing = len(unsaid) / len(name.own), {term.key for term in unsaid}
        if name.kind == "thing":
            pairs = bool(unsaid) and name.place.table not in self._schema.entities
            return {"noun_unsaid": share, "pairs_named": pairs} | ({name.alias: 1} if name.alias else {})
        if not unsaid:
            return {name.alias: 1} if name.alias else {}
        following = words[after : after + _SHARED_WITHIN]
        # In "the start and end dates", the dates are those of both.
        listed = any(word.heading for word in following[:1]) and name.own[-1] in unsaid
        if listed and missing <= {word.term.key for word in following}:
            return {"shared_head": 1}
        if missing <= self._light:
            return {"light_unsaid": 1}
        if missing - self._light <= {word.term.key for word in words}:
            return {"said_apart": share}
        return {"unsaid": share, "head_unsaid": name.own[-1] in unsaid}

    def _initials(self, words: list[Word]) -> Iterator[Part]:
        for first in range(len(words) - 2):
            run = words[first : first + 3]
            initials = "".join(word.text[0] for word in run)
            term = Term("word", initials, self._catalog.lexicon.stem(initials), 0, 0)
            for name in self._by_word.get(term, []) if not any(word.empty for word in run) else []:
                unsaid = [each for each in name.own if each != term]
                faults = summed(self._omissions(name, unsaid, words, first + 3), {"loose": 1 - _ABBREVIATED})
                yield Part(name.kind, first, first + 3, name.place, faults=faults)

    def _by_role(self, words: list[Word]) -> Iterator[Part]:
        for at, word in enumerate(words):
            roles = self._roles.get(word.text, "").split() if word.heading and word.asking else []
            for place in self._schema.places if roles else []:
                if self._schema.column(place).role in roles:
                    yield Part("field", at, at + 1, place, faults={"by_role": 1})
        if words and words[0].text == self._where:
            (meant,) = self._terms(self._catalog.prompts["words.stands_for"][self._where])
            for place in self._schema.places:
                if (likeness := self.likeness(meant, place)) >= _A_PLACE:
                    yield Part("field", 0, 1, place, faults=summed({"by_role": 1, "loose": 1 - likeness}))


def _is_short_for(term: Term, whole: Term) -> bool:
    """As "dep", "dept" and "dpt" are for "department"."""
    short, word = term.text, whole.text
    if term.key == whole.key:
        return True
    if not 3 <= len(short) < len(word):
        return False
    if word.startswith(short):
        return True
    if re.search("[aeiouy]", short[1:]):
        return len(short) == 4 < len(word) - 3 and word.startswith(short[:3]) and short[3] == whole.key[-1]
    return re.match(".*".join(map(re.escape, short)), word) is not None


def _unlikeliness(part: Part) -> float:
    return -score(part.faults)


def _with_owners(readings: list[Part], things: list[Part], words: list[Word]) -> Iterator[Part]:
    """Of the columns that fit a run equally, the one whose table is named nearest is meant."""

    def distance(part: Part) -> float:
        after = [t.first - part.after for t in things if t.table == part.table and t.first >= part.after]
        before = [part.first - t.after for t in things if t.table == part.table and t.after <= part.first]
        # What is asked for comes before its owner, and a condition after it.
        unusual = before if words[part.first].asking else after
        usual = after if unusual is before else before
        return 0 if part.operator else min([*usual, *(gap + 4 for gap in unusual)], default=len(words))

    for part in readings:
        margin = _AS_GOOD if part.after - part.first == 1 else 0
        rivals = [each for each in readings if _unlikeliness(each) <= _unlikeliness(part) + margin]
        nearest = min((distance(each) for each in rivals if each.kind != "thing"), default=0)
        astray = part.kind != "thing" and distance(part) > nearest
        outdone = _unlikeliness(part) > _AS_GOOD / 2 and any(not each.faults for each in readings)
        faults = summed(part.faults, {"owner_astray": astray, "outdone": outdone})
        yield replace(part, operator="", faults=faults)
