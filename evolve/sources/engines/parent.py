"""An engine in a warm child process, which is killed and replaced when a query runs away."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from evolve.errors import EvolveError, InputError
from evolve.sources.copies import Copy
from evolve.sources.engines.budget import ServerBudget
from evolve.sources.engines.deadline import seconds_left
from evolve.sources.engines.protocol import Declaration
from evolve.sources.engines.repeats import reply_to
from evolve.sources.engines.results import Limits, Screen
from evolve.sources.memory import Memory
from evolve.sources.parameters import qualify
from evolve.sources.protocol import Answer, Cell, QueryError

_STARTUP_SECONDS = 60
_CANCELLING_SECONDS = 3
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

    def cancel(self) -> None:
        """Have it stop its query on the server, and end."""
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_CANCELLING_SECONDS)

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

    def __init__(
        self, dialect: str, location: str, settings: dict[str, Any], budget: ServerBudget | None = None
    ) -> None:
        """A server has a `budget`, and a file has none."""
        self.dialect = dialect
        self.budget = budget
        self.memory = Memory()
        self.state: dict[str, str] = {}
        """A server's `identity` and `writes`, as they were when its catalog was last listed."""
        self._location = location
        self._settings = settings
        self._grace = _SERVER_GRACE_SECONDS if budget else 0
        self._qualified: dict[str, list[str]] = {}
        self._child: _Child | None = None
        self._held: list[Copy] = []
        self._lock = threading.Lock()

    def hold(self, copy: Copy) -> "ChildEngine":
        """Keep a cached copy from being deleted until this engine is closed."""
        self._held.append(copy)
        return self

    @property
    def file(self) -> str:
        """Empty for a server."""
        return str(self._settings.get("path", ""))

    def run(self, query: str, values: Sequence[Cell], limits: Limits) -> Answer:
        return self.run_as_spelt(qualify(query, self._qualified, self.dialect), values, limits)

    def run_as_spelt(
        self, query: str, values: Sequence[Cell], limits: Limits, screen: Screen | None = None
    ) -> Answer:
        """For a query whose own WITH clauses give the tables their names."""
        request = {"query": query, "values": values, "limits": vars(replace(limits, remember=False))}
        if screen:
            request["screen"] = vars(screen)
        if limits.remember:
            reply = self.memory.recall(request, query, lambda: self._exchange(request, limits), _is_failure)
        elif self.budget:
            reply = reply_to([self._location, request], lambda: self._exchange(request, limits))
        else:
            reply = self._exchange(request, limits)
        if _is_failure(reply):
            raise QueryError(reply["error"])
        return Answer(reply["rows"], tuple(reply["columns"]))

    def catalog(self) -> list[Declaration]:
        tables = [Declaration(**table) for table in self.listing()]
        self._qualified = {table.name: table.qualified for table in tables if table.qualified}
        return tables

    def listing(self) -> list[dict[str, Any]]:
        reply = self._asked({})
        self.state = reply["state"]
        return list(reply["catalog"])

    def writes(self) -> str:
        """It changes with every write to any database of the server, and costs one short query."""
        return str(self._asked({"writes": True})["writes"])

    def close(self) -> None:
        with self._lock:
            if self._child is not None:
                self._child.stop()
        self.memory.close()
        self._held.clear()

    def _asked(self, request: dict[str, Any]) -> dict[str, Any]:
        if _is_failure(reply := self._exchange(request, Limits(seconds=60))):
            raise QueryError(reply["error"])
        return reply

    def _exchange(self, request: dict[str, Any], limits: Limits) -> dict[str, Any]:
        if self.budget:
            self.budget.wait()
        with self._lock:
            seconds, child = seconds_left(), self._running_child()
            reply, began = None, time.monotonic()
            try:
                child.send(request)
                reply = child.receive(min(limits.seconds + self._grace, seconds))
            except TimeoutError:
                seconds_left()
                return {"error": limits.too_slow}
            except ConnectionError:
                return {"error": "the query stopped the engine, most likely by using too much memory"}
            finally:
                if self.budget:
                    self.budget.spend(time.monotonic() - began)
                if reply is None:  # Ctrl-C too: a late reply would be taken for the next query's.
                    if self.budget:
                        child.cancel()
                    child.stop()
        if "unreachable" in reply:  # Not the query's fault, so not a QueryError.
            raise InputError(f"Cannot read {self._location}: {reply['unreachable']}")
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


def _is_failure(reply: dict[str, Any]) -> bool:
    return "error" in reply
