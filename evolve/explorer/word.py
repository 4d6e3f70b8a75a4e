"""Back-translation (Li et al., Humpback): from a finding to the ways in which a person would ask for it."""

import re

from evolve.catalog import Catalog
from evolve.explorer.draft import Draft
from evolve.models.protocol import Message
from evolve.models.tasks import Call, Task, complete
from evolve.store.records import Question, Wording, key_of
from evolve.tools.showing import essence

_FIRST = "1. "


def word(catalog: Catalog, draft: Draft, number: int) -> Task[list[Question]]:
    """One question for each wording. `number` picks the angle, the model and the sample."""
    angles, finding = catalog.prompts["explorer.angles"], draft.finding
    angle, texts = angles[number % len(angles)], list[str]()
    if draft.paraphrases is not None:
        angle, texts = "", [draft.intent, *draft.paraphrases]
    else:
        stop = ("\n4" if finding.exact else "\n3", "\n\n")
        call = Call("word", _prompt(catalog, draft, angle), _FIRST, stop=stop, sample=number, voter=number)
        reply = yield from complete(call)
        lines = reply.text.strip().split("\n")
        whole = lines if reply.finish == "stop" else lines[:-1]
        numbered = [match[1] for line in whole if (match := re.match(r"\s*(?:\d[.)、]|[-*])\s*(.*\S)", line))]
        texts = [re.sub(catalog.prompts["words.padding"], "", text) for text in (numbered or whole)[:4]]
    # What a small model meant comes last, as its code may do something else.
    texts += filter(None, [draft.intent])
    questions = [
        draft.question(key_of(finding.key, draft.parent, text), catalog.name, text)
        for text in dict.fromkeys(map(_tidy, texts or [""]))
    ]
    for question in questions:
        question.wording = Wording(angle=angle)
    return questions


def _prompt(catalog: Catalog, draft: Draft, angle: str) -> tuple[Message, ...]:
    prompts, probe = catalog.prompts, draft.finding.probe
    if draft.excerpt:
        return draft.excerpt.prompt(prompts, angle)
    if draft.finding.exact or probe is None:
        return prompts.messages("explorer.word", angle=angle, statement=draft.finding.statement)
    code = essence(catalog, probe.code, probe.name, draft.arguments)
    return prompts.messages("explorer.word_code", angle=angle, code=code)


def _tidy(text: str) -> str:
    text = " ".join(text.split()).strip("*")
    return text[1:-1] if re.fullmatch(r'"[^"]*"', text) else text
