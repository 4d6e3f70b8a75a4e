"""Composed answers, with no stored tool."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolve.answering.asker import Asker
from evolve.answering.composer.composer import Composer
from evolve.answers import same_rows
from evolve.matching.matcher import Matcher
from tests.composing.questions import ANSWERS, IN_ORDER
from tests.sources.databases import make_database


@pytest.fixture(scope="module")
def asker(open_env, nursery_path):
    return Asker(open_env(nursery_path))


@pytest.mark.parametrize("question", [*ANSWERS, *IN_ORDER])
def test_a_question_is_answered_from_its_parts(asker, nursery_sql, question):
    answer, _ = asker.fast(question)

    (call,) = answer.calls
    assert same_rows(answer.rows, nursery_sql((ANSWERS | IN_ORDER)[question]), question in IN_ORDER), (
        call.code
    )
    assert (
        answer.tokens == 0 and asker.env.runner.run(call.code, call.tool, call.arguments).rows == answer.rows
    )


@pytest.mark.parametrize(
    "question",
    [
        "What is the median height of the plants?",
        "What is the ratio of revenue to quantity for each branch?",
        "Which plant has the second highest height?",
        "What is the name and colour of each plant?",
        "Which gardeners have twice the salary of Greta Sole?",
        "Which branches opened in the last 5 years?",
        "Which regions have both branches and gardeners?",
        "Which branches have no sales or more than 30 sales?",
        "How many damaged plants are there?",
        "What is the total height of all plants but Rowan?",
        "Which branches stock only Lavender?",
        "What is the total length of the trails?",
        "How many plants were stolen?",
        "Why does Netherby have no sales?",
        "What is the total revenue of last month?",
        "Delete the plants with a height below 50.",
        "How wide is Fox Way?",
        "What is the depth of the trail Salt Road?",
        "Which is the oldest plant?",
        "When did Greta Sole become a gardener?",
        "What is the area of Lisbon?",
    ],
)
def test_what_it_cannot_express_is_never_answered(asker, question):
    answer, _ = asker.fast(question)
    assert answer.status != "answered", answer.calls


def test_composing_can_be_turned_off(open_env, nursery_path):
    env = open_env(nursery_path, solver={"compose": False})
    assert Asker(env).fast("How many plants are there?")[0].status == "unanswered"


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_names_and_values_stay_text(open_env, tmp_path, dialect):
    script = """
        CREATE TABLE "order" ("name" TEXT, "unit ""cost" INTEGER, "group" TEXT, placed DATE);
        INSERT INTO "order" VALUES ('a''); --', 5, 'x', '2024-01-02'), ('50% off', 7, 'x', '2023-05-06'),
            ('500 nails', 9, 'y', '2024-03-04');"""
    asker = Asker(open_env(make_database(tmp_path, dialect, script)))
    assert asker.fast("What is the total unit cost of the orders in 2024?")[0].rows == [[14]]
    assert asker.fast('What is the unit cost of the orders whose name contains "a\'); -"?')[0].rows == [[5]]
    assert asker.fast('What is the unit cost of the orders whose name starts with "50%"?')[0].rows == [[7]]


WORDS = sorted({word for question in (*ANSWERS, *IN_ORDER) for word in question.split()})


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(WORDS), max_size=14))
def test_any_row_of_words_gives_only_queries_that_run(asker, words):
    for match in Composer(asker.env.catalog, Matcher(asker.env.catalog, asker.env.tools).linker).compose(
        " ".join(words)
    )[:3]:
        assert asker.env.runner.call(match.tool, match.arguments).error == ""
