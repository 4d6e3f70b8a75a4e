"""Keeps what was made of a source in a private cache, for as long as it is of use."""

import hashlib
import json
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from evolve.cache import cache_folder
from evolve.errors import InputError
from toolstore.private import make_private, private_folder, scratch_folder

_DAY = 86_400
_COPIES_KEPT = 10


def cached_copy(
    kind: str, source: Path | str, variant: str, name: str, build: Callable[[Path], list[str]]
) -> tuple[Path, list[str]]:
    """The file that `build` writes, and its warnings. A new `name` replaces the copy of that variant."""
    try:
        root = private_folder(cache_folder() / kind)
        folder = private_folder(root / hashlib.sha256(repr((source, variant)).encode()).hexdigest()[:16])
        with FileLock(folder / "lock", mode=0o600):
            copy, record = folder / name, folder / "record.json"
            if not (copy.exists() and record.exists()):
                _rebuild(copy, record, str(source), build)
            record.touch()
            warnings: list[str] = json.loads(record.read_bytes())["warnings"]
        _sweep(root)
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error}.") from None
    return copy, warnings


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


def _rebuild(copy: Path, record: Path, source: str, build: Callable[[Path], list[str]]) -> None:
    folder = copy.parent
    for stale in folder.glob(f"*{copy.suffix}"):
        stale.unlink()
    with scratch_folder(folder) as scratch:
        draft, draft_record = Path(scratch, f"draft{copy.suffix}"), Path(scratch, record.name)
        draft_record.write_text(json.dumps({"source": source, "warnings": build(draft)}))
        make_private(scratch)
        for made, place in ((draft_record, record), (draft, copy)):
            made.replace(place)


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
            shutil.rmtree(folder, ignore_errors=True)


def _is_gone(source: str) -> bool:
    return "://" not in source and not Path(source).exists()
