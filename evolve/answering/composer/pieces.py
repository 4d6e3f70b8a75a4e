"""Finds the smallest parts of a question, which are names, values and cues."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from evolve.answering.composer.focus import remoteness_from
from evolve.answering.composer.parts import Kind, Part, summed
from evolve.answering.composer.roles import with_roles
from evolve.answering.composer.runs import RunFinder
from evolve.answering.composer.sentence import Splitter, Word
from evolve.catalog import Catalog
from evolve.language.words import EXTREMES, phrase_key
from evolve.linking.linker import Linker
from evolve.linking.values import Mention
from evolve.query.schema import Schema

SEARCHES = ("like", "starts", "ends")

_LONGEST_CUE = 4
_SAME_VALUE, _SAME_AS_CODE = 0.62, 0.85
_CODED = 0.35
_FEW_VALUES, _MOST_CATEGORIES = 20, 400
_WEAK_CUES = ("and", "than", "by", "in", "both", "each", "distinct", "once", "figure", "everything")
_UNBREAKABLE = ("from", "until", "onward", "backward", "common", "rare", "ascending", "descending", "some")
_DOMAINS = ("year", "number", "date", "month", "period", "text", "name")
_TIMES = {"once": 1, "twice": 2}


@dataclass(frozen=True)
class Pieces:
    """A question's words, and every name, value and cue that they may be. These overlap."""

    words: list[Word]
    parts: list[Part]
    left: list[str]
    """For each word, the feature that is counted against a parse that has no place for it."""
    measured: dict[tuple[int, int], Mention]
    """The numbers that have a unit, by their first word and the one after their last."""


