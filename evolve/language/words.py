"""Splits a question into the terms that decide which tool is meant."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, Protocol

import Stemmer

from evolve.prompts import Prompts

HAN = "\u4e00-\u9fff"
_TOKEN = re.compile(rf"\{{\w+\}}|[{HAN}]|\d+(?:[.,]\d+)*|[^\W\d_{HAN}]+(?:['’][A-Za-z]+)?")
_TOKEN_OR_SIGN = re.compile(rf"{_TOKEN.pattern}|<>|!=|<=?|(?<![-=])>=?|[≤≥≠]|(?<!\D)\+(?!\s*\d)")
_IS_HAN = re.compile(f"[{HAN}]")
_UNIT = re.compile(r"(?<=\w) ?[(（\[][^\d()（）\[\]]+[)）\]]$")
_LONGEST_PHRASE = 8
_TEXTS_REMEMBERED = 4_096
EXTREMES = ("max", "min")
COMPARISONS = ("above", "below", "from", "until")


class Span(Protocol):
    """A stretch of a text."""

    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...


@dataclass(frozen=True)
class Term:
    """A content word, a cue for an operation, or a phrasing's slot for a value."""

    kind: Literal["word", "cue", "slot"]
    text: str
    key: str
    """A word's stem, a cue's class, or a slot's parameter."""
    start: int
    end: int
    counts: bool = False
    """It is an extreme that may rank by a number of things, as "most" and "largest number of" are."""
    pointed_at: bool = False
    """A word for "which" goes with it."""

    def is_in(self, spans: Iterable[Span]) -> bool:
        return any(span.start <= self.start < span.end for span in spans)


def tokens(text: str, signs: bool = False) -> list[tuple[str, int, int]]:
    """With `signs`, those that compare are tokens too, as in "width >= 3" and "3+ shelves"."""
    return [
        (match[0] if match[0][0] == "{" else match[0].casefold().replace("’", "'"), *match.span())
        for match in (_TOKEN_OR_SIGN if signs else _TOKEN).finditer(text)
    ]


def spoken(name: str) -> str:
    """`OrderItems_ID` as `order items id`."""
    parts = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\dA-Za-z_]+", name) if name.isascii() else []
    return " ".join(parts or re.findall(r"[^\W_]+", name)).lower() or name


def without_unit(name: str, beside: Iterable[str]) -> str:
    """`Weight (kg)` as `Weight`, unless only the brackets tell it from one of the names beside it."""
    bare = _UNIT.sub("", name)
    return name if any(other != name and _UNIT.sub("", other) == bare for other in beside) else bare


