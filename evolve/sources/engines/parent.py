"""An engine in a warm child process, which is killed and replaced when a query runs away."""

import json
import os
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evolve.errors import EvolveError, InputError
from evolve.sources.engines.protocol import Declaration
from evolve.sources.engines.results import Limits, Screen
from evolve.sources.parameters import qualify
from evolve.sources.protocol import Answer, Cell, QueryError

_STARTUP_SECONDS = 60
_SERVER_GRACE_SECONDS = 10
"""A server stops a slow query itself, and connecting again takes time."""

# Some builds of Python need the first to start. The rest are how PostgreSQL's driver finds credentials.
_INHERITED = ("LD_LIBRARY_PATH", "HOME", "PG", "KRB5")


class _Child:
    def __init__(self, dialect: str) -> None:
        environment = {name: value for name, value in os.environ.items() if name.startswith(_INHERITED)}
        # The package's own folder is named, as it may have been found through the working directory.
        environment["PYTHONPATH"] = os.pathsep.join([*filter(None, sys.path), str(Path(__file__).parents[3])])
        environment["OPENBLAS_NUM_THREADS"] = "1"  # DuckDB may load numpy, whose threads each reserve memory.
        self._socket, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "evolve.sources.engines.child", dialect, str(os.getpid())],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                env=environment,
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


class ChildEngine:
    """Sends each query to an engine in a child process, and enforces its time limit."""

    def __init__(self, dialect: str, location: str, settings: dict[str, Any]) -> None:
        self.dialect = dialect
        self._location = location
        self._settings = settings
        self._grace = 0 if "path" in settings else _SERVER_GRACE_SECONDS
        self._qualified: dict[str, list[str]] = {}
        self._child: _Child | None = None
        self._lock = threading.Lock()

    def run(self, query: str, values: Sequence[Cell], limits: Limits, screen: Screen | None = None) -> Answer:
        request = {"query": query, "values": values, "limits": vars(limits)}
        if screen:
            request["screen"] = vars(screen)
        else:
            request["query"] = qualify(query, self._qualified, self.dialect)
        reply = self._exchange(request, limits)
        return Answer(reply["rows"], tuple(reply["columns"]))

    def catalog(self) -> list[Declaration]:
        tables = [Declaration(**table) for table in self.listing()]
        self._qualified = {table.name: table.qualified for table in tables if table.qualified}
        return tables

    def listing(self) -> list[dict[str, Any]]:
        return list(self._exchange({}, Limits(seconds=60))["catalog"])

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
                reply = child.receive(limits.seconds + self._grace)
            except TimeoutError:
                raise QueryError(limits.too_slow) from None
            except ConnectionError:
                raise QueryError(
                    "the query stopped the engine, most likely by using too much memory"
                ) from None
            finally:
                if reply is None:  # Ctrl-C too: a late reply would be taken for the next query's.
                    child.stop()
        if "unreachable" in reply:  # Not the query's fault, so not a QueryError.
            raise InputError(f"Cannot read {self._location}: {reply['unreachable']}")
        if "error" in reply:
            raise QueryError(reply["error"])
        return reply

    def _running_child(self) -> _Child:
        if self._child is None or self._child.process.poll() is not None:
            child = _Child(self.dialect)
            try:
                child.send(self._settings)
                child.receive(_STARTUP_SECONDS)
            except OSError:
                child.stop()
                raise EvolveError(
                    f"The {self.dialect} engine did not start. Reinstall evolve-tools."
                ) from None
            self._child = child
        return self._child
