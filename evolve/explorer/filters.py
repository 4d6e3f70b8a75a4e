"""Filters that need only a question's words: rules, near-duplicates and a model's classification."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from evolve.explorer.errands import is_errand
from evolve.explorer.history import LEADING, Past
from evolve.linking.words import tokens
from evolve.models.tasks import Call, Task, complete
from evolve.store.records import Question
from evolve.workbench import Workbench

_WORDS = range(3, 61)
_NEAR_DUPLICATE = 0.93
_EMBEDDED_TOGETHER = 4_096


def broken_rule(bench: Workbench, question: Question) -> str:
    prompts, text = bench.catalog.prompts, question.text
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
    own = " ".join(bench.catalog.columns).casefold() + question.reading.casefold()
    for phrase in (*prompts["words.refusals"], *prompts["words.leaks"]):
        if re.search(rf"(?<![a-z]){re.escape(phrase)}(?![a-z])", bare.casefold()) and phrase not in own:
            return f'it says "{phrase}"'
    if not bench.catalog.is_text and (name := re.search(r"\w+_\w+|\b[A-Z]?[a-z]+[A-Z]\w*|[{}=*`]", bare)):
        return f"it shows a name or code: {name[0]}"
    if not re.search(prompts["words.script"], bare):
        return "it is in another language"
    return ""


class Clusters:
    """Leader clustering: a question joins the first that is near it in meaning and has the same answer."""

    def __init__(self, bench: Workbench, committed: "Clusters | None" = None) -> None:
        """Those of one wave lie on top of those that are committed."""
        self._bench = bench
        self._committed = committed
        self._leaders: list[Past] = []
        self._places: dict[str, int] = {}
        self._index: Any = None

    def follow(self, changed: Iterable[Past]) -> None:
        """Take in what was committed. A leader that the vote has since rejected leads no more."""
        new = []
        for past in changed:
            if past.id in self._places:
                self._leaders[self._places[past.id]] = past
            elif past.status in LEADING:
                new.append(past)
        self._add(*new)

    def _add(self, *leaders: Past) -> None:
        import faiss

        for start in range(0, len(leaders), _EMBEDDED_TOGETHER):
            vectors = self._bench.catalog.embed(
                [each.text for each in leaders[start : start + _EMBEDDED_TOGETHER]]
            )
            self._index = self._index or faiss.IndexFlatIP(vectors.shape[1])
            self._index.add(vectors)
        self._places |= {leader.id: place for place, leader in enumerate(leaders, len(self._leaders))}
        self._leaders += leaders

    def admits(self, question: Question) -> bool:
        """It becomes a leader, or is rejected as a duplicate."""
        if leader := self._leader_of(question):
            question.attempted = question.solved = False
            question.reject("duplicate", f"it is nearly {leader.id}: {leader.text}")
        else:
            self._add(replace(Past.of(question), answer=question.witness or question.rows))
        return leader is None

    def _leader_of(self, question: Question) -> Past | None:
        if self._committed and (earlier := self._committed._leader_of(question)):
            return earlier
        if not self._leaders:
            return None
        *_, places = self._index.range_search(self._bench.catalog.embed([question.text]), _NEAR_DUPLICATE)
        for leader in (self._leaders[place] for place in sorted(map(int, places))):
            if leader.status not in LEADING:
                continue
            answer = leader.answer
            if answer is None and (whole := self._bench.store.get(Question, leader.id)):
                answer = whole.witness or whole.rows
            if not (question.witness and answer) or self._bench.catalog.agree(question.witness, answer):
                return leader
            if leader.text.casefold() == question.text.casefold():
                return leader
        return None


def classified_fault(bench: Workbench, question: Question, voter: int) -> Task[str]:
    """Whether the model finds it clear, answerable and useful."""
    if is_errand(question) or not (fault := (yield from _classified(bench, question.text, voter))):
        return ""
    # In a language that it hardly reads, a model says no to everything.
    return (
        ""
        if (yield from _classified(bench, bench.catalog.prompts["explorer.classify.sound"], voter))
        else fault
    )


def _classified(bench: Workbench, text: str, voter: int) -> Task[str]:
    good, bad, faults = (
        bench.catalog.prompts[f"explorer.classify.{part}"] for part in ("good", "bad", "faults")
    )
    messages = bench.catalog.prompts.messages("explorer.classify", question=text)
    pattern = "|".join([good, *(bad + fault for fault in faults)])
    reply = yield from complete(Call("judge", messages, pattern=pattern, voter=voter))
    said = reply.text.rpartition("</think>")[2].casefold().lstrip(' \n*"“')
    fault = None if said.startswith(good) else re.search("|".join(faults), said)
    return f"the model finds it {faults[fault[0]]}" if fault else ""
