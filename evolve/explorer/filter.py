"""Passes a draft's wordings through the filters: rules, the round trip, a model's opinion, duplicates."""

import re

from evolve.catalog import Catalog
from evolve.explorer.draft import Draft
from evolve.explorer.duplicates import Clusters
from evolve.explorer.round_trip import RoundTrip
from evolve.language.words import tokens
from evolve.models.tasks import Call, Task, complete
from evolve.store.records import Question

_WORDS = range(3, 61)
_WITNESS_ROWS_OF_OTHERS = 5


class Filters:
    """Chooses the one wording of a finding that the solver gets, and says why each other falls."""

    def __init__(self, catalog: Catalog, round_trip: RoundTrip, clusters: Clusters) -> None:
        self._catalog = catalog
        self._round_trip = round_trip
        self._clusters = clusters

    def filter(
        self, draft: Draft, wordings: list[Question], voter: int, trusted: bool
    ) -> Task[Question | None]:
        """Sets each wording's status. A `trusted` model may use words that the round trip does not know."""
        passed = yield from self._faithful(draft, wordings)
        if trusted and (trial := self._left_to_the_solver(draft, wordings, passed)):
            trial.status, trial.stage, trial.reason, trial.wording.needs_solving = "open", None, "", True
            passed = [trial, *(question for question in passed if question is not trial)]
        chosen, is_request = None, bool(draft.excerpt and draft.excerpt.is_request)
        for question in passed:
            if chosen:
                question.status = "wording"
            elif not is_request and (fault := (yield from self._classified(question.text, voter))):
                question.reject("classification", fault)
            elif self._clusters.admits(question):
                chosen = question
                question.wording.needs_solving |= self._round_trip.drift(question) > 0
        for question in wordings:
            if question.status != "rejected":
                question.wording.held_out = self._round_trip.held_out(question)
            if question is not chosen and question.witness:
                question.witness = question.witness[:_WITNESS_ROWS_OF_OTHERS]
        return chosen

    def _faithful(self, draft: Draft, wordings: list[Question]) -> Task[list[Question]]:
        """Those that lead back to the finding. The safest is first, unless it only repeats the statement."""
        catalog, excerpt = self._catalog, draft.excerpt
        for question in wordings:
            if fault := broken_rule(catalog, draft, question.text):
                question.reject("rules", fault)
        sound = [question for question in wordings if question.status == "open"]
        yield from self._round_trip.prepare(sound)
        for question in sound:
            if excerpt:
                fault = excerpt.fault(question.text, catalog.source, catalog.prompts, catalog.lexicon)
            else:
                fault = self._round_trip.fault(question)
            if fault:
                question.reject("round_trip", fault)
        statement = draft.finding.statement.casefold()
        passed = (question for question in sound if question.status == "open")
        return sorted(passed, key=lambda q: (q.text.casefold() == statement, self._round_trip.drift(q)))

    def _left_to_the_solver(
        self, draft: Draft, worded: list[Question], passed: list[Question]
    ) -> Question | None:
        """What the model meant by its probe, or its first wording if none passed. Solving it is the test."""
        if draft.excerpt:
            return None
        usable = [q for q in worded if q.stage != "rules" and self._round_trip.keeps_values(q)]
        meant = [question for question in usable if question.text == draft.intent]
        return next(iter(meant or ([] if passed else usable)), None)

    def _classified(self, text: str, voter: int) -> Task[str]:
        """The fault that the model finds with a question, unless it also faults a sound one."""
        if not (fault := (yield from self._opinion(text, voter))):
            return ""
        # In a language that it hardly reads, a model says no to everything.
        return (
            ""
            if (yield from self._opinion(self._catalog.prompts["explorer.classify.sound"], voter))
            else fault
        )

    def _opinion(self, text: str, voter: int) -> Task[str]:
        prompts = self._catalog.prompts
        good, bad, faults = (prompts[f"explorer.classify.{part}"] for part in ("good", "bad", "faults"))
        messages = prompts.messages("explorer.classify", question=text)
        pattern = "|".join([good, *(bad + fault for fault in faults)])
        reply = yield from complete(Call("judge", messages, pattern=pattern, voter=voter))
        said = reply.text.casefold().lstrip(' \n*"“')
        fault = None if said.startswith(good) else re.search("|".join(faults), said)
        return f"the model finds it {faults[fault[0]]}" if fault else ""


def broken_rule(catalog: Catalog, draft: Draft, text: str) -> str:
    """What is wrong with a wording, as far as its words alone show."""
    prompts, excerpt = catalog.prompts, draft.excerpt
    values = [*map(str, draft.arguments.values()), *([excerpt.title] if excerpt else [])]
    bare = re.sub(
        "|".join(map(re.escape, sorted(values, key=len, reverse=True))) or "$^", " ", text, flags=re.I
    )
    if (words := len(tokens(text))) not in _WORDS:
        return "it is too short" if words < _WORDS.start else "it is too long"
    asks = text.endswith(("?", "？")) or text.casefold().startswith(tuple(prompts["words.openers"].split()))
    if not (asks or (excerpt and excerpt.is_request)):
        return "it is not a question"
    if len(re.findall(r"[?？]", bare)) > 1:
        return "it is several questions"
    own = " ".join(catalog.columns).casefold() + draft.finding.statement.casefold()
    for phrase in (*prompts["words.refusals"], *prompts["words.leaks"]):
        if re.search(rf"(?<![a-z]){re.escape(phrase)}(?![a-z])", bare.casefold()) and phrase not in own:
            return f'it says "{phrase}"'
    if name := catalog.kind.code_name_in(bare):
        return f"it shows a name or code: {name}"
    if not re.search(prompts["words.script"], bare):
        return "it is in another language"
    return ""
