"""A dbt project is read from what the real dbt made of dbt_project. See dbt_artefacts.py."""

import json
import shutil
from pathlib import Path

import duckdb
import pytest

import evolve
from tests.campaign.garden import run
from tests.knowledge.dbt_artefacts import PROJECT
from tests.knowledge.gym import select

CONFIG = {"explorer": {"probes": 20}, "hidden_columns": ["ports.keeper_pin"]}


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """The database is built as dbt builds it: from the seeds, and the models' compiled SQL."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(PROJECT / "made", "project/target")
    nodes = json.loads((PROJECT / "made" / "manifest.json").read_text())["nodes"]
    with duckdb.connect("ferries.duckdb") as connection:
        for seed in (PROJECT / "seeds").iterdir():
            connection.execute(f"CREATE TABLE {seed.stem} AS FROM read_csv(?)", [str(seed)])
        for name in ("crossings", "days"):
            connection.execute(f"CREATE VIEW {name} AS {nodes[f'model.ferries.{name}']['compiled_code']}")
    with evolve.open() as opened:
        opened.explore("ferries.duckdb", model="none", config=CONFIG)
        yield opened


def change(edit, name="manifest"):
    path = Path(f"project/target/{name}.json")
    edit(artefact := json.loads(path.read_text()))
    path.write_text(json.dumps(artefact))


def survey_of(workspace):
    return workspace.resources.environment(workspace.resources.record(None)).catalog.survey


def test_a_project_gives_meanings_keys_joins_tables_and_definitions(workspace):
    change(lambda c: c["nodes"]["model.ferries.days"]["metadata"].update(comment="A calendar."), "catalog")
    assert not any(join.table == "crossings" for join in survey_of(workspace).joins)
    done = workspace.notes.import_from("project")
    assert [each.partition(":")[0] for each in done.left_out] == ["The metric running_fares"]

    survey = survey_of(workspace)
    crossings = survey.table("crossings")
    assert (crossings.primary_key, crossings.column("ticket").role) == (["ticket"], "key")
    assert (crossings.column("fare").unit, crossings.column("leaves").domain) == ("euros", "ports.slot")
    assert survey.table("days").description == "A calendar."
    assert survey.table("port_earnings").column("earned").description.startswith("The fares")
    earnings = select(workspace, "SELECT * FROM port_earnings ORDER BY 1", "ferries")
    assert earnings == [["Mallaig", 20], ["Oban", 65], ["Uig", 55]]
    values = workspace.resources.environment(workspace.resources.record(None)).catalog.values
    assert values.columns_holding("diverted") == {"crossings.state"}

    year = {"period": "2023-01-01/2024-01-01"}
    figures = {"turnover": (140, 65), "tickets_sold": (5, 3), "ticket_yield": (28, 65 / 3), "levy": (19, 9.5)}
    for name, (in_all, in_2023) in figures.items():
        assert workspace.tools.call(name)["rows"] == [[pytest.approx(in_all)]]
        assert workspace.tools.call(f"{name}_in_period", **year)["rows"] == [[pytest.approx(in_2023)]]
    answer = workspace.ask("What was the turnover in 2024?")
    assert (answer.rows, answer.status) == ([[75]], "answered")

    workspace.notes.export("notes")
    written = b"".join(p.read_bytes() for p in (*Path().glob("evolve.db*"), *Path("notes").rglob("*.*")))
    assert b"port of departure" in written and b"s3cr3t" not in written and b"kp-" not in written


def test_a_later_import_renews_the_notes_and_keeps_what_the_owner_decided(workspace):
    notes = workspace.notes.import_from("project/target").notes
    assert run("notes", "import", "project/target/manifest.json").out.startswith("Nothing has changed.")
    workspace.notes.remove(next(note.id for note in notes if note.form.form == "join"))

    def edit(manifest):
        del manifest["metrics"]["metric.ferries.levy"]
        manifest["semantic_models"]["semantic_model.ferries.crossings"]["measures"][0]["agg"] = "max"
        manifest["nodes"]["model.ferries.port_earnings"]["compiled_code"] = "select nothing from ports"
        test = next(node for key, node in manifest["nodes"].items() if ".unique_crossings" in key)
        test["test_metadata"]["kwargs"]["column_name"] = "state"

    change(edit)
    done = workspace.notes.import_from("project")
    assert workspace.tools.call("turnover")["rows"] == [[55]]
    assert workspace.tools.get("levy").retired
    assert "port_earnings" not in [table.name for table in survey_of(workspace).tables]
    assert not any(join.table == "crossings" for join in survey_of(workspace).joins)
    assert done.left_out[0].startswith("The model port_earnings: ") and "nothing" in done.left_out[0]
    assert done.left_out[1].endswith("several rows of crossings have the same state.")

    before = workspace.notes.list()
    for text, message in (("{", "not as dbt writes it"), ('{"nodes": {}}', "metadata")):
        Path("project/target/manifest.json").write_text(text)
        with pytest.raises(evolve.InputError, match=message):
            workspace.notes.import_from("project")
    with pytest.raises(evolve.InputError, match="dbt docs generate"):
        workspace.notes.import_from(PROJECT)
    assert workspace.notes.list() == before
