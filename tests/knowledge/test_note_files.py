"""Notes are written to plain files, edited there, and read back."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evolve
from evolve.knowledge.entries import as_yaml, read_entries
from evolve.store.records import Note
from tests.campaign.garden import run
from tests.knowledge import gym
from tests.knowledge.gym import explore, select
from tests.knowledge.owner import endpoint  # noqa: F401
from tests.modes import open_to_others, umask

RULES, TAKINGS = Path("notes/gym/rules.yaml"), Path("notes/gym/definitions/takings.py")
MEMBERS = "SELECT COUNT(*) FROM members"
YEAR = "2023-01-01/2024-01-01"


@pytest.fixture
def workspace(endpoint):  # noqa: F811
    explore("gym.sqlite", "handbook.md")
    with evolve.open() as opened, umask(0):
        opened.notes.export("notes")
        yield opened


def files(folder="notes/gym"):
    return {path.relative_to(folder): path.read_text() for path in Path(folder).rglob("*.*")}


def state(workspace):
    return workspace.resources.store.all(Note), workspace.tools.list(), workspace.tools.list(retired=True)


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def delete(path, words):
    entries = re.split(r"(?m)^(?=- )", path.read_text())
    path.write_text("".join(entry for entry in entries if words not in entry))


def test_a_round_trip_changes_nothing_and_a_new_store_gets_the_same_notes(workspace):
    assert open_to_others(Path("notes")) == []
    written, before = files(), state(workspace)
    assert run("notes", "import", "notes").out == "Nothing has changed.\n"
    assert run("notes", "export", "notes").status == 0
    assert (files(), state(workspace)) == (written, before)

    with evolve.open("other.db") as other:
        other.explore("gym.sqlite", model="none", config=gym.FEW)
        other.notes.import_from("notes/gym")
        assert select(other, MEMBERS) == [[3]]
        assert other.tools.call("takings", period=YEAR)["rows"] == [[27.25]]
        other.notes.export("again")
        assert files("again/gym")[Path("definitions/takings.py")] == TAKINGS.read_text()
        assert sorted(files("again/gym")[Path("rules.yaml")].split("\n\n")) == sorted(
            RULES.read_text().split("\n\n")
        )


def test_edits_and_deletions_are_the_owners_word(workspace):
    explore("gym.sqlite", "handbook.md")
    delete(RULES, "removed_on IS NULL")
    delete(RULES, "tool: regulars")
    edit(RULES, "fee_pence / 100.0", "fee_pence / 10.0")
    RULES.write_text(RULES.read_text() + "- form: filter\n  table: clubs\n  sql: name <> 'Uplands'\n")
    with pytest.raises(evolve.InputError, match="not imported"):
        workspace.notes.export("notes")
    later = workspace.notes.add("The sauna is free.", "gym", model="none")
    example = workspace.tools.get("takings").examples[0]

    done = workspace.notes.import_from("notes")
    assert ([note.author for note in done.notes], len(done.removed)) == (["user", "user"], 2)
    assert workspace.tools.get("takings").examples[0].rows == [[pytest.approx(10 * example.rows[0][0])]]
    assert workspace.tools.get("regulars").retired and later in workspace.notes.list()

    edit(TAKINGS, "SUM(fee)", "MAX(fee)")
    assert workspace.notes.import_from("notes").tools == ["takings"]
    explore("gym.sqlite", "handbook.md")
    assert select(workspace, f"SELECT ({MEMBERS}), (SELECT COUNT(*) FROM clubs)") == [[4, 1]]
    assert workspace.tools.call("takings", period=YEAR)["rows"] == [[200]]

    # One file alone removes nothing, and plain words are read as `notes add` reads them.
    Path("more.yaml").write_text(f"- text: {gym.REMOVED}\n")
    assert workspace.notes.import_from("more.yaml", "gym").removed == []
    assert select(workspace, MEMBERS) == [[3]]


def test_a_fault_is_named_with_its_file_and_changes_nothing(workspace):
    edit(RULES, "sql: is_demo = 0", "sql: is_demo = 0 AND id > 1")
    before = state(workspace)
    faults = [
        (RULES, "sql: removed_on IS NULL", "sql: left_on IS NULL", r"rules\.yaml, line \d+: no such column"),
        (RULES, "sql: removed_on IS NULL", "sql: 1 = 1", "names no column of members"),
        (RULES, "sql: removed_on IS NULL", "sql: id > 0; DROP TABLE members", r"rules\.yaml, line \d+"),
        (RULES, "cascades:", "cascade:", "a filter has no `cascade`"),
        (RULES, "cascades: true", "cascades: [true", "not valid YAML"),
        (RULES, "\n\n- id: ", "\n\n- sql: x\n  sql: y\n  id: ", "given twice"),
        (RULES, "column: fee\n", "column: charge\n", 'definition of "takings" would fail'),
        (
            Path("notes/gym/meanings.yaml"),
            "column: st",
            "column: state",
            r"meanings\.yaml, line \d+: no such",
        ),
        (TAKINGS, "SUM(fee)", "SUM(fees)", r"takings\.py: .*no such column"),
        (TAKINGS, "def ", "de f", r"takings\.py: SyntaxError"),
    ]
    for path, old, new, message in faults:
        text = path.read_text()
        edit(path, old, new)
        with pytest.raises(evolve.InputError, match=message):
            workspace.notes.import_from("notes")
        assert state(workspace) == before
        path.write_text(text)


def test_the_notes_of_a_column_that_is_hidden_later_are_not_written(workspace):
    explore(gym.make_gym("copy.sqlite"), model="none", config=gym.FEW | {"hidden_columns": ["bookings.st"]})
    with evolve.open() as reopened:
        reopened.notes.export("notes")
        assert "is_demo" in RULES.read_text()
        assert not re.search("attended|'L'", "".join(files().values()))
        assert reopened.notes.import_from("notes").removed == []


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(
        st.text(min_size=1) | st.sampled_from(["no", "007", "a\n\n", " a\n b ", "...", "*a"]), max_size=3
    )
)
def test_any_text_comes_back_as_it_was(tmp_path_factory, texts):
    entries = [{"codes": {text: text}, "text": text} for text in texts if "\0" not in text]
    path = tmp_path_factory.getbasetemp() / "entries.yaml"
    path.write_text(as_yaml("Notes.", entries))
    assert [entry for _, entry in read_entries(path)] == entries
