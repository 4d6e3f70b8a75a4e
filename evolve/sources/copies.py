"""Keeps what was made of a source in a private cache, for as long as it is of use."""

import fcntl
import hashlib
import json
import shutil
import time
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from evolve.cache import cache_folder
from evolve.errors import InputError
from toolstore.private import make_private, private_folder, scratch_folder

_DAY = 86_400
_COPIES_KEPT = 10


class Copy:
    """A file in the cache. No process replaces it or sweeps it away while this object lives."""

    def __init__(self, path: Path) -> None:
        self.path = path
        record = _record_of(path).open("rb")
        weakref.finalize(self, record.close)
        fcntl.flock(record, fcntl.LOCK_SH)
        self.warnings: list[str] = json.load(record)

    def read(self) -> bytes:
        return self.path.read_bytes()


def cached_copy(
    kind: str, source: Path | str, variant: str, name: str, build: Callable[[Path], list[str]]
) -> Copy:
    """The file that `build` writes, with its warnings. The variant's others go, unless in use."""
    try:
        root = private_folder(cache_folder() / kind)
        folder = private_folder(root / hashlib.sha256(repr((source, variant)).encode()).hexdigest()[:16])
        with FileLock(folder / "lock", mode=0o600):
            path = folder / name
            for other in folder.glob(f"*{path.suffix}"):
                if other != path and not _is_in_use(other):
                    other.unlink()
                    _record_of(other).unlink(missing_ok=True)
            if not (path.exists() and _record_of(path).exists()):
                _build(path, str(source), build)
            (folder / "record.json").touch()
            copy = Copy(path)
        _sweep(root)
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error}.") from None
    return copy


def forget_copies(source: str) -> None:
    """Delete every copy that was made of a source."""
    for record in cache_folder().glob("*/*/record.json"):
        with suppress(OSError):  # Another process may be sweeping it.
            if json.loads(record.read_bytes()).get("source") == source:
                shutil.rmtree(record.parent)


def fingerprint(files: Iterable[Path], reader: str, most_bytes: int) -> str:
    """A hash of the files and of the code beside `reader`. A changed file can keep its size and time."""
    digest = hashlib.sha256()
    for file in [*files, *sorted(Path(reader).parent.glob("*.py"))]:
        digest.update(bytes(file))
        # A file that is too large or locked is named when it is loaded.
        with suppress(OSError), file.open("rb") as stream:
            if file.stat().st_size <= most_bytes:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()[:16]


def _record_of(copy: Path) -> Path:
    """It holds the copy's warnings, and each user of the copy holds a shared lock on it."""
    return copy.with_name(f"{copy.name}.warnings")


def _is_in_use(copy: Path) -> bool:
    try:
        with _record_of(copy).open("r+b") as record:
            fcntl.flock(record, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _build(copy: Path, source: str, build: Callable[[Path], list[str]]) -> None:
    with scratch_folder(copy.parent) as scratch:
        draft, record = Path(scratch, f"draft{copy.suffix}"), Path(scratch, "record.json")
        _record_of(draft).write_text(json.dumps(build(draft)))
        record.write_text(json.dumps({"source": source}))
        make_private(scratch)
        record.replace(copy.parent / record.name)
        _record_of(draft).replace(_record_of(copy))
        draft.replace(copy)


def _sweep(root: Path) -> None:
    """Remove copies whose source is gone, those idle for a month, and after a day all but the latest."""
    copies = []
    for folder in root.iterdir():
        # Another process may be building or sweeping the same folder.
        with suppress(OSError):
            record = folder / "record.json"
            if record.exists() and _is_gone(json.loads(record.read_bytes())["source"]):
                shutil.rmtree(folder)
            else:
                copies.append((time.time() - (record if record.exists() else folder).stat().st_mtime, folder))
    for rank, (idle, folder) in enumerate(sorted(copies)):
        if idle > (30 * _DAY if rank < _COPIES_KEPT else _DAY):
            with suppress(OSError):
                if not any(map(_is_in_use, folder.iterdir())):
                    shutil.rmtree(folder)


def _is_gone(source: str) -> bool:
    return "://" not in source and not Path(source).exists()
