"""What the words of a question could mean in one source."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import Literal

import numpy as np

from evolve.catalog import Catalog
from evolve.linking.values import Mention
from evolve.linking.words import Term, spoken, without_unit
from toolstore import Tool
from toolstore.embedding import Vectors

Kind = Literal["noun", "role", "measure", "column"]

_ALIAS_SIMILARITY = 0.8
# Things of one kind are near too: neighbouring countries reach 0.8.
_SAME_AS_CONSTANT = 0.82


class Vocabulary:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._vectors: dict[str, Vectors] = {}
        self._words: dict[str, list[Term]] = {}
        self._similarities: dict[tuple[str, str], float] = {}
        self._nearest: dict[str, float] = {}
        self._aliases: Counter[tuple[str, str]] = Counter()
        self._learnt: set[str] = set()
        self.kinds: dict[str, Kind] = {}
        """The stems of the source's own names."""
        self.measures: dict[str, list[Term]] = defaultdict(list)
        """For each table, the words for its quantities."""
        self._names: dict[str, Term] = {}
        self._constants: list[str] = []
        self._background: set[str] = set()
        self.units: set[str] = set()
        self.subject: set[str] = set()
        """The words for the only table, which go without saying."""
        self._read_names()
        self.stems = frozenset(self.kinds)
        self.things = {
            word.key
            for table in catalog.survey.tables
            if any(c.role == "label" and c.domain == f"{table.name}.{c.name}" for c in table.columns)
            for word in self.words(table.name)
        }
        """The nouns for what has names of its own."""

    def words(self, name: str) -> list[Term]:
        if name not in self._words:
            self._words[name] = [t for t in self._catalog.lexicon.terms(spoken(name)) if t.kind == "word"]
        return self._words[name]

    def vectors(self, texts: Iterable[str]) -> dict[str, Vectors]:
        """One batch for all that is new."""
        if new := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            self._vectors.update(zip(new, self._catalog.embed(new), strict=True))
        return self._vectors

    def to_embed(self, question: str, terms: list[Term]) -> list[str]:
        pairs = [question[a.start : b.end] for a, b in self._pairs(terms)]
        words = [term.text for term in (*terms, *self._names.values()) if term.kind != "slot"]
        return [*words, *pairs, *self._constants, *self._catalog.lexicon.dimensions.values()]

    def without_background(self, question: str, terms: list[Term], mentions: list[Mention]) -> list[Term]:
        """Drop what holds of every row: "in Norway", where all the data is Norway's."""
        spans = [(a, b) for a, b in self._pairs(terms)] + [(t, t) for t in terms if t.key not in self.kinds]
        dropped = {term for term in terms if term.key in self._background}
        for first, last in spans if self._constants else []:
            said = first.text if first is last else question[first.start : last.end]
            closest = max(self._cosine(said, constant) for constant in self._constants)
            parts = max(self._cosine(t.text, constant) for t in (first, last) for constant in self._constants)
            if closest >= _SAME_AS_CONSTANT and (first is last or closest > parts + 0.1):
                dropped |= {first, last}
        exact = [mention for mention in mentions if not mention.doubt]
        return [t for t in terms if t not in dropped or any(m.start <= t.start < m.end for m in exact)]

    def similarity(self, word: Term, other: Term) -> float:
        if word.key == other.key:
            return 1.0
        if (word.text, other.text) not in self._similarities:
            lexicon = self._catalog.lexicon
            meant = lexicon.dimensions.get(word.text, word.text)
            rivals = len({meant, other.text} & lexicon.rival_dimensions) == 2
            both_names = word.key in self.kinds and other.key in self.kinds
            similarity = 0.0 if rivals or both_names else self._cosine(meant, other.text)
            if self._aliases[word.key, other.key] >= 2 and word.key not in self.kinds:
                similarity = max(similarity, _ALIAS_SIMILARITY)
            self._similarities[word.text, other.text] = similarity
        return self._similarities[word.text, other.text]

    def nearest(self, word: Term) -> float:
        """How close the word is to any of the source's names."""
        if word.text not in self._nearest:
            self._nearest[word.text] = max(
                (self.similarity(word, n) for n in self._names.values()), default=0.0
            )
        return self._nearest[word.text]

    def learn(self, tool: Tool) -> None:
        """A word that wordings keep putting in the place of a name is another word for it."""
        terms = self._catalog.lexicon.terms
        plain = {term.key for term in terms(tool.description) if term.kind == "word"}
        for phrasing in tool.phrasings:
            if phrasing in self._learnt or phrasing == tool.description:
                continue
            self._learnt.add(phrasing)
            said = {term.key for term in terms(phrasing) if term.kind == "word"}
            lost = [stem for stem in plain - said if self.kinds.get(stem, "noun") != "noun"]
            new = said - plain - self.stems
            if len(lost) == 1 and 0 < len(new) <= 2:
                self._aliases.update((stem, lost[0]) for stem in new)
                self._similarities.clear()
                self._nearest.clear()

    def _cosine(self, text: str, other: str) -> float:
        vectors = self.vectors((text, other))
        return float(np.dot(vectors[text], vectors[other]))

    def _pairs(self, terms: list[Term]) -> list[tuple[Term, Term]]:
        adjacent = [(a, b) for a, b in pairwise(terms) if b.start - a.end == 1 and a.kind == b.kind == "word"]
        return [(a, b) for a, b in adjacent if self._constants and a.key not in self.kinds]

    def _read_names(self) -> None:
        named: list[tuple[Kind, str]] = [("noun", table.name) for table in self._catalog.survey.tables]
        for table in self._catalog.survey.tables:
            for column in table.columns:
                if column.role == "constant":
                    self._background |= {word.key for word in self.words(column.name)}
                    self._constants += [value for value in column.examples if isinstance(value, str)]
                elif column.domain != f"{table.name}.{column.name}" and column.distinct < table.rows:
                    named.append(("role", column.name))
                elif column.role in ("measure", "year", "date"):
                    name = without_unit(column.name, (each.name for each in table.columns))
                    named.append(("measure", name))
                    self.units |= {word.key for word in self.words(column.name)}
                    own = {word.key for word in self.words(table.name)}
                    self.measures[table.name] += [word for word in self.words(name) if word.key not in own]
                else:
                    named.append(("column", column.name))
        for kind, name in named:
            for word in self.words(name):
                self.kinds.setdefault(word.key, kind)
                self._names.setdefault(word.key, word)
        if len(tables := self._catalog.survey.tables) == 1:
            nouns = (tables[0].name, self._catalog.prompts["readings.rows"])
            self.subject = {word.key for noun in nouns for word in self.words(noun)}
            self.subject -= {word.key for column in tables[0].columns for word in self.words(column.name)}
        self.units -= self.kinds.keys()
        self._background = (self._background - self.kinds.keys()) | self.units
        self._constants = list(dict.fromkeys(self._constants))
