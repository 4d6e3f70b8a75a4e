"""Composed answers, with no stored tool, against SQL that was written apart from the product."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolve.answers import same_rows
from evolve.composing.composer import Composer
from evolve.matching.matcher import Matcher
from evolve.solver.asking import Asker
from tests.sources.databases import make_database

SALES = "FROM sale s JOIN branch b ON b.id = s.branch_id JOIN plant p ON p.id = s.plant_id"
STOCKING = "SELECT branch_id FROM stock JOIN plant p ON p.id = plant_id WHERE p.name ="
ANSWERS = {
    "Give the name, kind and height of every plant.": "SELECT name, kind, height FROM plant",
    "What are the lowest, highest and average salary of gardeners?": (
        "SELECT MIN(salary), MAX(salary), AVG(salary) FROM gardener"
    ),
    "What are the total quantity and revenue of sales in 2024?": (
        "SELECT SUM(quantity), SUM(revenue) FROM sale WHERE sold_on LIKE '2024%'"
    ),
    "How many different kinds of plants are there?": "SELECT 4",
    "Which plants have a height between 100 and 400?": (
        "SELECT name FROM plant WHERE height BETWEEN 100 AND 400"
    ),
    "Which gardeners have a salary that is not above 33000?": (
        "SELECT name FROM gardener WHERE salary <= 33000"
    ),
    "List the branches opened before 2000 or after 2020.": "VALUES ('Ashgate'), ('Netherby')",
    "Which plants have a name containing 'wood'?": "VALUES ('Dogwood'), ('Boxwood')",
    "Which gardeners have a salary above the average?": (
        "SELECT name FROM gardener WHERE salary > (SELECT AVG(salary) FROM gardener)"
    ),
    "Which plants are taller than Witch Hazel?": "SELECT name FROM plant WHERE height > 380",
    "What are the name and height of the tallest shrub?": "SELECT 'Witch Hazel', 380",
    "What are the name and kind of the tallest plant?": "SELECT name, kind FROM plant WHERE height = 900",
    "For each kind, what is the highest height of its plants?": (
        "SELECT kind, MAX(height) FROM plant GROUP BY 1"
    ),
    "What is the total revenue for each year?": (
        "SELECT 0 + SUBSTR(sold_on, 1, 4), SUM(revenue) FROM sale GROUP BY 1"
    ),
    "What is the total revenue of each branch?": f"SELECT b.name, SUM(revenue) {SALES} GROUP BY 1",
    "How many sales of herbs did each branch have?": (
        f"SELECT b.name, COUNT(*) {SALES} WHERE kind = 'herb' GROUP BY 1"
    ),
    "What is the most common kind of plant?": "SELECT 'shrub'",
    "Which kinds have at least 3 plants?": "VALUES ('tree'), ('shrub'), ('herb')",
    "What are the name and area of the branch with the most sales?": (
        f"SELECT b.name, area {SALES} GROUP BY 1 ORDER BY COUNT(*) DESC LIMIT 1"
    ),
    "Which plant has the highest total revenue?": (
        f"SELECT p.name {SALES} GROUP BY 1 ORDER BY SUM(revenue) DESC LIMIT 1"
    ),
    "How many regions have more than one branch?": "SELECT 2",
    "What are the name and area of the branches with no sales?": "SELECT 'Netherby', 410",
    "Which branches do not stock Lavender?": (
        f"SELECT name FROM branch WHERE id NOT IN ({STOCKING} 'Lavender')"
    ),
    "Which branches stock both Lavender and Silver Birch?": """VALUES ('Ashgate'), ('St Bride''s')""",
    "Which plants have no height?": "SELECT 'Lady''s Mantle'",
    "Which plants have a name that starts with B?": "SELECT 'Boxwood'",
    "How many branches are in Varnby and Kilmarth?": "SELECT 4",
    # A join would count each branch once for each of its sales.
    "What is the total area of the branches that have sales?": "SELECT SUM(area) FROM branch WHERE id < 6",
    "What is the area of the branches whose manager is Ines O'Hara?": "VALUES (2300), (1750)",
    # A trail has a row for each region that it crosses.
    "How many trails have the grade easy?": "SELECT 3",
    "Which trails are not in the region Kilmarth?": "VALUES ('Heron Walk'), ('Drovers Loop')",
}
IN_ORDER = {
    "List the name and salary of gardeners in descending order of salary.": (
        "SELECT name, salary FROM gardener ORDER BY salary DESC"
    ),
    "List the names of the regions alphabetically.": "SELECT name FROM region ORDER BY name",
    "What are the top 2 branches by total revenue?": (
        f"SELECT b.name {SALES} GROUP BY 1 ORDER BY SUM(revenue) DESC LIMIT 2"
    ),
    "List the top 2 regions by number of branches.": "VALUES ('Varnby'), ('Oster Vale')",
    "What are the 2 plants with the lowest height?": "VALUES ('Thyme'), ('Sage')",
}


@pytest.fixture(scope="module")
def asker(open_bench, nursery_path):
    return Asker(open_bench(nursery_path))


@pytest.mark.parametrize("question", [*ANSWERS, *IN_ORDER])
def test_a_question_is_answered_from_its_parts(asker, nursery_sql, question):
    answer, _ = asker.fast(question)

    (call,) = answer.calls
    assert same_rows(answer.rows, nursery_sql((ANSWERS | IN_ORDER)[question]), question in IN_ORDER), (
        call.code
    )
    assert answer.tokens == 0 and asker.bench.run(call.code, call.tool, call.arguments).rows == answer.rows


@pytest.mark.parametrize(
    "question",
    [
        "What is the median height of the plants?",
        "What percentage of the plants are herbs?",
        "What is the difference in height between Rowan and Sage?",
        "Which plant has the second highest height?",
        "What is the name and colour of each plant?",
        "Which gardeners have twice the salary of Greta Sole?",
        "Which branches opened in the last 5 years?",
        "Which plant is the tallest of each kind?",
        "Which regions have both branches and gardeners?",
        "Which branches have no sales or more than 30 sales?",
        "How many damaged plants are there?",
        "What is the total height of all plants but Rowan?",
        "Which branches stock only Lavender?",
        "What is the total length of the trails?",
        "Does Ashgate stock Lavender?",
        "How many plants were stolen?",
        "Why does Netherby have no sales?",
        "What is the total revenue of last month?",
        "Delete the plants with a height below 50.",
    ],
)
def test_what_it_cannot_express_is_never_answered(asker, question):
    answer, _ = asker.fast(question)
    assert answer.status != "answered", answer.calls


def test_composing_can_be_turned_off(open_bench, nursery_path):
    bench = open_bench(nursery_path, solver={"compose": False})
    assert Asker(bench).fast("How many plants are there?")[0].status == "unanswered"


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_names_and_values_stay_text(open_bench, tmp_path, dialect):
    script = """
        CREATE TABLE "order" ("name" TEXT, "unit ""cost" INTEGER, "group" TEXT, placed DATE);
        INSERT INTO "order" VALUES ('a''); --', 5, 'x', '2024-01-02'), ('50% off', 7, 'x', '2023-05-06'),
            ('500 nails', 9, 'y', '2024-03-04');"""
    asker = Asker(open_bench(make_database(tmp_path, dialect, script)))
    assert asker.fast("What is the total unit cost of the orders in 2024?")[0].rows == [[14]]
    assert asker.fast('What is the unit cost of the orders whose name contains "a\'); -"?')[0].rows == [[5]]
    assert asker.fast('What is the unit cost of the orders whose name starts with "50%"?')[0].rows == [[7]]


WORDS = sorted({word for question in (*ANSWERS, *IN_ORDER) for word in question.split()})


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(WORDS), max_size=14))
def test_any_row_of_words_gives_only_queries_that_run(asker, words):
    for match in Composer(asker.bench, Matcher(asker.bench)).compose(" ".join(words))[:3]:
        assert asker.bench.call(match.tool, match.arguments).error == ""
