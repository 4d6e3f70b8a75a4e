"""Credentials and such numbers reach no store, prompt, export, report or schema, unless they are shown."""

import hashlib
import json
import random
import shutil
from pathlib import Path

import pytest

import evolve
from evolve.store.masking import MASK, Finder, Mask
from evolve.store.records import Note
from tests.campaign.garden import MODEL, Script, make_garden, query, run
from tests.cli.workspaces import as_released, explore, select, write

CARDS = ["4111111111111111", "5555555555554444", "378282246310005", "6011111111111117"]
SECRETS = {
    "password_hash": [f"$2b$12${hashlib.sha256(bytes([n])).hexdigest()[:53]}" for n in range(4)],
    "api_key": [f"key-{hashlib.sha256(bytes([n, n])).hexdigest()[:24]}" for n in range(4)],
    "ssn": [f"219-09-{9990 + n}" for n in range(4)],
    "card_number": CARDS,
}
NAMES = [f"grower.{column}" for column in SECRETS]
CONFIG = {"explorer": {"probes": 80, "wave": 6}, "sandbox": {"kind": "bubblewrap"}}


def leaked(text):
    return [value for values in SECRETS.values() for value in values if value[:20] in text]


@pytest.fixture
def source():
    path = make_garden(Path("garden.sqlite"))
    for column, values in SECRETS.items():
        query(path, f"ALTER TABLE grower ADD {column} TEXT")
        for key, value in enumerate(values, 1):
            query(path, f"UPDATE grower SET {column} = '{value}' WHERE id = {key}")
    path.chmod(0o600)
    return path


def campaign(source, endpoint, questions=8, **config):
    with evolve.open() as workspace:
        workspace.explore(source, model="none", config=CONFIG | config)
        endpoint.reply = Script(workspace.tools.list())
        workspace.explore(source, model=MODEL, questions=questions)


def handed_out():
    """All that leaves the store, each by a command of its own."""
    Path("out").mkdir()
    for command in (
        ["tools", "export", "--out", "out/schemas.json"],
        ["export", "--out", "out/all.jsonl", "--outcome", "all", "--demonstrations", "20"],
        ["export", "--out", "out/calls.jsonl", "--format", "openai"],
        ["tools", "export", "--format", "python", "--out", "out/module.py"],
        ["report", "--out", "out/report.html"],
    ):
        assert (done := run(*command)).status == 0, done.err
    text = "".join(path.read_text() for path in Path("out").iterdir())
    shutil.rmtree("out")
    assert "Lavender" in text
    return text


def test_no_value_goes_anywhere(source, endpoint):
    campaign(source, endpoint)
    with evolve.open() as workspace:
        answer = workspace.ask("What is the ssn of Ashdown?").model_dump_json()
    prompts, store = json.dumps(endpoint.requests), Path("evolve.db").read_bytes().decode("latin-1")
    assert "Ashdown" in prompts and "Ashdown" in store
    assert leaked(prompts + store + answer + handed_out()) == []


def test_inspect_and_explore_say_what_is_hidden_why_and_how_to_show_it(source):
    write("few.toml", "[explorer]\nprobes = 0")
    exploring = ["explore", source, "--model", "none", "--config", "few.toml"]
    for command in (["inspect", source], exploring, exploring):
        said = run(*command).out
        assert all(f"{name} is hidden, since " in said for name in NAMES) and leaked(said) == []
        assert 'shown_columns = ["grower.password_hash"]' in said
    write("shown.toml", 'shown_columns = ["GROWER.ssn", "*.card_*"]')
    inspected = run("inspect", source, "--config", "shown.toml", "--json").json
    assert list(inspected["hidden_by_default"]) == NAMES[:2] and SECRETS["ssn"][0] in str(inspected)


def test_shown_columns_shows_them_unless_hidden_columns_names_them(source):
    explore(source, write("visits.csv", "grower,hours\nAshdown,2\nBirchall,3\nCowley,5\nCowley,7\n"))
    with evolve.open() as workspace:
        assert select(workspace, "SELECT * FROM grower", "visits")["columns"] == ["id", "name", "town"]
        explore(source, shown_columns=["*.ssn", "*.api_key"], hidden_columns=["grower.api_key"])
        for name in ("garden", "visits"):
            assert select(workspace, "SELECT * FROM grower", name)["columns"] == ["id", "name", "town", "ssn"]


