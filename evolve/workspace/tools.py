"""Finds, calls, tends and exports tools."""

import builtins
import json
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from evolve.curation.curator import Curator
from evolve.errors import EvolveError, InputError
from evolve.files import checked_text, home_expanded, read_text, write_lines
from evolve.settings import Config
from evolve.store.store import payer_of
from evolve.tools.adding import module_tools
from evolve.tools.module import module_of
from evolve.tools.programs import ProgramError, parse, tool_functions
from evolve.tools.results import Result
from evolve.tools.skill import skill_files
from evolve.workspace.answering import Models, campaign_models, listed
from evolve.workspace.describing import knowledge_of, schema_of
from evolve.workspace.functions import Function, typed_function
from evolve.workspace.identity import reaches_out
from evolve.workspace.opened import UnavailableError
from evolve.workspace.resources import Resources, own_errors
from toolstore import Change, Tool, ToolStore
from toolstore.groups import Group, is_within
from toolstore.private import private_folder
from toolstore.schemas import function_schema


class Tools:
    def __init__(self, resources: Resources, sources_reopened: Callable[[], None]) -> None:
        self._resources = resources
        self._sources_reopened = sources_reopened

    def list(
        self, source: str | None = None, *, group: str = "", retired: bool = False
    ) -> builtins.list[Tool]:
        """Those in use, or else those that are retired. The built-in ones come last."""
        records = self._resources.screened(source)
        tools = [tool for each in records for tool in self._resources.tools(each).all(each.id, retired=True)]
        members = [tool for tool in tools if is_within(tool, group)]
        if group and not members:
            raise InputError(f"There is no group called {group}. `evolve tools groups` lists them.")
        return sorted((t for t in members if bool(t.retired) == retired), key=lambda tool: tool.precedence)

    def groups(self, source: str | None = None, *, parent: str = "") -> builtins.list[Group]:
        self.list(source, group=parent)
        records = self._resources.records(source)
        return [group for each in records for group in self._resources.tools(each).groups(each.id, parent)]

    @own_errors()
    def search(
        self, query: str, limit: int = 5, source: str | None = None, *, group: str = "", beam: int = 0
    ) -> builtins.list[tuple[Tool, float]]:
        """The best first, each with a score of at most 1."""
        checked_text(query, "A search")
        if limit < 1 or beam < 0:
            raise InputError("The limit must be 1 or more, and the beam 0 or more.")
        if group:
            self.list(source, group=group)
        found = [
            each
            for record in self._resources.screened(source)
            for each in self._resources.retriever(record).search(
                query, limit, record.id, group=group, beam=beam
            )
        ]
        return sorted(found, key=lambda each: -each[1])[:limit]

    def get(self, name: str) -> Tool:
        tools = self._resources.tools(self._resources.screened()[0])
        if tool := tools.get(checked_text(name, "The name of a tool")):
            mask = self._resources.store.mask(tool.source)
            return mask.apply(tool) if mask and tool.retired else tool
        near = get_close_matches(name[:200], tools.names(), 1)
        raise InputError(f"There is no tool called {name}." + (f" Did you mean {near[0]}?" if near else ""))

    @own_errors()
    def with_choices(self, tools: Sequence[Tool]) -> builtins.list[Tool]:
        """Copies whose parameters list their values, where today's data has few."""
        shown = {tool.name: tool for tool in tools}
        with self._resources.turn:
            for source in dict.fromkeys(tool.source for tool in tools if tool.parameters):
                record = self._resources.record(source)
                # Showing a tool is no reason to crawl a site or run a module.
                with suppress(UnavailableError):
                    if not reaches_out(record):
                        checker = self._resources.environment(record).runner.checker
                        shown |= {t.name: checker.with_choices(t) for t in tools if t.source == source}
        return list(shown.values())

    def versions(self, name: str) -> dict[int, str]:
        """The code of each."""
        tool = self.get(name)
        return self._store_of(tool).versions(tool.name)

    @own_errors()
    def call(self, name: str, /, **arguments: Any) -> dict[str, Any]:
        """Run a tool in the sandbox, and give its `rows` and `columns`."""
        with self._resources.turn:
            tool = self.get(name)
            runner = self._resources.environment(self._resources.record(tool.source)).runner
            return _table(runner.call(tool, runner.checker.checked(tool, arguments), acts=True))

    @own_errors()
    def run(self, code: str, arguments: Mapping[str, Any], source: str | None = None) -> dict[str, Any]:
        """As `call`, for the last function in `code` that takes `data`. Nothing is stored."""
        try:
            functions = tool_functions(parse(code))
        except ProgramError as error:
            raise InputError(f"Cannot run the code: {error}.") from None
        if not functions:
            raise InputError("The code defines no function whose first parameter is data.")
        env = self._resources.environment(self._resources.record(source))
        return _table(env.runner.run(code, functions[-1].name, arguments))

    def function(self, name: str) -> Function:
        """A typed function that gives the tool's rows. It works while the workspace is open."""
        (tool,) = self.with_choices([self.get(name)])
        return typed_function(tool, lambda arguments: self.call(tool.name, **arguments)["rows"])

    @own_errors()
    def add(self, file: str | Path, source: str | None = None) -> builtins.list[Tool]:
        """Add each public function of a Python file whose first parameter is `data`: all of them, or none."""
        code = read_text(file)
        env = self._resources.environment(self._resources.record(source))
        try:
            tools = module_tools(env.runner, code, "user")
        except ProgramError as error:
            raise InputError(f"Cannot add {file}: {error}.") from None
        for tool in tools:
            earlier = env.tools.get(tool.name)
            if earlier and (earlier.origin, earlier.source) != ("user", env.name):
                raise InputError(f"Cannot add {file}: another tool is already called {tool.name}.")
        env.tools.save(*tools)
        return tools

    @own_errors()
    def retire(self, name: str, reason: str = "a user retired it") -> Tool:
        tool = self.get(name)
        return self._store_of(tool).retire(tool.name, checked_text(reason, "A reason"))

    @own_errors()
    def restore(self, name: str) -> Tool:
        tool = self.get(name)
        if missing := self._resources.environment(self._resources.record(tool.source)).catalog.missing(tool):
            raise InputError(f"{tool.name} cannot be restored while the source lacks {missing[0]}.")
        return self._store_of(tool).restore(tool.name)

    @own_errors()
    def curate(
        self, source: str | None = None, *, dry_run: bool = False, model: Models = None,
        tokens: int | None = None, config: Config = None,
    ) -> builtins.list[Change]:  # fmt: skip
        """Re-test, repair, merge, rewrite and regroup. `tokens` is for all sources together."""
        if tokens is not None and tokens < 0:
            raise InputError("tokens must be 0 or more.")
        resources, changes, left = self._resources, [], math.inf if tokens is None else tokens
        self._sources_reopened()
        for record in resources.records(source):
            resources.sources.forget(record.id)
            env = resources.environment(record, config)
            names = [] if dry_run else listed(model) or campaign_models(env, needed=False)
            gateway = resources.gateway(names, env.settings)
            gateway.payer, gateway.budget.tokens = payer_of("curate", record.id), left
            changes += Curator(env, gateway).in_full(dry_run)
            left -= gateway.budget.spent
        return changes

    def schemas(
        self, *names: str, source: str | None = None, group: str = ""
    ) -> builtins.list[dict[str, Any]]:
        """Entries for `tools` in OpenAI's chat completions."""
        return [function_schema(tool) for tool in self.with_choices(self._chosen(names, source, group))]

    @own_errors()
    def export(
        self, out: str | Path, *names: str, format: Literal["openai", "python", "skill"] = "openai",
        source: str | None = None, group: str = "",
    ) -> dict[str, Any]:  # fmt: skip
        """Write the tools that are named, or a group's, or all."""
        if format not in ("openai", "python", "skill"):
            raise InputError("The format must be openai, python or skill.")
        resources, path = self._resources, home_expanded(out)
        tools, left_out = self._chosen(names, source, group), {}
        place = resources.location
        store = str(place.resolve()) if isinstance(place, Path) else resources.store.database.location
        if format == "openai":
            schemas = list(map(function_schema, self.with_choices(tools)))
            files = {path: json.dumps(schemas, indent=1, ensure_ascii=False)}
        elif format == "skill":
            files = {
                path / name: text for name, text in self._skill(path.resolve().name, tools, store).items()
            }
        else:
            if path.suffix != ".py":
                raise InputError("The name of a Python module must end in .py.")
            sources = {tool.source for tool in tools}
            record = resources.record(sources.pop() if len(sources) == 1 else None)
            module = module_of(resources.environment(record).runner, tools)
            if not module.functions:
                raise EvolveError("No tool can be exported. {}: {}".format(*module.left_out.popitem()))
            tests, left_out = module.tests(path.name, store, record.id), module.left_out
            files = {path: module.code(), path.with_name(f"test_{path.name}"): tests}
        for file in files:
            resources.refuse_to_overwrite(file)
        for file, text in files.items():
            if format == "skill" and not file.parent.is_dir():
                try:
                    private_folder(file.parent)
                except OSError as error:
                    raise InputError(f"Cannot write {file.parent}: {error.strerror}.") from None
            write_lines(file, [text])
        return {"tools": len(tools) - len(left_out), "files": list(map(str, files)), "left_out": left_out}

    def _skill(self, name: str, tools: Sequence[Tool], store: str) -> dict[str, str]:
        resources = self._resources
        envs = [resources.environment(resources.record(s)) for s in dict.fromkeys(t.source for t in tools)]
        notes = [note for env in envs for note in knowledge_of(env)]
        methods = list(dict.fromkeys(method for env in envs for method in env.catalog.kind.methods()))
        api = envs[0].catalog.prompts.text("source.api.whole", methods=methods)
        return skill_files(name, self.with_choices(tools), list(map(schema_of, envs)), notes, api, store)

    def _chosen(self, names: Sequence[str], source: str | None, group: str) -> builtins.list[Tool]:
        tools = [self.get(name) for name in dict.fromkeys(names)] or self.list(source, group=group)
        if not tools:
            raise InputError("There are no such tools to export.")
        return tools

    def _store_of(self, tool: Tool) -> ToolStore:
        return self._resources.tools(self._resources.record(tool.source))


def _table(result: Result) -> dict[str, Any]:
    if result.error:
        raise EvolveError(result.error)
    return {"rows": result.rows, "columns": result.columns}
