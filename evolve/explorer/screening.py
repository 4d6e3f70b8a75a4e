"""Words a draft, and passes the wordings through the filters."""

from evolve.explorer.filters import Clusters, broken_rule, classified_fault
from evolve.explorer.round_trip import RoundTrip
from evolve.explorer.wording import wordings
from evolve.models.tasks import Task
from evolve.store.records import Question
from evolve.workbench import Workbench


def screened(
    bench: Workbench, round_trip: RoundTrip, clusters: Clusters, draft: Question, number: int, guided: bool
) -> Task[list[Question]]:
    """Every wording, whatever became of it. At most one is left `open`, for the solver."""
    if draft.status == "rejected":
        return [draft]
    questions = yield from wordings(bench, draft, number)
    for question in questions:
        if fault := broken_rule(bench, question):
            question.reject("rules", fault)
    sound = [question for question in questions if question.status == "open"]
    yield from round_trip.prepare(sound)
    for question in sound:
        if fault := round_trip.fault(question):
            question.reject("round_trip", fault)
    drifts = {question.id: round_trip.drift(question) for question in questions if question.status == "open"}
    # The solver gets the safest that passes, unless it only repeats the literal reading.
    passed = sorted(
        (q for q in questions if q.status == "open"),
        key=lambda q: (q.text.casefold() == q.reading.casefold(), drifts[q.id]),
    )
    if not guided and (trial := _left_to_the_solver(round_trip, draft, questions, passed)):
        trial.status, trial.stage, trial.reason, trial.needs_solving = "open", None, "", True
        passed = [trial, *(question for question in passed if question is not trial)]
    chosen = None
    for question in passed:
        if chosen:
            question.status = "wording"
        elif fault := (yield from classified_fault(bench, question, number)):
            question.reject("classification", fault)
        elif clusters.admits(question):
            chosen = question
            question.needs_solving |= drifts.get(question.id, 0) > 0
    for question in questions:
        if question.status != "rejected":
            question.held_out = round_trip.held_out(question)
        if question is not chosen:
            question.witness = None if question.witness is None else question.witness[:5]
    return questions


def _left_to_the_solver(
    round_trip: RoundTrip, draft: Question, worded: list[Question], passed: list[Question]
) -> Question | None:
    """A strong model says things in words that the round trip does not know. Solving them is the test."""
    usable = [q for q in worded if q.stage != "rules" and round_trip.keeps_values(q)]
    meant = [question for question in usable if question.text == draft.text]
    return next(iter(meant or ([] if passed else usable)), None)
