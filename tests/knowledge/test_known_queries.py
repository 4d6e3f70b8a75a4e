"""Known-good SQL becomes tools, joins and proposals."""

import json
from pathlib import Path

import pytest

import evolve
from evolve.knowledge.queries.files import read_queries
from tests.campaign.garden import run
from tests.sources.databases import make_database

KENNEL = """
    CREATE TABLE vets (badge INTEGER, name TEXT, town TEXT, door TEXT);
    INSERT INTO vets VALUES (11, 'Ames', 'Leeds', 'door-4471-a'), (23, 'Boyd', 'York', 'door-9902-b'),
        (37, 'Cole', 'Leeds', 'door-1188-c');
    CREATE TABLE visits (id INTEGER PRIMARY KEY, animal TEXT, attends INTEGER, book TEXT, fee INTEGER,
        yr INTEGER, created_at INTEGER);
    INSERT INTO visits VALUES (1, 'dog', 11, 'main', 30, 2022, 1650000000),
        (2, 'dog', 23, 'main', 45, 2023, 1680000000), (3, 'cat', 11, 'main', 20, 2023, 1681000000),
        (4, 'cat', 37, 'rehearsal', 900, 2023, 1682000000), (5, 'dog', 37, 'main', 15, 2024, 1710000000),
        (6, 'cat', 23, 'main', 60, 2024, 1711000000);
"""
QUERIES = """\
-- Reports of the surgery. Ask before you change them?

-- How much did the vets in Leeds bill?
SELECT SUM(v.fee) FROM main.visits v JOIN vets ON vets.badge = v.attends
WHERE town = 'Leeds' AND v.book = 'main'; -- Checked in May.

/* Question: How many visits are there? */
SELECT COUNT(*) FROM visits WHERE book = 'main';
-- By how much did the fees grow in 2023 on the year before?
SELECT SUM(CASE WHEN yr = 2023 THEN fee WHEN yr = 2022 THEN -fee END) FROM visits WHERE (book = 'main');
SELECT animal, AVG(fee) FROM visits WHERE fee > 25 AND book = 'main' GROUP BY 1;
-- Tidy up.
DELETE FROM visits;
SELECT cost FROM visits;
SELECT COUNT(*) FROM visits WHERE date(created_at, 'unixepoch') > '2023';
SELECT name FROM vets WHERE town <> 'door-4471-a'
"""


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = {"explorer": {"probes": 40}, "hidden_columns": ["vets.door"]}
    with evolve.open() as opened:
        opened.explore(make_database(tmp_path, "sqlite", KENNEL), model="none", config=config)
        yield opened


def test_queries_become_tools_a_join_and_a_proposal(workspace):
    Path("reports.sql").write_text(QUERIES)
    done = workspace.notes.import_from("reports.sql")
    causes = {13: "no plain SELECT", 14: "no such column", 15: "as that is stored", 16: "hidden column"}
    for said, (line, cause) in zip(done.left_out, causes.items(), strict=True):
        assert said.startswith(f"reports.sql, line {line}: ") and cause in said
    billed, _, growth, unasked = map(workspace.tools.get, done.tools)
    assert (billed.origin, billed.phrasings) == ("user", ["How much did the vets in {town} bill?"])
    assert growth.parameters == []
    assert "average fee of visits where fee is above {fee}" in unasked.description
    for question, rows in (
        ("How much did the vets in York bill?", [[105]]),
        ("How many visits are there?", [[5]]),
    ):
        answer = workspace.ask(question)
        assert (answer.rows, answer.status) == (rows, "answered")

    join, proposal = done.notes
    assert (join.text, join.status) == ("visits.attends refers to vets.badge.", "holds")
    assert (proposal.form.sql, proposal.status) == ("book = 'main'", "proposed")
    assert "is 6 as it stands, and 5 with the rule" in proposal.evidence
    count = "def tool(data): return data.sql('SELECT COUNT(*) FROM visits')"
    assert workspace.tools.run(count, {})["rows"] == [[6]]

    workspace.notes.refuse(proposal.id)
    assert run("notes", "import", "reports.sql").out.startswith("Nothing has changed.")
    assert b"door-4471" not in b"".join(path.read_bytes() for path in Path().glob("evolve.db*"))


def test_json_lines_and_a_question_that_comes_again_with_other_sql(workspace):
    def bring(*lines):
        Path("known.jsonl").write_text("".join(json.dumps(each) + "\n" for each in lines))
        return workspace.notes.import_from("known.jsonl")

    asked = "What is the usual fee for a dog?"
    (name,) = bring({"question": asked, "sql": "SELECT MAX(fee) FROM visits WHERE animal = 'dog'"}).tools
    done = bring(
        {"question": asked, "sql": "SELECT MIN(fee) FROM visits WHERE animal = 'dog';"},
        {"question": "Which visits match?", "sql": "SELECT a.id FROM visits a JOIN visits b USING (yr)"},
        {"question": "When was the first visit?", "sql": "SELECT MIN(created_at) FROM visits"},
    )
    assert (done.tools[0], len(done.tools), done.notes, done.left_out) == (name, 3, [], [])
    assert workspace.tools.call(name, animal="cat")["rows"] == [[20]]
    with pytest.raises(evolve.InputError, match=r"known\.jsonl, line 1: not an object"):
        bring({"question": asked})
    with pytest.raises(evolve.InputError, match="no query that can be used"):
        bring({"sql": "WITH gone AS (SELECT 1) UPDATE visits SET fee = 0"})


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("\ufeff-- Q1: Who?\r\nSELECT ';';\r\n\r\nSELECT 2", [("Who?", "SELECT ';'"), ("", "SELECT 2")]),
        ("-- ======\n-- Sales by\n-- Region\n-- ======\nSELECT 1;;", [("Sales by Region", "SELECT 1")]),
        ("-- By Ann\n-- Who\n-- sold most? Slow.\n-- Mind!\nSELECT 1", [("Who sold most?", "SELECT 1")]),
        ("/*\n * 2. How many?\n */\n\nSELECT 1 -- one;", [("How many?", "SELECT 1 -- one;")]),
        ("-- Nothing but words; none run.", []),
    ],
)  # fmt: skip
def test_a_statement_gets_the_question_above_it(tmp_path, text, found):
    (path := tmp_path / "a.sql").write_bytes(text.encode())
    assert [(each.question, each.sql.strip()) for each in read_queries(path, "sqlite")] == found
