"""Draws a helper that several of a model's tools repeat out into one tool, which they then call."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast

from evolve.curation.helpers import Helper, helpers_of
from evolve.language.words import spoken
from evolve.tools.harness import SourceHarness
from evolve.tools.lifting import lift
from evolve.tools.maker import ToolMaker
from evolve.tools.programs import Program, ProgramError, defaults, identifier
from evolve.tools.results import Result
from evolve.tools.runner import Runner
from toolstore import Change, Example, Parameter, Tool, ToolError, ToolStore
from toolstore.harness import Run
from toolstore.records import Arguments, canonical

GROUP = "helpers"
# Each call of a stored tool starts a process, so a helper that runs for every row stays where it is.
_MOST_CALLS = 12
# The ways to make a helper's value of a tool's rows: rows, one value, a list and a dictionary.
_FORMS = ("{rows}", "({rows} or [[None]])[0][0]", "[value for (value,) in {rows}]", "dict({rows})")


class _Drafts:
    """The stored tools, and in front of them those that are not saved yet."""

    def __init__(self, store: ToolStore) -> None:
        self.tools: dict[str, Tool] = {}
        self.resolve, self._stored = store.resolve, store.get

    def get(self, name: str) -> Tool | None:
        return self.tools.get(name) or self._stored(name)


class Sharing:
    """One pass over a source's tools. It saves nothing."""

    def __init__(self, runner: Runner) -> None:
        self._store, self._drafts = runner.tools, _Drafts(runner.tools)
        self._runner = Runner(runner.catalog, cast(ToolStore, self._drafts), runner.sandbox)
        self._maker = ToolMaker(self._runner)
        self._harness = SourceHarness(self._runner, self._maker.trials)

    def draw_out(self, tools: list[Tool]) -> Iterator[tuple[Tool, Change]]:
        """Each tool that is new or rewritten. The owner's code is never changed."""
        current = {tool.name: tool for tool in tools if tool.made_by != "builtin"}
        tried = set[str]()
        while alike := self._repeated(current, tried):
            tried.add(alike[0].outline)
            for tool, change in self._share(alike):
                current[tool.name] = self._drafts.tools[tool.name] = tool
                yield tool, change

    def _repeated(self, tools: dict[str, Tool], tried: set[str]) -> list[Helper]:
        """The copies of the longest helper that is repeated. One that is a tool already comes first."""
        alike = defaultdict(list)
        for tool in filter(self._runner.catalog.is_usable, tools.values()):
            may_change = tool.made_by == "model" and not tool.pinned and tool.examples
            for helper in helpers_of(tool):
                if (helper.is_the_tool or may_change) and helper.outline not in tried:
                    alike[helper.outline].append(helper)
        repeated = [
            sorted(each, key=lambda helper: not helper.is_the_tool)
            for each in alike.values()
            if len({helper.tool.name for helper in each}) > 1 and not all(h.is_the_tool for h in each)
        ]
        return max(repeated, key=lambda each: len(each[0].outline), default=[])

    def _share(self, alike: list[Helper]) -> list[tuple[Tool, Change]]:
        first = alike[0]
        if (shared := first.tool if first.is_the_tool else self._tool_of(first)) is None:
            return []
        if [each.name for each in shared.parameters] != first.parameters:
            return []
        self._drafts.tools[shared.name] = shared
        copies = {helper.tool.name: helper for helper in alike if not helper.is_the_tool}
        callers = list(filter(None, (self._calling(helper, shared) for helper in copies.values())))
        reason = f"it calls {shared.name}, in place of its own copy"
        changes = [(tool, Change(tool=tool.name, action="rewritten", reason=reason)) for tool in callers]
        if first.is_the_tool:
            return changes
        if len(callers) < 2:
            del self._drafts.tools[shared.name]
            return []
        shared.composition.called_by = [tool.name for tool in callers]
        reason = f"{', '.join(shared.composition.called_by)} repeated it"
        return [(shared, Change(tool=shared.name, action="added", reason=reason)), *changes]

    def _tool_of(self, helper: Helper) -> Tool | None:
        """The helper as a tool, whose example is a call that its own tool makes."""
        name = identifier(helper.function.name, {*self._store.names(), *self._drafts.tools})
        said = " ".join((ast.get_docstring(helper.function) or "").partition("\n\n")[0].split())
        description = said or spoken(helper.function.name).strip().capitalize() + "."
        tool = Tool(
            name=name, code=helper.as_tool(name, description), description=description, group=GROUP,
            source=helper.tool.source, origin=helper.tool.origin,
            parameters=[Parameter(name=each) for each in helper.parameters],
        )  # fmt: skip
        try:
            usual = defaults(helper.function)
            # The call fails, as there is no such tool yet, but its arguments are recorded.
            code, example = helper.replaced(tool, "{rows}"), helper.tool.examples[0]
            calls = _calls(self._runner.run(code, helper.tool.name, self._passed(helper, example)), name)
            if not calls:
                return None
            arguments = {**usual, **calls[0]}
            _, found = lift(self._runner, Program(tool.code, name, arguments), question="")
        except ProgramError:
            return None
        lifted = {parameter.name: parameter for parameter in found}
        tool.parameters = [lifted.get(parameter.name, parameter) for parameter in tool.parameters]
        for parameter in tool.parameters:
            parameter.required = parameter.name not in usual and arguments.get(parameter.name) is not None
            parameter.default = usual.get(parameter.name)
        if not (result := self._runner.call(tool, arguments)).found:
            return None
        self._maker.describe(tool, result)
        tool.examples = [Example.of(arguments, result.rows)]
        return tool

    def _calling(self, helper: Helper, shared: Tool) -> Tool | None:
        """The helper's tool as a caller of the shared one, if some way of writing that behaves the same."""
        frame = f"pandas.DataFrame({{rows}}, columns={[field.name for field in shared.result]!r})"
        old = helper.tool
        usual = [self._passed(helper, example) for example in old.examples]
        trials = [*usual, *({**usual[0], **each} for each in self._harness.trials(old))]
        trials += [old.with_defaults({p.name: usual[0][p.name] for p in old.parameters if p.required})]
        for form in (*_FORMS, frame):
            with suppress(ProgramError):
                calls = sorted({*old.calls, shared.name})
                new = old.model_copy(
                    update={"code": helper.replaced(shared, form), "calls": calls}, deep=True
                )
                if all(self._is_same(old, new, shared, each) for each in trials) and all(
                    _outcome(run, old, usual[0]) == _outcome(run, new, usual[0])
                    for run in self._harness.subsets()
                ):
                    used = any(_calls(self._harness.result(new, each), shared.name) for each in trials)
                    return new if used and self._harness.result(new, usual[0]).found else None
        return None

    def _is_same(self, old: Tool, new: Tool, shared: Tool, arguments: Arguments) -> bool:
        before, after = (self._harness.result(tool, arguments) for tool in (old, new))
        if len(_calls(after, shared.name)) > _MOST_CALLS or bool(before.error) != bool(after.error):
            return False
        return canonical(before.rows) == canonical(after.rows)

    def _passed(self, helper: Helper, example: Example) -> Arguments:
        return self._runner.passed(helper.tool, example.arguments)


def _calls(result: Result, name: str) -> list[dict[str, Any]]:
    return [each.kwargs for each in result.accesses if each.method == "call" and each.subject == name]


def _outcome(run: Run, tool: Tool, arguments: Arguments) -> list[str] | None:
    with suppress(ToolError):
        return canonical(run(tool, arguments))
    return None
