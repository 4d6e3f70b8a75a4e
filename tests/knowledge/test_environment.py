import math
import random
from contextlib import closing
from datetime import date, datetime, time
from pathlib import Path

import pytest

import evolve
from evolve.campaign.budget import Allowance, shares, worth
from evolve.sources.opening import open_source
from tests.knowledge import gym
from tests.knowledge.engines import database  # noqa: F401
from tests.knowledge.owner import endpoint  # noqa: F401
from tests.sheets.files import write_xlsx
from tests.sources.databases import make_database, sql


def code(expression):
    return f"```python\ndef answer(data):\n    return {expression}\n```"


def test_a_question_goes_to_the_tables_or_the_document_as_it_asks(endpoint):  # noqa: F811
    gym.explore("gym.sqlite", "handbook.md", model="none")
    with evolve.open() as workspace:
        for question in ("What were the takings in 2023?", "How many regulars are there?"):
            answer = workspace.ask(question)
            assert answer.source == "gym" and answer.status != "answered"
        assert 'definition of "regular"' in str(answer.doubts)
        assert gym.REGULAR in str(workspace.ask("What is a regular?").rows)
        assert "noon" in str(workspace.ask("When does the sauna open?").rows)


def test_a_solver_reads_the_documents_beside_its_tables(endpoint):  # noqa: F811
    Path("handbook.md").write_text(
        gym.HANDBOOK + "\n\n".join(f"Locker {n} is blue. " * 20 for n in range(40))
    )
    gym.explore("gym.sqlite", "handbook.md", model="none")
    steps = [
        code('data.search("attended", 1)'),
        code("data.sql(\"SELECT SUM(id) FROM bookings WHERE st = 'L'\")"),
    ]
    endpoint.reply = lambda messages: [*steps, "Answer: 11"][len(messages) // 2 - 1]
    with evolve.open() as workspace:
        assert workspace.ask(
            "What is the sum of the ids of late bookings?", mode="slow", model=gym.MODEL
        ).rows == [[11]]
        first, *_, last = (request["messages"] for request in endpoint.requests)
        assert gym.CODES in first[1]["content"] and "Locker 39" not in str(first)
        assert gym.KEPT in last[3]["content"]
        steps[1:] = ["Answer: A or L"]
        words = workspace.ask("Which st is kept?", mode="slow", model=gym.MODEL, source="gym")
        assert words.rows == [["A or L"]] and words.citations[0].document == "handbook.md"


def test_what_the_best_source_cannot_answer_goes_to_the_next(endpoint):  # noqa: F811
    Path("handbook.md").write_text("# Harbour\n\nThe founder of the club Harbour is Mae Rudd.")

    def script(messages):
        if "SQLite" in messages[0]["content"]:
            return "Give up."
        return code('data.read("handbook.md")') if len(messages) == 2 else "Answer: Mae Rudd"

    endpoint.reply = script
    gym.explore("gym.sqlite", "handbook.md", model="none")
    with evolve.open() as workspace:
        answer = workspace.ask("Which of the members began the club Harbour?", mode="slow", model=gym.MODEL)
    assert "SQLite" in endpoint.requests[0]["messages"][0]["content"]
    assert (answer.rows, answer.source) == ([["Mae Rudd"]], "handbook")


def test_a_short_document_gets_a_small_part_of_the_budget(endpoint):  # noqa: F811
    with closing(open_source("gym.sqlite")) as tables, closing(open_source("handbook.md")) as text:
        worths = [worth(tables.survey()), worth(text.survey())]
    whole, nothing = Allowance(questions=70, seconds=700), Allowance(0, 0, 0)
    assert whole.part(worths, 1, nothing) == Allowance(10, math.inf, 100)
    assert whole.part(worths, 0, Allowance(35, 0, 0)).questions == 35, "an equal split has spent the rest"


def test_shares_add_up_and_never_shrink():
    chance = random.Random(0)
    for _ in range(30):
        weights, earlier = [chance.randint(1, 200) for _ in range(chance.randint(1, 5))], [0] * 5
        for total in range(120):
            parts = shares(total, weights)
            assert sum(parts) == total and all(now >= then for now, then in zip(parts, earlier, strict=False))
            earlier = parts


SHIFTS = """
CREATE TABLE shift (id INTEGER PRIMARY KEY, crew TEXT, day DATE, began {moment}, bell TIME,
    rate DECIMAL(8, 2), paid BOOLEAN);
INSERT INTO shift VALUES (1, 'Red', '2021-03-04', '2021-03-04 08:30:00', '08:30:00', 10.10, TRUE),
    (2, 'Blue', '2021-03-05', '2021-03-05 21:15:00', '21:15:00', 20.20, FALSE);
"""
ROTA = [
    ["team", "day", "began", "bell", "rate", "paid"],
    ["red team", date(2021, 3, 4), datetime(2021, 3, 4, 8, 30), time(8, 30), 10.1, True],
    ["blue team", date(2021, 3, 5), datetime(2021, 3, 5, 21, 15), time(21, 15), 20.2, False],
]


@pytest.mark.parametrize("borrower", ["database", "workbook"])
def test_types_survive_a_join(database, tmp_path, borrower):  # noqa: F811
    tables = database(SHIFTS.format(moment="DATETIME" if database.dialect == "mysql" else "TIMESTAMP"))
    with closing(open_source(str(write_xlsx(tmp_path, ROTA)))) as sheet:
        own, lender = (tables, sheet) if borrower == "database" else (sheet, tables)
        joined = own.borrowing(list(lender.loans()), [])
        (rota,) = {table.name for table in joined.survey().tables} - {"shift"}
        for column in ("day", "began", "bell", "rate", "paid"):
            query = f"SELECT s.id, r.team FROM shift s JOIN {rota} r ON s.{column} = r.{column} ORDER BY 1"
            assert sql(joined, query) == [[1, "red team"], [2, "blue team"]], column
        lent = next(table for table in joined.survey().tables if table.lender)
        kinds = [lent.column(name).type for name in ("day", "began", "rate", "paid")]
        assert kinds == ["date", "datetime", "real", "boolean"]
        assert sql(joined, f"SELECT ROUND(SUM(rate), 1) FROM {lent.name} WHERE paid") == [[10.1]]


def test_a_cell_that_fits_no_type_spoils_no_borrowed_table(tmp_path):
    script = """
        CREATE TABLE trip (due DATE, left_at TEXT, odd TEXT);
        INSERT INTO trip VALUES ('2021-03-04', '2021-03-04 23:30:00-08:00', '2021-02-30'),
            ('n/a', NULL, NULL);
    """
    with (
        closing(open_source(str(make_database(tmp_path, "sqlite", script)))) as lender,
        closing(open_source(str(write_xlsx(tmp_path, ROTA)))) as sheet,
    ):
        rows = sql(sheet.borrowing(list(lender.loans()), []), "SELECT * FROM trip")
    assert rows == [["2021-03-04", "2021-03-04 23:30:00-08:00", "2021-02-30"], [None, None, None]]
