"""Holds a weak model to the text: it searches, picks a span that is there, and a pattern that finds it."""

import re
from itertools import product
from typing import NamedTuple

from evolve.briefing import literally, text_tool
from evolve.linking.spans import kind_asked, phrases, spans
from evolve.linking.values import locate
from evolve.linking.words import HAN
from evolve.models.protocol import Message
from evolve.prompts.formats import FORMATS
from evolve.prompts.steps import FINISH, Step
from evolve.tools.programs import quoted
from evolve.workbench import Workbench

_GROUPS = (r"(\d{4})", r"([$€£]?\d[\d,.]*%?)", r"(\d+年?)", r"([A-Z][\w-]+(?: [A-Z][\w-]+)*)", "(.+?)")
_WORD = rf"(?:[{HAN}]|[A-Za-z]+)"
_JOINT = r"[ ,，《》]*"
_RANGE_OR_MEASURE = r"\d+[-–]\d+|\d\S* \S+"


class Guide(NamedTuple):
    prefill: str
    pattern: str = ""
    """Empty for the rest of the line."""
    messages: tuple[Message, ...] = ()
    """The prompt, in place of the conversation so far."""


FINISHING = Guide(FORMATS["code"].write(Step(action=FINISH, arguments={"answer": ""})))


def searching(bench: Workbench) -> Guide:
    return Guide(f'```python\n{text_tool(bench, "search")}(query="', r'[^"\\\n]+"\)\n```')


def answering(bench: Workbench, question: str, sentences: list[str]) -> Guide:
    """The model reads plain text far better than a tool's result. Left free, it copies whole sentences."""
    turns = reading(bench, question, " ".join(reversed(sentences)))
    found = dict.fromkeys(span for sentence in sentences for span in _options(bench, question, sentence))
    if not found:
        return Guide(FINISHING.prefill, messages=turns)
    return Guide(FINISHING.prefill.rstrip(), f" ({'|'.join(map(literally, found))})", turns)


def reading(bench: Workbench, question: str, text: str) -> tuple[Message, ...]:
    return bench.catalog.prompts.messages("solver.read", question=question, text=text)


def _options(bench: Workbench, question: str, sentence: str) -> list[str]:
    kind = kind_asked(bench.catalog.prompts, question)
    found = spans(sentence, kind) if kind else []
    if kind == "amount":
        numbers = "|".join(bench.catalog.prompts["words.numbers"].split())
        found += re.findall(rf"(?i)\b(?:{numbers})\b(?:-\w+)?", sentence)
    found = [span for span in found if bench.catalog.lexicon.stems(span) and not locate(span, question)]
    if kind == "name" or not bench.catalog.prompts["words.space"]:
        return found
    new = phrases(bench.catalog.lexicon, sentence, question)
    return found + [each for each in new if not kind or re.fullmatch(_RANGE_OR_MEASURE, each)]


def extracting(bench: Workbench, query: str, sentences: list[str], span: str) -> Guide:
    called = f"data.call({quoted(text_tool(bench, 'extract'))}, query={quoted(query)}"
    fitting = [pattern for pattern in _patterns(sentences, span) if _first_found(pattern, sentences) == span]
    choices = "|".join(map(literally, fitting)) or r'[^"\n]+'
    return Guide(f'```python\ndef answer(data):\n    return {called}, pattern=r"', rf'({choices})"\)\n```')


def _patterns(sentences: list[str], span: str) -> list[str]:
    """A group in the span's place, with up to three of the words on each side, and at least one."""
    before, _, after = next((each for each in sentences if span in each), span).partition(span)
    lefts = [re.search(rf"(?<![A-Za-z])(?:{_WORD}{_JOINT}){{{count}}}$", before) for count in range(4)]
    rights = [re.match(rf"(?:{_JOINT}{_WORD}){{{count}}}(?![A-Za-z])", after) for count in range(3)]
    group = next(group for group in _GROUPS if re.fullmatch(group, span, re.DOTALL))
    sides = product(*({"", *(match[0] for match in side if match)} for side in (lefts, rights)))
    return sorted(f"{left}{group}{right}" for left, right in sides if left or right)


def _first_found(pattern: str, sentences: list[str]) -> str:
    return next((match[1] for sentence in sentences if (match := re.search(pattern, sentence))), "")
