"""One call as the host sees it. Whatever the call sends is bounded and checked before it is used."""

import json
import signal
import time
from dataclasses import replace
from typing import Any

from .connection import Connection, WorkerDied
from .protocol import Block, Host, HostError, Limits, Outcome, SandboxError
from .worker import frames

MAX_PRINTED = 4_000
GRACE_SECONDS = 5.0  # for the worker to report a timeout, before it counts as hung
GARBLED = Outcome("error", error="RuntimeError: the code wrote to the sandbox's own pipe")
ENDING_SIGNALS = (2, 9, 15)  # SIGINT, SIGKILL and SIGTERM in the sandbox, whatever the host's system


class CallKilled(WorkerDied):
    """The call's process got a signal that may have come from outside the sandbox."""


class Exchange:
    def __init__(self, connection: Connection, host: Host, limits: Limits, deadline: float) -> None:
        self.requests = 0
        self.reusable = False
        self._connection, self._host, self._limits, self._deadline = connection, host, limits, deadline
        self._output_bytes = 0
        self._printed = bytearray()
        self._partial_line = bytearray()
        self._result: Outcome | None = None

    def run(self, job: dict[str, Any]) -> Outcome:
        seconds = self._deadline - time.monotonic()
        if seconds <= 0:  # an enclosing call has used the time up
            self.reusable = True
            return self._timeout()
        line = _encode({**job, "seconds": seconds})
        try:
            self._connection.send(frames.BEGIN, frames.SECONDS.pack(seconds), self._deadline + GRACE_SECONDS)
            self._connection.send(frames.INPUT, line, self._deadline + GRACE_SECONDS)
        except TimeoutError:
            raise SandboxError("The sandbox's worker stopped answering.") from None
        outcome = None
        while outcome is None:
            outcome = self._take_frame()
        printed = self._printed[:MAX_PRINTED].decode(errors="ignore")
        return replace(outcome, printed=printed + "..." * (len(self._printed) > MAX_PRINTED))

    def _take_frame(self) -> Outcome | None:
        try:
            kind, payload = self._connection.receive(self._deadline + GRACE_SECONDS)
        except TimeoutError:
            raise SandboxError("The sandbox's worker stopped answering.") from None
        if kind == frames.END:
            return self._conclude(payload)
        if kind not in (frames.PRINTED, frames.MESSAGE):
            raise SandboxError("The sandbox's worker broke the protocol.")
        self._output_bytes += len(payload)
        if self._output_bytes > self._limits.output_bytes:
            return Outcome("output", error=f"OutputError: more than {self._limits.output_bytes:,} bytes")
        if kind == frames.PRINTED:
            self._printed += payload[: MAX_PRINTED + 1 - len(self._printed)]
            return None
        self._partial_line += payload
        if b"\n" in payload:
            *lines, self._partial_line = self._partial_line.split(b"\n")
            for line in lines:
                if outcome := self._take_message(_decode(line)):
                    return outcome
        return None

    def _take_message(self, message: Any) -> Outcome | None:
        """An outcome here cuts the call short."""
        if self._result:
            return GARBLED
        match message:
            case {"method": str(method), "args": list(args), "kwargs": dict(kwargs)}:
                return GARBLED if method.startswith("_") else self._serve(method, args, kwargs)
        self._result = _read_result(message)
        return None if self._result else GARBLED

    def _serve(self, method: str, args: list[Any], kwargs: dict[str, Any]) -> Outcome | None:
        self.requests += 1
        if self.requests > self._limits.requests:
            return Outcome("error", error=f"DataError: more than {self._limits.requests:,} requests")
        if time.monotonic() >= self._deadline:
            return self._timeout()
        try:
            reply = _encode({"value": self._host(method, args, kwargs)})
        except HostError as refusal:
            reply = _encode({"refusal": str(refusal)})
        try:
            self._connection.send(frames.INPUT, reply, self._deadline)
        except TimeoutError:
            return self._timeout()
        return None

    def _conclude(self, payload: bytes) -> Outcome:
        if len(payload) != frames.ENDING.size:
            raise SandboxError("The sandbox's worker broke the protocol.")
        limit, exit_code, clean = frames.ENDING.unpack(payload)
        self.reusable = clean and limit != frames.MEMORY_LIMIT
        if limit == frames.TIME_LIMIT:
            return self._timeout()
        out_of_memory = f"MemoryError: more than {self._limits.memory_mb:,} MB"
        if limit == frames.MEMORY_LIMIT:
            return Outcome("memory", error=out_of_memory)
        if self._result is None and -exit_code in ENDING_SIGNALS:
            self.reusable = False
            raise CallKilled(f"The sandbox's process {_describe_exit(exit_code)}.")
        if self._result is None:
            return Outcome("error", error=f"SystemExit: the process {_describe_exit(exit_code)}")
        return replace(self._result, error=out_of_memory) if self._result.status == "memory" else self._result

    def _timeout(self) -> Outcome:
        return Outcome("timeout", error=f"TimeoutError: more than {self._limits.seconds:g} s")


def _read_result(message: Any) -> Outcome | None:
    match message:
        case {"status": "ok", "value": value, "columns": list(columns), "blocks": list(runs)}:
            outcome = Outcome("ok", value, columns=[str(name) for name in columns])
        case {
            "status": "error" | "memory" as status,
            "error": str(error),
            "line": int() | None as line,
            "blocks": list(runs),
        }:
            outcome = Outcome(status, error=" ".join(error[: frames.MAX_ERROR].split()), line=line)
        case _:
            return None
    for run in runs:
        match run:
            case [int(first), int(last), dict(shown)] if all(isinstance(v, str) for v in shown.values()):
                outcome.blocks.append(Block(first, last, shown))
            case _:
                return None
    return outcome


def _describe_exit(code: int) -> str:
    names = {-number: number.name for number in signal.Signals}
    return f"was killed by {names[code]}" if code in names else f"exited with status {code} and no result"


def _encode(message: dict[str, Any]) -> bytes:
    return json.dumps(message).encode() + b"\n"


def _decode(line: bytes | bytearray) -> Any:
    try:
        return json.loads(line.decode(), parse_constant=lambda _: None)
    except (ValueError, RecursionError):
        return None
