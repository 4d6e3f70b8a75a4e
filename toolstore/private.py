"""Makes files and folders that only their owner can read, from their first byte and under any umask.

Everything that holds a source's values is made here.
"""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TextIO

from filelock import FileLock

_FILE, _FOLDER = 0o600, 0o700
_SCRATCH, _HOLD = ".evolve-partial-", ".lock"


def private_file(path: Path) -> Path:
    """Create an empty file if there is none.

    One that exists is not opened, because closing it would drop the locks that SQLite holds on it.
    """
    with suppress(FileExistsError):
        os.close(os.open(os.path.realpath(path), os.O_CREAT | os.O_EXCL, _FILE))
        _set_mode(path, _FILE)
    return path


def private_folder(path: Path) -> Path:
    """Create a folder, or close an existing one to others. Those above it are made if missing."""
    if not path.parent.exists():
        private_folder(path.parent)
    path.mkdir(_FOLDER, exist_ok=True)
    _set_mode(path, _FOLDER)
    return path


def make_private(folder: Path) -> None:
    """Close each file that a library has written into a private folder, so that it stays so if it moves."""
    for each in folder.rglob("*"):
        if not each.is_symlink():
            _set_mode(each, _FOLDER if each.is_dir() else _FILE)


def close_to_everyone(path: Path) -> bool:
    """Take away the access of others to a file or folder of this user's that everyone can read.

    One that only a group can read was shared on purpose, and so was a file that a group can write. The
    group keeps those. The result says whether anything changed.
    """
    with suppress(OSError):
        found = path.stat()
        if found.st_uid == os.geteuid() and found.st_mode & stat.S_IROTH:
            is_shared = stat.S_ISREG(found.st_mode) and found.st_mode & stat.S_IWGRP
            path.chmod(found.st_mode & (0o770 if is_shared else 0o700))
            return not path.stat().st_mode & stat.S_IROTH
    return False


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A private folder for work in progress. One that a kill leaves is removed by the next in `parent`."""
    for other in parent.glob(f"{_SCRATCH}*"):
        with suppress(OSError):  # Among others, the `Timeout` of a folder that is in use.
            _remove_if_abandoned(other)
    folder = private_folder(Path(tempfile.mkdtemp(prefix=_SCRATCH, dir=parent)))
    try:
        with FileLock(folder / _HOLD, mode=_FILE):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Write a text file whole or not at all. It gets no permission that an earlier one lacked.

    Where the file system allows it, the file has no name until it is complete, so a kill leaves nothing.
    """
    with ExitStack() as stack:
        draft = None
        try:
            stack.callback(os.close, open_files := os.open("/proc/self/fd", os.O_RDONLY))
            descriptor = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, _FILE)
        except OSError:
            draft = stack.enter_context(scratch_folder(path.parent)) / "draft"
            descriptor = os.open(draft, os.O_CREAT | os.O_WRONLY, _FILE)
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            yield file
            if draft is None:
                draft = stack.enter_context(scratch_folder(path.parent)) / "draft"
                os.link(str(descriptor), draft, src_dir_fd=open_files)
        _set_mode(draft, _FILE & path.stat().st_mode if path.exists() else _FILE)
        draft.replace(path)


def _remove_if_abandoned(folder: Path) -> None:
    found = folder.lstat()
    is_own = stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid()
    # One with no work in it may be so new that its maker does not hold it yet.
    if is_own and any(each.name != _HOLD for each in folder.iterdir()):
        with FileLock(folder / _HOLD, mode=_FILE, blocking=False):
            shutil.rmtree(folder)


def _set_mode(path: Path, mode: int) -> None:
    """A umask can take away the owner's access too. Some file systems, such as FAT, have no modes."""
    with suppress(PermissionError):
        path.chmod(mode)
