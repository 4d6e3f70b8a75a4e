"""A sandbox made of warm workers, one for each call in progress.

Idle workers take turns, and a busy sandbox has at least two, so that one forks while another answers.
Heavy workers have pandas, NumPy and SciPy loaded. They are slower to start and to fork, so they are kept
apart, and the first starts only when a call needs it.
"""

import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

from . import libraries
from .connection import Connection, Process, WorkerDied
from .exchange import CallKilled, Exchange
from .protocol import Host, Limits, Outcome, SandboxError

MAX_DEPTH = 8
CALLS_BEFORE_A_SECOND_WORKER = 50

# Deadlines of the calls whose hosts led to this one, outermost first.
_enclosing: ContextVar[tuple[float, ...]] = ContextVar("enclosing", default=())


class Pool:
    def __init__(self, name: str, launch: Callable[[bool], Process], limits: Limits) -> None:
        self.name = name
        self._launch, self._limits = launch, limits
        self._lock = threading.Lock()
        self._closed = False
        self._calls = 0
        self._workers: set[Connection] = set()
        self._stop_workers = weakref.finalize(self, _stop_all, self._workers)
        # One starts now, so that a broken set-up is reported on opening.
        self._idle = {False: deque([self._start_worker(heavy=False)]), True: deque[Connection]()}

    def run(
        self, code: str, function: str, arguments: Mapping[str, Any], host: Host, *, trace: bool = False,
        heavy: bool = False,
    ) -> Outcome:  # fmt: skip
        enclosing = _enclosing.get()
        if len(enclosing) >= MAX_DEPTH:
            return Outcome("error", error=f"RecursionError: tools call tools more than {MAX_DEPTH} deep")
        job = {"code": code, "function": function, "arguments": dict(arguments), "trace": trace}
        heavy = heavy or libraries.are_used_by(code)
        limits = self._limits.heavy() if heavy else self._limits
        worker = self._take_idle(heavy) or self._start_worker(heavy)
        repeated = False
        while True:
            deadline = min((time.monotonic() + limits.seconds, *enclosing))
            exchange = Exchange(worker, host, limits, deadline)
            token = _enclosing.set((*enclosing, deadline))
            try:
                return exchange.run(job)
            except WorkerDied as death:
                # Only a call that has asked the host nothing is safe to repeat.
                if exchange.requests:
                    raise
                if repeated and isinstance(death, CallKilled):
                    return Outcome("error", error="SystemExit: the code ended its own process")
                if repeated:
                    raise
            finally:
                _enclosing.reset(token)
                self._release(worker, exchange.reusable)
            worker, repeated = self._start_worker(heavy), True

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._stop_workers()

    def _take_idle(self, heavy: bool) -> Connection | None:
        with self._lock:
            self._require_open()
            self._calls += 1
            is_time = self._calls % CALLS_BEFORE_A_SECOND_WORKER == 0
            wants_second = is_time and sum(not worker.heavy for worker in self._workers) < 2
            idle = self._idle[heavy]
            return idle.popleft() if idle and (heavy or not wants_second) else None

    def _start_worker(self, heavy: bool) -> Connection:
        self._require_open()
        worker = Connection(self._launch(heavy), heavy)
        try:
            with self._lock:
                self._require_open()
                self._workers.add(worker)
            worker.start(self._limits.heavy() if heavy else self._limits)
        except BaseException:
            self._release(worker, reusable=False)
            raise
        return worker

    def _release(self, worker: Connection, reusable: bool) -> None:
        with self._lock:
            if reusable:
                self._idle[worker.heavy].append(worker)
                return
            self._workers.discard(worker)
        worker.process.stop()

    def _require_open(self) -> None:
        if self._closed:
            raise SandboxError("The sandbox is closed.")


def _stop_all(workers: set[Connection]) -> None:
    for worker in list(workers):
        worker.process.stop()
