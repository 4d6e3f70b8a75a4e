"""Each failure is one line, and none shows or stores a secret."""

import shutil
from pathlib import Path

import pytest

import evolve
from evolve.errors import InputError
from tests.campaign.garden import KEY, MODEL, NOVEL, make_database, query, run
from tests.postgres import free_port, running_postgres

PASSWORD = "made-up-password"
READERS = [["status"], ["ask", "Why?"], ["tools", "list"], ["questions", "list"], ["export", "--out", "out"]]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["absent.sqlite"], "absent.sqlite does not exist"),
        (["empty.csv"], "is empty"),
        (["no_rows.sqlite"], "no_rows.sqlite"),
        (["folder"], "holds no"),
        (["--model", MODEL], "cannot be used with others"),
        (["--config", "absent.toml"], "absent.toml"),
        (["--config", "typo.toml"], "solver.widht: no such setting"),
        (["--config", "not.toml"], "not valid TOML"),
        (["--procedures", "empty.csv"], "no procedures"),
        (["--goal", "caf\udce9"], "UTF-8"),
        (["--minutes", "nan"], "minutes"),
        (["--store", "absent/evolve.db"], "Cannot open the store"),
        (["--store", ""], "must be a path"),
        (["--store", "mysql:///evolve"], "SQLite file or a postgresql"),
    ],
)
def test_bad_input_to_explore_leaves_no_store(garden, flags, words):
    Path("empty.csv").touch()
    Path("folder").mkdir()
    Path("typo.toml").write_text("[solver]\nwidht = 2")
    Path("not.toml").write_text("solver:\n  width: 2")
    make_database("no_rows.sqlite", "CREATE TABLE plant (name TEXT);")
    run("explore", garden.source, "--model", "none", "--sandbox", "bubblewrap", *flags).refused(words)
    assert not Path("evolve.db").exists()


@pytest.mark.parametrize("command", READERS, ids=lambda command: command[0])
def test_what_is_no_store_is_left_as_it_is(garden, command):
    shutil.copy(garden.source, "data.sqlite")
    Path("letter.txt").write_text("Dear reader, " * 100)
    Path("empty.db").touch()
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for store, words in [
        ("evolve.db", "no store at evolve.db"),
        ("sqlite:///evolve.db", "no store at evolve.db"),
        ("~draft.db", "no store at"),
        ("empty.db", "no store at"),
        ("data.sqlite", "holds other data"),
        ("letter.txt", "not a database"),
        (".", "Cannot open the store"),
    ]:
        run(*command, "--store", store).refused(words)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_source_is_never_its_own_store(garden):
    flags = ["--model", "none", "--sandbox", "bubblewrap"]
    run("explore", garden.source, "--store", garden.source, *flags).refused("the source itself")


def test_a_store_of_a_later_release(store):
    query(store, "UPDATE evolve_version SET version_num = '999'")
    run("status").refused("upgrade")


def test_no_sandbox(garden, monkeypatch):
    monkeypatch.setenv("PATH", "")
    run("explore", garden.source, "--model", "none", "--sandbox", "bubblewrap").refused("bubblewrap", 1)
    with evolve.open() as workspace, pytest.raises(evolve.EvolveError, match="bubblewrap"):
        workspace.explore(garden.source, model="none", sandbox="bubblewrap")


def test_a_wrong_key(garden, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-a-wrong-key")
    for command in (garden.explore(garden.fresh(tmp_path)), ["ask", NOVEL]):
        failed = run(*command)
        failed.refused("OPENAI_API_KEY", 1)
        assert "sk-a-wrong-key" not in failed.err


def test_a_dead_endpoint(garden, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    config = f'[models."{MODEL}"]\nbase_url = "http://me:{PASSWORD}@{address}/v1"\nbackoff_seconds = 0'
    Path("dead.toml").write_text(config)
    failed = run(*garden.explore(garden.fresh(tmp_path), "--config", "dead.toml"))
    failed.refused(address, 1)
    assert PASSWORD not in failed.err
    assert PASSWORD.encode() not in Path("evolve.db").read_bytes()


def test_the_key_is_sent_to_the_endpoint_and_written_nowhere(explored, store, endpoint):
    outputs = [explored.run, run("ask", NOVEL, "--learn"), run("export", "--out", "out", "--outcome", "all")]
    assert endpoint.keys_seen == {KEY}
    assert not any(KEY in done.out + done.err for done in outputs)
    assert KEY.encode() not in store.read_bytes() + Path("out").read_bytes()


def test_a_models_address_is_remembered(garden, store, endpoint):
    Path("own.toml").write_text(f'[models."{MODEL}"]\nbase_url = "{endpoint.url}"\napi_key_env = "OWN_KEY"')
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OWN_KEY", KEY)
        patch.delenv("OPENAI_API_KEY")
        patch.delenv("OPENAI_BASE_URL")
        # With no key, a model that lost its address is refused before any request.
        run("ask", NOVEL).refused("was on your own server")
        assert run(*garden.explore(store, "--questions", 0, "--config", "own.toml")).status == 0
        assert run(*garden.explore(store, "--questions", 0)).status == 0
        assert run("ask", NOVEL, "--model", MODEL, "--json").json["rows"] == [[225]]


def test_a_store_on_a_server(garden):
    with running_postgres() as url:
        store, secret = url.replace("+psycopg", ""), url.partition("@")[0].rpartition(":")[2]
        flags = ["--questions", 2, "--config", garden.config]
        assert run(*garden.explore(store, *flags)).json["questions"] == 2
        asked = run("ask", "What is the price of the plant Peony?", "--store", store, "--json")
        assert asked.json["rows"] == [[18]]
        in_query = f"{store.replace(f':{secret}', '')}?password={PASSWORD}"
        for wrong in (store.replace(secret, PASSWORD), in_query):
            failed = run("status", "--store", wrong)
            failed.refused("Cannot open the store")
            assert PASSWORD not in failed.err


def test_a_language_is_refused_unless_there_are_prompts_in_it(garden):
    with evolve.open() as workspace, pytest.raises(InputError, match="none in fr"):
        workspace.explore(garden.source, model="none", language="fr")
