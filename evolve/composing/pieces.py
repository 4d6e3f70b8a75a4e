"""The smallest parts of a question: names, values and cues. Also what it costs to pass a word over."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from evolve.catalog import Catalog
from evolve.composing.names import Names
from evolve.composing.parts import Kind, Part, summed
from evolve.composing.schema import Schema
from evolve.composing.sentence import Splitter, Word
from evolve.linking.values import Mention
from evolve.linking.words import EXTREMES, tokens
from evolve.matching.matcher import Matcher

SEARCHES = ("like", "starts", "ends")

_LONGEST_CUE = 4
_SAME_VALUE, _SAME_AS_CODE = 0.62, 0.85
_CODED = 0.35
_FEW_VALUES, _MOST_CATEGORIES = 20, 400
_WEAK_CUES = ("and", "than", "by", "in", "both", "each", "distinct", "once", "figure", "everything")
_UNBREAKABLE = ("from", "until", "onward", "backward", "common", "rare", "ascending", "descending", "some")
_TIMES = {"once": 1, "twice": 2}


@dataclass(frozen=True)
class Pieces:
    words: list[Word]
    parts: list[Part]
    left: list[str]
    """For each word, the fault of a reading that has no place for it."""


class Finder:
    def __init__(self, catalog: Catalog, schema: Schema, matcher: Matcher) -> None:
        self._catalog, self._schema, self._matcher = catalog, schema, matcher
        self._splitter = Splitter(catalog.prompts, catalog.lexicon)
        self.names = Names(catalog, schema, matcher.vocabulary)
        self._places = {f"{place.table}.{place.column}": place for place in schema.places}
        self._cues: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for cues in (catalog.prompts["words.cues"], catalog.prompts["composing.cues"]):
            for cue, phrases in cues.items():
                for phrase in phrases.split(","):
                    self._cues[tuple(token for token, _, _ in tokens(phrase))].add(cue)
        self._categories = [
            (place, value)
            for place in schema.places
            if schema.column(place).role == "category" or schema.column(place).distinct <= _FEW_VALUES
            for value in schema.column(place).examples
            if isinstance(value, str) and re.fullmatch(r"[^\W\d_][^\d_]{0,24}", value)
        ][:_MOST_CATEGORIES]

    def find(self, question: str) -> Pieces:
        words = self._splitter.split(question)
        mentions = self._matcher.link(question).mentions
        parts = self._cued(words)
        parts += [part for mention in mentions for part in self._valued(words, mention)]
        meant = [part for part in parts if not _is_weak(part)]
        parts += self.names.find(
            words,
            taken={at for part in meant for at in range(part.first, part.after)},
            counted={part.after for part in parts if part.operator == "count"},
        )
        left = self._left(question, words, parts)
        return Pieces(words, [*parts, *self._guessed(words, left), *_sought(question, words, parts)], left)

    def _cued(self, words: list[Word]) -> list[Part]:
        """The "least" of "at least" is no cue, but the "or" of "or before" may be."""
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
        inside = [at for at, word in enumerate(words) if mention.start <= word.term.start < mention.end]
        if not inside:
            return
        first, after = inside[0], inside[-1] + 1
        is_a_name = any(self._schema.identifies(self._places[name]) for name in mention.columns)
        for place, name in ((self._places[name], name) for name in sorted(mention.columns)):
            faults = {
                "typo": mention.doubt,
                "referring": place in self._schema.references,
                "not_the_name": is_a_name and not self._schema.identifies(place),
                "digits": all(words[at].text.isdigit() for at in inside),
                "uncapitalised": str(mention.values[name])[0].isupper() and not words[first].proper,
                "value_is_name": all(words[at].term.key in self.names.stems for at in inside),
            }
            yield Part("value", first, after, place, values=(mention.values[name],), faults=summed(faults))
        is_pronoun = (
            first
            and words[first].empty
            and words[first - 1].text == self._catalog.prompts["composing.article"]
        )
        if not mention.columns and not is_pronoun:
            domain = next(
                d for d in ("year", "number", "date", "month", "text", "name") if d in mention.values
            )
            kind: Kind = "text" if domain in ("text", "name") else "number"
            yield Part(kind, first, after, operator=domain, values=(mention.values[domain],))

    def _guessed(self, words: list[Word], left: list[str]) -> Iterator[Part]:
        """A word that the data lacks may stand for a category: "Danish" for Denmark, or "large" for L."""
        strange = [
            at
            for at, fault in enumerate(left)
            if fault in ("left_proper", "left_modifier", "left_unknown", "left_asked")
        ]
        adjective = self._catalog.prompts["composing.adjective"]
        needed = any(re.fullmatch(adjective, words[at].text) for at in strange)
        vectors = self._matcher.vocabulary.vectors(v.casefold() for _, v in self._categories if needed)
        for at in strange:
            term = words[at].term
            for place, value in self._categories:
                if len(value) == 1:
                    coded = value.casefold() == term.text[0] and self.names.likeness(term, place) >= _CODED
                    likeness = _SAME_AS_CODE * coded
                elif value[0].casefold() == term.text[0] and re.fullmatch(adjective, term.text):
                    likeness = float(vectors[term.text] @ vectors[value.casefold()])
                else:
                    continue  # Things of one kind are near too: Sweden is not Norway.
                if likeness >= _SAME_VALUE:
                    faults = {"guessed_value": 1, "loose": 1 - likeness}
                    yield Part("value", at, at + 1, place, values=(value,), faults=faults)

    def _left(self, question: str, words: list[Word], parts: list[Part]) -> list[str]:
        kinds: list[set[str]] = [set() for _ in words]
        for part in parts:
            for at in range(part.first, part.after):
                if part.kind == "cue":
                    kinds[at].add("weak" if _is_weak(part) else "not" if part.operator == "not" else "cue")
                elif not _is_weak(part):
                    kinds[at].add(part.kind)
        said, stems = Counter(word.term.key for word in words), self.names.stems
        verb = re.compile(self._catalog.prompts["composing.verb"], re.IGNORECASE)

        def fault(at: int, word: Word) -> str:
            known = word.term.key in stems
            if word.empty:
                return ""
            if "not" in kinds[at] and not known:
                return "left_not"
            if kinds[at] & {"number", "text"} or ("value" in kinds[at] and not known):
                return "left_value"
            if known:
                return "left_repeat" if said[word.term.key] > 1 else "left_known"
            if kinds[at] & {"cue", "weak"}:
                return "left_cue" if "cue" in kinds[at] else "left_weak"
            if word.proper and not word.heading:
                return "left_proper"
            following, opens = words[at + 1 : at + 2], not at or words[at - 1].empty or "cue" in kinds[at - 1]
            modifies = any(each.term.key in stems for each in following) and opens
            if word.heading and word.asking and not modifies:
                return "left_asked"
            links = any(not each.empty and each.sentence == word.sentence for each in words[at + 1 :])
            if verb.match(question, word.term.start) and links and not modifies:
                return "left_verb"
            return "left_modifier" if any(each.term.key in stems for each in following) else "left_unknown"

        return [fault(at, word) for at, word in enumerate(words)]


def _sought(question: str, words: list[Word], parts: list[Part]) -> Iterator[Part]:
    """The word after "contains" is the text to look for, even with no quotes."""
    for cue in (part for part in parts if part.operator in SEARCHES):
        for word in words[cue.after : cue.after + 1]:
            if not word.empty or question[word.term.start].isupper():
                yield Part("text", cue.after, cue.after + 1, values=(word.text,), faults={"unquoted": 1})


def _is_weak(part: Part) -> bool:
    return part.operator in _WEAK_CUES if part.kind == "cue" else part.faults.get("typo", 0) > 0.3
