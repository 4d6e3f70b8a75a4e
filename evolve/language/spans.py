"""The kinds of short answer that prose holds, and the kind that a question asks for."""

import re
from typing import Literal, get_args

from evolve.language.words import Lexicon
from evolve.prompts import Prompts

Kind = Literal["year", "amount", "name"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_CAPITALISED = r"[A-Z][\w-]+(?: (?:of )?[A-Z][\w-]+)*"
_YEAR = r"(?:1\d|20)\d\d"
PATTERNS: dict[Kind, str] = {
    "year": rf"(?<![\dA-Za-z.,$€£]){_YEAR}(?![\dA-Za-z%]|[.,]\d)年?",
    "amount": r"(?<![\dA-Za-z.,:/–^-])(?!(?<=\S\[)\d+\])[$€£]?\d++(?:[.,]\d+)*+(?:\^-?\d+)?+"
    r"(?:%| million| billion)?(?![A-Za-z:/–-])",
    "name": rf"\b{_CAPITALISED}|(?<=《).+?(?=》)",
}
NAME = re.compile(rf"(?<=\s){_CAPITALISED}")
"""Capitalised words after the start of a sentence."""
_WORD = re.compile(r"[$€£]?\w+(?:[-–'’.,/]\w+)*%?")
_BREAK = re.compile(r'[;:()\[\]"“”—]|, (?![\w-]+(?: [\w-]+)?(?:,|$| and | or ))')
_LONGEST_PHRASE = 8


def spans(sentence: str, kind: Kind) -> list[str]:
    found = re.findall(PATTERNS[kind], sentence)
    return [span for span in found if kind != "amount" or not re.fullmatch(_YEAR, span)]


def phrases(lexicon: Lexicon, sentence: str, question: str) -> list[str]:
    """The short runs of words that say something which the question does not."""
    asked, words = set(lexicon.stems(question)), list(_WORD.finditer(sentence))
    stems = [lexicon.stems(word[0]) or lexicon.cues(word[0]) for word in words]
    new = [not asked.issuperset(each) for each in stems]
    # A name may share a word with the question.
    edge = [
        is_new or bool(each and word[0][0].isupper())
        for word, each, is_new in zip(words, stems, new, strict=True)
    ]
    found = []
    for first in filter(edge.__getitem__, range(len(words))):
        for last in range(first, min(first + _LONGEST_PHRASE, len(words))):
            text, run = sentence[words[first].start() : words[last].end()], slice(first, last + 1)
            if _BREAK.search(text):
                break
            if edge[last] and 2 * sum(new[run]) >= sum(map(bool, stems[run])):
                found.append(text)
    return found


def kind_asked(prompts: Prompts, question: str) -> Kind | None:
    """None where any phrase could be the answer."""
    return next((k for k in KINDS if re.search(prompts[f"words.asks_for.{k}"], question.casefold())), None)
