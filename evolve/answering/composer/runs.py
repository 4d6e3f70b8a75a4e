"""Groups a question's linked words into runs, each of which may name a whole table or column."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from evolve.answering.composer.focus import remoteness_from
from evolve.answering.composer.parts import Features, Kind, Part, score, summed
from evolve.answering.composer.sentence import Word
from evolve.catalog import Catalog
from evolve.language.words import Term, without_unit
from evolve.linking.linker import Likeness, Linker
from evolve.linking.names import ABBREVIATED, MISSPELT, is_short_for, names_of
from evolve.linking.units import TIME
from evolve.query.schema import Schema
from evolve.query.tree import Place

_LONGEST_RUN = 7
# Each word is tried against every name, so chance links are common and the bar is above `RELATED`.
_LEAST_LIKENESS = 0.42
_ALIAS, _SPLIT = 0.25, 1.5
_A_PLACE = 0.5
_SHARED_WITHIN = 5
_PLACES_OF_A_RUN = 10
# A rival for the same words is one that is at most this much less likely.
_AS_GOOD = 1.0

_Links = dict[Term, Likeness]
"""The words of names that one word of the question may stand for."""


@dataclass(frozen=True)
class _Target:
    """One way to call a table or a column."""

    place: Place
    own: tuple[Term, ...]
    owner: tuple[Term, ...] = ()
    """The words of its table, which may be said with it."""
    doubt: float = 0.0
    kind: Kind = "field"
    alias: str = ""
    """The feature that is counted for calling it so, where that is not its name."""


class RunFinder:
    """Finds the parts of a question that name tables and columns, from the linker's links of single words."""

    def __init__(self, catalog: Catalog, schema: Schema, linker: Linker) -> None:
        self._catalog, self._schema, self._linker = catalog, schema, linker
        self._settings, self._words = catalog.prompts["composing"], catalog.names.words
        self._light, self._tails, self._quantities = (
            set(map(catalog.lexicon.stem, self._settings[key].split()))
            for key in ("light", "tails", "quantities")
        )
        self._by_word: dict[Term, list[_Target]] = defaultdict(list)
        self._words_of: dict[Place, tuple[Term, ...]] = {}
        targets = [each for table in schema.tables for each in (*self._named(table), *self._aliases(table))]
        for target in (*targets, *self._roles()):
            self._words_of.setdefault(target.place, target.own)
            for term in target.own:
                self._by_word[term].append(target)
        self.stems = {term.key for term in self._by_word}

    def find(
        self, words: list[Word], taken: Collection[int], counted: Collection[int], values: list[Part]
    ) -> list[Part]:
        """`taken` holds the places of cues and values, and `counted` those of words after "how many"."""
        self._linker.vectors([*(w.text for w in words if not w.empty), *(t.text for t in self._by_word)])
        links = [self._links(word, at in taken) for at, word in enumerate(words)]
        targets = dict.fromkeys(target for each in links for term in each for target in self._by_word[term])
        found = [
            p for t in targets for first in range(len(words)) for p in self._runs(words, links, t, first)
        ]
        runs: dict[tuple[int, int], dict[Place | None, Part]] = defaultdict(dict)
        found += [*self._initials(words), *self._by_role(words)]
        remoteness = remoteness_from(self._schema, [*found, *values])
        for part in sorted(found, key=lambda each: (_unlikeliness(each), remoteness(each))):
            # Many tables may have a column of this name. Those that the question is about always have a say.
            rivals = runs[part.first, part.after]
            if len(rivals) < _PLACES_OF_A_RUN * (1 + (remoteness(part) == 0 and part.kind != "thing")):
                rivals.setdefault(part.place, part)
        things = [part for each in runs.values() for part in each.values() if part.kind == "thing"]
        things = [t for t in things if t.features.get("loose", 0) <= 1 - MISSPELT and t.first not in counted]
        return [part for each in runs.values() for part in _with_owners([*each.values()], things, words)]

    def likeness(self, word: Term, place: Place) -> float:
        """How near the word is to any word of the place's name."""
        return self._linker.closest(word, self._words_of[place])

    def _named(self, table: str) -> Iterator[_Target]:
        nouns, columns = self._words(table), self._schema.tables[table].columns
        for name in names_of(self._schema.tables[table]):
            yield _Target(Place(table), self._words(name), kind="thing")
        for column in columns:
            place = Place(table, column.name)
            # Questions about the items of its lists are put to the table that has a row for each.
            doubt = _SPLIT * bool(column.split_into)
            for name in reversed(names_of(column)):
                said = self._words(without_unit(name, (e.name for e in columns if e is not column)))
                own = tuple(term for term in said if not any(is_short_for(term, noun) for noun in nouns))
                yield _Target(place, own or said, nouns if own else (), doubt + (0 if own else 0.1))
                # "Length (pages)" is also asked about as "pages".
                if unit := tuple(term for term in self._words(name) if term not in said):
                    yield _Target(place, unit, nouns, doubt + _ALIAS)
            if column.role == "date":
                for period, word in self._catalog.prompts["readings.periods"].items():
                    yield _Target(replace(place, period=period), self._words(word), said, 0.2)

    def _aliases(self, table: str) -> Iterator[_Target]:
        """Whatever its columns are called, a table's rows have a "name" and an "id"."""
        schema, nouns = self._schema, self._words(table)
        name, identifier = (
            self._words(self._catalog.prompts[f"words.names.{key}"].split()[0])
            for key in ("naming", "identifiers")
        )
        first, *rest = schema.identity(table)
        for said in (name, self._words(self._settings["whole_name"])) if rest else ():
            yield _Target(Place(table), said, nouns, _ALIAS, "identity", "as_name")
        if not rest and schema.column(first).type == "text":
            yield _Target(first, name, nouns, _ALIAS, alias="as_name")
        if schema.column(key := schema.key(table)).role != "label":
            yield _Target(key, identifier, nouns, _ALIAS, alias="as_id")

    def _roles(self) -> Iterator[_Target]:
        """A column called "owner id" gives the table that it refers to another name."""
        identifiers = self._catalog.prompts["words.names.identifiers"].split()
        for join in self._catalog.survey.joins:
            said, nouns = self._words(join.column), self._words(f"{join.table} {join.target_table}")
            role = tuple(term for term in said if term.text not in identifiers)
            is_new = not any(is_short_for(term, noun) for term in role for noun in nouns)
            if is_new and 0 < len(role) < len(said) and join.table != join.target_table:
                yield _Target(Place(join.target_table), role, kind="thing", alias="by_reference")

    def _links(self, word: Word, taken: bool) -> _Links:
        if word.empty:
            return {term: Likeness(1.0) for term in self._by_word if term.key == word.term.key}
        taken |= word.term.key in self.stems
        links = ((term, self._linker.likeness(word.term, term, taken)) for term in self._by_word)
        # "Oslo" is near to "city" in meaning, and is no other word for it. Meaning never beats spelling.
        return {
            term: Likeness(min(link.amount, MISSPELT), True) if link.by_meaning else link
            for term, link in links
            if link.amount >= _LEAST_LIKENESS and not (link.by_meaning and word.proper)
        }

    def _runs(self, words: list[Word], links: list[_Links], target: _Target, first: int) -> Iterator[Part]:
        """Each run from this word on that says some of the target's words, in any order."""
        is_amount = target.kind == "field" and self._schema.is_amount(target.place)
        unsaid, owner, features = list(target.own), list(target.owner), {"loose": target.doubt}
        for last in range(first, min(first + _LONGEST_RUN, len(words))):
            word, fitting = words[last], [term for term in (*unsaid, *owner) if term in links[last]]
            if last > first and (word.heading or word.asking != words[first].asking):
                return
            if not fitting:
                if last > first and (word.empty or (is_amount and word.term.key in self._quantities)):
                    continue
                return
            best = max(fitting, key=links[last].__getitem__)
            amount, by_meaning = links[last][best]
            features = summed(features, {"loose": 1 - amount, "by_meaning": by_meaning * (1 - amount)})
            if best not in unsaid:
                # A table that is said after its column is a part of its own.
                if len(unsaid) < len(target.own):
                    return
                owner.remove(best)
                continue
            unsaid.remove(best)
            if any(len(term.text) > 1 and term not in unsaid for term in target.own):
                own = summed(features, self._omissions(target, unsaid, words, last + 1))
                owned = "owned" * (len(owner) < len(target.owner))
                yield (part := Part(target.kind, first, last + 1, target.place, owned, features=own))
                if target.kind == "field" and not unsaid and self._has_tail(words, last + 1, target.place):
                    yield replace(part, after=last + 2, features=summed(own, {"tail": 1}))

    def _has_tail(self, words: list[Word], at: int, place: Place) -> bool:
        tails = self._quantities if self._schema.is_amount(place) else self._tails
        if self._schema.column(place).role == "date" and not place.period:
            tails = tails | set(map(self._catalog.lexicon.stem, self._settings["dates"].split()))
        return any(word.term.key in tails and not word.heading for word in words[at : at + 1])

    def _omissions(self, target: _Target, unsaid: list[Term], words: list[Word], after: int) -> Features:
        share, missing = len(unsaid) / len(target.own), {term.key for term in unsaid}
        alias = {target.alias: 1} if target.alias else {}
        if target.kind == "thing":
            pairs = bool(unsaid) and target.place.table not in self._schema.entities
            return {"noun_unsaid": share, "pairs_named": pairs, **alias}
        if not unsaid:
            return alias
        following = words[after : after + _SHARED_WITHIN]
        # In "the start and end dates", the dates are those of both.
        listed = any(word.heading for word in following[:1]) and target.own[-1] in unsaid
        if listed and missing <= {word.term.key for word in following}:
            return {"shared_head": 1}
        if missing <= self._light:
            return {"light_unsaid": 1}
        if missing - self._light <= {word.term.key for word in words}:
            return {"said_apart": share}
        return {"unsaid": share, "head_unsaid": target.own[-1] in unsaid}

    def _initials(self, words: list[Word]) -> Iterator[Part]:
        """Three words that spell out a name's initials, as "value added tax" does for `vat`."""
        for first in range(len(words) - 2):
            run = words[first : first + 3]
            term = self._catalog.names.word("".join(word.text[0] for word in run))
            for target in self._by_word.get(term, []) if not any(word.empty for word in run) else []:
                unsaid = [each for each in target.own if each != term]
                features = summed(
                    self._omissions(target, unsaid, words, first + 3), {"loose": 1 - ABBREVIATED}
                )
                yield Part(target.kind, first, first + 3, target.place, features=features)

    def _by_role(self, words: list[Word]) -> Iterator[Part]:
        """The columns that "when", "who", "how long" or "where" asks for."""
        for at, word in enumerate(words):
            roles = self._settings["roles"].get(word.text, "").split() if word.heading and word.asking else []
            for place in self._schema.places if roles else []:
                if self._schema.column(place).role in roles:
                    yield Part("field", at, at + 1, place, features={"by_role": 1})
        for at, word in enumerate(words):
            if word.text in self._settings["lasting"].split()[:1] and word.heading and word.asking:
                for place in self._schema.places:
                    unit = self._catalog.values.units.of.get(f"{place.table}.{place.column}")
                    if unit and unit.dimension == TIME:
                        yield Part("field", at, at + 1, place, features={"by_role": 1})
        if words and words[0].text == self._settings["where"]:
            (meant,) = self._catalog.lexicon.terms(words[0].text)
            for place in self._schema.places:
                if (likeness := self.likeness(meant, place)) >= _A_PLACE:
                    yield Part("field", 0, 1, place, features=summed({"by_role": 1, "loose": 1 - likeness}))