def test_columns_may_come_and_go(source, capsys):
    explore(source)
    with evolve.open() as workspace:
        query(source, "ALTER TABLE plant ADD supplier_password TEXT DEFAULT 'Tr0ub4dor&3'")
        query(source, "ALTER TABLE grower DROP ssn")
        assert "supplier_password" not in select(workspace, "SELECT * FROM plant")["columns"]
        assert "grower.ssn" not in workspace.sources.list()[0].hidden_columns
    said = capsys.readouterr().err
    assert "plant.supplier_password is hidden" in said and "may hold" not in said


def test_a_released_store_that_holds_the_values_answers_and_hands_out_none(source, endpoint):
    campaign(source, endpoint, 12, shown_columns=["*"])
    with evolve.open() as workspace:
        workspace.notes.add(f"The card of Ashdown is {CARDS[0]}.")
        reader = next(tool for tool in workspace.tools.list() if "grower.ssn" in tool.reads)
        about_secrets = {each.id for each in workspace.questions.list("kept") if leaked(str(each.witness))}
    assert about_secrets and leaked(handed_out()) and leaked(json.dumps(endpoint.requests))
    as_released("evolve.db")
    before, asked = query("evolve.db", "SELECT record FROM trajectories"), len(endpoint.requests)
    shutil.copy("evolve.db", "other.db")

    assert leaked(run("tools", "export", "--store", "other.db").out) == []
    first, second = (run("ask", "How many plants are there?", "--json") for _ in range(2))
    assert first.json["rows"] == second.json["rows"] == [[12]]
    assert "may hold such values" in first.err and "sources remove garden" in first.err and second.err == ""
    called = run("tools", "call", reader.name, *(f"{k}={v}" for k, v in reader.examples[0].arguments.items()))
    assert called.status and "stale" in called.err
    assert query("evolve.db", "SELECT record FROM trajectories") == before

    with evolve.open() as workspace:
        workspace.explore(source, model=MODEL, questions=16)
        workspace.tools.curate()
        assert leaked(str(workspace.tools.schemas(reader.name))) == []
    assert (
        len(endpoint.requests) > asked and leaked(json.dumps(endpoint.requests[asked:]) + handed_out()) == []
    )

    run("export", "--out", "all.jsonl", "--outcome", "all")
    exported = [json.loads(line) for line in Path("all.jsonl").read_text().splitlines()]
    assert MASK in str(exported) and not {line["question_id"] for line in exported} & about_secrets

    explore(source, shown_columns=["*"])
    with evolve.open() as workspace:
        workspace.tools.restore(reader.name)
        assert workspace.tools.call(reader.name, **reader.examples[0].arguments)["rows"]
        assert CARDS[0] in str(workspace.notes.list())


def test_values_stay_masked_when_a_borrower_is_the_first_to_open_the_source(source, capsys):
    sources = [write("visits.csv", "grower,hours\nAshdown,2\nBirchall,3\nCowley,5\nCowley,7\n"), source]
    explore(*sources, shown_columns=["*"])
    with evolve.open() as workspace:
        for name in ("visits", "garden"):
            workspace.notes.add(f"Its key is {SECRETS['api_key'][3]}.", name)
    as_released("evolve.db")
    explore(*sources)
    assert capsys.readouterr().err.count("may hold such values") == 1
    with evolve.open() as workspace:
        assert [note.text for note in workspace.notes.list()].count(f"Its key is {MASK}.") == 2
        workspace.sources.remove("garden")
        assert leaked(str(workspace.notes.list())) == []


def test_what_is_found_is_masked_whole_or_cut_short():
    chance = random.Random(0)
    for _ in range(200):
        values = ["K" + "".join(chance.choices("ab1$-/é", k=chance.randint(5, 40))) + "9" for _ in range(20)]
        quoted = [value[: chance.choice([18, 99])] for value in chance.sample(values, 3)]
        text = "Rows: " + chance.choice([" | ", '", "', "\n"]).join(quoted) + " and no more."
        note = Note(id="1", source="s", kind="fact", author="user", text=text)
        masked = Mask(Finder([*values, "more", "fact"]).in_text(text)).apply(note).text
        assert "K" not in masked and masked.count(MASK) == 3 and masked.endswith(" and no more.")
