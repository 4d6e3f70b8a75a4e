"""SQLite or DuckDB in a warm child process, which is killed and replaced when a query runs away."""

import json
import os
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from evolve.errors import EvolveError
from evolve.sources.engines.protocol import Declaration
from evolve.sources.engines.results import Limits
from evolve.sources.protocol import Answer, Cell, QueryError

_STARTUP_SECONDS = 60


class _Child:
    def __init__(self, dialect: str, path: Path) -> None:
        environment = {
            "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path if entry)
        }
        environment["OPENBLAS_NUM_THREADS"] = "1"  # DuckDB may load numpy, whose threads each reserve memory.
        if libraries := os.environ.get("LD_LIBRARY_PATH"):  # Some builds of Python cannot start without it.
            environment["LD_LIBRARY_PATH"] = libraries
        self._socket, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "evolve.sources.engines.child", dialect, path, str(os.getpid())],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                env=environment,
                cwd="/",
                start_new_session=True,  # Ctrl-C is for the parent to handle.
            )
        self._replies = self._socket.makefile("rb")
        self.stop = weakref.finalize(self, _stop, self.process, self._socket, self._replies)

    def send(self, request: dict[str, Any]) -> None:
        self._socket.sendall(json.dumps(request).encode() + b"\n")

    def receive(self, seconds: float) -> dict[str, Any]:
        self._socket.settimeout(seconds)
        line = self._replies.readline()
        if not line.endswith(b"\n"):
            raise ConnectionError
        reply: dict[str, Any] = json.loads(line)
        return reply


def _stop(process: "subprocess.Popen[bytes]", *channels: Any) -> None:
    process.kill()
    process.wait()
    for channel in channels:
        channel.close()


class EmbeddedEngine:
    def __init__(self, dialect: Literal["sqlite", "duckdb"], path: Path) -> None:
        self.dialect: str = dialect
        self.warnings: list[str] = []
        self._path = path
        self._child: _Child | None = None
        self._lock = threading.Lock()

    def run(self, query: str, values: Sequence[Cell], limits: Limits) -> Answer:
        reply = self._exchange({"query": query, "values": values, "limits": vars(limits)}, limits)
        return Answer(reply["rows"], tuple(reply["columns"]))

    def catalog(self) -> list[Declaration]:
        return [Declaration(**table) for table in self._exchange({}, Limits(seconds=60))["catalog"]]

    def close(self) -> None:
        with self._lock:
            if self._child is not None:
                self._child.stop()

    def _exchange(self, request: dict[str, Any], limits: Limits) -> dict[str, Any]:
        with self._lock:
            child = self._running_child()
            reply = None
            try:
                child.send(request)
                reply = child.receive(limits.seconds)
            except TimeoutError:
                raise QueryError(limits.too_slow) from None
            except ConnectionError:
                raise QueryError(
                    "the query stopped the engine, most likely by using too much memory"
                ) from None
            finally:
                if reply is None:  # Ctrl-C too: a late reply would be taken for the next query's.
                    child.stop()
        if "error" in reply:
            raise QueryError(reply["error"])
        return reply

    def _running_child(self) -> _Child:
        if self._child is None or self._child.process.poll() is not None:
            child = _Child(self.dialect, self._path)
            try:
                child.receive(_STARTUP_SECONDS)
            except OSError:
                child.stop()
                raise EvolveError(
                    f"The {self.dialect} engine did not start. Reinstall evolve-tools."
                ) from None
            self._child = child
        return self._child
