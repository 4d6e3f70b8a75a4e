"""Holds a weak model to the text: it searches, picks a span that is there, and a pattern that finds it."""

import re
from itertools import product
from typing import NamedTuple

from evolve.briefing import literally, text_tool
from evolve.linking.spans import kind_asked, spans
from evolve.linking.values import locate
from evolve.linking.words import HAN
from evolve.prompts.formats import FORMATS
from evolve.prompts.steps import FINISH, Step
from evolve.toolmaking.programs import quoted
from evolve.workbench import Workbench

_GROUPS = (r"(\d{4})", r"([$€£]?\d[\d,.]*%?)", r"(\d+年?)", r"([A-Z][\w-]+(?: [A-Z][\w-]+)*)", "(.+?)")
_WORD = rf"(?:[{HAN}]|[A-Za-z]+)"
_JOINT = r"[ ,，《》]*"


class Guide(NamedTuple):
    prefill: str
    pattern: str = ""
    """Empty for the rest of the line."""


FINISHING = Guide(FORMATS["code"].write(Step(action=FINISH, arguments={"answer": ""})))


def searching(bench: Workbench) -> Guide:
    return Guide(f'```python\n{text_tool(bench, "search")}(query="', r'[^"\\\n]+"\)\n```')


def answering(bench: Workbench, question: str, sentences: list[str]) -> Guide:
    kind = kind_asked(bench.prompts, question)
    found = [span for sentence in sentences for span in spans(sentence, kind)] if kind else []
    if kind == "amount":
        words = bench.prompts["words.numbers"].split()
        found += [word for word in words if any(locate(word, sentence) for sentence in sentences)]
    new = [span for span in dict.fromkeys(found) if bench.lexicon.stems(span) and not locate(span, question)]
    return Guide(FINISHING.prefill.rstrip(), f" ({'|'.join(map(literally, new))})") if new else FINISHING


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
