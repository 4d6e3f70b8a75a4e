"""What a probe that is listed, and not drawn from the grammar, consists of."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from evolve.tools.maker import ToolMaker
from evolve.tools.programs import tool_source
from evolve.workbench import Workbench
from toolstore import Example, Field, Parameter, Tool
from toolstore.records import filled

_ARGUMENTS_TRIED = 6


@dataclass
class Listed:
    name: str
    body: str
    phrasings: list[str]
    group: str
    parameters: list[Parameter] = field(default_factory=list)
    result: list[Field] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    operations: list[str] = field(default_factory=list)
    cost: float | None = None
    """None for one that makes no question."""
    description: str = ""
    untried: bool = False
    """It is kept though it cannot be shown to find anything."""


def listed_tool(bench: Workbench, maker: ToolMaker, listed: Listed) -> Tool | None:
    """Unsaved. None if it finds nothing."""
    description = listed.description or listed.phrasings[0]
    tool = Tool(
        name=listed.name,
        code=tool_source(listed.name, listed.parameters, description, listed.body.replace("\n", "\n    ")),
        description=description,
        source=bench.name,
        parameters=listed.parameters,
        phrasings=listed.phrasings,
        group=listed.group,
        origin="builtin",
    )
    for arguments in () if listed.untried else _trials(maker, tool):
        if (result := bench.runner.call(tool, arguments)).found:
            question = filled(listed.phrasings[0], arguments) if listed.phrasings else ""
            tool.examples = [Example.of(arguments, result.rows, question)]
            maker.describe(tool, result)
            maker.note_errors(tool, lambda given: bench.runner.call(tool, given))
            break
    tool.result = listed.result or tool.result
    tool.reads, tool.operations = sorted({*tool.reads, *listed.reads}), listed.operations
    return tool if tool.examples or listed.untried else None


def _trials(maker: ToolMaker, tool: Tool) -> Iterator[dict[str, object]]:
    return maker.trials.arguments(
        [each for each in tool.parameters if each.required], tool.name, _ARGUMENTS_TRIED
    )
