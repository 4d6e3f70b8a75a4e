"""Drills: how they are asked for, checked and kept, and who then sees them."""

import random
from dataclasses import replace

import pytest

from evolve import clock
from evolve.answering.asker import Asker
from evolve.campaign.batch import Worker
from evolve.campaign.loop import work
from evolve.curation.curator import Curator
from evolve.explorer.drills import Drilling, drillings, drills_due, keep_drills, numbered_queries
from evolve.explorer.plan import Unit
from evolve.matching.matcher import Matcher
from evolve.settings import load_settings
from evolve.solver.policies.choice import Policies
from evolve.solver.retrieval import Retrieval
from evolve.store.records import CampaignRecord
from evolve.training.wordings import Wordings
from tests.solver.scripted import Scripted, gateway, store_tool

HERBS = "SELECT COUNT(*) FROM plant WHERE kind = 'herb'"
TAKINGS = "SELECT SUM(revenue) FROM sale JOIN branch ON branch.id = branch_id WHERE branch.name = 'Ashgate'"


def written(query, question, *others):
    return "\n".join(
        [f"Question: {question}", *(f"Also: {each}" for each in others), f"```sql\n{query}\n```\n"]
    )


def campaign_of(env, **fields):
    return CampaignRecord(id="c", source=env.name, models=[], seed=0, plan=["Stock"], **fields)


def drilled(env, drills, checks):
    """The drills in the store, after one call has written these and another has answered them."""
    answers = "\n".join(f"{number}. {query}" for number, query in enumerate(checks, 1))
    model = Scripted(explore="".join(drills), solve=answers)
    worker = Worker(env, gateway(env, model))
    result = work(worker, campaign_of(env), [Unit(Drilling(f"Write {drills}.", len(drills)))], 0)
    keep_drills(worker.maker, result.drills)
    return [tool for tool in env.tools.all(env.name) if tool.is_drill], model


def test_a_confirmed_drill_becomes_a_tool_that_answers_for_other_values(nursery):
    drill = written(TAKINGS, "What did Ashgate rake in?", "Give the takings of Ashgate.")
    (tool,), model = drilled(nursery, [drill], ["SELECT SUM(revenue) FROM sale WHERE branch_id = 1"])

    check = model.prompts("solve")[0]
    assert "1. Give the takings of Ashgate." in check and "rake in" not in check and TAKINGS not in check
    assert (tool.made_by, tool.phrasings) == (
        "drill",
        ["What did {name} rake in?", "Give the takings of {name}."],
    )
    answer, _ = Asker(nursery).fast("What did Millbrook rake in?")
    known = nursery.catalog.source.answer("sql", ["SELECT SUM(revenue) FROM sale WHERE branch_id = 2"], {})
    assert (answer.status, answer.rows) == ("answered", known.value)


@pytest.mark.parametrize(
    ("query", "check"),
    [
        (HERBS, "SELECT COUNT(*) FROM plant"),
        (HERBS, "NONE"),
        (HERBS, "SELECT nothing FROM nowhere"),
        ("SELECT nothing FROM nowhere",) * 2,
        ("SELECT name FROM plant WHERE kind = 'cactus'",) * 2,
        ("SELECT name FROM plant ORDER BY height DESC LIMIT 1",) * 2,
        ("SELECT 3", "SELECT 3"),
    ],
    ids=["other rows", "no one meaning", "the check fails", "both fail", "empty", "a tie", "a constant"],
)
def test_a_drill_that_is_not_confirmed_is_dropped_and_the_next_is_kept(nursery, query, check):
    drills = [written(query, "How many herb plants?"), written(TAKINGS, "What did Ashgate rake in?")]
    kept, _ = drilled(nursery, drills, [check, TAKINGS])
    assert [tool.description for tool in kept] == ["What did {name} rake in?"]


@pytest.mark.parametrize(
    ("question", "query"),
    [
        ("How many sales were there last year?", "SELECT COUNT(*) FROM sale WHERE sold_on LIKE '2024%'"),
        ("How old is Ashgate?", "SELECT 2025 - opened_year FROM branch WHERE name = 'Ashgate'"),
    ],
)
def test_a_drill_that_counts_from_today_is_dropped(nursery, question, query):
    with clock.on("2025-06-01"):
        assert not drilled(nursery, [written(query, question)], [query])[0]


