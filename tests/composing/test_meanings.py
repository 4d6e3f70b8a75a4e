"""A column's label, synonyms and codes, in questions, in tools' statements and in findings."""

import pytest

import evolve
from evolve.analysis.findings import Findings
from evolve.store.forms import Meaning
from evolve.store.records import Note
from tests.sources.databases import make_database

SCRIPT = "CREATE TABLE parcel (parcel_id INTEGER PRIMARY KEY, zq INTEGER, kx INTEGER, extras TEXT);" + (
    "INSERT INTO parcel VALUES "
    + ", ".join(
        f"({n}, {7 * n}, {1 + (n > 3) + (n > 10)}, '{('wrap; seal', 'seal', 'tag; wrap', 'tag')[n % 4]}')"
        for n in range(1, 13)
    )
)
MEANINGS = [
    Meaning(table="parcel", column="zq", label="postage", synonyms=["tariff"]),
    Meaning(table="parcel", column="kx", label="stage", codes={"1": "packed", "2": "lost", "3": "returned"}),
]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parcels")
    source, config = make_database(folder, "sqlite", SCRIPT), folder / "few.toml"
    with evolve.open(folder / "store.db") as workspace:
        config.write_text("[explorer]\nprobes = 0\n")
        workspace.explore(source, model="none", config=config)
        name = workspace.resources.records()[0].id
        for form in MEANINGS:
            note = Note(id=form.column, source=name, kind="column", text=form.label, author="user", form=form)
            workspace.resources.store.save(note)
        config.write_text("[explorer]\nprobes = 60\n")
        workspace.explore(source, model="none", config=config)
        yield workspace


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("What is the total postage of packed parcels?", [[42]]),
        ("How many parcels have a tariff above 70?", [[2]]),
        ("What is the total postage for each extra?", [["seal", 273], ["tag", 273], ["wrap", 294]]),
        ("How many parcels are not lost?", [[5]]),
        ("How many parcels have the extra seal?", [[6]]),
        ("What is the total postage of parcels without wrap?", [[7 * (1 + 3 + 5 + 7 + 9 + 11)]]),
    ],
)
def test_questions_use_what_notes_say(workspace, question, rows):
    answer = workspace.ask(question)
    assert sorted(answer.rows) == rows and not answer.doubts, answer


def test_a_code_is_never_summed(workspace):
    answer = workspace.ask("What is the total stage of the parcels?")
    assert answer.rows != [[3 + 2 * 7 + 3 * 2]]


def test_findings_are_in_the_owners_words(workspace):
    found = Findings(workspace.resources.environment(workspace.resources.record(None))).all()
    by_stage = next(each for each in found if each.topic == "breakdowns" and "stage" in each.question)
    assert by_stage.columns[0] == "Stage"
    assert {row[0] for row in by_stage.rows} == {"packed", "lost", "returned"}
    assert not any("zq" in each.question for each in found)
