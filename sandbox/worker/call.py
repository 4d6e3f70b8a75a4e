"""One call of a tool, in a process of its own. Nothing here is trusted once the tool's code has started."""

import importlib
import inspect
import json
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any, BinaryIO

from .frames import MAX_ERROR
from .tracing import Tracer
from .values import result_of, rows_as_tuples, to_json

FILENAME = "<tool>"
TRACED_SHARE = 1 / 3  # of the time limit; the rest of a slow call runs untraced, at full speed
REHEARSALS = 10  # Python rewrites a function's bytecode on its eighth run
REHEARSAL = '''
def tool(data: Data, least: int = 0) -> list[tuple[str, float]]:
    """Not a tool of anyone's."""
    return [(name, size) for name, size in data.sql("query", least=least) if size >= least]
'''

_ENCODER = json.JSONEncoder(ensure_ascii=False)


class DataError(Exception):
    """The host refused a request."""


class Data:
    """Sends `data.METHOD(...)` to the host."""

    def __init__(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._turn = threading.Lock()

    def __repr__(self) -> str:
        return "data"

    def frame(self, query: str, /, *values: Any, **parameters: Any) -> Any:
        """A query's rows as a DataFrame. The host replies with their columns' names, and then the rows."""
        pandas = importlib.import_module("pandas")
        columns, *rows = self._ask("frame", (query, *values), parameters) or [[]]
        return pandas.DataFrame(rows, columns=columns)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method.startswith("_"):
            raise AttributeError(f"data has no attribute {method!r}")
        return lambda *args, **kwargs: rows_as_tuples(self._ask(method, args, kwargs))

    def _ask(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        line = _encode({"method": method, "args": to_json(args), "kwargs": to_json(kwargs)})
        with self._turn:
            self._outgoing.write(line)
            self._outgoing.flush()
            reply = json.loads(self._incoming.readline().decode())
        if "refusal" in reply:
            raise DataError(reply["refusal"])
        return reply["value"]


def rehearse(incoming: BinaryIO, outgoing: BinaryIO) -> None:
    """Answer a fixed job over the two ends of one pipe, so that no call pays for a first use of anything."""
    job = {"code": REHEARSAL, "function": "tool", "arguments": {"least": 1}, "trace": False, "seconds": 1.0}
    for _ in range(REHEARSALS):
        outgoing.write(_encode(job) + _encode({"value": [["a", 1], ["b", 2.5]]}))
        outgoing.flush()
        answer(incoming, outgoing)
        incoming.readline()  # its request
        incoming.readline()  # its result
    del sys.modules["tool"]


def answer(incoming: BinaryIO, outgoing: BinaryIO) -> None:
    """Read one job, run it, and write its result."""
    process = os.getpid()
    result = _run(incoming, Data(incoming, outgoing))
    try:  # noqa: SIM105 (runs at every call)
        sys.stdout.flush()
    except Exception:  # the code may have closed or replaced it
        pass
    if os.getpid() == process:  # a fork made by the code returns here too
        outgoing.write(result)
        outgoing.flush()


def _run(incoming: BinaryIO, data: Data) -> bytes:
    tracer = None
    try:
        job = json.loads(incoming.readline().decode())
        function = _define(job["code"], job["function"])
        if job["trace"] and (code := getattr(inspect.unwrap(function), "__code__", None)):
            tracer = Tracer(job["code"], code, job["seconds"] * TRACED_SHARE)
            with tracer:
                value, columns = result_of(function(data, **job["arguments"]))
        else:
            value, columns = result_of(function(data, **job["arguments"]))
        blocks = tracer.blocks() if tracer else []
        return _encode({"status": "ok", "value": value, "columns": columns, "blocks": blocks})
    except BaseException as error:
        status = "memory" if isinstance(error, MemoryError) else "error"
        summary, line = _summary(error), _line(error)
    # Past the handler, the traceback has let go of whatever filled the memory.
    blocks = tracer.blocks() if tracer else []
    return _encode({"status": status, "error": summary, "line": line, "blocks": blocks})


def _define(code: str, name: str) -> Any:
    module = sys.modules["tool"] = ModuleType("tool")  # dataclasses look their module up
    vars(module).update(Data=Data, DataError=DataError)
    exec(compile(code, FILENAME, "exec"), vars(module))
    function = vars(module).get(name)
    if not callable(function):
        raise NameError(f"the code defines no function named {name!r}")
    return function


def _summary(error: BaseException) -> str:
    message = ""
    with suppress(Exception):
        message = error.msg if isinstance(error, SyntaxError) and error.msg else str(error)
    text = f"{type(error).__name__}: {' '.join(message[: 10 * MAX_ERROR].split())}".removesuffix(": ")
    return text if len(text) <= MAX_ERROR else text[: MAX_ERROR - 3] + "..."


def _line(error: BaseException) -> int | None:
    """The innermost line of the tool's own code."""
    line = error.lineno if isinstance(error, SyntaxError) and error.filename == FILENAME else None
    step = error.__traceback__
    while step:
        if step.tb_frame.f_code.co_filename == FILENAME:
            line = step.tb_lineno
        step = step.tb_next
    return line


def _encode(message: dict[str, Any]) -> bytes:
    return _ENCODER.encode(message).encode(errors="replace") + b"\n"
