"""The documents in a folder of tables explain them, and the tables in documents obey rules."""

from contextlib import closing

import evolve
from evolve.knowledge.applying import obeying
from evolve.sources.opening import open_source
from evolve.store.forms import DerivedTable, Meaning
from evolve.store.records import Note
from tests.cli.workspaces import VISITS, explore, select, write
from tests.knowledge.engines import note


def test_the_documents_in_a_folder_of_tables_explain_them(tmp_path):
    write(tmp_path / "farm/visits.csv", VISITS)
    terms = write(tmp_path / "farm/about/terms.md", "# Terms\n\nA long visit means one of over 4 hours.")
    explore(terms.parents[1], store=(store := tmp_path / "evolve.db"))
    search = "def tool(data): return data.search('long visit')"
    with evolve.open(store) as workspace:
        assert "over 4 hours" in str(workspace.tools.run(search, {}, None)["rows"])
        assert any(each.kind == "definition" for each in workspace.resources.store.each(Note, "farm"))
    terms.unlink()
    explore(terms.parents[1], store=store)
    with evolve.open(store) as workspace:
        notes = workspace.resources.store.each(Note, "farm")
        assert not any(each.kind == "definition" and not each.dropped for each in notes)


def test_a_table_in_a_document_obeys_a_rule(tmp_path):
    rows = "".join(f"| {name} | {fee} |\n" for name, fee in (("Ines", 20), ("Otto", 30), ("Demo", 900)))
    page = write(
        tmp_path / "fees.md", f"# Fees\n\nThese are the fees.\n\n| member | fee |\n|---|---|\n{rows}"
    )
    explore(page, store=(store := tmp_path / "evolve.db"))
    with evolve.open(store) as workspace:
        (table,) = workspace.resources.environment(workspace.resources.record(None)).catalog.survey.tables
        rule = f"- form: filter\n  table: {table.name}\n  sql: member <> 'Demo'\n"
        workspace.notes.import_from(write(tmp_path / "rules.yaml", rule))
        assert select(workspace, f"SELECT SUM(fee) FROM {table.name}")["rows"] == [[50]]


def test_a_secret_under_a_tables_heading_is_masked(tmp_path):
    rows = "| host | **Password** | port |\n|---|---|---|\n| alder | tulip99 | 22 |\n| birch | daisy77 | 23 |"
    with closing(open_source(str(write(tmp_path / "hosts.md", f"# Hosts\n\n{rows}\n\nAsk Ines.")))) as source:
        text = source.answer("read", ["hosts.md"], {}).value
    assert "| alder | HIDDEN_1 | 22 |\n| birch | HIDDEN_2 | 23 |\n\nAsk Ines." in text


def test_a_derived_table_keeps_the_meanings_of_the_columns_that_it_copies(tmp_path):
    notes = [
        note(Meaning(table="visits", column="hours", unit="hours")),
        note(DerivedTable(name="long", sql="SELECT v.*, hours AS spent, 2 * hours AS twice FROM visits v")),
    ]
    with closing(open_source(str(write(tmp_path / "visits.csv", VISITS)))) as source:
        columns = obeying(source, notes).survey().table("long").columns
    assert [column.name for column in columns if column.unit] == ["hours", "spent"]
