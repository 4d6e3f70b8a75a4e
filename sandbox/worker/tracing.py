"""Block-by-block traces, after LDB (Zhong et al. 2024, "Debug like a Human")."""

import ast
import re
import reprlib
import sys
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import count, islice
from types import CodeType, FrameType
from typing import Any

RUNS_KEPT = 3  # of each block, at either end of the trace
MAX_BLOCKS = 100
MAX_REPR = 120
LOOPS = (ast.For, ast.While)
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)

Span = tuple[int, int]
Run = tuple[int, Span, dict[str, str]]


def basic_blocks(statements: list[Any]) -> Iterator[Span]:
    """First and last lines of each stretch that runs straight through. A branch's test ends its block."""
    first = last = 0
    for statement in statements:
        bodies = _bodies(statement)
        if first and isinstance(statement, LOOPS):  # jumped back to, so it starts a block
            yield first, last
            first = 0
        first = first or _first_line(statement)
        if not bodies:
            last = statement.end_lineno
            continue
        yield first, max(_first_line(statement), _first_line(bodies[0][0]) - 1)
        first = 0
        for body in bodies:
            yield from basic_blocks(body)
    if first:
        yield first, last


def _bodies(statement: ast.AST) -> list[list[Any]]:
    if isinstance(statement, DEFINITIONS):
        return []
    bodies = []
    for name, part in ast.iter_fields(statement):
        if name in ("handlers", "cases"):
            bodies += [[clause] for clause in part]
        elif name in ("body", "orelse", "finalbody") and part:
            bodies.append(part)
    return bodies


def _first_line(node: Any) -> int:
    return int(getattr(node, "pattern", node).lineno)  # a `case` has no line of its own


class _ShortRepr(reprlib.Repr):
    # reprlib sorts a whole dictionary or set to show its first items.
    def repr_dict(self, x: dict[Any, Any], level: int) -> str:
        return super().repr_dict(dict(islice(x.items(), self.maxdict + 1)), level)

    def repr_set(self, x: set[Any], level: int) -> str:
        return super().repr_set(set(islice(x, self.maxset + 1)), level)

    repr_defaultdict = repr_Counter = repr_OrderedDict = repr_dict

    def show(self, value: object) -> str:
        text = re.sub(r" at 0x[0-9a-f]+", "", self.repr(value))
        if len(text) > MAX_REPR:
            text = text[: MAX_REPR - 3] + "..."
        if "..." in text and isinstance(value, (list, tuple, dict, set, deque)):
            text += f" ({len(value)} items)"
        return text


class Tracer:
    """Follows the outermost call of one function while it is entered, for at most `seconds`."""

    def __init__(self, code: str, function: CodeType, seconds: float) -> None:
        self._function = function
        self._deadline = time.monotonic() + seconds
        self._block_at: dict[int, Span] = {}
        self._names: dict[Span, dict[str, None]] = defaultdict(dict)
        self._read_blocks(code)
        self._repr = _ShortRepr()
        self._repr.maxstring = self._repr.maxother = MAX_REPR
        self._repr.maxlevel = 3
        self._frame: FrameType | None = None
        self._current: Span | None = None
        self._shown: dict[str, str] = {}
        self._order = count()
        self._first_runs: dict[Span, list[Run]] = defaultdict(list)
        self._last_runs: dict[Span, deque[Run]] = defaultdict(lambda: deque(maxlen=RUNS_KEPT))

    def __enter__(self) -> None:
        sys.settrace(self._on_call)

    def __exit__(self, *exception: object) -> None:
        sys.settrace(None)

    def blocks(self) -> list[tuple[int, int, dict[str, str]]]:
        runs = sorted(run for kept in (*self._first_runs.values(), *self._last_runs.values()) for run in kept)
        if len(runs) > MAX_BLOCKS:
            del runs[MAX_BLOCKS // 2 : -MAX_BLOCKS // 2]
        return [(*span, variables) for _, span, variables in runs]

    def _read_blocks(self, code: str) -> None:
        for node in ast.walk(ast.parse(code)):
            if not isinstance(node, ast.FunctionDef):
                continue
            if (
                min([node.lineno, *(each.lineno for each in node.decorator_list)])
                != self._function.co_firstlineno
            ):
                continue
            for span in basic_blocks(node.body[1:] if ast.get_docstring(node) else node.body):
                for line in range(span[0], span[1] + 1):
                    self._block_at.setdefault(line, span)
            # Looking only at the variables that a block names keeps a long loop affordable.
            for inner in ast.walk(node):
                name = getattr(inner, "id", None) or getattr(inner, "name", None)
                if name and (block := self._block_at.get(getattr(inner, "lineno", 0))):
                    self._names[block][name] = None

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        if self._frame is None and frame.f_code is self._function:
            self._frame = frame
            self._shown = {name: self._repr.show(value) for name, value in frame.f_locals.items()}
        return self._on_step if frame is self._frame else None

    def _on_step(self, frame: FrameType, event: str, argument: object) -> Any:
        block = None if event == "return" else self._block_at.get(frame.f_lineno, self._current)
        if block != self._current:
            if self._current:
                self._record(self._current, frame.f_locals)
            self._current = block
        if time.monotonic() > self._deadline:
            sys.settrace(None)
        return self._on_step

    def _record(self, block: Span, variables: dict[str, Any]) -> None:
        now = {name: self._repr.show(variables[name]) for name in self._names[block] if name in variables}
        changed = {name: text for name, text in now.items() if self._shown.get(name) != text}
        self._shown.update(changed)
        kept = self._first_runs if len(self._first_runs[block]) < RUNS_KEPT else self._last_runs
        kept[block].append((next(self._order), block, changed))
