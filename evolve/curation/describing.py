"""Short, uniform descriptions (EasyTool, Yuan et al.): one question, with a slot for each parameter."""

from evolve.explorer.filters import broken_rule
from evolve.explorer.round_trip import RoundTrip
from evolve.explorer.wording import wordings
from evolve.linking.words import tokens
from evolve.models.tasks import Task
from evolve.store.records import Question
from evolve.tools.maker import ToolMaker
from evolve.workbench import Workbench
from toolstore import Tool
from toolstore.records import PLACEHOLDER

_MOST_WORDS = 25


def is_uniform(tool: Tool, text: str) -> bool:
    slots, names = set(PLACEHOLDER.findall(text)), {parameter.name for parameter in tool.parameters}
    return slots == names and text.endswith(("?", "？")) and len(list(tokens(text))) <= _MOST_WORDS


def own_questions(tool: Tool) -> list[str]:
    return sorted((text for text in tool.phrasings if is_uniform(tool, text)), key=len)


def worded(bench: Workbench, maker: ToolMaker, round_trip: RoundTrip, tool: Tool) -> Task[list[str]]:
    """A model words its code, as it words a probe, and the same filters check that."""
    example = tool.examples[0]
    draft = Question(
        id="", source=bench.name, text="", origin="model", probe=tool, arguments=example.arguments,
        witness=example.rows,
    )  # fmt: skip
    questions = yield from wordings(bench, draft, 0)
    sound = (each.text for each in questions if not (broken_rule(bench, each) or round_trip.fault(each)))
    phrasings = filter(None, (maker.phrasing(text, example.arguments) for text in sound))
    return [text for text in phrasings if is_uniform(tool, text)]
