"""`evolve tools curate`, on a source that changes."""

import shutil
from pathlib import Path
from unittest.mock import patch

import pytest

import evolve
from evolve.store.records import SourceRecord
from evolve.store.store import Store
from tests.campaign.garden import MODEL, query, run

RATIO = "What is the price per unit of height of the plant Lupin?"
OWN = '''
def cost_by_colour(data, colour: str = "pink"):
    """What do the plants of colour {colour} cost with tax?"""
    return data.sql("SELECT SUM(price) * 1.2 FROM plant WHERE colour = :colour", colour=colour)

def taxed_cost(data, shade: str = "blue"):
    """What is the taxed cost of the {shade} plants?"""
    return data.sql("SELECT 1.2 * SUM(p.price) FROM plant AS p WHERE :shade = p.colour", shade=shade)

def yellow_cost(data):
    """What is the cost of the yellow plants, tax included?"""
    return data.sql("SELECT SUM(price) * 1.2 FROM plant WHERE colour = 'yellow'")

def taxed_sum(data, plant: str = "Peony"):
    """What does {plant} cost in all, with tax?"""
    return data.sql("SELECT SUM(price) * 1.2 FROM plant WHERE name = :plant", plant=plant)

def taxed_most(data, plant: str = "Peony"):
    """What does {plant} cost at most, with tax?"""
    return data.sql("SELECT MAX(price) * 1.2 FROM plant WHERE name = :plant", plant=plant)
'''


@pytest.fixture(autouse=True)
def source(store, garden, tmp_path):
    """The store's source, in a copy that may be changed."""
    copy, opened = Path(shutil.copy(garden.source, tmp_path)), Store(store)
    opened.save(opened.all(SourceRecord)[0].model_copy(update={"location": str(copy)}))
    opened.database.close()
    return copy


def curate(*flags):
    return {(change["action"], change["tool"]) for change in run("tools", "curate", "--json", *flags).json}


def add(code):
    Path("own.py").write_text(code)
    assert run("tools", "add", "own.py").status == 0


def names(*flags):
    return {tool["name"] for tool in run("tools", "list", "--json", *flags).json}


def rows(name, *arguments):
    return run("tools", "call", name, *arguments, "--json").json["rows"]


def answer(question):
    return run("ask", question, "--mode", "fast", "--json").json


def test_new_rows_make_no_tool_wrong(source):
    query(source, "INSERT INTO plant VALUES (13, 'Hollyhock', 'pink', 99.0, 300, 2)")
    query(source, "UPDATE plant SET price = price + 1")
    assert curate() == set()


def test_duplicates_and_special_cases_merge_and_their_names_go_on_working():
    add(OWN)
    before = names()
    planned = curate("--dry-run")
    assert names() == before and curate() == planned
    merged = {name for action, name in planned if action == "merged"}
    assert (
        len(merged) == 2
        and "yellow_cost" in merged
        and merged < {"yellow_cost", "cost_by_colour", "taxed_cost"}
    )
    assert names("--retired") == merged and {"taxed_sum", "taxed_most"} <= names()
    assert rows("yellow_cost") == [[pytest.approx(11.4)]]
    assert rows("taxed_cost") == rows("cost_by_colour", "colour=blue") == [[pytest.approx(18.3)]]
    assert answer("What is the cost of the pink plants, tax included?")["rows"] == [[pytest.approx(46.2)]]

    assert run("tools", "restore", "yellow_cost").status == 0
    assert curate() == set() and "yellow_cost" in names()


def test_a_sum_and_a_count_that_rank_alike_today_stay_apart():
    add(
        "\n".join(
            f'''def top_by_{name}(data):
    """Which grower leads by {name}?"""
    return data.sql("SELECT grower_id FROM plant GROUP BY 1 ORDER BY {name}(height) DESC, 1 LIMIT 1")'''
            for name in ("sum", "count")
        )
    )
    assert rows("top_by_sum") == rows("top_by_count")
    assert curate() == set()


