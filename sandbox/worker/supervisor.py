"""The warm process: forks a child for each call, relays its bytes, and clears up after it.

It never parses what it relays, and wipes its one buffer before each fork, so a child inherits
nothing of an earlier call. As process 1, its exit ends every other process in the sandbox.
"""

import gc
import importlib
import json
import math
import os
import select
import signal
import sys
import time
from contextlib import suppress
from typing import NoReturn

from . import call, confinement, frames, usage

HOST_IN, HOST_OUT = 0, 1
TICK_SECONDS = 0.05
PRELOADED = (
    *("collections", "datetime", "decimal", "functools", "itertools", "json", "math", "re"),
    *("statistics", "string", "typing", "_strptime"),
)

_buffer = memoryview(bytearray(frames.HEADER.size + frames.MAX_PAYLOAD))
_header, _payload = _buffer[: frames.HEADER.size], _buffer[frames.HEADER.size :]
_BLANK = bytes(len(_buffer))


def serve(memory_bytes: int, processes: int, user: int | None) -> NoReturn:
    for module in PRELOADED:
        importlib.import_module(module)
    confinement.confine_supervisor(user)
    # Prints go out as they are made, so that a call that is killed keeps them.
    sys.stdout = sys.stderr = open(1, "w", 1, "utf-8", "replace", closefd=False)  # noqa: SIM115
    os.set_blocking(HOST_OUT, False)
    compile("pass", "", "exec")  # the first use builds the syntax tree's types, which takes a millisecond
    gc.freeze()  # a collection in the child would otherwise copy every page
    untouched = usage.folder_stamps()
    child = Child(memory_bytes, processes)
    child.send(frames.READY, b"")
    while True:
        exit_code = child.supervise()
        # Replacing a worker whose files were touched is surer than cleaning it.
        reusable = usage.folder_stamps() == untouched
        ending = {"limit": child.broken_limit, "exit_code": exit_code, "reusable": reusable}
        child.send(frames.END, json.dumps(ending).encode())
        _buffer[:] = _BLANK
        child = Child(memory_bytes, processes)


class Child:
    """A process forked ahead of its call, so that the caller does not wait for the fork."""

    def __init__(self, memory_bytes: int, processes: int) -> None:
        self.broken_limit: str | None = None
        self._memory_bytes = memory_bytes
        self._deadline = self._next_check = math.inf
        its_input, self._input = os.pipe()
        self._messages, its_messages = os.pipe()
        self._prints, its_prints = os.pipe()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                self._leave_supervisor(its_prints)
                confinement.confine_call(memory_bytes, processes)
                call.answer(os.fdopen(its_input, "rb"), os.fdopen(its_messages, "wb"))
                if os.getppid() == 1:
                    os.kill(-1, signal.SIGKILL)  # its own children would keep the pipes open
            finally:
                os._exit(0)
        for descriptor in (its_input, its_messages, its_prints):
            os.close(descriptor)
        os.set_blocking(self._input, False)

    def _leave_supervisor(self, prints: int) -> None:
        nothing = os.open(os.devnull, os.O_RDONLY)
        # `prints` stays open, or closing the standard streams would look like the end of the call.
        for descriptor, standard in ((nothing, 0), (prints, 1), (prints, 2)):
            os.dup2(descriptor, standard)
        for descriptor in (nothing, self._input, self._messages, self._prints):
            os.close(descriptor)

    def supervise(self) -> int:
        """Wait for a call, relay it to its end, and give the child's exit code."""
        kind, payload = self._receive()
        while kind != frames.BEGIN:  # a reply that came too late for the last call
            kind, payload = self._receive()
        self._deadline = time.monotonic() + float(bytes(payload))
        self._next_check = time.monotonic() + TICK_SECONDS
        while True:
            ready = self._wait([HOST_IN, self._messages, self._prints], [])
            if self._prints in ready and not self._forward(self._prints, frames.PRINTED):
                break
            if self._messages in ready and not self._forward(self._messages, frames.MESSAGE):
                break
            if HOST_IN in ready:
                with suppress(BrokenPipeError):
                    self._write(self._input, self._receive()[1])
        return self._finish()

    def _finish(self) -> int:
        self._deadline = self._next_check = math.inf
        _kill_all()
        exit_code = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        with suppress(ChildProcessError):
            while True:
                os.wait()
        for descriptor, kind in ((self._prints, frames.PRINTED), (self._messages, frames.MESSAGE)):
            os.set_blocking(descriptor, False)
            with suppress(BlockingIOError):
                while self._forward(descriptor, kind):
                    pass
            os.close(descriptor)
        os.close(self._input)
        if exit_code == -signal.SIGKILL and usage.oom_kills():
            self.broken_limit = self.broken_limit or "memory"
        return exit_code

    def _check_limits(self) -> None:
        if time.monotonic() >= self._deadline:
            self.broken_limit = self.broken_limit or "timeout"
        elif usage.memory_bytes() > self._memory_bytes:
            self.broken_limit = self.broken_limit or "memory"
        if self.broken_limit or os.waitid(os.P_PID, self._pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            _kill_all()
        self._next_check = time.monotonic() + TICK_SECONDS

    def _wait(self, readable: list[int], writable: list[int]) -> list[int]:
        """The only place that blocks, so that the limits hold and a lost host is seen whatever is stuck."""
        poll = select.poll()
        poll.register(HOST_IN, select.POLLRDHUP)
        for descriptor in readable:
            poll.register(descriptor, select.POLLIN)
        for descriptor in writable:
            poll.register(descriptor, select.POLLOUT)
        while True:
            if time.monotonic() >= self._next_check:
                self._check_limits()
            events = dict(poll.poll(None if self._next_check == math.inf else TICK_SECONDS * 1000))
            if events.get(HOST_IN, 0) & ~select.POLLIN:
                os._exit(0)
            if events:
                return list(events)

    def _receive(self) -> tuple[bytes, memoryview]:
        self._fill(_header)
        kind, size = frames.HEADER.unpack(_header)
        self._fill(_payload[:size])
        return kind, _payload[:size]

    def _fill(self, space: memoryview) -> None:
        while space:
            self._wait([HOST_IN], [])
            size = os.readv(HOST_IN, [space])
            if not size:
                os._exit(0)
            space = space[size:]

    def _forward(self, descriptor: int, kind: bytes) -> bool:
        size = os.readv(descriptor, [_payload])
        if size:
            self.send(kind, _payload[:size])
        return size > 0

    def send(self, kind: bytes, payload: bytes | memoryview) -> None:
        _header[:] = frames.HEADER.pack(kind, len(payload))
        _payload[: len(payload)] = payload
        self._write(HOST_OUT, _buffer[: len(_header) + len(payload)])

    def _write(self, descriptor: int, rest: memoryview) -> None:
        while rest:
            try:
                rest = rest[os.write(descriptor, rest) :]
            except BlockingIOError:
                self._wait([], [descriptor])


def _kill_all() -> None:
    with suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)
