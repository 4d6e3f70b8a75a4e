"""Built-in probes of text: a sentence, and a span of it that could be asked for."""

import random
import re
from dataclasses import dataclass

from evolve.linking.spans import KINDS, Kind, spans
from evolve.sources.text.prose import count_words, sentences
from evolve.workbench import Workbench

_MOST_PASSAGES = 600
_WORDS = range(6, 41)


@dataclass(frozen=True)
class Cloze:
    title: str
    document: str
    passage: int
    sentence: str
    span: str
    kind: Kind


def clozes(bench: Workbench) -> list[Cloze]:
    chance = random.Random(0)
    places = [
        (document, number + 1)
        for document in bench.catalog.survey.documents
        for number in range(document.passages)
    ]
    found = []
    for document, passage in chance.sample(places, min(len(places), _MOST_PASSAGES)):
        for sentence in sentences(bench.catalog.source.answer("read", [document.name, passage], {}).value):
            askable = [
                (span, kind)
                for kind in KINDS
                for span in spans(sentence, kind)
                if sentence.count(span) == 1
                and span.casefold() not in document.title.casefold()
                and re.search(
                    bench.catalog.prompts[f"words.askable.{kind}"].replace("@", re.escape(span)), sentence
                )
            ]
            # What "he" or "this" means is in another sentence.
            leans = re.match(bench.catalog.prompts["words.leaning"], sentence)
            if askable and not leans and count_words(sentence) in _WORDS:
                found.append(Cloze(document.title, document.name, passage, sentence, *chance.choice(askable)))
    return found
