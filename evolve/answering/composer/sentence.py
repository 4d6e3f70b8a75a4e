"""A question's words, and which of them say what is asked for."""

import re
from dataclasses import dataclass

from evolve.language.words import Lexicon, Term, tokens
from evolve.prompts import Prompts


@dataclass(frozen=True)
class Word:
    """A word of a question, with what its place in the sentence says of it."""

    term: Term
    sentence: int
    empty: bool
    """It is a stop word."""
    follows_comma: bool
    heading: bool
    """Only stop words stand between it and the start of its sentence, a comma or an "and"."""
    asking: bool
    """It stands where a question says what it wants, not which rows."""
    proper: bool
    """It has a capital where only a proper name would."""
    links: bool
    """It is a form of "to be"."""

    @property
    def text(self) -> str:
        return self.term.text


class Splitter:
    """Splits a question into words, and tells what is asked for from the conditions on it."""

    def __init__(self, prompts: Prompts, lexicon: Lexicon) -> None:
        self._lexicon, self._words = lexicon, prompts["composing"]
        self._empty = {*prompts["words.empty"].split(), *self._words["empty"].split()}
        self._empty -= set(prompts["words.names.naming"].split())
        self._narrowing, self._fronting = (self._words[key].split() for key in ("narrowing", "fronting"))
        self._and = prompts["readings.and"].strip()

    def split(self, question: str) -> list[Word]:
        words: list[Word] = []
        sentence, asking, fronted, has_asked, heading = -1, True, False, False, True
        for token, start, end in tokens(question, signs=True):
            text = token.removesuffix("'s")
            gap = question[words[-1].term.end : start] if words else ". "
            comma = bool(re.search(r"[,:]", gap))
            if re.search(r"[.?!;]\W*\s", gap):
                sentence, has_asked, heading = sentence + 1, False, True
                fronted = text in self._fronting and "," in question[start:]
                asking = not fronted
            elif (fronted and (comma or re.fullmatch(self._words["asking"], text))) or any(
                re.match(self._words["asking_again"], before + question[start:].casefold())
                for before in ("", ", " * comma)
            ):
                asking, fronted, has_asked, heading = True, False, False, True
            elif has_asked and text in self._narrowing:
                asking = False
            heading |= comma or text == self._and
            term = Term("word", text, self._lexicon.stem(text), start, end)
            opens = not words or words[-1].sentence != sentence
            proper = question[start].isupper() and not (opens or question.istitle() or question.isupper())
            links = text in self._words["being"].split()
            words.append(Word(term, sentence, text in self._empty, comma, heading, asking, proper, links))
            # "Who" has said what is asked for.
            has_asked |= opens and "label" in self._words["roles"].get(text, "")
            if text not in self._empty:
                has_asked, heading = True, False
        return words