def test_a_renamed_column_makes_just_its_tools_stale_until_it_returns(source):
    with evolve.open() as workspace:
        readers = {tool.name for tool in workspace.tools.list() if "plant.height" in tool.reads}
    ratio = answer(RATIO)["calls"][0]["tool"]
    query(source, "ALTER TABLE plant RENAME height TO stature")
    assert not {call["tool"] for call in answer(RATIO)["calls"]} & readers
    run("tools", "call", ratio, "name=Lupin").refused("plant.height", status=1)

    changes = curate("--model", "none")
    assert {name for action, name in changes if action == "retired"} == readers == names("--retired")
    assert answer("What is the stature of the plant Lupin?")["rows"] == [[100]]
    run("tools", "restore", ratio).refused("lacks plant.height")

    query(source, "ALTER TABLE plant RENAME stature TO height")
    assert {name for action, name in curate("--model", "none") if action == "restored"} == readers
    assert answer(RATIO)["rows"] == [[0.0825]]


@pytest.mark.parametrize(("column", "is_mended"), [("stature", True), ("price", False)])
def test_a_repair_is_kept_only_if_it_gives_what_the_tool_gave(source, endpoint, column, is_mended):
    ratio = answer(RATIO)["calls"][0]["tool"]
    query(source, "ALTER TABLE plant RENAME height TO stature")
    script = endpoint.reply
    endpoint.reply = lambda messages: script(messages).replace("height", column)
    assert (("repaired", ratio) in curate("--model", MODEL)) == is_mended
    assert (ratio in names()) == is_mended
    if is_mended:
        assert rows(ratio, "name=Peony") == [[0.2]]
        versions = run("tools", "show", ratio, "--json").json["versions"]
        assert ["stature" in code for code in versions.values()][-2:] == [False, True]


def test_a_campaign_goes_on_after_a_column_is_dropped(source):
    query(source, "ALTER TABLE plant DROP height")
    status = run("explore", source, "--model", MODEL, "--questions", 14, "--json").json
    assert status["questions"] == 14
    with evolve.open() as workspace:
        assert not [tool.name for tool in workspace.tools.list() if "plant.height" in tool.reads]


def test_a_tool_that_no_longer_gives_its_witness_is_retired_as_wrong(store):
    ratio = answer(RATIO)["calls"][0]["tool"]
    query(
        store, f"UPDATE tools SET record = replace(record, 'price / h', 'price * h') WHERE name = '{ratio}'"
    )
    assert curate() == {("retired", ratio)}
    assert run("tools", "show", ratio, "--json").json["retired"]["cause"] == "wrong"


def test_an_open_workspace_stops_answering_from_what_another_retires():
    with evolve.open() as workspace:
        (call,) = workspace.ask(RATIO, mode="fast").calls
        assert run("tools", "retire", call.tool, "--reason", "rounds badly").status == 0
        assert call.tool not in [each.tool for each in workspace.ask(RATIO, mode="fast").calls]
        assert "rounds badly" in run("tools", "list", "--retired").out
        assert run("tools", "restore", call.tool).status == 0
        assert workspace.ask(RATIO, mode="fast").calls == [call]


def test_a_schedule_outlasts_a_source_that_is_away(source):
    away = source.with_name("away")
    steps = iter([lambda: source.rename(away), lambda: away.rename(source)])

    def sleep(seconds):
        assert seconds == 90
        if (step := next(steps, None)) is None:
            raise KeyboardInterrupt
        step()

    with patch("evolve.cli.curate.time") as clock:
        clock.sleep = sleep
        done = run("tools", "curate", "--every", 1.5)
    assert (done.status, done.out.count("nothing to change")) == (130, 2)
    assert source.name in done.err
    run("tools", "curate", "--every", "nan").refused("--every")


def test_groups_cover_the_tools_and_narrow_a_search():
    top = run("tools", "groups", "--json").json
    assert sum(group["tools"] for group in top) == len(names())
    assert all(group["description"] and group["reads"] for group in top)
    found = run("tools", "search", "the price of a plant", "--group", "grower", "--json").json
    assert found and {tool["name"] for tool in found} <= names("--group", "grower")
    assert (
        run("tools", "search", RATIO, "--beam", 3, "--json").json[0]["name"]
        == answer(RATIO)["calls"][0]["tool"]
    )
    run("tools", "list", "--group", "orchard").refused("no group called orchard")


def test_every_record_is_filled():
    with evolve.open() as workspace:
        tools = workspace.tools.list()
    assert all(tool.description and tool.result and tool.examples and tool.group for tool in tools)
    assert all(tool.errors for tool in tools if any(p.column and p.type == "str" for p in tool.parameters))
    assert any(tool.composition.takes for tool in tools) and any(tool.composition.feeds for tool in tools)