def _unlikeliness(part: Part) -> float:
    return -score(part.features)


def _with_owners(rivals: list[Part], things: list[Part], words: list[Word]) -> Iterator[Part]:
    """Of the columns that fit a run equally, the one whose table is named nearest is meant."""

    def distance(part: Part) -> float:
        after = [t.first - part.after for t in things if t.table == part.table and t.first >= part.after]
        before = [part.first - t.after for t in things if t.table == part.table and t.after <= part.first]
        # What is asked for comes before its owner, and a condition after it.
        usual, unusual = (after, before) if words[part.first].asking else (before, after)
        return 0 if part.operator else min([*usual, *(gap + 4 for gap in unusual)], default=len(words))

    # "Orders" are not order lines, where a table is called just that.
    is_exact = any(each.kind == "thing" and not each.features for each in rivals)
    for part in (each for each in rivals if not (is_exact and "noun_unsaid" in each.features)):
        margin = _AS_GOOD if part.after - part.first == 1 else 0
        close = [each for each in rivals if _unlikeliness(each) <= _unlikeliness(part) + margin]
        nearest = min((distance(each) for each in close if each.kind != "thing"), default=0)
        astray = part.kind != "thing" and distance(part) > nearest
        outdone = _unlikeliness(part) > _AS_GOOD / 2 and any(not each.features for each in rivals)
        features = summed(part.features, {"owner_astray": astray, "outdone": outdone})
        yield replace(part, operator="", features=features)
