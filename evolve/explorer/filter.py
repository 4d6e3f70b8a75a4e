"""Passes a draft's wordings through the filters: rules, the round trip and duplicates."""

import re

from evolve.catalog import Catalog
from evolve.explorer.draft import Draft
from evolve.explorer.duplicates import Clusters
from evolve.explorer.round_trip import RoundTrip
from evolve.language.words import tokens
from evolve.models.tasks import Task
from evolve.store.records import Question

_WORDS = range(3, 61)
_WITNESS_ROWS_OF_OTHERS = 5


class Filters:
    """Chooses the one wording of a finding that the solver gets, and says why each other falls."""

    def __init__(self, catalog: Catalog, round_trip: RoundTrip, clusters: Clusters) -> None:
        self._catalog = catalog
        self._round_trip = round_trip
        self._clusters = clusters

    def filter(self, draft: Draft, wordings: list[Question], capable: bool) -> Task[Question | None]:
        """Sets each wording's status. Of a capable model's own question, only the solver is the judge."""
        if draft.paraphrases is not None:
            passed = wordings
        else:
            passed = yield from self._faithful(draft, wordings)
            if (capable or draft.origin == "model") and (trial := self._trial(draft, wordings, passed)):
                trial.status, trial.stage, trial.reason = "open", None, ""
                trial.wording.needs_solving, passed = True, [trial]
        chosen = None
        for question in passed:
            if chosen:
                question.status = "wording"
            elif self._clusters.admits(question):
                chosen = question
                question.wording.needs_solving |= self._round_trip.drift(question) > 0
            elif draft.paraphrases is not None:
                del wordings[1:]  # Its paraphrases are the same duplicate.
                break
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

    def _trial(self, draft: Draft, worded: list[Question], passed: list[Question]) -> Question | None:
        """Where no wording has passed, one that keeps its values is left to the solver to confirm."""
        if passed or draft.excerpt:
            return None
        return next((q for q in worded if q.stage != "rules" and self._round_trip.keeps_values(q)), None)


def broken_rule(catalog: Catalog, draft: Draft, text: str) -> str:
    """What is wrong with a wording, as far as its words alone show."""
    prompts, excerpt = catalog.prompts, draft.excerpt
    values = [*map(str, draft.arguments.values()), *([excerpt.title] if excerpt else [])]
    bare = re.sub(
        "|".join(map(re.escape, sorted(values, key=len, reverse=True))) or "$^", " ", text, flags=re.I
    )
    if (words := len(tokens(text))) not in _WORDS:
        return "it is too short" if words < _WORDS.start else "it is too long"
    openers = prompts["words.openers"].split()
    clauses = re.split(r"[,，]\s*", text.casefold(), maxsplit=1)
    asks = text.endswith(("?", "？")) or any(clause.startswith(tuple(openers)) for clause in clauses)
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
