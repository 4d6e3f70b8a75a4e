"""With no model, questions about a document's tables and about a sheet's formats get right answers."""

import pytest

import evolve
from evolve.store.records import SourceRecord
from tests.sheets.test_sheet_formats import EURO, HOURS, PERCENT, POUND, xlsx
from toolstore import Tool

FEW = {"explorer": {"probes": 20}}
GUIDE = """# Ferry guide

The harbour office sells 300 tickets a day.

## Boats

| Boat | Pier | Seats | Crew |
|---|---|---|---|
| Tern | East | 40<sup>1</sup> | 2 |
| Skua | East | 120 | TBD |
| Auk | West | 9 | 11 |
"""
JOBS = [
    ["job", "fee", "refund", "progress", "effort"],
    ["Roof", 10, (12, EURO), (0.07, PERCENT), (26.5 / 24, HOURS)],
    ["Moat", 700, (5, EURO), (0.5, PERCENT), (0, HOURS)],
    ["Gate", 20, (30, POUND), (0.9, PERCENT), (0.75 / 24, HOURS)],
]


@pytest.fixture
def workspace(tmp_path):
    with evolve.open(tmp_path / "store.db") as opened:
        yield opened


def test_a_documents_table_answers_and_its_prose_still_does(workspace, tmp_path):
    (tmp_path / "guide.md").write_text(GUIDE)
    workspace.explore(tmp_path / "guide.md", model="none", config=FEW)
    for question, rows in {
        "How many seats does Tern have?": [[40]],
        "What is the total number of seats?": [[169]],
        "Which boat has the largest crew?": [["Auk"]],
    }.items():
        answer = workspace.ask(question)
        assert (answer.status, answer.rows) == ("answered", rows)
    assert "300 tickets" in workspace.ask("How many tickets does the office sell?").rows[0][0]


def test_a_sheets_units_and_its_own_total_are_obeyed(workspace, tmp_path):
    workspace.explore(xlsx(tmp_path, [*JOBS, ["Total", 30]], hidden_rows=[2]), model="none", config=FEW)
    assert workspace.ask("What is the total fee?").rows == [[30]]
    assert "27 h 15 min" in workspace.ask("What is the total effort?").sentence
    assert workspace.ask("What is the refund of Gate?").status == "answered"
    for question in ("What is the total refund?", "Which job has the highest refund?"):
        answer = workspace.ask(question)
        assert answer.status != "answered" and "several currencies" in " ".join(answer.doubts)


def test_with_no_total_hidden_rows_give_both_figures(workspace, tmp_path):
    workspace.explore(xlsx(tmp_path, JOBS, hidden_rows=[2]), model="none", config=FEW)
    answer = workspace.ask("What is the total fee?")
    assert (answer.status, answer.rows) == ("unsure", [[730]])
    assert "hides" in answer.doubts[0] and " 30" in answer.doubts[0]


def test_a_tool_that_was_written_for_fractions_is_retired_once(tmp_path):
    def tool(name, column="", calls=()):
        code, reads = f"def {name}(data):\n    return 1", [f"jobs.{column}"] if column else []
        return Tool(name=name, code=code, description=name, source="jobs", reads=reads, calls=calls)

    def in_use(*added, reading=None):
        with evolve.open(tmp_path / "store.db") as workspace:
            workspace.ask("How many jobs are there?")
            record = workspace.resources.store.get(SourceRecord, "jobs")
            tools = workspace.resources.tools(record)
            found = {each.name for each in tools.all("jobs") if each.origin == "user"}
            tools.save(*added)
            if reading is not None:
                workspace.resources.store.save(record.model_copy(update={"sheet_reading": reading}))
            return found

    with evolve.open(tmp_path / "store.db") as workspace:
        workspace.explore(xlsx(tmp_path, JOBS), model="none", config=FEW)
        assert workspace.resources.store.get(SourceRecord, "jobs").sheet_reading == 1
    in_use(tool("late", "progress"), tool("report", calls=["late"]), tool("fees", "fee"), reading=0)
    assert in_use(tool("newer", "progress")) == {"fees"}
    assert in_use() == {"fees", "newer"}
