"""How a question differs from one phrasing of a tool, once its values are bound."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations, pairwise

from evolve.catalog import Catalog
from evolve.linking.values import Mention
from evolve.linking.words import EXTREMES, Term
from evolve.matching.vocabulary import Vocabulary
from toolstore import Tool

_RELATED = 0.4
_SYNONYMOUS = 0.5
_OPPOSITE = {"max": "min", "min": "max", "above": "below", "below": "above"}


@dataclass(frozen=True)
class Phrasing:
    tool: Tool
    terms: list[Term]
    slots: list[str]
    labels: dict[str, set[str]]
    """For each parameter, the stems that only say what kind of value it is."""
    gives: list[Term]
    """Words for the result."""
    gives_measure: bool
    measures: list[Term]
    """Words for the quantities of the tables that it reads."""
    understood: set[str]
    """Stems that a question may have or lack."""


@dataclass
class Comparison:
    features: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    ignored: list[str] = field(default_factory=list)
    """Words of the question that may be conditions, and that the tool has no place for."""


class Comparer:
    def __init__(self, catalog: Catalog, vocabulary: Vocabulary) -> None:
        self._catalog = catalog
        self._vocabulary = vocabulary
        self._ages, self._times = (set(catalog.prompts[f"words.{key}"].split()) for key in ("ages", "times"))
        self._preposition = re.compile(rf" (?:{'|'.join(catalog.prompts['words.prepositions'].split())})\b")

    def phrasing(self, tool: Tool, text: str) -> Phrasing:
        words, columns = self._vocabulary.words, self._catalog.columns
        labels = {
            p.name: {
                word.key for name in (p.column.partition(".")[2], p.domain, p.name) for word in words(name)
            }
            for p in tool.parameters
        }
        given = [columns[field.domain] for field in tool.result if field.domain in columns]
        nouns = [f.domain for f in tool.result if f.domain in columns and columns[f.domain].role == "label"]
        # Where the things themselves are listed or counted, their noun is what is asked for.
        understood = self._vocabulary.units | (
            set() if nouns or "count" in tool.operations else self._vocabulary.subject
        )
        terms = [t for t in self._catalog.lexicon.terms(text) if t.kind != "word" or t.key not in understood]
        return Phrasing(
            understood=understood,
            tool=tool,
            terms=terms,
            slots=list(
                dict.fromkeys(term.key for term in terms if term.kind == "slot" and term.key in labels)
            ),
            labels=labels,
            gives=[word for name in (*(field.name for field in tool.result), *nouns) for word in words(name)],
            gives_measure=any(column.role == "measure" for column in given) or "sum" in tool.operations,
            measures=[word for table in tool.reads for word in self._vocabulary.measures.get(table, [])],
        )

    def compare(
        self,
        question: str,
        terms: list[Term],
        mentions: list[Mention],
        phrasing: Phrasing,
        bound: dict[str, Mention],
    ) -> Comparison:
        asked = [t for t in terms if not any(m.start <= t.start < m.end for m in bound.values())]
        asked = [t for t in asked if t.kind != "word" or t.key not in phrasing.understood]
        asked += [Term("slot", name, name, mention.start, mention.end) for name, mention in bound.items()]
        asked.sort(key=lambda term: term.start)
        pairs = self._align(asked, phrasing.terms)
        comparison = Comparison()
        self._note_order(comparison, asked, phrasing, pairs)
        self._note_values(comparison, question, asked, phrasing, bound)
        unused = [
            m for m in mentions if m.doubt <= 0.3 and not any(m.overlaps(other) for other in bound.values())
        ]
        for index, term in enumerate(asked):
            if index in pairs:
                if term.kind == "word" and term.key != phrasing.terms[pairs[index]].key:
                    similarity = self._vocabulary.similarity(term, phrasing.terms[pairs[index]])
                    comparison.features["looseness"] += 1 - similarity
                    comparison.features["regret"] += max(0.0, self._vocabulary.nearest(term) - similarity)
                    if not any(mention.start <= term.start < mention.end for mention in unused):
                        # A name is near to the word for its kind, and is no other word for it.
                        is_name = term.start and question[term.start].isupper() and not question.istitle()
                        comparison.ignored += [term.text] if is_name or similarity < _SYNONYMOUS else []
                        continue
                else:
                    continue
            kind = self._left_over(question, asked, index, phrasing, unused)
            comparison.features[f"left_{kind}"] += 1
            if term.kind == "word" and term.key not in self._vocabulary.kinds:
                comparison.features["regret"] += max(0.0, self._vocabulary.nearest(term) - _RELATED)
            if kind in ("value", "cue", "column", "noun", "modifier", "unknown"):
                comparison.ignored.append(term.text)
        self._note_missing(comparison, asked, phrasing, set(pairs.values()))
        comparison.features["inexact"] = [term.key for term in asked] != [term.key for term in phrasing.terms]
        return comparison

    def _align(self, asked: list[Term], said: list[Term]) -> dict[int, int]:
        """Pairs of terms, one to one: the most alike first, then the nearest in place."""
        options = []
        for i, term in enumerate(asked):
            for j, other in enumerate(said):
                if term.kind != other.kind:
                    continue
                if term.kind == "word":
                    likeness = self._vocabulary.similarity(term, other)
                elif term.text in self._ages and other.text in self._times:
                    likeness = _OPPOSITE.get(term.key) == other.key
                else:
                    likeness = term.key == other.key
                if likeness >= _RELATED:
                    options.append((-likeness, abs(i / len(asked) - j / len(said)), i, j))
        pairs: dict[int, int] = {}
        for _, _, i, j in sorted(options):
            if i not in pairs and j not in pairs.values():
                pairs[i] = j
        return pairs

    def _left_over(
        self, question: str, asked: list[Term], index: int, phrasing: Phrasing, unused: list[Mention]
    ) -> str:
        term = asked[index]
        following = asked[index + 1] if index + 1 < len(asked) else None
        if any(mention.start <= term.start < mention.end for mention in unused):
            return "value"
        if term.kind == "cue":
            # "How many seats" asks for a quantity that is stored, not for a count of rows.
            return "quantity" if term.key in ("count", "sum") and phrasing.gives_measure else "cue"
        if any(term.key in labels for labels in phrasing.labels.values()):
            beside = [other for other in asked[max(0, index - 1) : index + 2] if other.kind == "slot"]
            if any(term.key in phrasing.labels[slot.key] for slot in beside):
                return "label"
        if kind := self._vocabulary.kinds.get(term.key):
            if any(other.key == term.key for other in phrasing.terms):
                return "repeat" if kind == "noun" else "column"
            if self._qualifies(asked, index, "measure") and any(
                t.key == asked[index + 1].key for t in phrasing.terms
            ):
                return "compound"
            if any(word.key == term.key for word in phrasing.gives):
                return "result"
            return "noun" if kind == "noun" else "column"
        if term.text == self._catalog.prompts["readings.person"] and not phrasing.gives_measure:
            return "result"
        if term.text in self._catalog.lexicon.degrees:
            return "degree" if phrasing.gives_measure else "modifier"
        if following and following.start - term.end == 1 and following.key in self._vocabulary.kinds:
            return "modifier"
        return "link" if self._preposition.match(question, term.end) else "unknown"

    def _qualifies(self, terms: list[Term], index: int, *kinds: str) -> bool:
        """A quantity's name that only describes the next word, as in "price ratio" or "top price item"."""
        term, *following = terms[index : index + 2]
        known = self._vocabulary.kinds.get
        return known(term.key) == "measure" and any(
            t.start - term.end == 1 and known(t.key) in kinds for t in following
        )

    def _ranks_by_count(self, terms: list[Term], index: int) -> bool:
        following = (self._vocabulary.kinds.get(term.key) for term in terms[index + 1 : index + 2])
        return terms[index].counts and "measure" not in following

    def _note_missing(
        self, comparison: Comparison, asked: list[Term], phrasing: Phrasing, paired: set[int]
    ) -> None:
        said, kinds = phrasing.terms, self._vocabulary.kinds
        # "The heaviest" and "how heavy" leave the quantity to be understood.
        hints = [t for t in asked if t.key in EXTREMES or t.text in self._catalog.lexicon.degrees]
        by_degree = any(hint.kind == "word" for hint in hints)
        measures = {measure.key for measure in phrasing.measures}
        for index, term in enumerate(said):
            if index in paired:
                continue
            slots = [other.key for other in said[index + 1 : index + 3] if other.kind == "slot"]
            if term.kind != "word":
                kind = "cue"
            elif (
                any(term.key in phrasing.labels.get(slot, ()) for slot in slots)
                and kinds.get(term.key) != "measure"
            ):
                kind = "label"
            elif term.key in measures and (by_degree or (hints and _is_ranked_by(said, index, measures))):
                kind = "implied"
                fits = {
                    m.key: max(self._vocabulary.similarity(h, m) for h in hints) for m in phrasing.measures
                }
                comparison.features["implied_regret"] += max(fits.values()) - fits[term.key]
                comparison.features["implied_rivals"] += math.log(len(fits))
            elif any(other.key == term.key for other in asked):
                kind = "repeat"
            else:
                kind = kinds.get(term.key, "other")
            comparison.features[f"missing_{kind}"] += 1

    def _note_order(
        self, comparison: Comparison, asked: list[Term], phrasing: Phrasing, pairs: dict[int, int]
    ) -> None:
        features, said = comparison.features, phrasing.terms
        order = [pairs[index] for index in sorted(pairs)]
        features["inversions"] = math.sqrt(sum(a > b for a, b in combinations(order, 2)))
        features["breaks"] = sum(b != a + 1 for a, b in pairwise(order))
        features["no_overlap"] = not any(asked[index].kind == "word" for index in pairs)
        for index, place in pairs.items():
            if asked[index].key in EXTREMES and index + 1 in pairs:
                features["extreme_astray"] += pairs[index + 1] != place + 1
            if asked[index].key in EXTREMES:
                features["extreme_kind"] += self._ranks_by_count(asked, index) != self._ranks_by_count(
                    said, place
                )
        heads = [
            index
            for index in self._catalog.lexicon.heads_first(asked)
            if (index in pairs or asked[index].key in self._vocabulary.kinds)
            and not self._qualifies(asked, index, "noun", "measure")
        ]
        if heads:
            first = next(iter(self._catalog.lexicon.heads_first(said)), None)
            features["head_astray"] = pairs.get(heads[0]) != first
            if "count" not in (term.key for term in said):
                gives = phrasing.gives if first is None else [*phrasing.gives, said[first]]
                fits = (self._vocabulary.similarity(asked[heads[0]], word) for word in gives)
                features["head_not_given"] = 1 - max(fits, default=0.0)

    def _note_values(
        self,
        comparison: Comparison,
        question: str,
        asked: list[Term],
        phrasing: Phrasing,
        bound: dict[str, Mention],
    ) -> None:
        features = comparison.features
        for parameter in phrasing.tool.parameters:
            if (mention := bound.get(parameter.name)) is None:
                continue
            features["typo"] += mention.doubt
            if mention.columns:
                features["absent"] += parameter.column not in mention.columns
                domains = [self._catalog.columns[column].domain for column in mention.columns]
                features["minor_sense"] += 1 - domains.count(parameter.domain) / max(
                    map(domains.count, domains)
                )
            for term in asked:
                beside = term.start == mention.end + 1 or term.end + 1 == mention.start
                if beside and term.key in self._vocabulary.things:
                    features["mistyped"] += term.key not in phrasing.labels[parameter.name]


def _is_ranked_by(terms: list[Term], index: int, measures: set[str]) -> bool:
    """Whether the quantity's name, of one word or more, stands beside an extreme."""
    sides = (terms[:index][::-1], terms[index + 1 :])
    return any(next((t.key for t in side if t.key not in measures), "") in EXTREMES for side in sides)
