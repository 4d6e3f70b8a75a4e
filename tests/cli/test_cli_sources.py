"""`evolve sources`, and a store whose sources move."""

import shutil
from pathlib import Path

import pytest

import evolve
from evolve.cache import cache_folder
from evolve.store.lock import BusyError, sole_campaign
from evolve.store.tables import RECORDS
from tests.campaign.garden import NOVEL, make_garden, query, run

FEW = {"explorer": {"probes": 12}, "sandbox": {"kind": "bubblewrap"}}
VISITS = "grower,phone,hours\nAshdown,a1,2\nBirchall,b2,3\nCowley,c3,5\nCowley,c4,7\n"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EVOLVE_CACHE", str(tmp_path / "cache"))


def explore(*sources, store="evolve.db", **config):
    with evolve.open(store) as workspace:
        return workspace.explore(*sources, model="none", config=FEW | config)


def select(workspace, sql, source=None):
    return workspace.tools.run(f"def tool(data): return data.sql({sql!r})", {}, source)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return Path(path).resolve()


def test_a_renamed_csv_file_is_repointed_with_its_tools_and_hidden_columns():
    old = write("visits.csv", VISITS)
    made = explore(old, hidden_columns=["visits.phone"])["tools"]
    new = old.rename(old.with_name("visits 2025.csv"))
    assert run("sources", "list", "--json").json[0]["missing"] and "(missing)" in run("sources", "list").out
    run("ask", "How many visits are there?").refused("evolve sources repoint visits LOCATION")

    (source,) = run("sources", "repoint", "visits", new.name, "--json").json
    assert (source["location"], source["missing"], source["tools"]) == (str(new), False, made)
    with evolve.open() as workspace:
        assert select(workspace, "SELECT * FROM visits")["columns"] == ["grower", "hours"]
        assert all(workspace.tools.call(t.name, **t.examples[0].arguments) for t in workspace.tools.list())
    assert explore(new)["sources"] == ["visits"]


def test_a_place_that_cannot_be_the_source_is_refused(store):
    write("visits.csv", VISITS)
    before = run("sources", "list", "--json").json
    run("sources", "repoint", "garden", "visits.csv").refused("none of the tables")
    run("sources", "repoint", "garden", "nowhere.db").refused("does not exist")
    run("sources", "repoint", "garden", "evolve.db").refused("cannot be the source itself")
    run("sources", "repoint", "gardn", "visits.csv").refused("It has garden")
    run("sources", "remove", "gardn").refused("It has garden")
    assert run("sources", "list", "--json").json == before
    explore("visits.csv")
    run("sources", "repoint", "garden", "visits.csv").refused("already the source visits")


def test_companions_follow_a_repointed_source_and_lose_a_removed_one():
    garden = make_garden(Path("garden.sqlite"))
    explore(garden, write("visits.csv", VISITS))
    with evolve.open() as workspace:
        workspace.sources.repoint("garden", shutil.copy(garden, "other.sqlite"))
        query("other.sqlite", "UPDATE grower SET town = 'Hull'")
        assert select(workspace, "SELECT DISTINCT town FROM grower", "visits")["rows"] == [["Hull"]]
        workspace.sources.remove("garden")
        with pytest.raises(evolve.EvolveError, match="grower"):
            select(workspace, "SELECT town FROM grower")
    assert b"other.sqlite" not in Path("evolve.db").read_bytes()


def test_removing_leaves_nothing_of_a_source_and_all_of_the_others(store, garden):
    untouched = garden.source.read_bytes()
    explore(write("rooms.csv", "room,seats\nAttic,4\nHall,90\nStudy,2\n"))
    with evolve.open() as workspace:
        workspace.ratings.rate_answer(workspace.ask(NOVEL, mode="slow", source="garden"), 5)
        rooms = workspace.status("rooms")
        removed = workspace.sources.remove("garden")
        assert removed.tools and removed.questions and workspace.status() == rooms
        assert {tool.source for tool, _ in workspace.tools.search("price of a plant")} == {"rooms"}
        assert any(cache_folder().glob("sheets/*/*.duckdb"))
        assert b"Lavender" not in store.read_bytes() and garden.source.read_bytes() == untouched
    assert "Removed rooms" in run("sources", "remove", "rooms").out
    for table in ("tools", "tool_versions", "tool_vectors", "calls", *(t.name for t in RECORDS.values())):
        assert query(store, f"SELECT COUNT(*) FROM {table}") == [[0]], table
    assert not any(cache_folder().glob("sheets/*/*")) and run("sources", "list", "--json").json == []


def test_a_new_source_of_a_removed_ones_name_starts_clean_in_a_workspace_that_stayed_open():
    explore(path := write("expenses.csv", "item,cost\nTaxi,30\nHotel,200\nLunch,12\n"))
    with evolve.open() as running:
        assert running.ask("How many expenses are there?", mode="fast").rows == [[3]]
        run("sources", "remove", "expenses")
        explore(write(path, "payee,amount\nAda,5\nBo,7\n"))
        assert running.ask("How many expenses are there?", mode="fast").rows == [[2]]
        found = running.tools.search("What is the cost of Taxi?", 50)
        assert found and not any("cost" in tool.code for tool, _ in found)


def test_a_source_is_not_taken_from_under_a_campaign(store, garden):
    with evolve.open() as busy, sole_campaign(store, busy.resources.store.database), evolve.open() as other:
        with pytest.raises(BusyError):
            other.sources.remove("garden")
        with pytest.raises(BusyError):
            other.sources.repoint("garden", garden.source)
