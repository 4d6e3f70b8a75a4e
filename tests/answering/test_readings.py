"""What is answered with no model: when it is sure, what it assumes, and how it says so."""

import pytest

from evolve.answering.asker import Asker
from evolve.answering.explaining import explained
from evolve.answers import same_rows
from evolve.prompts import Prompts
from evolve.tools.results import Access, Result


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("What is the revenue of the stall Mill?", [[204]]),
        ("Revenue by stall", [["Mill", 204], ["Quay", 107], ["Heath", 66]]),
        ("What is the stall of the order with the highest revenue?", [["Quay"]]),
        ("Is there any order with a revenue above 80?", [[True]]),
        ("Is there any order with a revenue above 90?", [[False]]),
        ("Are there more than 3 different stalls?", [[False]]),
        ("Is the average quantity above 3?", [[True]]),
        ("Do all orders have a quantity above 1?", [[False]]),
        ("Do most orders have a quantity above 2?", [[True]]),
        ("What percentage of orders have the stall Heath?", [[100 / 3]]),
        ("What share of revenue came from Quay?", [[107 / 377]]),
        ("What is the difference in revenue between Mill and Quay?", [[97]]),
        ("What is the difference between the highest and the lowest revenue?", [[78]]),
        ("What is the ratio of revenue between Heath and Mill?", [[66 / 204]]),
        ("How many more orders are there in Mill than in Quay?", [[2]]),
        (
            "Which fruit has the highest total revenue in each stall?",
            [["Mill", "Pear"], ["Quay", "Pear"], ["Heath", "Plum"]],
        ),
    ],
)
def test_a_question_with_one_reading_is_answered(asker, question, rows):
    answer, _ = asker.fast(question)
    assert same_rows(answer.rows, rows) and answer.status == "answered", answer
    assert isinstance(answer.rows[0][0], bool) == (answer.sentence in ("Yes.", "No."))
    assert answer.understood and "SELECT" not in answer.understood and not answer.readings


@pytest.mark.parametrize(
    ("question", "rows", "other"),
    [
        ("Which stall has the highest revenue?", [["Mill"]], [["Quay"]]),
        ("How many pears are there?", [[15]], [[4]]),
    ],
    ids=["row or group", "count or sum"],
)
def test_a_rival_reading_is_run_and_offered(asker, question, rows, other):
    answer, _ = asker.fast(question)
    assert (answer.status, answer.rows, answer.readings[0].rows) == ("unsure", rows, other)
    assert "total" in answer.understood and "total" not in answer.readings[0].understood
    assert any(answer.readings[0].understood.rstrip(".") in doubt for doubt in answer.doubts)


def test_two_dates_are_rivals_only_where_they_give_other_rows(asker):
    differing, _ = asker.fast("How many orders were there in 2030?")
    assert differing.status == "unsure"
    assert sorted(each.rows for each in (differing, *differing.readings)) == [[[3]], [[4]]]
    alike, _ = asker.fast("How many orders were there in March 2031?")
    assert (alike.status, alike.rows) == ("answered", [[2]])


def test_no_column_stands_in_for_one_that_the_data_lacks(asker):
    answer, _ = asker.fast("What is the total profit?")
    assert answer.status == "unanswered" and '"profit"' in " ".join(answer.doubts)


def test_an_absent_name_is_not_taken_for_its_neighbour(asker):
    answer, _ = asker.fast("What is the total revenue of Marta Vale?")
    assert (answer.status, answer.rows) == ("unanswered", [])
    assert "Marta Vane" in answer.doubts[0] and answer.readings[0].rows == [[90]]


def test_a_reading_that_is_too_large_does_not_give_way_to_the_next(market, monkeypatch):
    call, refusal = market.runner.call, Result(error="the query ran for more than 10 s")
    monkeypatch.setattr(
        market.runner, "call", lambda tool, given: refusal if "AVG" in tool.code else call(tool, given)
    )
    answer, _ = Asker(market).fast("What is the average revenue of the orders with the stall Mill?")
    assert (answer.status, answer.rows) == ("unanswered", []) and "more than 10 s" in answer.sentence


def test_a_breakdown_remarks_its_partial_period(asker):
    answer, _ = asker.fast("What is the total revenue for each placed year?")
    assert same_rows(answer.rows, [[2030, 197], [2031, 180]])
    assert answer.sentence.count("is partial") == 1
    assert answer.sentence.endswith("2031 is partial, since the data ends on 2031-04-02.")


def test_a_query_is_put_into_words(asker):
    answer, _ = asker.fast("What is the average quantity of the orders with a revenue above 50?")
    assert answer.understood == "The average quantity of orders records where revenue is above 50."


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize(
    "query",
    [
        "SELECT stall, SUM(revenue) FROM orders GROUP BY ALL ORDER BY 2 DESC FETCH FIRST 2 ROWS ONLY",
        "WITH a AS (SELECT * FROM orders) SELECT COUNT(*) FILTER (revenue > 1), -MAX(revenue, 2) FROM a",
        "SELECT stall FROM orders INTERSECT SELECT fruit FROM orders WHERE fruit NOT LIKE '{0}%'",
        "SELECT CASE stall WHEN 'Mill' THEN 1 END, YEAR(placed), stall || '!' FROM orders LIMIT 10%",
        "SELECT * FROM (VALUES (1)) v, (SELECT stall FROM orders UNION SELECT fruit FROM orders) u",
        "SELECT NOT EXISTS (SELECT 1 FROM orders WHERE stall IN ('Mill', :x) AND revenue BETWEEN 1 AND 2)",
        "FROM orders",
    ],
)
def test_any_query_of_a_models_can_be_put_into_words(asker, query, language):
    result = Result([[1]], accesses=[Access("sql", [query], {"x": "Quay"})])
    assert explained(asker.env.catalog, result, Prompts(language)).endswith((".", "。"))


@pytest.mark.parametrize(
    ("question", "is_sure"),
    [
        ("What is the average monthly fee?", False),
        ("What is the total daily fee?", False),
        ("What is the average hours?", False),
        ("What is the average hourly rate?", True),
        ("What is the average fee?", True),
    ],
)
def test_a_figure_for_a_period_is_not_that_of_a_row(open_env, tmp_path, question, is_sure):
    rows = [f"2030-0{1 + n % 3}-0{1 + n % 2},{20 + 7 * n},{50 + n}.5" for n in range(12)]
    (file := tmp_path / "lessons.csv").write_text("\n".join(["held_on,fee,hourly_rate", *rows]))
    answer, _ = Asker(open_env(file)).fast(question)
    assert (answer.status == "answered") == is_sure, answer
