"""Finds a model's files, downloading it and converting it for OpenVINO the first time."""

import hashlib
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from evolve.cache import cache_folder
from evolve.models.offline import silence_telemetry
from evolve.models.protocol import ModelError
from toolstore.private import private_folder

log = logging.getLogger(__name__)


def original_folder(origin: str) -> Path:
    """The safetensors files. The hub is not asked about a model that is already here."""
    if Path(origin).is_dir():
        return Path(origin)
    silence_telemetry()
    from evolve.models.converter import download

    with suppress(OSError):
        return download(origin, offline=True)
    log.info("Downloading %s. This happens once.", origin)
    try:
        return download(origin)
    except Exception as error:  # The hub's client raises its own errors, its transport's and the disk's.
        raise ModelError(f"Cannot download {origin}: {' '.join(str(error).split())[:300]}") from error


def is_converted(folder: Path) -> bool:
    return (folder / "openvino_model.xml").exists()


def converted_path(origin: str, weights: str) -> Path:
    """Where the converted files of a hub repository or a folder are, or will be."""
    folder = Path(origin)
    if not folder.is_dir():
        return cache_folder() / "models" / f"{origin.replace('/', '--')}-{weights}"
    if is_converted(folder):
        return folder
    # Training writes new weights into the same folder, so its name alone would serve stale ones.
    folder = folder.resolve()
    files = sorted(file for file in folder.iterdir() if file.is_file())
    state = [str(folder), *((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)]
    digest = hashlib.sha256(repr(state).encode()).hexdigest()[:12]
    return cache_folder() / "models" / f"{folder.name}-{digest}-{weights}"


def converted_folder(origin: str, weights: str) -> Path:
    """The converted files. They appear whole or not at all, and two processes convert only once."""
    target = converted_path(origin, weights)
    if target.exists():
        return target
    try:
        private_folder(target.parent)  # A trained model has learnt a source's values.
        with FileLock(f"{target}.lock"):
            if not target.exists():
                _convert(origin, target, weights)
    except OSError as error:
        raise ModelError(
            f"Cannot write {origin} to {target.parent}: {error.strerror}. Set EVOLVE_CACHE to another folder."
        ) from error
    return target


def _convert(origin: str, target: Path, weights: str) -> None:
    log.info("Preparing %s with %s weights. This happens once, and takes a few minutes.", origin, weights)
    prefix = f"{target.name}.partial-"
    for leftover in target.parent.iterdir():
        if leftover.name.startswith(prefix):
            shutil.rmtree(leftover, ignore_errors=True)
    log_file = Path(f"{target}.log")
    with tempfile.TemporaryDirectory(prefix=prefix, dir=target.parent) as staging, log_file.open("wb") as out:
        result, cause = Path(staging, "model"), Path(staging, "cause")
        status = subprocess.run(
            [sys.executable, "-P", "-m", "evolve.models.converter", origin, str(result), weights],
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=out,
            # The exporter's scratch copy is larger than many a /tmp.
            env=os.environ | {"TMPDIR": staging},
            check=False,
        ).returncode
        if status:
            reason = f"the converter ended with status {status}, perhaps out of memory"
            if cause.exists():
                reason = " ".join(cause.read_text(encoding="utf-8").split())[:300].rstrip(".")
            raise ModelError(f"Cannot download or convert {origin}: {reason}. Details are in {log_file}")
        result.rename(target)
    log_file.unlink()