class Lexicon:
    """The words of one language: it splits a text into terms, and drops the stop words."""

    def __init__(self, prompts: Prompts, names: Iterable[str] = ()) -> None:
        """`names` are the source's own words, by which text without spaces is split."""
        self.stem = lru_cache(maxsize=65_536)(Stemmer.Stemmer(prompts["words.stemmer"]).stemWord)
        self.dimensions = {
            w: name for name, words in prompts["words.dimensions"].items() for w in words.split()
        }
        self.rival_dimensions = frozenset(prompts["words.rival_dimensions"].split())
        cues = {p.strip(): cue for cue, phrases in prompts["words.cues"].items() for p in phrases.split(",")}
        self.degrees = frozenset(self.dimensions) - cues.keys()
        """Adjectives that ask for a measure and are no cue, as in "how heavy"."""
        self.ages, self.times, self.counting = (
            frozenset(prompts[f"words.{key}"].split()) for key in ("ages", "times", "counting")
        )
        self.preposition = re.compile(rf" (?:{'|'.join(prompts['words.prepositions'].split())})\b")
        self._terms = lru_cache(_TEXTS_REMEMBERED)(self._read_terms)
        self._stands_for: dict[str, str] = prompts["words.stands_for"]
        self._which = tuple(prompts["words.which"].split())
        self._empty = frozenset(prompts["words.empty"].split())
        whole = [
            *self._empty,
            *self._stands_for,
            *self.degrees,
            *(w for n in names for w in spoken(n).split()),
        ]
        self._phrases = {phrase_key(word): "" for word in whole if _IS_HAN.search(word)}
        self._phrases |= {phrase_key(phrase): cue for phrase, cue in cues.items()}

    def terms(self, text: str, breaks: Iterable[int] = ()) -> list[Term]:
        """`breaks` are places where a word is known to start or end, though no space shows it."""
        return list(self._terms(text, frozenset(breaks)))

    def _read_terms(self, text: str, breaks: frozenset[int]) -> list[Term]:
        found: list[Term] = []
        spans = tokens(text, signs=True)
        spelt = tuple(token for token, _, _ in spans)
        at, unknown_until = 0, -1
        while at < len(spans):
            sizes = range(min(_LONGEST_PHRASE, len(spans) - at), 0, -1)
            size = next((size for size in sizes if spelt[at : at + size] in self._phrases), 0)
            start, end = spans[at][1], spans[at + max(size, 1) - 1][2]
            word = text[start:end].casefold() if size else spelt[at].removesuffix("'s")
            if size and (cue := self._phrases[spelt[at : at + size]]):
                found.append(Term("cue", word, cue, start, end, word in self.counting))
            elif word[0] == "{":
                found.append(Term("slot", word, word[1:-1], start, end))
            elif not size and _IS_HAN.match(word):
                # Characters that belong to no known word make one word together.
                if unknown_until == start and start not in breaks:
                    word, start = found[-1].text + word, found.pop().start
                found.append(Term("word", word, word, start, end))
                unknown_until = end
            elif word not in self._empty:
                pointed_at = word in self._stands_for or text.endswith(self._which, 0, start)
                word = self._stands_for.get(word, word)
                found.append(Term("word", word, self.stem(word), start, end, pointed_at=pointed_at))
            at += max(size, 1)
        return _without_doubled_cues(found)

    def heads_first(self, terms: list[Term]) -> list[int]:
        """The places of the words, from the likeliest to name what is asked for."""
        places = [place for place, term in enumerate(terms) if term.kind == "word"]
        return sorted(places, key=lambda at: (not terms[at].pointed_at, -at)) if self._which else places

    def knows(self, word: str) -> bool:
        return phrase_key(word) in self._phrases

    def stems(self, text: str) -> list[str]:
        """The stems by which prose is compared. In Chinese prose, each character counts as one."""
        keys = (term.key for term in self.terms(text) if term.kind == "word")
        return [part for key in keys for part in (key if _IS_HAN.match(key) else [key])]

    def cues(self, text: str) -> list[str]:
        return sorted(term.key for term in self.terms(text) if term.kind == "cue")


def phrase_key(phrase: str) -> tuple[str, ...]:
    return tuple(token for token, _, _ in tokens(phrase.strip(), signs=True))


def _without_doubled_cues(terms: list[Term]) -> list[Term]:
    """ "The largest number of" only ranks, and "how many in total" only counts."""
    counts = any(term.kind == "cue" and term.key == "count" for term in terms)
    if any(term.kind == "cue" and term.key in ("yearly", "monthly") for term in terms):
        # These are changes in percent, whether or not that is said.
        terms = [term for term in terms if not (term.kind == "cue" and term.key in ("change", "share"))]
    kept: list[Term] = []
    for index, term in enumerate(terms):
        if term.kind == "cue":
            after = kept[-1].key if kept and kept[-1].kind == "cue" else ""
            following = terms[index + 1].key if index + 1 < len(terms) else "count"
            if term.key == "count" and after in (*EXTREMES, "avg", "count"):
                kept[-1] = replace(kept[-1], counts=after in EXTREMES)
                continue
            if term.key == "sum" and counts and following == "count":
                continue
        kept.append(term)
    return kept


def locate(value: object, text: str) -> tuple[int, int] | None:
    """Where the text spells out a value."""
    edge = rf"[^\W{HAN}]"
    match = re.search(rf"(?<!{edge})(?<!\d\.){re.escape(str(value))}(?!{edge}|\.\d)", text, re.IGNORECASE)
    return match.span() if match else None
