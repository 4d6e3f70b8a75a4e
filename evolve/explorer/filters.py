"""Filters that need only a question's words: rules, near-duplicates and a model's classification."""

import re
from collections.abc import Iterable
from itertools import compress

import numpy as np

from evolve.explorer.errands import is_errand
from evolve.linking.words import tokens
from evolve.models.tasks import Call, Task, complete
from evolve.store.records import Question
from evolve.workbench import Workbench

_WORDS = range(3, 61)
_NEAR_DUPLICATE = 0.93


def broken_rule(bench: Workbench, question: Question) -> str:
    prompts, text = bench.prompts, question.text
    values = [str(value) for value in question.arguments.values()]
    bare = re.sub(
        "|".join(map(re.escape, sorted(values, key=len, reverse=True))) or "$^", " ", text, flags=re.I
    )
    words = [token for token, _, _ in tokens(text)]
    if len(words) not in _WORDS:
        return "it is too short" if len(words) < _WORDS.start else "it is too long"
    asks = text.endswith(("?", "？")) or text.casefold().startswith(tuple(prompts["words.openers"].split()))
    if not (asks or is_errand(question)):
        return "it is not a question"
    if len(re.findall(r"[?？]", bare)) > 1:
        return "it is several questions"
    own = " ".join(bench.columns).casefold() + question.reading.casefold()
    for phrase in (*prompts["words.refusals"], *prompts["words.leaks"]):
        if re.search(rf"(?<![a-z]){re.escape(phrase)}(?![a-z])", bare.casefold()) and phrase not in own:
            return f'it says "{phrase}"'
    if not bench.is_text and (name := re.search(r"\w+_\w+|\b[A-Z]?[a-z]+[A-Z]\w*|[{}=*`]", bare)):
        return f"it shows a name or code: {name[0]}"
    if not re.search(prompts["words.script"], bare):
        return "it is in another language"
    return ""


class Clusters:
    """Leader clustering: a question joins the first that is near it in meaning and has the same answer."""

    def __init__(self, bench: Workbench, leaders: Iterable[Question]) -> None:
        self._bench = bench
        self._leaders: list[Question] = []
        self._vectors: list[np.typing.NDArray[np.float32]] = []
        self.add(*leaders)

    def add(self, *leaders: Question) -> None:
        if leaders:
            self._leaders += leaders
            self._vectors += list(self._bench.embed([leader.text for leader in leaders]))

    def leader_of(self, question: Question) -> Question | None:
        if not self._leaders:
            return None
        nearness = np.stack(self._vectors) @ self._bench.embed([question.text])[0]
        for leader in compress(self._leaders, nearness >= _NEAR_DUPLICATE):
            answer = leader.witness or leader.rows
            if not (question.witness and answer) or self._bench.agree(question.witness, answer):
                return leader
            if leader.text.casefold() == question.text.casefold():
                return leader
        return None


def classified_fault(bench: Workbench, question: Question, voter: int) -> Task[str]:
    """Whether the model finds it clear, answerable and useful."""
    if is_errand(question) or not (fault := (yield from _classified(bench, question.text, voter))):
        return ""
    # In a language that it hardly reads, a model says no to everything.
    return "" if (yield from _classified(bench, bench.prompts["explorer.classify.sound"], voter)) else fault


def _classified(bench: Workbench, text: str, voter: int) -> Task[str]:
    good, bad, faults = (bench.prompts[f"explorer.classify.{part}"] for part in ("good", "bad", "faults"))
    messages = bench.prompts.messages("explorer.classify", question=text)
    pattern = "|".join([good, *(bad + fault for fault in faults)])
    reply = yield from complete(Call("judge", messages, pattern=pattern, voter=voter))
    said = reply.text.rpartition("</think>")[2].casefold().lstrip(' \n*"“')
    fault = None if said.startswith(good) else re.search("|".join(faults), said)
    return f"the model finds it {faults[fault[0]]}" if fault else ""
