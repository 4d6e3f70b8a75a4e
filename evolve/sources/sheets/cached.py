"""Keeps one private DuckDB file for each source and its settings, for as long as it is of use."""

import hashlib
import json
import shutil
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from evolve.cache import cache_folder
from evolve.errors import InputError
from evolve.sources.sheets import SUFFIXES
from evolve.sources.sheets.limits import LIMITS
from evolve.sources.sheets.loading import build_database
from evolve.sources.sheets.settings import Reading

_DAY = 86_400
_COPIES_KEPT = 10


def cached_database(path: Path, settings: Mapping[str, Any]) -> tuple[Path, list[str]]:
    reading = Reading.checked(settings)
    try:
        source = path.resolve()
        files = _files(path.absolute())
        root = cache_folder() / "sheets"
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        root.chmod(0o700)
        key = bytes(path.absolute()) + reading.model_dump_json(exclude_unset=True).encode()
        folder = root / hashlib.sha256(key).hexdigest()[:16]
        folder.mkdir(mode=0o700, exist_ok=True)
        with FileLock(folder / "lock", mode=0o600):
            database, record = folder / f"{_fingerprint(files)}.duckdb", folder / "record.json"
            if not (database.exists() and record.exists()):
                _rebuild(database, record, source, files, reading)
            record.touch()
            warnings: list[str] = json.loads(record.read_bytes())["warnings"]
        _sweep(root)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}.") from None
    return database, warnings


def _files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"{path}: no such file or folder.")
    visible = (file for file in path.iterdir() if file.is_file() and not file.name.startswith((".", "~$")))
    return sorted(file for file in visible if file.suffix.lower() in SUFFIXES)


def _fingerprint(files: list[Path]) -> str:
    """Of the contents, since a copy can keep a file's size and time, and of this reader's code."""
    digest = hashlib.sha256()
    for file in [*files, *sorted(Path(__file__).parent.glob("*.py"))]:
        digest.update(bytes(file))
        # A file that is too large or locked is named when it is loaded.
        with suppress(PermissionError), file.open("rb") as stream:
            if file.stat().st_size <= LIMITS["bytes"]:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()[:16]


def _rebuild(database: Path, record: Path, source: Path, files: list[Path], reading: Reading) -> None:
    folder = database.parent
    for stale in folder.glob("*.duckdb"):
        stale.unlink()
    for abandoned in folder.glob("draft*"):
        shutil.rmtree(abandoned)
    with tempfile.TemporaryDirectory(dir=folder, prefix="draft") as scratch:
        draft, draft_record = Path(scratch, "draft.duckdb"), Path(scratch, record.name)
        warnings = build_database(draft, source, files, reading)
        draft_record.write_text(json.dumps({"source": str(source), "warnings": warnings}))
        for made, place in ((draft_record, record), (draft, database)):
            made.chmod(0o600)
            made.replace(place)


def _sweep(root: Path) -> None:
    """Remove copies whose source is gone, those idle for a month, and after a day all but the latest."""
    copies = []
    for folder in root.iterdir():
        # Another process may be building or sweeping the same folder.
        with suppress(OSError):
            record = folder / "record.json"
            if record.exists() and not Path(json.loads(record.read_bytes())["source"]).exists():
                shutil.rmtree(folder)
            else:
                copies.append((time.time() - (record if record.exists() else folder).stat().st_mtime, folder))
    for rank, (idle, folder) in enumerate(sorted(copies)):
        if idle > (30 * _DAY if rank < _COPIES_KEPT else _DAY):
            shutil.rmtree(folder, ignore_errors=True)
