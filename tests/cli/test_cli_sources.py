"""`evolve sources`, and a store whose sources move."""

import shutil
from pathlib import Path

import pytest

import evolve
from evolve.cache import cache_folder
from evolve.store.lock import BusyError, sole_campaign
from evolve.store.records import Update
from evolve.store.tables import RECORDS
from tests.campaign.garden import NOVEL, make_garden, query, run
from tests.cli.workspaces import VISITS, as_released, explore, select, write


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EVOLVE_CACHE", str(tmp_path / "cache"))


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
    with sole_campaign(store), evolve.open() as other:
        with pytest.raises(BusyError):
            other.sources.remove("garden")
        with pytest.raises(BusyError):
            other.sources.repoint("garden", garden.source)


def places(store):
    with evolve.open(store) as workspace:
        return [
            Path(source.location).relative_to(Path.cwd()).as_posix() for source in workspace.sources.list()
        ]


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("name", ["evolve.db", "stores/evolve.db"])
def test_a_store_follows_the_files_that_are_copied_or_moved_with_it(released, name):
    visits, store = write("first/data/visits.csv", VISITS), Path("first", name)
    store.parent.mkdir(exist_ok=True)
    explore(make_garden(Path("first/garden.sqlite")), visits, store=store, explorer={"probes": 0})
    Path(f"{store}.retrievers/r").mkdir(parents=True)
    Path(f"{store}.models/m").mkdir(parents=True)
    with evolve.open(store) as workspace:
        record = workspace.resources.record("garden")
        record.retriever, record.trained = (
            f"{store.resolve()}.retrievers/r",
            f"local/{store.resolve()}.models/m",
        )
        made = Update(part="model", made=record.trained, held_out=1, before=0, after=1, adopted=True)
        workspace.resources.store.save(record.model_copy(update={"updates": [made]}))
    if released:
        as_released(store)

    shutil.copytree("first", "copy")
    query("copy/garden.sqlite", "UPDATE grower SET town = 'Hull'")
    with evolve.open(Path("copy", name)) as workspace:
        assert select(workspace, "SELECT DISTINCT town FROM grower", "visits")["rows"] == [["Hull"]]
        record, copy = workspace.resources.record("garden"), Path("copy", name).resolve()
        assert record.retriever == f"{copy}.retrievers/r"
        assert record.trained == record.updates[0].made == f"local/{copy}.models/m"
    assert places(store) == ["first/garden.sqlite", "first/data/visits.csv"]

    Path("far/away").mkdir(parents=True)
    assert places(shutil.copy(store, "far/away")) == ["first/garden.sqlite", "first/data/visits.csv"]
    assert places(shutil.move(copy, "far/alone.db")) == ["copy/garden.sqlite", "copy/data/visits.csv"]
    Path("first").rename("moved")
    assert places(Path("moved", name)) == ["moved/garden.sqlite", "moved/data/visits.csv"]


def test_a_released_store_does_not_take_a_namesake_beside_it_for_its_source():
    explore(write("data/visits.csv", VISITS), store=write("work/visits.csv", VISITS).with_name("evolve.db"))
    as_released("work/evolve.db")
    assert places("work/evolve.db") == ["data/visits.csv"]


def test_a_missing_source_does_not_stop_the_others():
    explore(
        visits := write("visits.csv", VISITS), write("rooms.csv", "room,seats\nAttic,4\nHall,90\nStudy,2\n")
    )
    visits.unlink()
    answer = run("ask", "How many rooms are there?", "--json").json
    assert (answer["rows"], answer["status"]) == ([[3]], "answered")
    assert "visits was not asked" in answer["doubts"][0] and "sources repoint visits" in answer["doubts"][0]
    run("ask", "How many visits are there?", "--source", "visits").refused("evolve sources remove visits")
    write("asked.jsonl", '{"question": "How many are there?", "source": "visits"}')
    run("ask", "--file", "asked.jsonl").refused("evolve sources repoint visits")


def test_with_two_sources_of_one_name_the_answer_says_which_it_used():
    paths = {
        "visits": write("a/visits.csv", VISITS),
        "visits_2": write("b/visits.csv", VISITS + "Zed,z9,1\n"),
    }
    explore(paths["visits"])
    explore(paths["visits_2"])
    answer = run("ask", "How many visits are there?", "--json").json
    used, (other,) = answer["source"], paths.keys() - {answer["source"]}
    assert answer["rows"] == [[4 if used == "visits" else 5]]
    assert answer["doubts"] == [f"The source {other} gives another answer."]
    assert f"From the source {used}, at {paths[used]}\n" in run("ask", "How many visits are there?").out
