"""The warm process: forks a child for each call, relays its bytes, and clears up after it.

It never parses what it relays, and no child inherits its one buffer, so a call finds nothing of an earlier
one. As process 1, its exit ends every other process in the sandbox.

Most of a call's time goes to copying each page that either process writes to after the fork, and Python
writes to every object that it reads. So all that can be is made once, before the first fork, and the path
of an ordinary call keeps to built-ins: hence `try` in place of `suppress`.
"""

# ruff: noqa: SIM105

import ctypes
import gc
import importlib
import math
import mmap
import os
import random
import select
import signal
import site
import sys
import time
from typing import NoReturn

from . import call, confinement, frames, usage

HOST_IN, HOST_OUT = 0, 1
TICK_SECONDS = 0.05
SIGKILL = int(signal.SIGKILL)
PRELOADED = (
    *("collections", "datetime", "decimal", "functools", "itertools", "json", "math", "re"),
    *("statistics", "string", "typing", "_strptime"),
)
# pandas would import the last few at their first use, and so in every call.
HEAVY = (
    *("numpy", "numpy.random", "pandas", "scipy.stats"),
    *("numpy.rec", "pandas.core.methods.to_dict", "pandas.core.reshape.reshape", "pandas.io.formats.string"),
)

# `os.fork` would also mend the locks of other threads, of which there are none, and reseed `random`.
_fork = ctypes.PyDLL(None).fork


def serve(memory_bytes: int, processes: int, user: int | None, packages: list[str] | None) -> NoReturn:
    for module in PRELOADED:
        importlib.import_module(module)
    if packages is not None:
        _load_libraries(packages)
    confinement.confine_supervisor(user)
    # Prints go out as they are made, so that a call that is killed keeps them.
    sys.stdout = sys.stderr = open(1, "w", 1, "utf-8", "replace", closefd=False)  # noqa: SIM115
    os.set_blocking(HOST_OUT, False)
    # Loaded libraries take up addresses, which are none of the call's doing.
    Supervisor(memory_bytes, processes, usage.address_bytes() if packages is not None else 0).serve()


def _load_libraries(packages: list[str]) -> None:
    sys.path += [*packages, *site.getsitepackages()]
    for module in HEAVY:
        try:
            importlib.import_module(module)
        except ImportError:  # Code that needs it gets the same error.
            pass
    if numbers := sys.modules.get("numpy.random"):
        numbers.seed(0)


