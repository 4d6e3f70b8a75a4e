"""`hidden_columns` over the life of a store."""

from pathlib import Path

import pytest

import evolve
from evolve.errors import EvolveError, InputError
from tests.campaign.garden import make_garden, query, run

FEW = {"explorer": {"probes": 0}, "sandbox": {"kind": "bubblewrap"}}


@pytest.fixture
def source(tmp_path):
    return make_garden(tmp_path / "garden.sqlite")


def explore(*sources, **config):
    with evolve.open() as workspace:
        workspace.explore(*sources, model="none", config=FEW | config)


def read(table, source=None):
    with evolve.open() as workspace:
        return workspace.tools.run(f"def tool(data): return data.sql('SELECT * FROM {table}')", {}, source)


def test_a_name_that_matches_nothing_is_an_error(source):
    Path("typo.toml").write_text('hidden_columns = ["grower.town", "grower.twon"]')
    Path("notes.md").write_text("The town is Leeds.")
    run("inspect", source, "--config", "typo.toml").refused("grower.twon matches no column")
    run("explore", source, "--config", "typo.toml").refused("grower.twon matches no column")
    run("explore", "notes.md", "--config", "typo.toml").refused("of a database or a workbook")
    assert not Path("evolve.db").exists()


def test_no_later_config_shows_a_column(source):
    explore(source, hidden_columns=["grower.town"])
    explore(source, hidden_columns=[])
    assert read("grower")["columns"] == ["id", "name"]
    moved = source.rename(source.with_suffix(".db"))
    explore(moved, access={"pages": 5})
    assert read("grower")["columns"] == ["id", "name"]
    assert b"Leeds" not in Path("evolve.db").read_bytes()


def test_a_column_cannot_be_hidden_in_a_store_that_may_hold_it(garden, store):
    Path("late.toml").write_text('hidden_columns = ["grower.town"]')
    for command in (["explore", garden.source], ["ask", "Where is Cowley?"], ["tools", "curate"]):
        run(*command, "--config", "late.toml").refused("this store may hold its values")


def test_a_hidden_column_that_is_renamed_stops_the_source(source):
    explore(source, hidden_columns=["grower.town", "plant.price"])
    query(source, "ALTER TABLE grower RENAME town TO city")
    with pytest.raises(InputError, match=r"no longer has the hidden column grower\.town"):
        read("grower")
    query(source, "ALTER TABLE grower DROP city")
    explore(source, hidden_columns=["plant.price"])
    assert "price" not in read("plant")["columns"]


def test_sources_share_one_list_and_lend_nothing_that_is_hidden(source):
    Path("visits.csv").write_text("grower,phone\nAshdown,a1\nBirchall,b2\nCowley,c3\nCowley,c4\n")
    hidden = ["grower.town", "visits.phone"]
    explore(source, "visits.csv", hidden_columns=hidden)
    assert read("grower", "visits")["columns"] == ["id", "name"]
    assert read("visits", "garden")["rows"][0] == ["Ashdown"]
    with evolve.open() as workspace:
        assert workspace.ask("Why?", mode="fast", config={"hidden_columns": hidden}).status == "unanswered"
        answer = workspace.ask("What is the town of Ashdown?", mode="fast", config={"hidden_columns": hidden})
        assert answer.status != "answered"
        with pytest.raises(EvolveError, match="matches no column"):
            workspace.ask("Who?", mode="fast", config={"hidden_columns": ["visits.fax"]})
