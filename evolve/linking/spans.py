"""The kinds of short answer that prose holds, and the kind that a question asks for."""

import re
from typing import Literal, get_args

from evolve.prompts import Prompts

Kind = Literal["year", "amount", "name"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_CAPITALISED = r"[A-Z][\w-]+(?: (?:of )?[A-Z][\w-]+)*"
_YEAR = r"(?:1\d|20)\d\d"
PATTERNS: dict[Kind, str] = {
    "year": rf"(?<![\dA-Za-z.,$€£]){_YEAR}(?![\dA-Za-z%]|[.,]\d)年?",
    "amount": r"(?<![\dA-Za-z.,:/–-])[$€£]?\d++(?:[.,]\d+)*+(?:%| million| billion)?(?![A-Za-z:/–-])",
    "name": rf"\b{_CAPITALISED}|(?<=《).+?(?=》)",
}
NAME = re.compile(rf"(?<=\s){_CAPITALISED}")
"""Capitalised words after the start of a sentence."""


def spans(sentence: str, kind: Kind) -> list[str]:
    found = re.findall(PATTERNS[kind], sentence)
    return [span for span in found if kind != "amount" or not re.fullmatch(_YEAR, span)]


def kind_asked(prompts: Prompts, question: str) -> Kind | None:
    """None where any phrase could be the answer."""
    return next((k for k in KINDS if re.search(prompts[f"words.asks_for.{k}"], question.casefold())), None)