class Supervisor:
    def __init__(self, memory_bytes: int, processes: int, loaded_bytes: int) -> None:
        self._memory_bytes = memory_bytes
        self._call_limits = confinement.call_limits(memory_bytes + loaded_bytes, processes)
        self._broken_limit = frames.NO_LIMIT
        self._deadline = self._next_check = math.inf
        memory = mmap.mmap(-1, frames.HEADER.size + frames.MAX_PAYLOAD, mmap.MAP_PRIVATE)
        memory.madvise(mmap.MADV_DONTFORK)
        self._buffer = memoryview(memory)
        self._header, self._payload = self._buffer[: frames.HEADER.size], self._buffer[frames.HEADER.size :]
        # Each child puts pipes of its own under these two files.
        self._call_in, self._call_out = os.pipe()
        self._incoming, self._outgoing = os.fdopen(self._call_in, "rb"), os.fdopen(self._call_out, "wb")
        call.rehearse(self._incoming, self._outgoing)

    def serve(self) -> NoReturn:
        folders = usage.writable_folders()
        untouched = usage.folder_stamps(folders)
        random.seed(0)
        gc.freeze()  # a collection in the child would otherwise copy every page
        self._fork_child()
        self._send(frames.READY, b"")
        while True:
            self._relay_call()
            exit_code = self._clear_up()
            # Replacing a worker whose files were touched is surer than cleaning it.
            clean = usage.folder_stamps(folders) == untouched
            self._send(frames.END, frames.ENDING.pack(self._broken_limit, exit_code, clean))
            self._fork_child()

    def _fork_child(self) -> None:
        """Ahead of its call, so that the caller does not wait for the fork."""
        self._broken_limit = frames.NO_LIMIT
        its_input, self._input = os.pipe()
        self._messages, its_messages = os.pipe()
        self._prints, its_prints = os.pipe()
        self._child = _fork()
        if self._child == 0:
            try:
                nothing = os.open(b"/dev/null", os.O_RDONLY)
                os.dup2(nothing, 0)
                os.dup2(its_prints, 1)
                os.dup2(its_prints, 2)
                os.dup2(its_input, self._call_in, False)
                os.dup2(its_messages, self._call_out, False)
                # `its_prints` stays open, or closing the standard streams would look like the call's end.
                for unused in (nothing, its_input, its_messages, self._input, self._messages, self._prints):
                    os.close(unused)
                confinement.confine_call(self._call_limits)
                call.answer(self._incoming, self._outgoing)
                if os.getppid() == 1:
                    os.kill(-1, SIGKILL)  # its own children would keep the pipes open
            finally:
                os._exit(0)
        if self._child < 0:
            raise OSError("the kernel refused a new process")
        for descriptor in (its_input, its_messages, its_prints):
            os.close(descriptor)
        os.set_blocking(self._input, False)

    def _relay_call(self) -> None:
        while self._receive()[0] != frames.BEGIN:  # a reply that came too late for the last call
            pass
        self._deadline = time.monotonic() + frames.SECONDS.unpack_from(self._payload)[0]
        self._next_check = time.monotonic() + TICK_SECONDS
        while True:
            ready = self._wait(select.POLLIN, HOST_IN, self._messages, self._prints)
            if self._prints in ready and not self._forward(self._prints, frames.PRINTED):
                return
            if self._messages in ready and not self._forward(self._messages, frames.MESSAGE):
                return
            if HOST_IN in ready:
                try:
                    self._write(self._input, self._receive()[1])
                except BrokenPipeError:
                    pass

    def _clear_up(self) -> int:
        """End every process of the call, pass on what they had still written, and give the exit code."""
        self._deadline = self._next_check = math.inf
        _kill_all()
        exit_code = os.waitstatus_to_exitcode(os.waitpid(self._child, 0)[1])
        try:
            while True:
                os.wait()
        except ChildProcessError:
            pass
        for descriptor, kind in ((self._prints, frames.PRINTED), (self._messages, frames.MESSAGE)):
            os.set_blocking(descriptor, False)
            try:
                while self._forward(descriptor, kind):
                    pass
            except BlockingIOError:
                pass
            os.close(descriptor)
        os.close(self._input)
        if exit_code == -SIGKILL and usage.oom_kills():
            self._broken_limit = self._broken_limit or frames.MEMORY_LIMIT
        return exit_code

    def _check_limits(self) -> None:
        if time.monotonic() >= self._deadline:
            self._broken_limit = self._broken_limit or frames.TIME_LIMIT
        elif usage.memory_bytes() > self._memory_bytes:
            self._broken_limit = self._broken_limit or frames.MEMORY_LIMIT
        if self._broken_limit or os.waitid(os.P_PID, self._child, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            _kill_all()
        self._next_check = time.monotonic() + TICK_SECONDS

    def _wait(self, event: int, *descriptors: int) -> dict[int, int]:
        """The only place that blocks, so that the limits hold and a lost host is seen whatever is stuck."""
        poll = select.poll()
        poll.register(HOST_IN, select.POLLRDHUP)
        for descriptor in descriptors:
            poll.register(descriptor, event)
        while True:
            if time.monotonic() >= self._next_check:
                self._check_limits()
            events = dict(poll.poll(None if self._next_check == math.inf else TICK_SECONDS * 1000))
            if events.get(HOST_IN, 0) & ~select.POLLIN:
                os._exit(0)
            if events:
                return events

    def _receive(self) -> tuple[bytes, memoryview]:
        self._fill(self._header)
        kind, size = frames.HEADER.unpack(self._header)
        self._fill(self._payload[:size])
        return kind, self._payload[:size]

    def _fill(self, space: memoryview) -> None:
        while space:
            self._wait(select.POLLIN, HOST_IN)
            size = os.readv(HOST_IN, [space])
            if not size:
                os._exit(0)
            space = space[size:]

    def _forward(self, descriptor: int, kind: bytes) -> bool:
        size = os.readv(descriptor, [self._payload])
        if size:
            self._send(kind, self._payload[:size])
        return size > 0

    def _send(self, kind: bytes, payload: bytes | memoryview) -> None:
        frames.HEADER.pack_into(self._header, 0, kind, len(payload))
        self._payload[: len(payload)] = payload
        self._write(HOST_OUT, self._buffer[: len(self._header) + len(payload)])

    def _write(self, descriptor: int, rest: memoryview) -> None:
        while rest:
            try:
                rest = rest[os.write(descriptor, rest) :]
            except BlockingIOError:
                self._wait(select.POLLOUT, descriptor)


def _kill_all() -> None:
    try:
        os.kill(-1, SIGKILL)
    except ProcessLookupError:
        pass
