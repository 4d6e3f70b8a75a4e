"""What a person's verdict on an answer changes, and what changing it again undoes."""

import json
from pathlib import Path
from unittest.mock import patch

import pytest

import evolve
from evolve.curation.examiner import Examiner
from evolve.store.records import Question
from tests.campaign.garden import MODEL, run

RATIO = "What is the price per unit of height of the plant Peony?"
HEIGHT = "What is the height of the plant Lupin?"


@pytest.fixture
def workspace(store):
    with evolve.open(store) as opened:
        yield opened


def stored(workspace, text, *statuses):
    return [q for q in workspace.questions.list() if q.text == text and q.status in statuses]


def ratings_of(workspace, name):
    evidence = workspace.tools.get(name).evidence
    return evidence.usable, evidence.unusable


def exported(workspace, key, **selection):
    workspace.export("out.jsonl", **selection)
    rows = map(json.loads, Path("out.jsonl").read_text().splitlines())
    return [row for row in rows if key in (None, row["question_id"])]


def test_the_least_checked_answers_come_first_and_leave_once_rated(workspace):
    kept = {question.id: question for question in workspace.questions.list("kept")}
    pending = workspace.ratings.pending(limit=100)
    assert {item.id for item in pending} == kept.keys()
    assert (kept[pending[0].id].origin, kept[pending[-1].id].origin) == ("model", "builtin")
    for item in pending[:3]:
        (call,) = item.calls
        given = workspace.tools.call(call.tool, **call.arguments)
        assert (item.rows, item.columns) == (given["rows"], given["columns"])
    workspace.ratings.rate(pending[0].id, 5)
    assert workspace.ratings.pending(limit=2) == pending[1:3]


def test_rating_again_replaces_the_rating_wherever_the_answer_is_met(workspace):
    (question,) = stored(workspace, RATIO, "kept")
    unrated, answer = workspace.tools.get(question.tool), workspace.ask(RATIO, mode="fast")
    workspace.ratings.rate(question.id, 1)
    low = workspace.tools.get(question.tool)
    assert (ratings_of(workspace, low.name), len(low.disputed)) == ((0, 1), 1)
    assert workspace.status()["funnel"]["rejected"]["review"] == 1

    for _ in range(2):
        workspace.ratings.rate_answer(answer, 4)
    high = workspace.tools.get(question.tool)
    assert [(each.id, each.score) for each in workspace.ratings.list()] == [(question.id, 4)]
    assert ratings_of(workspace, high.name) == (1, 0)
    assert low.score() < unrated.score() < high.score()
    assert stored(workspace, RATIO, "kept", "open") == [question]
    assert (set(high.phrasings), high.disputed) == (set(unrated.phrasings), [])


def test_an_unusable_answer_is_exported_only_as_a_failure(workspace):
    (question,) = stored(workspace, RATIO, "kept")
    with pytest.raises(evolve.InputError, match="rated 4 or more"):
        workspace.export("out.jsonl", min_rating=4)
    (success,) = exported(workspace, question.id)

    workspace.ratings.rate(question.id, 3)
    assert exported(workspace, question.id) == []
    failures = {row["id"]: row for row in exported(workspace, question.id, outcome="failure")}
    assert failures[success["id"]]["cause"] == "a person rated its answer 3"
    assert not any(failures[success["id"]]["taught"])
    for form in ("dpo", "kto", "retriever"):
        workspace.export("out.jsonl", format=form)
        assert f"Question: {RATIO}" not in (text := Path("out.jsonl").read_text()) and f'"{RATIO}' not in text

    workspace.ratings.rate(question.id, 4)
    assert exported(workspace, None, min_rating=4) == [success | {"rating": 4}]
    run("export", "--out", "out", "--min-rating", 6).refused("from 1 to 5")


def test_curation_retires_a_models_tool_whose_only_answer_is_unusable_until_that_changes(workspace):
    (question,) = stored(workspace, RATIO, "kept")
    builtin = next(q for q in workspace.questions.list("kept") if q.finding.query)
    workspace.ratings.rate(question.id, 2)
    workspace.ratings.rate(builtin.id, 2)  # Its program is exact, so the wording may be at fault.
    assert [(c.action, c.tool) for c in workspace.tools.curate(model="none")] == [("retired", question.tool)]
    workspace.ratings.rate(question.id, 5)
    assert [(c.action, c.tool) for c in workspace.tools.curate(model="none")] == [("restored", question.tool)]


def test_only_an_answer_that_was_sure_counts_against_its_tool(workspace):
    answers = [workspace.ask(HEIGHT.replace("Lupin", name), mode="fast") for name in ("Lupin", "Peony")]
    (name,) = {call.tool for answer in answers for call in answer.calls}
    workspace.ratings.rate_answer(answers[0].model_copy(update={"status": "unsure"}), 1)
    assert ratings_of(workspace, name) == (0, 0)
    for answer in answers:
        workspace.ratings.rate_answer(answer, 1)
    (change,) = workspace.tools.curate(dry_run=True)
    assert (change.tool, change.reason) == (name, "wrong: people found 2 of 2 answers unusable")