class Finder:
    """Finds the pieces of the questions about one source."""

    def __init__(self, catalog: Catalog, schema: Schema, linker: Linker) -> None:
        self._catalog, self._schema, self._linker = catalog, schema, linker
        self._splitter = Splitter(catalog.prompts, catalog.lexicon)
        self.runs = RunFinder(catalog, schema, linker)
        self._places = {f"{place.table}.{place.column}": place for place in schema.places}
        self._verb = re.compile(catalog.prompts["composing.verb"], re.IGNORECASE)
        self._cues: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for cues in (catalog.prompts["words.cues"], catalog.prompts["composing.cues"]):
            for cue, phrases in cues.items():
                for phrase in phrases.split(","):
                    self._cues[phrase_key(phrase)].add(cue)
        self._categories = [
            (place, value)
            for place in schema.places
            if schema.column(place).role == "category" or schema.column(place).distinct <= _FEW_VALUES
            for value in schema.column(place).examples
            if isinstance(value, str) and re.fullmatch(r"[^\W\d_][^\d_]{0,24}", value)
        ]

    def find(self, question: str) -> Pieces:
        words = self._splitter.split(question)
        mentions = self._linker.link(question).mentions
        parts = self._cued(words)
        parts += [part for mention in mentions for part in self._valued(words, mention)]
        meant = [part for part in parts if not _is_weak(part)]
        parts += self.runs.find(
            words,
            taken={at for part in meant for at in range(part.first, part.after)},
            counted={part.after for part in parts if part.operator == "count"},
            values=[part for part in meant if part.kind == "value"],
        )
        # The "last" of "last month" ranks nothing, and its "month" is no column.
        periods = [mention for mention in mentions if mention.reckoned]
        parts = [
            part
            for part in parts
            if part.kind == "number" or not any(w.term.is_in(periods) for w in words[part.first : part.after])
        ]
        left = self._left(question, words, parts)
        parts = with_roles(
            self._catalog.roles,
            self._schema,
            words,
            [*parts, *self._guessed(words, left, parts), *_sought(question, words, parts)],
        )
        runs = (
            (m, [at for at, word in enumerate(words) if word.term.is_in([m])]) for m in mentions if m.unit
        )
        return Pieces(words, parts, left, {(run[0], run[-1] + 1): mention for mention, run in runs if run})

    def _cued(self, words: list[Word]) -> list[Part]:
        """The cues. The "least" of "at least" is none, but the "or" of "or before" may be one."""
        spelt = tuple(word.text for word in words)
        cues = [
            Part("cue", first, after, operator=cue, values=(_TIMES[cue],) if cue in _TIMES else ())
            for first in range(len(words))
            for after in range(first + 1, min(first + _LONGEST_CUE, len(words)) + 1)
            for cue in sorted(self._cues.get(spelt[first:after], ()))
        ]
        either = {cue.first for cue in cues if cue.operator in ("or", "and")}
        # In "or more than 5", the "or" starts another condition.
        compared = {cue.first for cue in cues if cue.operator == "than"}
        cues = [cue for cue in cues if cue.first not in either or cue.after not in compared]
        whole = [cue for cue in cues if cue.operator in _UNBREAKABLE and cue.first not in either]
        extremes = [cue for cue in cues if cue.operator in EXTREMES]
        return [
            cue
            for cue in cues
            if cue.operator in _UNBREAKABLE or not any(w.first <= cue.first < w.after for w in whole)
            if not any(e.first == cue.first and e.after > cue.after for e in extremes if cue in extremes)
        ]

    def _valued(self, words: list[Word], mention: Mention) -> Iterator[Part]:
        inside = [at for at, word in enumerate(words) if word.term.is_in([mention])]
        if not inside:
            return
        first, after = inside[0], inside[-1] + 1
        is_a_name = any(self._schema.identifies(self._places[name]) for name in mention.columns)
        for place, name in ((self._places[name], name) for name in sorted(mention.columns)):
            features = {
                "typo": mention.doubt,
                "referring": place in self._schema.references,
                "not_the_name": is_a_name and not self._schema.identifies(place),
                "digits": all(words[at].text.isdigit() for at in inside),
                "uncapitalised": str(mention.values[name])[0].isupper() and not words[first].proper,
                "value_is_name": all(words[at].term.key in self.runs.stems for at in inside),
            }
            yield Part(
                "value", first, after, place, values=(mention.values[name],), features=summed(features)
            )
        is_pronoun = (
            first
            and not mention.reckoned
            and words[first].empty
            and words[first - 1].text == self._catalog.prompts["composing.article"]
        )
        if not mention.columns and not is_pronoun:
            domain = next(d for d in _DOMAINS if d in mention.values)
            kind: Kind = "text" if domain in ("text", "name") else "number"
            yield Part(kind, first, after, operator=domain, values=(mention.values[domain],))

    def _guessed(self, words: list[Word], left: list[str], parts: list[Part]) -> Iterator[Part]:
        """A word that the data lacks may stand for a category: "Danish" for Denmark, or "large" for L."""
        strange = [
            at
            for at, feature in enumerate(left)
            if feature in ("left_proper", "left_modifier", "left_unknown", "left_asked")
        ]
        categories = self._categories if strange else []
        if len(categories) > _MOST_CATEGORIES:
            remoteness = remoteness_from(self._schema, parts)
            categories = sorted(categories, key=lambda each: remoteness(each[0]))[:_MOST_CATEGORIES]
        adjective = self._catalog.prompts["composing.adjective"]
        needed = any(re.fullmatch(adjective, words[at].text) for at in strange)
        vectors = self._linker.vectors(v.casefold() for _, v in categories if needed)
        for at in strange:
            term = words[at].term
            for place, value in categories:
                if len(value) == 1:
                    coded = value.casefold() == term.text[0] and self.runs.likeness(term, place) >= _CODED
                    likeness = _SAME_AS_CODE * coded
                elif value[0].casefold() == term.text[0] and re.fullmatch(adjective, term.text):
                    likeness = float(vectors[term.text] @ vectors[value.casefold()])
                else:
                    continue  # Things of one kind are near too: Sweden is not Norway.
                if likeness >= _SAME_VALUE:
                    features = {"guessed_value": 1, "loose": 1 - likeness}
                    yield Part("value", at, at + 1, place, values=(value,), features=features)

    def _left(self, question: str, words: list[Word], parts: list[Part]) -> list[str]:
        """The feature for leaving each word over, by the most telling piece that covers it."""
        kinds: list[set[str]] = [set() for _ in words]
        for part in parts:
            for at in range(part.first, part.after):
                if part.kind == "cue":
                    kinds[at].add("weak" if _is_weak(part) else "not" if part.operator == "not" else "cue")
                elif not _is_weak(part):
                    kinds[at].add(part.kind)
        said = Counter(word.term.key for word in words)
        return [
            ""
            if word.empty
            else _left_linked(kinds[at], word.term.key in self.runs.stems, said[word.term.key] > 1)
            or self._left_unlinked(question, words, at, after_cue="cue" in kinds[at - 1])
            for at, word in enumerate(words)
        ]

    def _left_unlinked(self, question: str, words: list[Word], at: int, after_cue: bool) -> str:
        """A word that links to nothing is judged by where it stands."""
        word, rest = words[at], words[at + 1 :]
        if word.proper and not word.heading:
            return "left_proper"
        before_name = any(each.term.key in self.runs.stems for each in rest[:1])
        if before_name and (not at or words[at - 1].empty or after_cue):
            return "left_modifier"
        if word.heading and word.asking:
            return "left_asked"
        goes_on = any(not each.empty and each.sentence == word.sentence for each in rest)
        if goes_on and self._verb.match(question, word.term.start):
            return "left_verb"
        return "left_modifier" if before_name else "left_unknown"


def _left_linked(kinds: set[str], is_name: bool, is_repeated: bool) -> str:
    if "not" in kinds and not is_name:
        return "left_not"
    if kinds & {"number", "text"} or ("value" in kinds and not is_name):
        return "left_value"
    if is_name:
        return "left_repeat" if is_repeated else "left_known"
    return "left_cue" if "cue" in kinds else "left_weak" if "weak" in kinds else ""


def _sought(question: str, words: list[Word], parts: list[Part]) -> Iterator[Part]:
    """The word after "contains" is the text to look for, even with no quotes."""
    for cue in (part for part in parts if part.operator in SEARCHES):
        for word in words[cue.after : cue.after + 1]:
            if not word.empty or question[word.term.start].isupper():
                yield Part("text", cue.after, cue.after + 1, values=(word.text,), features={"unquoted": 1})


def _is_weak(part: Part) -> bool:
    return part.operator in _WEAK_CUES if part.kind == "cue" else part.features.get("typo", 0) > 0.3
