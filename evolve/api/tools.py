"""Lists, finds, calls and adds tools."""

import builtins
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from evolve.api.resources import Resources, own_errors
from evolve.errors import EvolveError, InputError
from evolve.files import checked_text, read_text
from evolve.toolmaking.adding import module_tools
from evolve.toolmaking.parameters import checked_arguments
from evolve.toolmaking.programs import ProgramError
from toolstore import Tool


class Tools:
    def __init__(self, resources: Resources, changed: Callable[[], None]) -> None:
        self._resources = resources
        self._changed = changed

    def list(self, source: str | None = None) -> builtins.list[Tool]:
        return [
            tool
            for record in self._resources.records(source)
            for tool in self._resources.tools(record).all(record.id)
        ]

    @own_errors()
    def search(
        self, query: str, limit: int = 5, source: str | None = None
    ) -> builtins.list[tuple[Tool, float]]:
        """The nearest in meaning, each with its cosine."""
        checked_text(query, "A search")
        if limit < 1:
            raise InputError("The limit must be 1 or more.")
        records = self._resources.records(source)
        found = [
            each
            for record in records
            for each in self._resources.tools(record).search(query, limit, record.id)
        ]
        return sorted(found, key=lambda each: -each[1])[:limit]

    def get(self, name: str) -> Tool:
        tools = self._resources.tools(self._resources.records()[0])
        if tool := tools.get(checked_text(name, "The name of a tool")):
            return tool
        near = get_close_matches(name[:200], tools.names(), 1)
        raise InputError(f"There is no tool called {name}." + (f" Did you mean {near[0]}?" if near else ""))

    @own_errors()
    def call(self, name: str, /, **arguments: Any) -> dict[str, Any]:
        """Run a tool in the sandbox, and give its `rows` and `columns`."""
        tool = self.get(name)
        checked = checked_arguments(tool, arguments)
        result = self._resources.bench(self._resources.record(tool.source)).call(tool, checked)
        if result.error:
            raise EvolveError(result.error)
        return {"rows": result.rows, "columns": result.columns}

    @own_errors()
    def add(self, file: str | Path, source: str | None = None) -> builtins.list[Tool]:
        """Add each public function of a Python file whose first parameter is `data`: all of them, or none."""
        code = read_text(file)
        bench = self._resources.bench(self._resources.record(source))
        try:
            tools = module_tools(bench, code, "user")
        except ProgramError as error:
            raise InputError(f"Cannot add {file}: {error}.") from None
        for tool in tools:
            if (earlier := bench.tools.get(tool.name)) and (earlier.origin, earlier.source) != (
                "user",
                bench.name,
            ):
                raise InputError(f"Cannot add {file}: another tool is already called {tool.name}.")
        bench.tools.save(*tools)
        self._changed()
        return tools
