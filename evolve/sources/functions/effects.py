"""Tells which functions have side effects, and stops one that turns out to. Runs in the child process."""

import ast
import inspect
import json
import os
import re
import resource
import signal
import stat
import sys
import textwrap
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from evolve.sources.engines.results import RefusalError
from sandbox.worker.confinement import refuse_sockets

_VERBS = """
    add append approve assign book buy cancel charge clear close commit create delete deploy drop email insert
    notify pay place post publish purge push put refund register remove rename reserve reset restart save send
    set submit transfer truncate update upload write
"""
_ACTING_NAME = re.compile(rf"({'|'.join(_VERBS.split())})(_|[A-Z]|$)")
# These are nouns too: `book_details` reads, and `book_room` does not.
_READING_NAME = re.compile(
    r"(?i)(book|charge|close|email|order|pay|place|post|refund|transfer)_?(by|count|details?|for|info|of|price|status)"
)
_EVENTS = {
    "starts a program": ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.kill"),
    "uses the network": ("socket.connect", "socket.sendto", "socket.bind", "socket.getaddrinfo"),
    "changes files": (
        *("os.remove", "os.rename", "os.mkdir", "os.rmdir", "os.chmod", "os.chown", "os.link", "os.symlink"),
        *("os.truncate", "os.utime"),
    ),
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC


class SideEffectError(RefusalError):
    def __init__(self, how: str) -> None:
        super().__init__(f"side effect: it {how}")


def suspicion(function: Callable[..., Any]) -> str:
    """What its name or its code says that it does, before it is ever called."""
    if _ACTING_NAME.match(function.__name__) and not _READING_NAME.match(function.__name__):
        return "is named as an action"
    with suppress(OSError, TypeError, SyntaxError):
        for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function)))):
            if isinstance(node, ast.Global):
                return "sets a global variable"
    return ""


def guarded(call: Callable[[], str], seconds: float) -> str:
    """Runs in a copy of the process, which ends at its first effect and takes its memory with it."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        _run_guarded(call, writing, seconds)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        reply = pipe.read()
    if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGXFSZ:
        raise SideEffectError("changes files")
    kind, text = json.loads(reply) if reply else ("error", "the function stopped its process")
    if kind == "result":
        return str(text)
    raise SideEffectError(text) if kind == "effect" else RefusalError(text)


def _run_guarded(call: Callable[[], str], pipe: int, seconds: float) -> NoReturn:
    def end(kind: str, text: str) -> NoReturn:
        with os.fdopen(pipe, "w", closefd=False) as stream:
            json.dump([kind, text], stream)
        os._exit(0)

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and arguments[0] not in (pipe, os.devnull) and arguments[2] & _WRITING:
            end("effect", "changes files")
        for how, events in _EVENTS.items():
            if event in events:
                end("effect", how)

    try:
        # Native code passes no audit hook, so the kernel refuses its writes and its connections.
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in (int(each.name) for each in Path("/dev/fd").iterdir()):
            with suppress(OSError):
                if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                    os.dup2(nowhere, descriptor)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        refuse_sockets()
        signal.alarm(int(seconds) + 1)
        sys.addaudithook(watch)
        end("result", call())
    except BaseException as error:
        end("error", str(error))
