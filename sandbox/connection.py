"""The host's end of one worker: starts its program, then exchanges frames under a deadline."""

import json
import time
from functools import cache
from importlib import resources
from typing import Protocol

from .protocol import Limits, SandboxError
from .worker import frames

START_SECONDS = 120.0
# Free of accounts by convention. The kernel counts processes by user, so each worker draws its own.
TRANSIENT_USERS = range(61184, 65520)
WORKER_MODULES = ("frames", "confinement", "usage", "values", "tracing", "call", "supervisor")

# The worker's source comes down the pipe, so an image needs only Python and an engine needs no mounts.
BOOTSTRAP = """\
import sys
del sys.path[0]
import json
sources, settings = json.loads(sys.stdin.buffer.readline())
package = sys.modules["_worker"] = type(sys)("_worker")
for name, source in sources.items():
    module = sys.modules["_worker." + name] = vars(package)[name] = type(sys)("_worker." + name)
    module.__package__ = "_worker"
    exec(compile(source, name, "exec"), vars(module))
package.supervisor.serve(**settings)
"""
# Not -I, which would ignore the hash seed.
PYTHON_ARGUMENTS = ("-S", "-s", "-B", "-X", "utf8", "-c", BOOTSTRAP)
# A process that forks must have no threads, and OpenBLAS would start one for each core.
ENVIRONMENT = {
    **{"PYTHONHASHSEED": "0", "TZ": "UTC", "MALLOC_ARENA_MAX": "1"},
    **{"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
}


class WorkerDied(SandboxError):
    """The worker's stream ended."""


class Process(Protocol):
    """A confined Python that runs `BOOTSTRAP`. Reads and writes raise `TimeoutError` when time is up."""

    user: int | None
    """Whom the worker must become, if it starts as root."""
    packages: list[str]
    """Where a heavy worker finds its libraries, beside its Python's own site folders."""

    def write(self, data: bytes, seconds: float) -> None: ...

    def read(self, seconds: float) -> bytes:
        """Some of its standard output, or nothing once that has ended."""

    def explain_exit(self) -> str: ...

    def stop(self) -> None:
        """End it and all that it started. Safe to repeat, and from any thread."""


class Connection:
    def __init__(self, process: Process, heavy: bool) -> None:
        self.process = process
        self.heavy = heavy
        self._received = bytearray()

    def start(self, limits: Limits) -> None:
        deadline = time.monotonic() + START_SECONDS
        settings = {
            "memory_bytes": limits.memory_mb << 20,
            "processes": limits.processes,
            "user": self.process.user,
            "packages": self.process.packages if self.heavy else None,
        }
        try:
            self._write(json.dumps([_worker_sources(), settings]).encode() + b"\n", deadline)
            kind, _ = self.receive(deadline)
        except TimeoutError:
            raise SandboxError(f"The sandbox did not start within {START_SECONDS:g} s.") from None
        if kind != frames.READY:
            raise SandboxError("The sandbox's worker broke the protocol.")

    def send(self, kind: bytes, payload: bytes, deadline: float) -> None:
        for start in range(0, len(payload), frames.MAX_PAYLOAD):
            part = payload[start : start + frames.MAX_PAYLOAD]
            self._write(frames.HEADER.pack(kind, len(part)) + part, deadline)

    def receive(self, deadline: float) -> tuple[bytes, bytes]:
        kind, size = frames.HEADER.unpack(self._read(frames.HEADER.size, deadline))
        if size > frames.MAX_PAYLOAD:
            raise SandboxError("The sandbox's worker broke the protocol.")
        return kind, self._read(size, deadline)

    def _write(self, data: bytes, deadline: float) -> None:
        try:
            self.process.write(data, _seconds_until(deadline))
        except TimeoutError:
            raise
        except OSError:
            raise WorkerDied(self.process.explain_exit()) from None

    def _read(self, size: int, deadline: float) -> bytes:
        while len(self._received) < size:
            try:
                data = self.process.read(_seconds_until(deadline))
            except TimeoutError:
                raise
            except OSError:
                data = b""
            if not data:
                raise WorkerDied(self.process.explain_exit())
            self._received += data
        data = bytes(self._received[:size])
        del self._received[:size]
        return data


def _seconds_until(deadline: float) -> float:
    seconds = deadline - time.monotonic()
    if seconds <= 0:
        raise TimeoutError
    return seconds


@cache
def _worker_sources() -> dict[str, str]:
    folder = resources.files(__package__) / "worker"
    return {name: (folder / f"{name}.py").read_text(encoding="utf-8") for name in WORKER_MODULES}
