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
        ("List the hours where the fee is 27.", False),
        ("What is the average hourly rate?", True),
        ("What is the average fee?", True),
    ],
)
def test_a_figure_for_a_period_is_not_that_of_a_row(open_env, tmp_path, question, is_sure):
    rows = [f"2030-0{1 + n % 3}-0{1 + n % 2},{20 + 7 * n},{50 + n}.5" for n in range(12)]
    (file := tmp_path / "lessons.csv").write_text("\n".join(["held_on,fee,hourly_rate", *rows]))
    answer, _ = Asker(open_env(file)).fast(question)
    assert (answer.status == "answered") == is_sure, answer


INVOICES = """\
client,consultant,status,band,grade,hours,rate,amount,tax
Acme,Maya,Overdue,>50K,A+,4,80,320,64
Acme,Omar,Paid,>50K,A-,10,95,950,190
Acme,Maya,Paid,>50K,A-,22,80,1760,352
Birch,Omar,Paid,<=50K,A-,13,120,1560,312
Birch,Omar,Draft,<=50K,B+,7,95,665,133
Cobalt,Lena,Paid,<=50K,A+,31,120,3720,744
Cobalt,Maya,Overdue,<=50K,A-,2,80,160,32
Dune,Lena,Paid,<=50K,B+,9,95,855,171
Dune,Lena,Draft,<=50K,B+,16,120,1920,384
"""


@pytest.fixture(scope="module")
def invoices(open_env, tmp_path_factory):
    (file := tmp_path_factory.mktemp("invoices") / "invoices.csv").write_text(INVOICES)
    return Asker(open_env(file))


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("How many invoices have hours >= 10?", [[5]]),
        ("How many invoices have hours > 10?", [[4]]),
        ("How many invoices have hours<10?", [[4]]),
        ("How many invoices have hours ≤ 10?", [[5]]),
        ("How many invoices have hours != 10?", [[8]]),
        ("How many invoices have 10+ hours?", [[5]]),
        ("How many invoices have the grade A+?", [[2]]),
        ("How many invoices have the grade A-?", [[4]]),
        ("How many invoices have the band >50K?", [[3]]),
        ("How many invoices have the band <=50K?", [[6]]),
        ("What is the total tax of all clients except Acme and Cobalt?", [[1000]]),
        ("How many invoices are not from Acme, Birch or Cobalt?", [[2]]),
        ("What is the total tax where the client is not Acme and Cobalt?", [[1000]]),
        ("Which clients have no overdue invoices?", [["Birch"], ["Dune"]]),
        ("How many invoices apart from Acme are there?", [[6]]),
        ("What % of invoices are overdue?", [[200 / 9]]),
    ],
)
def test_signs_and_denials_are_heeded(invoices, question, rows):
    answer, _ = invoices.fast(question)
    assert same_rows(answer.rows, rows) and answer.status == "answered", answer


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("Which consultants never worked for Acme?", [["Lena"]]),
        ("How many clients have more than 30 hours?", [[2]]),
        ("What is the total amount with tax?", [[14292]]),
        ("What is the average tax rate?", [[0.2]]),
        ("Which clients do not have the status Overdue?", [["Birch"], ["Dune"]]),
        ("# of overdue invoices", [[2]]),
        ("What is the lowest number of invoices of a client?", [[2]]),
        ("How many unique amounts are there?", [[9]]),
        ("Is Acme Overdue or Draft?", [["Overdue"]]),
        ("What is the average amount per hour?", [[11910 / 114]]),
    ],
)
def test_a_near_miss_is_not_sure(invoices, question, rows):
    answer, _ = invoices.fast(question)
    assert answer.status != "answered" or same_rows(answer.rows, rows), answer


@pytest.mark.parametrize(
    ("question", "word"),
    [
        ("Which consultants worked for all clients?", "all"),
        ("Which clients have all invoices paid?", "all"),
        ("Which clients have only paid invoices?", "only"),
        ("Does Maya have no overdue invoices?", "no"),
        ("What is the total tax of Acme and Cobalt respectively?", "respectively"),
        ("How many columns are there?", "columns"),
        ("How many invoices have about 10 hours?", "about"),
    ],
)
def test_a_small_word_that_changes_the_question_is_not_passed_over(invoices, question, word):
    answer, _ = invoices.fast(question)
    assert answer.status != "answered" and f'"{word}"' in " ".join(answer.doubts), answer


def test_rows_are_not_surely_grouped_where_no_breakdown_is_asked_for(invoices, nursery):
    for asker, question in (
        (invoices, "What is the rate of 3 invoices?"),
        (Asker(nursery), "How many regions and branches are there?"),
    ):
        answer, _ = asker.fast(question)
        assert answer.status == "unsure" and "groups its rows" in " ".join(answer.doubts), answer
    assert invoices.fast("How many clients and consultants are there?")[0].rows == [[4, 3]]


def test_an_exception_of_three_values_leaves_out_each(invoices):
    answer, _ = invoices.fast("What is the total amount of all clients except Acme, Birch and Cobalt?")
    assert answer.rows == invoices.fast("What is the total amount of Dune?")[0].rows != []


def test_a_thing_with_many_rows_is_listed_once(invoices):
    answer, _ = invoices.fast("Which clients have the status Paid?")
    assert sorted(answer.rows) == [["Acme"], ["Birch"], ["Cobalt"], ["Dune"]]


def test_a_denial_of_a_group_is_worded_unlike_that_of_a_row(invoices):
    answer, _ = invoices.fast("Which clients do not have the status Overdue?")
    assert answer.understood.endswith("there are no linked invoices records where status is Overdue.")
    assert answer.readings[0].understood.endswith("where status is not Overdue.")


@pytest.fixture(scope="module")
def staff(open_env, tmp_path_factory):
    names = ["Ada Kerr", "Bo Lind", "Cy Moss", "Di Noor", "Ed Pike", "Flo Roe", "Gil Sand", "Hal Tate"]
    rows = [
        f"{name},{2007 + 2 * n}-03-0{n + 1},{45 + 9 * n}000,{['', 0, 700 + n][n % 3]},"
        f"{['York', 'Hull'][n % 2]},{['Yes', 'No', 'No'][n % 3]},{names[n // 5] if n else ''}"
        for n, name in enumerate(names)
    ]
    file = tmp_path_factory.mktemp("staff") / "workers.csv"
    file.write_text("\n".join(["name,hire_date,salary,bonus,office,remote,manager", *rows]))
    return Asker(open_env(file))


def test_the_ends_of_a_range_share_their_scale(staff):
    answer, _ = staff.fast("How many workers have a salary between 50 and 80k?")
    assert (answer.status, answer.rows) == ("answered", [[3]])


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("How many workers have a hire date in the 2010s?", [[5]]),
        ("How many workers have a bonus?", [[2]]),
        ("How many workers have no bonus?", [[6]]),
        ("How many workers are not remote or in York?", [[7]]),
    ],
)
def test_a_likely_misreading_is_not_sure(staff, question, rows):
    answer, _ = staff.fast(question)
    assert answer.status != "answered" or answer.rows == rows, answer


@pytest.mark.parametrize(("hours", "first", "other"), [(24, 1, 3), (32, 2, 0)])
def test_a_bound_is_on_the_total_where_no_row_reaches_it(invoices, hours, first, other):
    answer, _ = invoices.fast(f"How many clients have more than {hours} hours?")
    assert (answer.status, answer.rows, answer.readings[0].rows) == ("unsure", [[first]], [[other]])
