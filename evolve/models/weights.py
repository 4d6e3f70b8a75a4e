"""Finds a model's files, downloading it and converting it for OpenVINO the first time.

An origin is a folder, or the name of a repository on the hub.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from evolve.cache import cache_folder
from evolve.models import hub
from evolve.models.protocol import ModelError
from toolstore.private import private_folder
from toolstore.progress import announced


def described_folder(origin: str, weights: str) -> Path:
    """A folder with the model's config, tokenizer and chat template. No weights are downloaded."""
    if Path(origin).is_dir():
        return Path(origin)
    converted = converted_path(origin, weights)
    return converted if converted.exists() else hub.description(origin)


def original_folder(origin: str) -> Path:
    """The safetensors files."""
    return Path(origin) if Path(origin).is_dir() else hub.download(origin)


def original_revision(origin: str) -> str:
    """It changes when the safetensors files do. No weights are downloaded."""
    return _state_of(Path(origin)) if Path(origin).is_dir() else hub.description(origin).name


def converted_revision(origin: str, weights: str) -> str:
    """The revision that was converted, or that will be. The hub may have moved on since."""
    folder = converted_path(origin, weights)
    if Path(origin).is_dir() or not folder.exists():
        return original_revision(origin)
    # The first release did not note the revision.
    return note.read_text(encoding="utf-8") if (note := folder / "revision").exists() else _state_of(folder)


def is_converted(folder: Path) -> bool:
    return (folder / "openvino_model.xml").exists()


def converted_path(origin: str, weights: str) -> Path:
    """Where the converted files are, or will be."""
    folder = Path(origin)
    if not folder.is_dir():
        return cache_folder() / "models" / f"{origin.replace('/', '--')}-{weights}"
    if is_converted(folder):
        return folder
    # Training writes new weights into the same folder, so its name alone would serve stale ones.
    return cache_folder() / "models" / f"{folder.resolve().name}-{_state_of(folder)}-{weights}"


def converted_folder(origin: str, weights: str) -> Path:
    """The converted files."""
    target = converted_path(origin, weights)
    if not target.exists():
        job = "convert", str(original_folder(origin)), weights, original_revision(origin)
        with announced(f"Converting {origin} to {weights}, once"):
            _make_once(target, f"convert {origin}", *job)
    return target


def convertible_architectures() -> list[str]:
    """Each `model_type` that optimum-intel converts. Asking it takes seconds, so the answer is kept."""
    versions = f"{version('optimum-intel')}-{version('transformers')}"
    target = cache_folder() / "models" / f"architectures-{versions}.json"
    if not target.exists():
        with announced("Finding which models OpenVINO can run"):
            _make_once(target, "start optimum-intel", "list")
    architectures: list[str] = json.loads(target.read_bytes())
    return architectures


def _state_of(folder: Path) -> str:
    folder = folder.resolve()
    files = sorted(file for file in folder.iterdir() if file.is_file())
    state = [str(folder), *((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)]
    return hashlib.sha256(repr(state).encode()).hexdigest()[:12]


def _make_once(target: Path, purpose: str, *job: str) -> None:
    """Of two processes that want the target, one runs the converter and the other waits."""
    try:
        private_folder(target.parent)  # A trained model has learnt a source's values.
        with FileLock(f"{target}.lock"):
            if not target.exists():
                _run_converter(target, purpose, *job)
    except OSError as error:
        raise ModelError(
            f"Cannot write to {target.parent}: {error.strerror}. Set EVOLVE_CACHE to another folder."
        ) from error


def _run_converter(target: Path, purpose: str, *job: str) -> None:
    """The target appears whole or not at all."""
    prefix = f"{target.name}.partial-"
    for leftover in target.parent.iterdir():
        if leftover.name.startswith(prefix):
            shutil.rmtree(leftover, ignore_errors=True)
    log_file = Path(f"{target}.log")
    with tempfile.TemporaryDirectory(prefix=prefix, dir=target.parent) as staging, log_file.open("wb") as out:
        result, cause = Path(staging, "result"), Path(staging, "cause")
        status = subprocess.run(
            [sys.executable, "-P", "-m", "evolve.models.converter", str(result), *job],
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
            raise ModelError(f"Cannot {purpose}: {reason}. Details are in {log_file}")
        result.rename(target)
    log_file.unlink()