def test_the_next_campaign_solves_a_correction_and_ask_then_gives_it(workspace, garden, endpoint):
    (question,) = stored(workspace, RATIO, "kept")
    workspace.ratings.rate(question.id, 5, correction=21)  # A corrected answer is never a usable one.
    workspace.ratings.rate(question.id, 2, correction=20)
    (known,) = stored(workspace, RATIO, "kept", "open")
    assert (known.status, known.origin, known.witness) == ("open", "user", [[20]])

    endpoint.reply = lambda messages: garden.script(messages).replace("price / h", "100 * price / h")
    workspace.explore(garden.source, model=MODEL, questions=1, seed=1)
    (solved,) = stored(workspace, RATIO, "kept", "open")
    assert (solved.id, solved.solved) == (known.id, True)
    assert workspace.ask(RATIO.replace("Peony", "Lupin"), mode="fast").rows == [[8.25]]
    assert [row["rating"] for row in exported(workspace, known.id)] == [5]
    assert known.id not in [item.id for item in workspace.ratings.pending(limit=100)]

    workspace.ratings.rate(question.id, 5, correction=0.2)  # It repeats the answer, so it corrects nothing.
    assert [each.id for each in stored(workspace, RATIO, "kept", "open")] == [question.id]
    assert exported(workspace, known.id) == []


def test_a_usable_answer_becomes_a_known_one_until_it_is_rated_down(workspace):
    answer = workspace.ask(HEIGHT, mode="fast")
    rating = workspace.ratings.rate_answer(answer, 5)
    (known,) = stored(workspace, HEIGHT, "open")
    assert (known.id, known.witness, known.tool) == (rating.id, [[100]], answer.calls[0].tool)
    workspace.ratings.rate_answer(answer, 1)
    assert stored(workspace, HEIGHT, "open") == [] and len(workspace.ratings.list()) == 1


def test_the_latest_correction_of_a_question_holds(workspace):
    answer = workspace.ask(HEIGHT, mode="fast")
    workspace.ratings.rate_answer(answer, 1, "tall")
    workspace.ratings.rate_answer(answer.model_copy(update={"rows": [], "calls": []}), 1, ["one", "metre"])
    assert [question.witness for question in stored(workspace, HEIGHT, "open")] == [[["one"], ["metre"]]]


def test_a_rating_outlasts_the_curation_and_the_batch_that_were_under_way(workspace, store):
    (question,) = stored(workspace, RATIO, "kept")
    enrich = Examiner.enrich

    def rate_meanwhile(examiner, tool):
        enrich(examiner, tool)
        if tool.name == question.tool:
            tool.errors.append("Curation changed it too.")
            with evolve.open(store) as other:
                other.ratings.rate(question.id, 1)

    with patch.object(Examiner, "enrich", rate_meanwhile):
        workspace.tools.curate(model="none")
    tool = workspace.tools.get(question.tool)
    assert (ratings_of(workspace, tool.name), tool.errors[-1]) == ((0, 1), "Curation changed it too.")
    assert tool.disputed

    workspace.resources.store.save(question)  # As a batch does that read it before the rating.
    workspace.tools.curate(model="none")
    assert workspace.resources.store.get(Question, question.id).stage == "review"


def test_bad_ratings_are_refused_and_leave_nothing(workspace):
    (question,) = stored(workspace, RATIO, "kept")
    rate, waiting = workspace.ratings.rate, workspace.questions.add("Which plant smells best?")
    answer = workspace.ask(HEIGHT, mode="fast").model_copy(update={"source": "orchard"})
    for attempt, words in [
        *((lambda score=score: rate(question.id, score), "from 1 to 5") for score in (0, 6, 2.5, True, "4")),
        (lambda: rate("nothing", 3), "No question has the id"),
        (lambda: rate(waiting.id, 3), "can only be corrected"),
        (lambda: rate(question.id, 1, [[None]]), "empty"),
        (lambda: rate(question.id, 1, [[1, 2], [3]]), "rows of one length"),
        (lambda: rate(question.id, 1, float("nan")), "must be a value"),
        (lambda: rate(question.id, 1, "\0"), "not UTF-8"),
        (lambda: rate(question.id, 1, list(range(2_001))), "at most 2,000 rows"),
        (lambda: workspace.ratings.rate_answer(answer, 3), "no source called orchard"),
        (lambda: workspace.ratings.pending(limit=-1), "0 or more"),
    ]:
        with pytest.raises(evolve.InputError, match=words):
            attempt()
    assert workspace.ratings.list() == []
