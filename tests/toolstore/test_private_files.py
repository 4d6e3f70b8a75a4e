"""The one way in which files that hold a source's values are made."""

import os
import signal
import subprocess
import sys
from contextlib import closing

import pytest

from tests.modes import mode, open_to_others, umask
from toolstore.database import Database
from toolstore.private import close_to_everyone, private_file, private_folder, replacing, scratch_folder

KILLED_WRITER = """
import os, sys
from pathlib import Path
from toolstore.private import replacing
if sys.argv[2] == "named":
    os.O_TMPFILE = os.O_DIRECTORY  # As on a kernel that lacks it.
with replacing(Path(sys.argv[1])) as file:
    print("half of it", file=file, flush=True)
    os.kill(os.getpid(), 9)
"""


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture(params=["nameless", "named"])
def draft(request, monkeypatch):
    """Not every file system has files without a name."""
    if request.param == "named":
        monkeypatch.setattr(os, "O_TMPFILE", os.O_DIRECTORY)
    return request.param


@pytest.mark.parametrize("mask", [0, 0o022, 0o277, 0o777], ids=oct)
def test_the_umask_changes_nothing(tmp_path, mask, draft):
    with umask(mask):
        folder = private_folder(tmp_path / "a" / "b")
        private_file(folder / "log")
        with replacing(folder / "out") as file:
            assert not os.fstat(file.fileno()).st_mode & 0o077
            file.write("rows")
        with closing(Database(folder / "db")) as database, database.transaction() as connection:
            connection.exec_driver_sql("CREATE TABLE t (n)")
            modes = {path.name: mode(path) for path in (tmp_path / "a").rglob("*")}
    assert modes == {"b": 0o700} | dict.fromkeys(["log", "out", "db", "db-journal"], 0o600)
    assert (mode(tmp_path / "a"), (folder / "out").read_text()) == (0o700, "rows")


@pytest.mark.parametrize(("before", "after"), [(0o600, 0o600), (0o400, 0o400), (0o644, 0o600)])
def test_a_replaced_file_gains_no_permission(tmp_path, draft, before, after):
    private_file(out := tmp_path / "out").chmod(before)
    with replacing(out) as file:
        file.write("new")
    assert (mode(out), out.read_text(), names(tmp_path)) == (after, "new", ["out"])


def test_a_failure_keeps_the_earlier_file(tmp_path, draft):
    (out := tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(out) as file:
        file.write("new")
        raise KeyboardInterrupt
    assert (out.read_text(), names(tmp_path)) == ("old", ["out"])


def test_what_a_killed_writer_leaves_is_private_and_goes_with_the_next(tmp_path, draft):
    (out := private_file(tmp_path / "out")).write_text("old")
    killed = subprocess.run([sys.executable, "-c", KILLED_WRITER, out, draft], check=False, umask=0)
    assert (killed.returncode, out.read_text()) == (-signal.SIGKILL, "old")
    assert (names(tmp_path) == ["out"]) == (draft == "nameless")
    assert open_to_others(tmp_path) == []
    with replacing(tmp_path / "other"):
        pass
    assert names(tmp_path) == ["other", "out"]


def test_work_in_progress_and_links_are_not_swept(tmp_path):
    (kept := private_folder(tmp_path / "kept") / "file").touch()
    (tmp_path / ".evolve-partial-link").symlink_to(kept.parent)
    with scratch_folder(tmp_path) as first:
        (first / "work").touch()
        with scratch_folder(tmp_path):
            assert (first / "work").exists()
    assert names(kept.parent) == ["file"] and not first.exists()


@pytest.mark.parametrize(
    ("before", "after"), [(0o644, 0o600), (0o444, 0o400), (0o664, 0o660), (0o640, 0o640), (0o660, 0o660)]
)
def test_only_a_group_that_was_chosen_keeps_its_access(tmp_path, before, after):
    private_file(path := tmp_path / "store").chmod(before)
    assert (close_to_everyone(path), mode(path)) == (before != after, after)
