"""Schema linking: which of a source's names and values each word of a question may stand for."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from evolve import clock
from evolve.language.words import Term
from evolve.linking.names import NameIndex
from evolve.linking.values import Mention, ValueIndex
from toolstore import Tool
from toolstore.embedding import Vectors

RELATED = 0.4
"""Two words that are less alike than this are not linked."""

_ALIAS = 0.8
# Things of one kind are near too: neighbouring countries reach 0.8.
_SAME_AS_CONSTANT = 0.82
_MOST_MENTIONS = 24
_QUESTIONS_REMEMBERED = 512
_PAIRS_REMEMBERED = 200_000


@dataclass(frozen=True)
class Linked:
    """A question, with the values that it may mention."""

    text: str
    mentions: list[Mention]


class Likeness(NamedTuple):
    """How surely one word stands for another, from 0 to 1, and whether only their meanings say so."""

    amount: float
    by_meaning: bool = False


class Linker:
    """Links words to one source. The matcher, the composer and the round trip all ask it."""

    def __init__(
        self, names: NameIndex, values: ValueIndex, embed: Callable[[Sequence[str]], Vectors]
    ) -> None:
        self.names, self._values, self._embed = names, values, embed
        self._vectors: dict[str, Vectors] = {}
        self._aliases: Counter[tuple[str, str]] = Counter()
        self._learnt: set[str] = set()
        self._linked = lru_cache(_QUESTIONS_REMEMBERED)(self._link)
        self._likeness = lru_cache(_PAIRS_REMEMBERED)(self._compare)
        self._nearest: dict[str, float] = {}

    def link(self, question: str) -> Linked:
        return self._linked(question, clock.today())

    def _link(self, question: str, _: date) -> Linked:
        """What is remembered holds only for the day."""
        return Linked(question, self._values.mentions(question, self.names.stems)[:_MOST_MENTIONS])

    def terms(self, question: Linked) -> list[Term]:
        edges = {edge for mention in question.mentions for edge in (mention.start, mention.end)}
        return self.names.terms(question.text, edges)

    def likeness(self, word: Term, other: Term, taken: bool = False) -> Likeness:
        """How surely a question's word stands for `other`: by spelling if that decides it, else by meaning.

        A word that is `taken`, as a cue or a value is, links only by its spelling.
        """
        return self._likeness(word.text, other.text, taken)

    def _compare(self, text: str, other_text: str, taken: bool) -> Likeness:
        names, lexicon = self.names, self.names.lexicon
        word, other = names.word(text), names.word(other_text)
        if (spelt := names.by_spelling(word, other, taken)) is not None:
            return Likeness(spelt)
        # "Heaviest" is compared as "weight". If the source has that name, the word stands for no other.
        meant = names.word(lexicon.dimensions.get(text, text))
        rivals = len({meant.text, other_text} & lexicon.rival_dimensions) == 2
        spelt = 0.0 if rivals else names.by_spelling(meant, other)
        amount = self.cosine(meant.text, other_text) if spelt is None else spelt
        return Likeness(max(amount, _ALIAS) if self._aliases[word.key, other.key] >= 2 else amount, True)

    def closest(self, word: Term, others: Iterable[Term]) -> float:
        return max((self.likeness(word, other).amount for other in others), default=0.0)

    def nearest(self, word: Term) -> float:
        """How close the word is to any of the source's names."""
        if word.text not in self._nearest:
            self._nearest[word.text] = self.closest(word, self.names.vocabulary)
        return self._nearest[word.text]

    def learn(self, tool: Tool) -> None:
        """Take as an alias any word that paraphrases keep putting in the place of a column's name."""
        names = self.names
        plain = {term.key for term in names.terms(tool.description) if term.kind == "word"}
        for phrasing in tool.phrasings:
            if phrasing in self._learnt or phrasing == tool.description:
                continue
            self._learnt.add(phrasing)
            said = {term.key for term in names.terms(phrasing) if term.kind == "word"}
            lost = [stem for stem in plain - said if names.kinds.get(stem, "noun") != "noun"]
            new = said - plain - names.stems
            if len(lost) == 1 and 0 < len(new) <= 2:
                self._aliases.update((stem, lost[0]) for stem in new)
                self._likeness.cache_clear()
                self._nearest.clear()

    def without_background(self, question: Linked) -> list[Term]:
        """The question's terms, less what holds of every row: "in Norway", where all the data is Norway's."""
        names, terms = self.names, self.terms(question)
        dropped = {term for term in terms if term.key in names.background}
        spans = self._pairs(terms) + [(t, t) for t in terms if t.key not in names.kinds]
        for first, last in spans if names.constants else []:
            said = first.text if first is last else question.text[first.start : last.end]
            whole, *parts = (
                max(self.cosine(text, constant) for constant in names.constants)
                for text in (said, first.text, last.text)
            )
            if whole >= _SAME_AS_CONSTANT and (first is last or whole > max(parts) + 0.1):
                dropped |= {first, last}
        exact = [mention for mention in question.mentions if not mention.doubt]
        return [term for term in terms if term not in dropped or term.is_in(exact)]

    def _pairs(self, terms: list[Term]) -> list[tuple[Term, Term]]:
        """Neighbouring words that may spell a constant together."""
        adjacent = [(a, b) for a, b in pairwise(terms) if b.start - a.end == 1 and a.kind == b.kind == "word"]
        return [(a, b) for a, b in adjacent if self.names.constants and a.key not in self.names.kinds]

    def to_embed(self, question: Linked) -> list[str]:
        """The texts whose vectors linking this question needs, so that they can be embedded in one batch."""
        names, terms = self.names, self.terms(question)
        pairs = [question.text[a.start : b.end] for a, b in self._pairs(terms)]
        words = [term.text for term in (*terms, *names.vocabulary) if term.kind != "slot"]
        return [*words, *pairs, *names.constants, *names.lexicon.dimensions.values()]

    def vectors(self, texts: Iterable[str]) -> dict[str, Vectors]:
        """All vectors so far, by their text. The texts that are new are embedded in one batch."""
        if new := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            self._vectors.update(zip(new, self._embed(new), strict=True))
        return self._vectors

    def cosine(self, text: str, other: str) -> float:
        vectors = self.vectors((text, other))
        return float(vectors[text] @ vectors[other])
