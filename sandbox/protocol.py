"""What every sandbox offers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol

Host = Callable[[str, list[Any], dict[str, Any]], Any]
"""Answers `data.METHOD(*args, **kwargs)` with a JSON value. Called as `host(method, args, kwargs)`."""


class SandboxError(Exception):
    """The sandbox itself is missing or broke. Never the fault of the code that it ran."""


class HostError(Exception):
    """Raised by a host to refuse a request. The code sees it as a `DataError` with the same message."""


@dataclass(frozen=True)
class Limits:
    seconds: float = 10.0
    memory_mb: int = 512
    processes: int = 32
    output_bytes: int = 16_000_000
    requests: int = 1_000

    def heavy(self) -> "Limits":
        """Those of a call that uses pandas, NumPy or SciPy, or that reads very many rows."""
        return replace(
            self, seconds=6 * self.seconds, memory_mb=4 * self.memory_mb, output_bytes=8 * self.output_bytes
        )


@dataclass(frozen=True)
class Block:
    """One run of a basic block: its lines, and short reprs of the variables that it changed."""

    first_line: int
    last_line: int
    variables: dict[str, str]


@dataclass(frozen=True)
class Outcome:
    status: Literal["ok", "error", "timeout", "memory", "output"]
    value: Any = None
    error: str = ""
    line: int | None = None
    printed: str = ""
    blocks: list[Block] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    """The names of the value's columns, if it was a DataFrame or a Series."""


class Sandbox(Protocol):
    name: str

    def run(
        self, code: str, function: str, arguments: Mapping[str, Any], host: Host, *, trace: bool = False,
        heavy: bool = False,
    ) -> Outcome:  # fmt: skip
        """Call `function(data, **arguments)` as `code` defines it. A host may call `run` again.

        Code that uses pandas, NumPy or SciPy has the heavy limits. `heavy` gives them to any code.
        """

    def close(self) -> None: ...
