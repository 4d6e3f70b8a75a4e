"""The names of a source's tables and columns, as the words that a person would say."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Literal

from rapidfuzz import fuzz

from evolve.language.words import Lexicon, Term, spoken, without_unit
from evolve.linking.opposites import denials
from evolve.prompts import Prompts
from evolve.sources.protocol import Column, Survey, Table

NameKind = Literal["noun", "role", "measure", "column"]
"""A word names a table, a column that refers to another table, a quantity or date, or any other column."""

ABBREVIATED, MISSPELT = 0.85, 0.8
_SYNONYM = 0.75


class NameIndex:
    """Splits a source's names into words, and tells which words of a question spell them.

    It needs no embedder. `Linker` adds the links that only meaning shows.
    """

    def __init__(self, survey: Survey, lexicon: Lexicon, prompts: Prompts) -> None:
        self.lexicon = lexicon
        self._joining = prompts["words.names.joining"].split()
        self._negative = prompts["words.negative_prefixes"].split()
        self._synonyms = [prompts[f"words.names.{key}"].split() for key in ("naming", "identifiers")]
        self._in_full = dict(_written_out(survey, lexicon, prompts))
        self.words, self.content_words = cache(self._words), cache(self._content_words)
        self.stems = frozenset(word.key for name in all_names(survey) for word in self.words(name))
        """The stems of all the words of all the names."""
        self.kinds: dict[str, NameKind] = {}
        """What each content word names. A word that names several things keeps the first."""
        self.vocabulary: list[Term] = []
        """One word for each of those stems."""
        self.measures: dict[str, list[Term]] = defaultdict(list)
        """For each table, the words for its quantities."""
        for kind, name in self._named(survey):
            for word in self.content_words(name):
                if word.key not in self.kinds:
                    self.kinds[word.key] = kind
                    self.vocabulary.append(word)
        columns = [(table, column) for table in survey.tables for column in table.columns]
        constants = [column for _, column in columns if column.role == "constant"]
        self.constants = list(dict.fromkeys(v for c in constants for v in c.examples if isinstance(v, str)))
        """The values that hold of every row of a table."""
        self.units = self.stems_of(c.name for t, c in columns if _kind(t, c) == "measure") - self.kinds.keys()
        self.background = self.units | (self.stems_of(c.name for c in constants) - self.kinds.keys())
        """The stems of units and of constant columns, which tell no row from another."""
        self.things = self.stems_of(
            t.name for t, c in columns if c.role == "label" and c.domain == f"{t.name}.{c.name}"
        )
        """The nouns for things that have names of their own."""
        only = [survey.tables[0].name, prompts["readings.rows"]] if len(survey.tables) == 1 else []
        self.subject = self.stems_of(only) - self.stems_of(column.name for _, column in columns)
        """The nouns for a source's only table, which go without saying."""

    def terms(self, text: str, breaks: Iterable[int] = ()) -> list[Term]:
        """The terms of a text, with this source's short and run-together words written out."""
        found = []
        for term in self.lexicon.terms(text, breaks):
            if term.kind == "word" and (in_full := self._in_full.get(term.key)):
                found += [replace(t, start=term.start, end=term.end) for t in self.lexicon.terms(in_full)]
            else:
                found.append(term)
        return found

    def word(self, text: str) -> Term:
        return Term("word", text, self.lexicon.stem(text), 0, 0)

    def stems_of(self, names: Iterable[str]) -> set[str]:
        return {word.key for name in names for word in self.content_words(name)}

    def by_spelling(self, word: Term, other: Term, taken: bool = False) -> float | None:
        """How surely the word stands for a word of a name, from 0 to 1. None leaves it to their meanings.

        A word that is `taken` already means something, so only a short abbreviation can stand for it.
        """
        if word.key == other.key:
            return 1.0
        if word.text in denials(other.text, self._negative) or other.text in denials(
            word.text, self._negative
        ):
            return 0.0
        if len(other.text) == 1 and other.text.isascii():
            return ABBREVIATED * (word.text[0] == other.text)
        if word.text[0].isdigit():
            return 0.0 if taken else None
        if word.key not in self.stems and any(
            word.text in each and other.text == each[0] for each in self._synonyms
        ):
            return _SYNONYM
        if taken or (word.key in self.kinds and other.key in self.kinds):
            return ABBREVIATED * (len(other.text) <= 4 and is_short_for(other, word))
        starts_other = len(word.key) > 3 and other.text.startswith(word.key)
        if (
            starts_other
            or is_short_for(other, word)
            or (len(other.key) > 4 and word.text.startswith(other.key))
        ):
            return ABBREVIATED
        return MISSPELT if fuzz.ratio(word.text, other.text) >= 100 * MISSPELT else None

    def _words(self, name: str) -> tuple[Term, ...]:
        """`ShelfQty_of_tbl` as "shelf quantity"."""
        pieces = " ".join(self._in_full.get(self.lexicon.stem(w), w) for w in spoken(name).split()).split()
        return tuple(map(self.word, [piece for piece in pieces if piece not in self._joining] or pieces))

    def _content_words(self, name: str) -> list[Term]:
        """The words of a name that are neither stop words nor cues."""
        return [term for term in self.terms(spoken(name)) if term.kind == "word"]

    def _named(self, survey: Survey) -> Iterator[tuple[NameKind, str]]:
        yield from (("noun", name) for table in survey.tables for name in names_of(table))
        for table in survey.tables:
            for column in table.columns:
                if (kind := _kind(table, column)) == "measure":
                    name = without_unit(column.name, (each.name for each in table.columns))
                    nouns = self.stems_of([table.name])
                    self.measures[table.name] += [w for w in self.content_words(name) if w.key not in nouns]
                    yield kind, name
                elif kind:
                    yield kind, column.name
                if kind:
                    yield from ((kind, name) for name in names_of(column)[1:])
                if kind == "measure" and column.label:
                    self.measures[table.name] += self.content_words(column.label)


def names_of(named: Table | Column) -> list[str]:
    """Its own name, and then those that notes give it."""
    return list(dict.fromkeys(filter(None, [named.name, named.label, *named.synonyms])))


def all_names(survey: Survey) -> list[str]:
    return [name for table in survey.tables for name in chain(names_of(table), *map(names_of, table.columns))]


def _kind(table: Table, column: Column) -> NameKind | None:
    if column.role == "constant":
        return None
    if column.domain != f"{table.name}.{column.name}" and column.distinct < table.rows:
        return "role"
    return "measure" if column.role in ("measure", "year", "date") else "column"


def _written_out(survey: Survey, lexicon: Lexicon, prompts: Prompts) -> Iterator[tuple[str, str]]:
    """The stem of each word of a name that is short or run together, and that word in full."""
    abbreviations: dict[str, str] = dict(prompts["words.names.abbreviations"])
    endings = prompts["words.names.endings"].split()
    nouns = {lexicon.stem(word) for table in survey.tables for word in spoken(table.name).split()}
    for word in (word for name in all_names(survey) for word in spoken(name).split()):
        if word in abbreviations:
            yield lexicon.stem(word), abbreviations[word]
        elif lexicon.stem(word) not in nouns:
            for ending in endings:
                start = word.removesuffix(ending)
                # Many words end in "id", so that ending counts only after the start of a table's name.
                if start not in ("", word) and (len(ending) > 2 or any(n.startswith(start) for n in nouns)):
                    yield lexicon.stem(word), f"{abbreviations.get(start, start)} {ending}"


def is_short_for(term: Term, whole: Term) -> bool:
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