def test_drills_of_one_query_share_a_tool_and_never_merge_with_the_librarys(nursery):
    own = store_tool(nursery, "plants_of_kind", "How many plants are herb?", HERBS)
    shrubs = HERBS.replace("herb", "shrub")
    drills = [written(HERBS, "Count the herb plants."), written(shrubs, "shrub plants, how many?")]
    (tool,), model = drilled(nursery, drills, [HERBS, shrubs])
    later = store_tool(nursery, "later", "What is the number of herb plants?", HERBS)
    Curator(nursery, gateway(nursery, model)).in_full(dry_run=False)

    assert tool.phrasings == ["Count the {kind} plants.", "{kind} plants, how many?"]
    assert later.name == own.name
    assert not (nursery.tools.get(tool.name).retired or nursery.tools.get(own.name).retired)
    assert [each.name for each, _ in nursery.tools.search("count plants of a kind", 2)] == [
        own.name,
        tool.name,
    ]


def test_a_small_model_is_shown_a_drill_without_its_joins_and_a_capable_one_is_not(nursery):
    drilled(nursery, [written(TAKINGS, "What did Ashgate rake in?")], [TAKINGS])
    policies = Policies(nursery, Matcher(nursery.catalog, nursery.tools))
    calls = gateway(nursery, Scripted())
    small, capable = (
        calls.run(policy.prompt("What did Netherby rake in last year?", "", 0)).messages[-1].content
        for policy in (policies.query, policies.free)
    )
    assert "SELECT SUM(revenue) FROM sale WHERE branch_name = 'Ashgate'" in small
    assert "Ashgate" not in capable and "{name}" not in capable


def test_a_word_that_stands_for_a_code_is_shown_and_taught_as_that_word(open_env, tmp_path):
    rows = (f"{10 + 3 * n},{n % 3 // 2}" for n in range(12))
    (file := tmp_path / "bills.csv").write_text("\n".join(["fee,paid", *rows]))
    env, question = open_env(file), "What is the average fee of paid bills?"
    env.catalog.columns["bills.paid"].codes = {"0": "unpaid", "1": "paid"}
    query = "SELECT AVG(fee) FROM bills WHERE paid = 1"
    (tool,), _ = drilled(env, [written(query, question)], [query])
    matcher = Matcher(env.catalog, env.tools)

    assert tool.phrasings == ["What is the average fee of {paid} bills?"]
    shown = Retrieval(env.catalog, matcher, env.retriever).examples("Mean fee of paid bills?", "", 1, str)
    assert [each.question for each in shown] == [question]
    assert [each.question.text for each in Wordings(env, matcher).asked([tool], 0)] == [question]


def test_calls_are_dealt_every_column_and_go_on_where_the_last_batch_stopped(nursery):
    whole = list(drillings(nursery, campaign_of(nursery), 1_000))
    assert sum(each.count for each in whole) == 600 and len({each.text for each in whole}) == len(whole)
    asked = " ".join(line for each in whole[:4] for line in each.text.splitlines() if "these columns" in line)
    assert all(name in asked for name in nursery.catalog.columns)
    assert list(drillings(nursery, campaign_of(nursery, drilled=60), 15)) == whole[2:3]
    none = replace(nursery, settings=load_settings({"explorer": {"drills": 0}}))
    assert not list(drillings(none, campaign_of(nursery), 100))


def test_a_very_large_source_gets_fewer(nursery, monkeypatch):
    (first, *_) = nursery.catalog.kind.tables
    monkeypatch.setattr(nursery.catalog.survey, "tables", [first.model_copy(update={"rows": 10**7})])
    assert drills_due(nursery, 1_000) == 100


def test_numbered_queries_are_read_however_a_model_lays_them_out():
    layouts = [
        "{}. {}",
        "{}) {};",
        "**{}.** `{}`",
        "{}.\n```sql\n{}\n```",
        "- {}: {}\n",
        "{}. {}\n\nThat is one.",
    ]
    queries = [
        "SELECT `a b`",
        "SELECT a\nFROM t\nWHERE b = '2. x; y'",
        "WITH c AS (SELECT 2) SELECT * FROM c",
        "NONE",
    ]
    chance = random.Random(0)
    for _ in range(200):
        given = {number: chance.choice(queries) for number in chance.sample(range(1, 31), 5)}
        lines = [chance.choice(layouts).format(*each) for each in given.items()]
        reply = chance.choice(["{}", "Here they are:\n{}", "```sql\n{}\n```"]).format("\n".join(lines))
        assert numbered_queries(reply) == given, reply
