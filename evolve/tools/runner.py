"""Runs a tool's code in the sandbox, and answers what the code asks of `data`."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

from cachetools import LRUCache

from evolve import clock
from evolve.catalog import Catalog
from evolve.errors import InputError
from evolve.sources.database import DatabaseSource
from evolve.sources.engines.results import TOO_LARGE, Limits, tool_limits
from evolve.sources.protocol import Cell, OutageError, QueryError
from evolve.sources.side_effects import side_effect
from evolve.sources.text import beside
from evolve.tools.parameters import ArgumentChecker
from evolve.tools.results import Access, Result, as_rows
from sandbox import HostError, Sandbox, SandboxError, libraries
from toolstore import Tool, ToolStore

_DEEPEST_CALL = 6
_ROWS_REMEMBERED = 200_000
_IN_BULK = Limits(seconds=60, rows=2_000_000, bytes=200_000_000)

View = Callable[[str], str]
"""Rewrites each query, so that a tool can be tried on other data than today's."""


class Runner:
    """Runs stored tools and fresh code on one source. The sandbox starts at the first run."""

    def __init__(self, catalog: Catalog, tools: ToolStore, sandbox: Callable[[], Sandbox]) -> None:
        self.catalog = catalog
        self.tools = tools
        self.sandbox = sandbox
        self.checker = ArgumentChecker(catalog)
        self._remembered: LRUCache[str, Result] | None = None

    @cached_property
    def on_sample(self) -> "Runner":
        """A runner whose queries read a sample of each large table. Its results are trials, never answers."""
        source = self.catalog.source
        if not isinstance(source, DatabaseSource) or (sample := source.on_sample()) is source:
            return self
        catalog = copy.copy(self.catalog)
        catalog.source = sample
        runner = Runner(catalog, self.tools, self.sandbox)
        runner.checker = self.checker  # A value that the sample lacks may well be in the data.
        return runner

    def for_trials(self, *names: str) -> "Runner":
        """`on_sample` if these queries, or the names that a tool reads, reach a large table. Else itself."""
        source = self.catalog.source
        is_costly = isinstance(source, DatabaseSource) and source.is_costly(" ".join(names))
        return self.on_sample if is_costly else self

    @contextmanager
    def remembering(self) -> Iterator[None]:
        """Within this block, a run that only queries is made once. A batch repeats most of its runs."""
        self._remembered = LRUCache(_ROWS_REMEMBERED, getsizeof=_size)
        try:
            yield
        finally:
            self._remembered = None

    def passed(self, tool: Tool, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments with the tool's defaults. A definition that depends on the date is given today's."""
        dated = {each.name: clock.today().isoformat() for each in tool.parameters if each.domain == "today"}
        return tool.with_defaults({**dated, **arguments})

    def call(
        self, tool: Tool, arguments: Mapping[str, Any], depth: int = 0, view: View = str, acts: bool = False
    ) -> Result:
        runs, passed = self.tools.resolve(tool, self.passed(tool, arguments))
        if missing := self.catalog.missing(runs):
            return Result(error=f"{runs.name} is stale: the source no longer has {missing[0]}")
        if runs.retired:
            return Result(error=f"{runs.name} is retired: {runs.retired.reason}")
        result = self.run(runs.code, runs.name, passed, depth=depth, view=view, acts=acts)
        if result.rows and len(tool.result) == len(result.rows[0]):
            result.columns = [field.name for field in tool.result]
        return result

    def run(
        self, code: str, function: str, arguments: Mapping[str, Any], *, trace: bool = False, depth: int = 0,
        view: View = str, acts: bool = False,
    ) -> Result:  # fmt: skip
        """`acts` is for a run that someone asked for. A trial or a check must change nothing."""
        memory = self._remembered if view is str else None
        key = "" if memory is None else repr((code, function, arguments, trace))
        if memory is not None and key in memory:
            return replace(memory[key])

        def attempt(heavy: bool) -> Result:
            result, token = Result(), tool_limits.set(_IN_BULK if heavy else None)
            try:
                self._run(result, code, function, arguments, trace, depth, view, acts, heavy)
            except SandboxError:
                # Its sandbox was killed. A run that has changed nothing can be made again.
                if result.side_effects:
                    raise
                self._run(result := Result(), code, function, arguments, trace, depth, view, acts, heavy)
            finally:
                tool_limits.reset(token)
            return result

        # Most runs are small, and a wrong one should fail soon. So the limits rise only where they must.
        result = attempt(heavy := libraries.are_used_by(code))
        if result.needs_more and not (heavy or result.side_effects or (not depth and _is_one_query(code))):
            result = attempt(heavy := True)
        result.is_heavy |= heavy
        queries_only = all(access.method == "sql" for access in result.accesses)
        if memory is not None and queries_only and not result.error and _size(result) < _ROWS_REMEMBERED:
            memory[key] = replace(result)
        return result

    def _run(
        self, result: Result, code: str, function: str, arguments: Mapping[str, Any], trace: bool, depth: int,
        view: View, acts: bool, heavy: bool,
    ) -> None:  # fmt: skip
        def host(method: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
            if method == "frame":
                rows = host("sql", args, kwargs)
                return [result.columns, *rows]
            try:
                if method == "call":
                    inner = self._call_stored(args, kwargs, depth, view, acts)
                    result.side_effects += inner.side_effects
                    result.outage |= inner.outage
                    result.is_heavy |= inner.is_heavy
                    result.read_prose |= inner.read_prose
                    if inner.error:
                        raise QueryError(inner.error)
                    value, result.columns = inner.rows, inner.columns
                    result.passages += inner.passages
                elif self.catalog.beside and method in beside.METHODS:
                    answer = self.catalog.beside.answer(method, args, kwargs)
                    value, result.columns = answer.value, list(answer.columns)
                    result.passages += answer.passages
                    result.read_prose = True
                else:
                    if (acting := self.catalog.source.acts(method, args, kwargs)) and not acts:
                        raise QueryError("it changes something, so it runs only when it is asked for")
                    if view is not str and method != "sql":
                        raise QueryError(f"data.{method} cannot be tried on other data")
                    result.read_prose |= self.catalog.kind.reads_prose(method)
                    is_query = method == "sql" and args and isinstance(args[0], str)
                    asked = [view(args[0]), *args[1:]] if is_query else args
                    answer = self.catalog.source.answer(method, asked, kwargs)
                    value, result.columns = answer.value, list(answer.columns)
                    result.passages += answer.passages
                    result.side_effects += [_side_effect(method, args, kwargs)] if acting else []
            except QueryError as error:
                result.outage |= isinstance(error, OutageError)
                result.needs_more |= method == "sql" and str(error).startswith(TOO_LARGE)
                result.accesses.append(Access(method, args, kwargs, error=str(error)))
                raise HostError(str(error)) from None
            noted = value[: Limits.rows] if heavy and method == "sql" else value
            result.accesses.append(Access(method, args, kwargs, noted))
            return value

        self.catalog.kind.prepare(code)
        source = self.catalog.source
        with source.in_one_go() if isinstance(source, DatabaseSource) else nullcontext():
            outcome = self.sandbox().run(code, function, arguments, host, trace=trace, heavy=heavy)
        result.line, result.blocks = outcome.line, outcome.blocks
        if self.catalog.beside and result.queries:
            result.read_prose = False  # It looked something up, and then computed its answer.
        if outcome.status != "ok":
            result.needs_more |= result.is_heavy and outcome.status in ("timeout", "memory")
            result.error = outcome.error.removeprefix("DataError: ")
            return
        result.rows = as_rows(outcome.value)
        result.columns = outcome.columns or _headings(result)
        if heavy and not depth and len(result.rows) > Limits.rows:
            result.rows, result.error = [], f"{TOO_LARGE[0]} {Limits.rows:,} rows: return a summary of them"

    def _call_stored(
        self, args: list[Any], kwargs: dict[str, Any], depth: int, view: View, acts: bool
    ) -> Result:
        tool = self.tools.get(str(args[0])) if args else None
        if tool is None or tool.source != self.catalog.name:
            raise QueryError(f"no stored tool is called {args[0] if args else ''!r}")
        if depth >= _DEEPEST_CALL:
            raise QueryError(f"tools may call each other only {_DEEPEST_CALL} deep")
        positional = dict(zip((parameter.name for parameter in tool.parameters), args[1:], strict=False))
        try:
            arguments = self.checker.checked(tool, {**positional, **kwargs})
        except InputError as error:
            raise QueryError(str(error)) from None
        return self.call(tool, arguments, depth + 1, view, acts)


def _headings(result: Result) -> list[str]:
    """A column keeps the last query's name only if its values came from that column, rounded or not."""
    if not result.rows:
        return result.columns
    width, last = len(result.rows[0]), result.accesses[-1] if result.accesses else None
    plain = ["value"] if width == 1 else [f"value_{n + 1}" for n in range(width)]
    if len(result.columns) != width:
        return plain
    if not last or last.method not in ("sql", "call") or last.value == result.rows:
        return result.columns

    def cells(rows: list[list[Cell]], at: int) -> set[Cell]:
        return {round(c, 2) if isinstance(c, float) else c for row in rows for c in row[at : at + 1]}

    read = [row for each in result.accesses if each.subject == last.subject for row in each.value or []]
    return [
        name if cells(result.rows, at) <= cells(read, at) else plain[at]
        for at, name in enumerate(result.columns)
    ]


def _is_one_query(code: str) -> bool:
    """Whether it returns a query's rows as they are, so that too many of them cannot become few."""
    return "return data.sql(" in code and code.count("data.sql(") == 1


def _size(result: Result) -> int:
    return 20 + len(result.rows) + sum(len(access.value or ()) for access in result.accesses)


def _side_effect(method: str, args: list[Any], kwargs: dict[str, Any]) -> list[Cell]:
    if method == "function":
        return side_effect(args[0], {**{str(n): value for n, value in enumerate(args[1:], 1)}, **kwargs})
    given = dict(zip(("url", "fields"), args, strict=False)) | kwargs
    return side_effect(given["url"], given.get("fields") or {})
