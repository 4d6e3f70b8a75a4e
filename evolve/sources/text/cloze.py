"""Built-in probes of prose: a sentence, and a span of it that could be asked for."""

import random
import re
from dataclasses import dataclass
from types import SimpleNamespace

from evolve.language.spans import KINDS, Kind, kind_asked, spans
from evolve.language.words import EXTREMES, Lexicon, locate
from evolve.models.protocol import Message
from evolve.prompts import Prompts
from evolve.sources.protocol import Cell, Source
from evolve.sources.text.prose import count_words, sentences
from evolve.sources.text.starter_tools import search

_MOST_PASSAGES = 600
_WORDS = range(6, 41)
_LEAST_SHARE_FROM_THE_SENTENCE = 0.75
_DECISIVE_CUES = {*EXTREMES, "not"}


@dataclass
class Cloze:
    """A sentence with one span blanked out. The span is the answer."""

    title: str
    document: str
    passage: int
    sentence: str
    span: str
    kind: Kind

    is_request = False
    weight = 1.0

    @property
    def identity(self) -> object:
        return repr(self)

    @property
    def statement(self) -> str:
        return self.sentence

    @property
    def witness(self) -> list[list[Cell]]:
        return [[self.span]]

    def prompt(self, prompts: Prompts, angle: str) -> tuple[Message, ...]:
        """With the answer hidden, the model can neither give it away nor ask for something else."""
        blanked = self.sentence.replace(self.span, prompts[f"explorer.word_text.blanks.{self.kind}"])
        return prompts.messages("explorer.word_text", angle=angle, title=self.title, sentence=blanked)

    def fault(self, wording: str, source: Source, prompts: Prompts, lexicon: Lexicon) -> str:
        if any(locate(word, wording) for word in [self.span, *re.findall(r"[A-Z]\w{3,}", self.span)]):
            return "it gives its answer away"
        if (kind_asked(prompts, wording) or "name") != self.kind:
            return f"it does not ask for the {self.kind}"
        stems, known = lexicon.stems(wording), set(lexicon.stems(f"{self.sentence} {self.title}"))
        if sum(stem in known for stem in stems) < max(2, _LEAST_SHARE_FROM_THE_SENTENCE * len(stems)):
            return "it speaks of what the sentence does not"
        cues = set(lexicon.cues(wording))
        if (cues - set(lexicon.cues(self.sentence))) & _DECISIVE_CUES:
            return "it adds an extreme or a negation"
        # "Room 12" names a room, and "12 rooms" counts them.
        counted = lexicon.stems(self.sentence.partition(self.span)[2])[:3]
        if "count" in cues and set(counted).isdisjoint(stems):
            return "it counts what the sentence does not"
        data = SimpleNamespace(search=lambda query, limit: source.answer("search", [query, limit], {}).value)
        if not any(self.span in sentence for sentence, _, _ in search(data, wording)):
            return "it does not lead back to its sentence"
        return ""


def clozes(source: Source, prompts: Prompts) -> list[Cloze]:
    chance = random.Random(0)
    places = [
        (document, number + 1)
        for document in source.survey().documents
        for number in range(document.passages)
    ]
    found = []
    for document, passage in chance.sample(places, min(len(places), _MOST_PASSAGES)):
        for sentence in sentences(source.answer("read", [document.name, passage], {}).value):
            askable = [
                (span, kind)
                for kind in KINDS
                for span in spans(sentence, kind)
                if sentence.count(span) == 1
                and span.casefold() not in document.title.casefold()
                and re.search(prompts[f"words.askable.{kind}"].replace("@", re.escape(span)), sentence)
            ]
            # What "he" or "this" means is in another sentence.
            leans = re.match(prompts["words.leaning"], sentence)
            if askable and not leans and count_words(sentence) in _WORDS:
                found.append(Cloze(document.title, document.name, passage, sentence, *chance.choice(askable)))
    return found
