"""The features of a match: how a question differs from one phrasing of a tool, once its values are bound."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations, pairwise

from evolve.catalog import Catalog
from evolve.language.words import EXTREMES, Term
from evolve.linking.cues import align, check_cues
from evolve.linking.linker import RELATED, Linked, Linker
from evolve.linking.names import names_of
from evolve.linking.values import Mention
from toolstore import Tool

_SYNONYMOUS = 0.5
_MAY_BE_CONDITIONS = ("value", "cue", "column", "noun", "modifier", "unknown")


@dataclass(frozen=True)
class Phrasing:
    """One way to ask for a tool, made ready to be compared with many questions."""

    tool: Tool
    terms: list[Term]
    slots: list[str]
    """The parameters that it has a place for, in its order."""
    labels: dict[str, set[str]]
    """For each parameter, the stems that only say what kind of value it is."""
    gives: list[Term]
    """Words for the result."""
    gives_measure: bool
    measures: list[Term]
    """Words for the quantities of the tables that it reads."""
    understood: set[str]
    """Stems that a question may have or lack."""


def phrasing_of(catalog: Catalog, tool: Tool, text: str) -> Phrasing:
    names, columns = catalog.names, catalog.columns
    labels = {p.name: names.stems_of((p.column.partition(".")[2], p.domain, p.name)) for p in tool.parameters}
    for p in (each for each in tool.parameters if each.column in columns):
        labels[p.name] |= names.stems_of(names_of(columns[p.column]))
    given = {field.domain: columns[field.domain].role for field in tool.result if field.domain in columns}
    nouns = [name for name, role in given.items() if role == "label"]
    called = [name for domain in given for name in names_of(columns[domain])[1:]]
    # Where the things themselves are listed or counted, their noun is what is asked for.
    understood = names.units | (set() if nouns or "count" in tool.operations else names.subject)
    terms = [term for term in names.terms(text) if term.kind != "word" or term.key not in understood]
    return Phrasing(
        tool=tool,
        terms=terms,
        slots=list(dict.fromkeys(term.key for term in terms if term.kind == "slot" and term.key in labels)),
        labels=labels,
        gives=[
            w
            for name in (*(field.name for field in tool.result), *nouns, *called)
            for w in names.content_words(name)
        ],
        gives_measure="measure" in given.values() or "sum" in tool.operations,
        measures=[word for table in tool.reads for word in names.measures.get(table, [])],
        understood=understood,
    )


class Comparison:
    """Aligns a question with a phrasing, term by term, and counts each kind of difference."""

    def __init__(
        self, catalog: Catalog, linker: Linker, question: Linked, terms: list[Term], phrasing: Phrasing,
        bound: dict[str, Mention],
    ) -> None:  # fmt: skip
        self.features: dict[str, float] = defaultdict(float)
        self.ignored: list[str] = []
        """Words of the question that may be conditions, and that the tool has no place for."""
        self._catalog, self._linker, self._kinds = catalog, linker, catalog.names.kinds
        self._text, self._phrasing, self._said = question.text, phrasing, phrasing.terms
        self._unused = [
            m for m in question.mentions if m.doubt <= 0.3 and not any(map(m.overlaps, bound.values()))
        ]
        asked = [t for t in terms if not t.is_in(bound.values())]
        asked = [t for t in asked if t.kind != "word" or t.key not in phrasing.understood]
        asked += [Term("slot", name, name, mention.start, mention.end) for name, mention in bound.items()]
        self._asked = asked = sorted(asked, key=lambda term: term.start)
        cues = check_cues(catalog.lexicon, asked, self._said)
        self._pairs = align(asked, self._said, self._likeness, RELATED) | cues.pairs
        self._note_order()
        self._note_head()
        self._note_values(bound)
        for index, term in enumerate(asked):
            if term in cues.unmet or (term.kind != "cue" and not self._note_pair(index)):
                self._note_left_over(index)
        self.features["missing_cue"] = len(cues.unsaid)
        for index, term in enumerate(self._said):
            if term.kind != "cue" and index not in self._pairs.values():
                self._note_missing(index)
        # A tool that was made for "last month" holds the dates of the month in which it was made.
        if not any(parameter.domain == "today" for parameter in phrasing.tool.parameters):
            passed_over = [self._text[m.start : m.end] for m in self._unused if m.reckoned]
            self.ignored += [said for said in passed_over if not set(said.lower().split()) & {*self.ignored}]
        self.features["inexact"] = [term.key for term in asked] != [term.key for term in self._said]

    def _likeness(self, term: Term, other: Term) -> float:
        if term.kind == "word":
            return self._linker.likeness(term, other).amount
        return term.kind == "slot" and term.key == other.key

    def _note_pair(self, index: int) -> bool:
        """Note how loosely a term fits its partner, and say whether that accounts for it."""
        if index not in self._pairs:
            return False
        term, other = self._asked[index], self._said[self._pairs[index]]
        if term.key == other.key:
            return True
        likeness = self._linker.likeness(term, other)
        self.features["looseness"] += 1 - likeness.amount
        self.features["regret"] += max(0.0, self._linker.nearest(term) - likeness.amount)
        if term.is_in(self._unused):
            return False
        # "Oslo" is near to "city" in meaning, and is no other word for it.
        is_proper = term.start and self._text[term.start].isupper() and not self._text.istitle()
        if is_proper or likeness.amount < _SYNONYMOUS:
            self.ignored.append(term.text)
        return True

    def _note_left_over(self, index: int) -> None:
        term, kind = self._asked[index], self._left_over(index)
        self.features[f"left_{kind}"] += 1
        if term.kind == "word" and term.key not in self._kinds:
            self.features["regret"] += max(0.0, self._linker.nearest(term) - RELATED)
        if kind in _MAY_BE_CONDITIONS:
            self.ignored.append(term.text)

    def _left_over(self, index: int) -> str:
        """The kind of a term that the phrasing has no place for."""
        term, phrasing = self._asked[index], self._phrasing
        if term.is_in(self._unused):
            return "value"
        if term.kind == "cue":
            # "How many seats" asks for a quantity that is stored, not for a count of rows.
            return "quantity" if term.key in ("count", "sum") and phrasing.gives_measure else "cue"
        beside = self._asked[max(0, index - 1) : index + 2]
        if any(term.key in phrasing.labels[slot.key] for slot in beside if slot.kind == "slot"):
            return "label"
        return self._left_over_name(index) if term.key in self._kinds else self._left_over_word(index)

    def _left_over_name(self, index: int) -> str:
        stem, said = self._asked[index].key, {term.key for term in self._said}
        is_noun = self._kinds[stem] == "noun"
        if stem in said:
            return "repeat" if is_noun else "column"
        if self._qualifies(index, "measure") and self._asked[index + 1].key in said:
            return "compound"
        if any(word.key == stem for word in self._phrasing.gives):
            return "result"
        return "noun" if is_noun else "column"

    def _left_over_word(self, index: int) -> str:
        term, *following = self._asked[index : index + 2]
        lexicon, gives_measure = self._catalog.lexicon, self._phrasing.gives_measure
        if term.text == self._catalog.prompts["readings.person"] and not gives_measure:
            return "result"
        if term.text in lexicon.degrees:
            return "degree" if gives_measure else "modifier"
        if any(each.start - term.end == 1 and each.key in self._kinds for each in following):
            return "modifier"
        return "link" if lexicon.preposition.match(self._text, term.end) else "unknown"

    def _qualifies(self, index: int, *kinds: str) -> bool:
        """Whether a quantity's name only describes the next word, as in "price ratio" or "top price item"."""
        term, *following = self._asked[index : index + 2]
        return self._kinds.get(term.key) == "measure" and any(
            each.start - term.end == 1 and self._kinds.get(each.key) in kinds for each in following
        )

    def _note_missing(self, index: int) -> None:
        """Note a word or a slot of the phrasing that the question lacks."""
        term, phrasing = self._said[index], self._phrasing
        slots = [other.key for other in self._said[index + 1 : index + 3] if other.kind == "slot"]
        kind: str = self._kinds.get(term.key, "other")
        if term.kind == "slot":
            kind = "cue"
        elif kind != "measure" and any(term.key in phrasing.labels.get(slot, ()) for slot in slots):
            kind = "label"
        elif hints := self._implying(index):
            kind = "implied"
            fits = {m.key: max(self._linker.likeness(h, m).amount for h in hints) for m in phrasing.measures}
            self.features["implied_regret"] += max(fits.values()) - fits[term.key]
            self.features["implied_rivals"] += math.log(len(fits))
        elif any(other.key == term.key for other in self._asked):
            kind = "repeat"
        self.features[f"missing_{kind}"] += 1

    def _implying(self, index: int) -> list[Term]:
        """The words, such as "heaviest" or "how heavy", that imply a quantity of the phrasing."""
        measures = {measure.key for measure in self._phrasing.measures}
        if self._said[index].key not in measures:
            return []
        hints = [t for t in self._asked if t.key in EXTREMES or t.text in self._catalog.lexicon.degrees]
        sides = (self._said[:index][::-1], self._said[index + 1 :])
        ranks = any(next((t.key for t in side if t.key not in measures), "") in EXTREMES for side in sides)
        return hints if ranks or any(hint.kind == "word" for hint in hints) else []

    def _note_order(self) -> None:
        features, asked, pairs = self.features, self._asked, self._pairs
        order = [pairs[index] for index in sorted(pairs)]
        features["inversions"] = math.sqrt(sum(a > b for a, b in combinations(order, 2)))
        features["breaks"] = sum(b != a + 1 for a, b in pairwise(order))
        features["no_overlap"] = not any(asked[index].kind == "word" for index in pairs)
        for index, place in pairs.items():
            if asked[index].key in EXTREMES:
                features["extreme_astray"] += pairs.get(index + 1, place + 1) != place + 1
                features["extreme_kind"] += self._counts(asked, index) != self._counts(self._said, place)

    def _counts(self, terms: list[Term], index: int) -> bool:
        """Whether an extreme ranks by a number of things, as "most books" does and "most weight" not."""
        following = (self._kinds.get(term.key) for term in terms[index + 1 : index + 2])
        return terms[index].counts and "measure" not in following

    def _note_head(self) -> None:
        """Note whether the tool gives what the question's head word asks for."""
        asked, said, heads_first = self._asked, self._said, self._catalog.lexicon.heads_first
        heads = [
            index
            for index in heads_first(asked)
            if (index in self._pairs or asked[index].key in self._kinds)
            and not self._qualifies(index, "noun", "measure")
        ]
        if heads:
            first = next(iter(heads_first(said)), None)
            self.features["head_astray"] = self._pairs.get(heads[0]) != first
            if "count" not in (term.key for term in said):
                gives = [*self._phrasing.gives, *([] if first is None else [said[first]])]
                self.features["head_not_given"] = 1 - self._linker.closest(asked[heads[0]], gives)

    def _note_values(self, bound: dict[str, Mention]) -> None:
        features, phrasing = self.features, self._phrasing
        for parameter in (each for each in phrasing.tool.parameters if each.name in bound):
            mention = bound[parameter.name]
            features["typo"] += mention.doubt
            if domains := [self._catalog.columns[column].domain for column in mention.columns]:
                features["absent"] += parameter.column not in mention.columns
                commonest = max(map(domains.count, domains))
                features["minor_sense"] += 1 - domains.count(parameter.domain) / commonest
            for term in self._asked:
                beside = term.start == mention.end + 1 or term.end + 1 == mention.start
                if beside and term.key in self._catalog.names.things:
                    features["mistyped"] += term.key not in phrasing.labels[parameter.name]
