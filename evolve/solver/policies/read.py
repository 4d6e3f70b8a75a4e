"""The policy for a small model on prose."""

import re
from itertools import product

from evolve.catalog import Catalog
from evolve.language.spans import kind_asked, phrases, spans
from evolve.language.words import HAN, locate
from evolve.models.protocol import Message
from evolve.models.tasks import Call
from evolve.prompts import Prompts
from evolve.solver.policies.guided import ANSWER_OPENING, CODE_OPENING, SingleStepPolicy, any_of
from evolve.solver.policies.policy import Turn
from evolve.solver.retrieval import Shown
from evolve.tools.programs import quoted, starter_name

_GROUPS = (r"(\d{4})", r"([$€£]?\d[\d,.]*%?)", r"(\d+年?)", r"([A-Z][\w-]+(?: [A-Z][\w-]+)*)", "(.+?)")
_WORD = rf"(?:[{HAN}]|[A-Za-z]+)"
_JOINT = r"[ ,，《》]*"
_RANGE_OR_MEASURE = r"\d+[-–]\d+|\d\S* \S+"


class ReadPolicy(SingleStepPolicy):
    """The model searches, picks a span that is really there, and then a pattern that finds that span."""

    name = "read"

    def tools(self, queries: list[str], without: str) -> Shown:
        return []

    def next_call(self, turn: Turn) -> Call:
        messages, found = turn.messages(), turn.last if turn.last and turn.last.result.found else None
        sentences = [str(row[0]) for row in found.result.rows] if found else []
        if found is None:
            search = starter_name("search", self.catalog.name)
            prefill, pattern = f'{CODE_OPENING}{search}(query="', r'[^"\\\n]+"\)\n```'
        elif turn.move == "extract" and turn.answer:
            query, span = str(found.step.arguments["query"]), str(turn.answer.rows[0][0])
            prefill, pattern = extracting(self.catalog, query, sentences, span)
        else:
            # The model reads plain text far better than a tool's result.
            messages = turn.messages(read_prompt(self.prompts, turn.question, " ".join(reversed(sentences))))
            prefill, pattern = answering(self.catalog, turn.question, sentences)
        stop = () if pattern else ("\n",)
        return Call(turn.role, messages, prefill, pattern, stop, sample=turn.sample, voter=turn.voter)


def read_prompt(prompts: Prompts, question: str, text: str) -> tuple[Message, ...]:
    return prompts.messages("solver.read", question=question, text=text)


def answering(catalog: Catalog, question: str, sentences: list[str]) -> tuple[str, str]:
    """The prefill and the pattern for an answer. Left free, the model copies whole sentences."""
    found = dict.fromkeys(span for sentence in sentences for span in _options(catalog, question, sentence))
    return (ANSWER_OPENING.rstrip(), f" ({any_of(found)})") if found else (ANSWER_OPENING, "")


def _options(catalog: Catalog, question: str, sentence: str) -> list[str]:
    kind = kind_asked(catalog.prompts, question)
    found = spans(sentence, kind) if kind else []
    if kind == "amount":
        numbers = "|".join(catalog.prompts["words.numbers"].split())
        found += re.findall(rf"(?i)\b(?:{numbers})\b(?:-\w+)?", sentence)
    found = [span for span in found if catalog.lexicon.stems(span) and not locate(span, question)]
    if kind == "name" or not catalog.prompts["words.space"]:
        return found
    new = phrases(catalog.lexicon, sentence, question)
    return found + [each for each in new if not kind or re.fullmatch(_RANGE_OR_MEASURE, each)]


def extracting(catalog: Catalog, query: str, sentences: list[str], span: str) -> tuple[str, str]:
    """The prefill and the pattern for a tool that finds the span by a regular expression."""
    called = f"data.call({quoted(starter_name('extract', catalog.name))}, query={quoted(query)}"
    fitting = [pattern for pattern in _patterns(sentences, span) if _first_found(pattern, sentences) == span]
    choices = any_of(fitting) or r'[^"\n]+'
    return f'{CODE_OPENING}def answer(data):\n    return {called}, pattern=r"', rf'({choices})"\)\n```'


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
