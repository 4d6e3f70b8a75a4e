"""Questions that depend on today's date, from the composer to the Python API."""

import json
from datetime import date, timedelta

import pytest

import evolve
from evolve import clock
from evolve.answering.asker import Asker
from evolve.answering.partial import period_doubts
from evolve.matching.matcher import Matcher
from evolve.solver.policies.choice import Policies
from evolve.store.records import CampaignRecord
from tests.sources.databases import make_database

# One visit late on each day, which costs as much as the number of its month.
DAYS = [date(2030, 1, 1) + timedelta(n) for n in range(500)]
SCRIPT = "CREATE TABLE visit (visit_id INTEGER PRIMARY KEY, seen_at TIMESTAMP, fee INTEGER);" + (
    "INSERT INTO visit VALUES "
    + ", ".join(f"({n}, '{day} 23:30:00', {day.month})" for n, day in enumerate(DAYS))
)
TODAY = "2031-05-15"


@pytest.fixture(scope="module", params=["sqlite", "duckdb"])
def asker(request, open_env, tmp_path_factory):
    return Asker(open_env(make_database(tmp_path_factory.mktemp("visits"), request.param, SCRIPT)))


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("How many visits were there in Q2 2030?", [[91]]),
        ("What is the total fee of visits last quarter?", [[31 + 2 * 28 + 3 * 31]]),
        ("How many visits were there last month?", [[30]]),
        ("How many visits were there last year?", [[365]]),
        ("What is the total fee yesterday?", [[5]]),
        ("How many visits were there in the past 2 weeks?", [[15]]),
        ("How many visits were there before Q2 2030?", [[90]]),
        ("How many visits were there after last month?", [[15]]),
        ("How many visits were there on or before 2030-01-10?", [[10]]),
        ("How many visits were there between February 2030 and 2030-03-02?", [[30]]),
        ("How many visits were there in Q1 2030 and Q3 2030?", [[182]]),
        ("Which quarter has the highest total fee?", [["2030-Q4"]]),
    ],
)
def test_a_period_takes_in_its_whole_last_day(asker, question, rows):
    with clock.on(TODAY):
        answer, _ = asker.fast(question)
    assert answer.rows == rows and not answer.doubts, answer


def test_a_period_that_the_data_has_not_reached_is_not_sure(asker):
    with clock.on("2033-01-10"):
        answer, _ = asker.fast("How many visits were there last month?")
    assert answer.status == "unsure" and 'The data ends on 2031-05-15, before "last month".' in answer.doubts


def test_a_quarter_with_no_year_is_not_sure(asker):
    with clock.on(TODAY):
        answer, _ = asker.fast("How many visits were there in the first quarter?")
    assert (answer.rows, answer.status) == ([[90]], "unsure") and "2031-01-01 to 2031-03-31" in answer.doubts[
        0
    ]


@pytest.mark.parametrize(
    ("question", "partial"),
    [
        ("What was the year on year change in fee in 2031?", "2031-01-01 to 2031-12-31"),
        ("Were fees higher this month than last month?", "2031-05-01 to 2031-05-31"),
        ("What was the month on month change in fee in April 2031?", ""),
        ("What is the total fee in 2031?", ""),
    ],
)
def test_a_partial_period_is_not_compared_unremarked(asker, question, partial):
    code = "def f(data):\n    return data.sql('SELECT SUM(fee) FROM visit WHERE seen_at IS NOT NULL')"
    with clock.on(TODAY):
        catalog = asker.env.catalog
        doubts = period_doubts(catalog, question, asker.env.runner.run(code, "f", {}), catalog.prompts)
    assert [partial in each and "ends on 2031-05-15" in each for each in doubts] == [True] * bool(partial)


def test_the_date_follows_all_that_prompts_share(asker):
    policy, prompts = Policies(asker.env, Matcher(asker.env.catalog, asker.env.tools)).free, []
    for day in (TODAY, "2031-06-15"):
        with clock.on(day):
            prompts.append(policy.prompt_with("Any visits last month?", [], "code").messages)
    assert prompts[0][0] == prompts[1][0]
    assert (
        'Today is 2031-05-15. "last month" is from 2031-04-01 to just before 2031-05-01.'
        in prompts[0][1].content
    )


def test_today_reaches_a_workspace(tmp_path):
    source, file = make_database(tmp_path, "sqlite", SCRIPT), tmp_path / "questions.jsonl"
    question = "How many visits were there last month?"
    lines = [
        {"question": question, "answer": 28, "today": "2030-03-09"},
        {"question": question, "answer": 30},
    ]
    file.write_text("\n".join(map(json.dumps, lines)))
    (config := tmp_path / "few.toml").write_text("[explorer]\nprobes = 10\n")
    with evolve.open(tmp_path / "store.db") as workspace:
        workspace.explore(source, model="none", config=config, today=TODAY)
        workspace.explore(source, model="none", config=config)
        assert [each.today for each in workspace.resources.store.all(CampaignRecord)] == [TODAY]
        assert workspace.ask(question, today=date(2030, 2, 1)).rows == [[31]]
        assert workspace.evaluate(file, today=TODAY)["right"] == 2
        with pytest.raises(evolve.InputError, match="such as 2031-05-17"):
            workspace.ask(question, today="31/12/2030")
