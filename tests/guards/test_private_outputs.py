"""Whatever the commands write is their owner's alone, and a store is one file."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from evolve.store.records import Note
from evolve.store.store import Store
from tests.campaign.garden import MODEL, QUESTIONS, contents, query, run
from tests.modes import mode, open_to_others, umask

# It dies right after its first batch is committed.
KILLED_CAMPAIGN = """
import os, sys
import evolve

def progress(_):
    if workspace.status()["questions"]:
        print(workspace.status()["questions"], flush=True)
        os.kill(os.getpid(), 9)

workspace = evolve.open(sys.argv[1])
workspace.explore(sys.argv[2], model=sys.argv[3], questions=100, progress=progress)
"""
KILLED_IN_A_LOG = """
import os, sqlite3, sys
store = sqlite3.connect(sys.argv[1], isolation_level=None)
store.executescript("PRAGMA journal_mode = WAL; CREATE TABLE late AS SELECT 7")
os.kill(os.getpid(), 9)
"""


def test_no_command_writes_a_file_that_others_can_read(garden, tmp_path, monkeypatch):
    (source := tmp_path / "stock.csv").write_text("item,price\nTent,120\nKayak,480\nRope,9\n")
    (folder := tmp_path / "made").mkdir(0o700)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("EVOLVE_CACHE", str(folder / "cache"))
    commands = [
        ("explore", source, "--model", "none", "--config", garden.config),
        ("export", "--out", "rows.jsonl", "--format", "sharegpt", "--demonstrations", 8, "--validation", 0.3),
        ("tools", "export", "--out", "schemas.json"),
        ("tools", "export", "--out", "stock.py", "--format", "python"),
        ("report",),
    ]
    with umask(0):
        assert [run(*command).status for command in commands] == [0] * len(commands)
    assert len(list(folder.iterdir())) >= 10 and list(folder.glob("cache/*/*/*"))
    assert open_to_others(folder) == []


def test_a_store_that_everyone_could_read_becomes_private_and_says_so_once(store, caplog):
    store.chmod(0o644)
    (weights := Path(f"{store}.retrievers")).mkdir()
    weights.chmod(0o755)
    assert run("status").status == run("status").status == 0
    assert (mode(store), mode(weights), caplog.text.count("it is now private")) == (0o600, 0o700, 1)
    store.chmod(0o640)
    assert (run("status").status, mode(store)) == (0, 0o640)


def test_a_source_that_is_given_as_the_store_keeps_its_mode(garden, tmp_path):
    (source := Path(shutil.copy(garden.source, tmp_path))).chmod(0o644)
    run("status", "--store", source).refused("holds other data")
    assert mode(source) == 0o644


def test_after_a_kill_the_stores_own_file_holds_every_committed_batch(garden, explored, tmp_path):
    store, copy = garden.fresh(tmp_path), tmp_path / "copy.db"
    command = [sys.executable, "-c", KILLED_CAMPAIGN, store, garden.source, MODEL]
    killed = subprocess.run(command, check=False, stdout=subprocess.PIPE)
    assert killed.returncode == -signal.SIGKILL
    shutil.copy(store, copy)
    assert query(copy, "PRAGMA integrity_check") == [["ok"]]
    assert run("status", "--store", copy, "--json").json["questions"] == int(killed.stdout) > 0
    assert contents(copy) == contents(store)
    assert run(*garden.explore(copy, "--questions", QUESTIONS)).json["questions"] == QUESTIONS


def test_a_log_that_an_earlier_release_left_is_moved_into_the_file(store):
    subprocess.run([sys.executable, "-c", KILLED_IN_A_LOG, store], check=False)
    assert Path(f"{store}-wal").stat().st_size
    with closing(Store(store).database):
        copy = shutil.copy(store, "copy.db")
        assert not Path(f"{store}-wal").exists()
    assert (query(copy, "SELECT * FROM late"), query(copy, "PRAGMA journal_mode")) == ([[7]], [["delete"]])


def test_a_batch_larger_than_sqlites_cache_keeps_no_reader_waiting(tmp_path):
    store = Store(path := tmp_path / "large.db")
    with closing(store.database), store.transaction(), closing(sqlite3.connect(path, timeout=0)) as reader:
        store.save(Note(id="long", source="s", kind="fact", text="x" * 8_000_000, author="user"))
        assert reader.execute("SELECT COUNT(*) FROM notes").fetchall() == [(0,)]
