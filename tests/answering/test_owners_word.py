"""Corrections, ratings, the owner's tools and follow-ups, through the public API."""

import shutil

import pytest

import evolve
from evolve.answering.answer import ToolCall
from evolve.answering.follow_ups import rewritten
from evolve.prompts import Prompts
from tests.solver.scripted import Scripted, gateway

TOTAL = "What is the total revenue?"


@pytest.fixture(scope="module")
def explored(tmp_path_factory, market_path):
    with evolve.open(store := tmp_path_factory.mktemp("owner") / "store.db") as workspace:
        workspace.explore(market_path, model="none", config={"explorer": {"probes": 0}})
    return store


@pytest.fixture
def workspace(explored, request):
    with evolve.open(shutil.copy(explored, explored.with_name(f"{id(request)}.db"))) as opened:
        yield opened


def test_a_rating_takes_effect_at_once_and_can_be_changed(workspace):
    def asked():
        answer = workspace.ask("what is the total  revenue")
        return answer.status, answer.rows

    key = workspace.ratings.rate_answer(workspace.ask(TOTAL), 1).id
    assert asked()[0] != "answered"
    workspace.ratings.rate(key, 1, "64,833.33")
    assert asked() == ("answered", [[64833.33]])
    workspace.ratings.rate_answer(workspace.ask(TOTAL), 1)
    assert asked()[0] != "answered"
    workspace.ratings.rate(key, 5)
    assert asked() == ("answered", [[377]])


def test_an_answer_that_is_rated_right_has_no_rivals(workspace):
    workspace.ratings.rate_answer(workspace.ask("Which stall has the highest revenue?"), 5)
    answer = workspace.ask("Which stall has the highest revenue?")
    assert (answer.status, answer.rows, answer.readings) == ("answered", [["Mill"]], [])


def test_a_guess_is_not_sure_against_an_answer_that_was_rated_right(workspace):
    of_a_model = {"rows": [[344]], "calls": [ToolCall(tool="answer", arguments={}, code="...")]}
    workspace.ratings.rate_answer(workspace.ask(TOTAL).model_copy(update=of_a_model), 5)
    assert workspace.ask(TOTAL).status == "unsure"


def test_a_query_that_was_rated_right_stays_so_when_its_rows_change(workspace):
    earlier = workspace.ask("Which stall has the highest revenue?").model_copy(update={"rows": [["Heath"]]})
    workspace.ratings.rate_answer(earlier, 5)
    answer = workspace.ask(earlier.question)
    assert (answer.status, answer.rows) == ("answered", [["Mill"]])


@pytest.mark.parametrize("correction", [None, 344])
def test_a_verdict_on_a_query_whose_rows_have_changed_leaves_nothing_sure(workspace, correction):
    earlier = workspace.ask(TOTAL).model_copy(update={"rows": [[350]]})
    workspace.ratings.rate_answer(earlier, 1, correction)
    answer = workspace.ask(TOTAL)
    assert (answer.status, answer.rows) == ("unsure", [[correction or 377]])


def test_a_correction_may_only_remove_repeated_rows(workspace):
    answer = workspace.ask("Which stalls are there?").model_copy(
        update={"rows": [["Mill"], ["Mill"], ["007"]]}
    )
    assert workspace.ratings.rate_answer(answer, 2, ["Mill", "007"]).correction == [["Mill"], ["007"]]
    assert workspace.ask(answer.question).rows == [["Mill"], ["007"]]


def test_a_correction_of_last_month_holds_only_for_that_month(workspace):
    question = "What is the total revenue of the orders placed last month?"
    workspace.ratings.rate_answer(workspace.ask(question, today="2031-04-10"), 1, 70)
    assert [workspace.ask(question, today=day).rows for day in ("2031-04-29", "2031-03-10")] == [
        [[70]],
        [[33]],
    ]


def test_the_owners_tool_answers_its_own_question(workspace, tmp_path):
    (file := tmp_path / "own.py").write_text(
        f'def takings(data):\n    """{TOTAL}"""\n'
        '    return data.sql("SELECT SUM(revenue) FROM orders WHERE quantity > 1")\n'
    )
    workspace.tools.add(file)
    answer = workspace.ask(TOTAL)
    assert (answer.status, answer.rows, answer.calls[0].tool) == ("answered", [[344]], "takings")


EARLIER = "What is the total revenue of the orders placed in 2031?"


@pytest.mark.parametrize(
    ("history", "question", "rows"),
    [
        ([EARLIER], "And for 2030?", [[197]]),
        ([EARLIER], "What about Mill?", [[109]]),
        ([EARLIER, "What about Mill?", "And 2030?"], "Quay?", [[90]]),
        ([EARLIER], "那2030年呢？", [[197]]),
        ([EARLIER], TOTAL, [[377]]),
    ],
)
def test_a_follow_up_that_names_other_values_needs_no_model(workspace, history, question, rows):
    answer = workspace.ask(question, history=history)
    assert (answer.question, answer.rows, bool(answer.rewritten)) == (question, rows, question != TOTAL)


def test_a_follow_up_is_rated_as_the_whole_question(workspace):
    workspace.ratings.rate_answer(workspace.ask("And for 2030?", history=[EARLIER]), 1, 200)
    assert workspace.ask(EARLIER.replace("2031", "2030")).rows == [[200]]


def test_a_follow_up_that_needs_a_model_is_not_sure_without_one(workspace):
    answer = workspace.ask("How many of those orders have the stall Mill?", history=[EARLIER])
    assert answer.status == "unsure" and "earlier question" in " ".join(answer.doubts)


def test_a_model_is_shown_the_conversation(market):
    model = Scripted(summarise=" How many orders were placed in 2031?")
    whole = gateway(market, model).run(rewritten([EARLIER], "How many are they?", Prompts()))
    assert whole == "How many orders were placed in 2031?" and EARLIER in model.prompts("summarise")[0]


def test_the_owners_tool_fits_a_question_that_mixes_its_phrasings(workspace, tmp_path):
    (file := tmp_path / "lapse.py").write_text(
        "def lapse_rate(data):\n    'What was the lapse rate?'\n"
        "    return data.sql('SELECT 100.0 / COUNT(DISTINCT buyer) FROM orders')"
    )
    (tool,) = workspace.tools.add(file)
    tool.phrasings += ["What percentage of buyers lapsed?"]
    workspace.resources.tools(workspace.resources.record(None)).save(tool)
    mixed, other = map(workspace.ask, ["What was the buyer lapse rate?", "What was the stall lapse rate?"])
    assert (mixed.status, mixed.calls[0].tool) == ("answered", "lapse_rate")
    assert other.status != "answered"
