"""Back-translation (Li et al., Humpback): from a finding to the ways in which a person would ask for it."""

import re

from evolve.explorer.errands import is_errand
from evolve.models.tasks import Call, Task, complete
from evolve.store.records import Question, key_of
from evolve.tools.showing import essence
from evolve.workbench import Workbench

_FIRST = "1. "


def wordings(bench: Workbench, draft: Question, number: int) -> Task[list[Question]]:
    """`number` picks the angle, the model and the sample."""
    prompts = bench.catalog.prompts
    angles = prompts["explorer.angles"]
    angle = angles[number % len(angles)]
    texts = [draft.text] if draft.text else []
    if draft.witness is not None:
        if is_errand(draft):
            excerpt = draft.arguments["excerpt"]
            messages = prompts.messages("explorer.word_errand", reading=draft.reading, excerpt=excerpt)
        elif draft.query is not None:
            messages = prompts.messages("explorer.word", angle=angle, reading=draft.reading)
        elif draft.probe:
            code = essence(bench.catalog, draft.probe.code, draft.probe.name, draft.arguments)
            messages = prompts.messages("explorer.word_code", angle=angle, code=code)
        else:
            # With the answer hidden, the model can neither give it away nor ask for something else.
            blank = prompts[f"explorer.word_text.blanks.{draft.arguments['kind']}"]
            sentence = draft.reading.replace(str(draft.witness[0][0]), blank)
            title = draft.arguments["title"]
            messages = prompts.messages("explorer.word_text", angle=angle, title=title, sentence=sentence)
        stop = ("\n4" if draft.query is not None else "\n3", "\n\n")
        reply = yield from complete(Call("word", messages, _FIRST, stop=stop, sample=number, voter=number))
        lines = reply.text.rpartition("</think>")[2].strip().split("\n")
        whole = lines if reply.finish == "stop" else lines[:-1]
        numbered = [match[1] for line in whole if (match := re.match(r"\s*(?:\d[.)、]|[-*])\s*(.*\S)", line))]
        # What the model meant comes last: its code may do something else.
        texts = [*(numbered or whole)[:4], *texts]
    return [
        draft.model_copy(
            update={"id": key_of(draft.finding, draft.parent, text), "text": text, "angle": angle}
        )
        for text in dict.fromkeys(_tidy(text) for text in texts or [""])
    ]


def _tidy(text: str) -> str:
    text = " ".join(text.split()).strip("*")
    return text[1:-1] if re.fullmatch(r'"[^"]*"', text) else text
