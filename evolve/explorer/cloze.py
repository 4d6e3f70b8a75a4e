"""Built-in probes of text: a sentence, and a span of it that could be asked for."""

import random
import re
from dataclasses import dataclass

from evolve.linking.values import NAME
from evolve.sources.text.prose import count_words, sentences
from evolve.workbench import Workbench

_MOST_PASSAGES = 600
_WORDS = range(6, 60)
_AMOUNT = re.compile(
    r"(?<![\w.,:/–-])[$€£]?\d+(?:[.,]\d+)*(?:%| (?:million|billion)\b)?(?![\w:/–-])|\d+年|(?<=《).+?(?=》)"
)


@dataclass(frozen=True)
class Cloze:
    title: str
    document: str
    passage: int
    sentence: str
    span: str


def clozes(bench: Workbench) -> list[Cloze]:
    chance = random.Random(0)
    places = [
        (document, number + 1) for document in bench.survey.documents for number in range(document.passages)
    ]
    found = []
    for document, passage in chance.sample(places, min(len(places), _MOST_PASSAGES)):
        for sentence in sentences(bench.source.answer("read", [document.name, passage], {}).value):
            spans = [
                span
                for span in (*_AMOUNT.findall(sentence), *NAME.findall(sentence))
                if sentence.count(span) == 1 and span.casefold() not in document.title.casefold()
            ]
            if spans and count_words(sentence) in _WORDS:
                found.append(Cloze(document.title, document.name, passage, sentence, chance.choice(spans)))
    return found
