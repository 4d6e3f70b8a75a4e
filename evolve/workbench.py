"""One source, with all that is needed to run tools on it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

from cachetools import LRUCache

from evolve.answers import Rows, same_rows, same_span
from evolve.errors import InputError
from evolve.linking.values import ValueIndex
from evolve.linking.words import Lexicon
from evolve.prompts import Prompts
from evolve.prompts.templates import SOLVER, Template, built_in
from evolve.results import Access, Result, as_rows, deed
from evolve.settings import Settings
from evolve.sources.dialects import quote
from evolve.sources.protocol import Cell, OutageError, QueryError, Source
from evolve.sources.text.source import TextSource
from evolve.store.records import SourceRecord
from evolve.store.store import Store
from sandbox import HostError, Sandbox, SandboxError
from toolstore import Tool, ToolStore

_DEEPEST_CALL = 6
_ROWS_REMEMBERED = 200_000

View = Callable[[str], str]
"""Rewrites each query, so that a tool can be tried on other data than today's."""


class Workbench:
    def __init__(
        self,
        record: SourceRecord,
        source: Source,
        settings: Settings,
        store: Store,
        tools: ToolStore,
        sandbox: Callable[[], Sandbox],
        retriever: ToolStore | None = None,
    ) -> None:
        """`retriever` is the same store under a trained embedder, which serves searches alone."""
        self.record = record
        self.name = record.id
        self.source = source
        self.survey = source.survey()
        self.settings = settings
        self.store = store
        self.tools = tools
        self.retriever = retriever or tools
        self.embed = tools.embedder.embed
        self.prompts = Prompts(record.language)
        regular = {document for pattern in self.survey.patterns for document in pattern.documents}
        self.is_text = any(document.name not in regular for document in self.survey.documents)
        """Answers are spans of prose. Logs alone are treated as the tables that they give."""
        self.speaks_sql = bool(self.survey.dialect) and not self.is_text
        self.can_act = bool(self.survey.forms) or any(function.acts for function in self.survey.functions)
        if isinstance(source, TextSource):
            source.embedder = tools.embedder
        self.columns = {f"{t.name}.{c.name}": c for t in self.survey.tables for c in t.columns}
        self._present = {*self.columns, *(each.name for each in self.survey.tables)}
        self._present |= {function.name for function in self.survey.functions}
        self.sandbox = sandbox
        self._remembered: LRUCache[str, Result] | None = None

    @contextmanager
    def remembering(self) -> Iterator[None]:
        """A wave runs most programs several times. Meanwhile, a run that only queries is not repeated."""
        self._remembered = LRUCache(_ROWS_REMEMBERED, getsizeof=_size)
        try:
            yield
        finally:
            self._remembered = None

    @cached_property
    def lexicon(self) -> Lexicon:
        names = [
            name for table in self.survey.tables for name in (table.name, *(c.name for c in table.columns))
        ]
        return Lexicon(self.prompts, names)

    @cached_property
    def values(self) -> ValueIndex:
        return ValueIndex(self.source, self.lexicon, self.prompts)

    @property
    def templates(self) -> dict[str, Template]:
        return built_in(self.record.language) | {each.name: each for each in self.record.templates}

    def template(self, name: str) -> Template | None:
        """None stands for the solver's own prompt."""
        if name != SOLVER and name not in self.templates:
            names = ", ".join([SOLVER, *self.templates])
            raise InputError(f"{self.name} has no template called {name}. It has {names}.")
        return self.templates.get(name)

    def in_sql(self, name: str) -> str:
        """A key of `columns`, as a query must spell it. Models copy the spelling that they are shown."""
        column = self.columns[name].name
        return ".".join(quote(part, self.survey.dialect) for part in (name[: -len(column) - 1], column))

    def missing(self, tool: Tool) -> list[str]:
        """What the tool reads that the source no longer has."""
        return [name for name in tool.reads if name not in self._present]

    def agree(self, left: Rows, right: Rows) -> bool:
        return same_rows(left, right) or (self.is_text and same_span(left, right))

    def is_usable(self, tool: Tool) -> bool:
        return not (tool.retired or self.missing(tool))

    def call(
        self, tool: Tool, arguments: Mapping[str, Any], depth: int = 0, view: View = str, acts: bool = False
    ) -> Result:
        runs, passed = self.tools.resolve(tool, tool.with_defaults(dict(arguments)))
        if missing := self.missing(runs):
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
        result = Result()
        try:
            self._run(result, code, function, arguments, trace, depth, view, acts)
        except SandboxError:
            # Its sandbox was killed. A run that has changed nothing can be made again.
            if result.deeds:
                raise
            self._run(result := Result(), code, function, arguments, trace, depth, view, acts)
        queries_only = all(access.method == "sql" for access in result.accesses)
        if memory is not None and queries_only and not result.error and _size(result) < _ROWS_REMEMBERED:
            memory[key] = replace(result)
        return result

    def _run(
        self, result: Result, code: str, function: str, arguments: Mapping[str, Any], trace: bool, depth: int,
        view: View, acts: bool,
    ) -> None:  # fmt: skip
        def host(method: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
            try:
                if method == "call":
                    inner = self._call_stored(args, kwargs, depth, view, acts)
                    result.deeds += inner.deeds
                    result.outage |= inner.outage
                    if inner.error:
                        raise QueryError(inner.error)
                    value, result.columns = inner.rows, inner.columns
                    result.passages += inner.passages
                else:
                    if (acting := self.source.acts(method, args, kwargs)) and not acts:
                        raise QueryError("it changes something, so it runs only when it is asked for")
                    if view is not str and method != "sql":
                        raise QueryError(f"data.{method} cannot be tried on other data")
                    is_query = method == "sql" and args and isinstance(args[0], str)
                    asked = [view(args[0]), *args[1:]] if is_query else args
                    answer = self.source.answer(method, asked, kwargs)
                    value, result.columns = answer.value, list(answer.columns)
                    result.passages += answer.passages
                    result.deeds += [_deed(method, args, kwargs)] if acting else []
            except QueryError as error:
                result.outage |= isinstance(error, OutageError)
                result.accesses.append(Access(method, args, kwargs, error=str(error)))
                raise HostError(str(error)) from None
            result.accesses.append(Access(method, args, kwargs, value))
            return value

        outcome = self.sandbox().run(code, function, arguments, host, trace=trace)
        result.line, result.blocks = outcome.line, outcome.blocks
        if outcome.status != "ok":
            result.error = outcome.error.removeprefix("DataError: ")
            return
        result.rows = as_rows(outcome.value)
        if result.rows and len(result.columns) != (width := len(result.rows[0])):
            result.columns = ["value"] if width == 1 else [f"value_{n + 1}" for n in range(width)]

    def _call_stored(
        self, args: list[Any], kwargs: dict[str, Any], depth: int, view: View, acts: bool
    ) -> Result:
        tool = self.tools.get(str(args[0])) if args else None
        if tool is None or tool.source != self.name:
            raise QueryError(f"no stored tool is called {args[0] if args else ''!r}")
        if depth >= _DEEPEST_CALL:
            raise QueryError(f"tools may call each other only {_DEEPEST_CALL} deep")
        positional = dict(zip((parameter.name for parameter in tool.parameters), args[1:], strict=False))
        return self.call(tool, {**positional, **kwargs}, depth + 1, view, acts)


def _size(result: Result) -> int:
    return 20 + len(result.rows) + sum(len(access.value or ()) for access in result.accesses)


def _deed(method: str, args: list[Any], kwargs: dict[str, Any]) -> list[Cell]:
    if method == "function":
        return deed(args[0], {**{str(n): value for n, value in enumerate(args[1:], 1)}, **kwargs})
    given = dict(zip(("url", "fields"), args, strict=False)) | kwargs
    return deed(given["url"], given.get("fields") or {})
