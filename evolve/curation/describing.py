"""Short, uniform descriptions (EasyTool, Yuan et al.): one question, with a slot for each parameter."""

from evolve.explorer.draft import Draft
from evolve.explorer.filter import broken_rule
from evolve.explorer.round_trip import RoundTrip
from evolve.explorer.word import word
from evolve.language.words import tokens
from evolve.models.tasks import Task
from evolve.store.records import Finding
from evolve.tools.maker import ToolMaker
from toolstore import Tool
from toolstore.records import PLACEHOLDER

_MOST_WORDS = 25


def is_uniform(tool: Tool, text: str) -> bool:
    slots, names = set(PLACEHOLDER.findall(text)), {parameter.name for parameter in tool.parameters}
    return slots == names and text.endswith(("?", "？")) and len(list(tokens(text))) <= _MOST_WORDS


def own_questions(tool: Tool) -> list[str]:
    return sorted((text for text in tool.phrasings if is_uniform(tool, text)), key=len)


def worded(maker: ToolMaker, round_trip: RoundTrip, tool: Tool) -> Task[list[str]]:
    """A model words the tool's code, as it words a probe, and the same filters check that."""
    example, catalog = tool.examples[0], maker.runner.catalog
    draft = Draft("model", Finding(probe=tool), example.rows, arguments=example.arguments)
    questions = yield from word(catalog, draft, 0)
    sound = (q.text for q in questions if not (broken_rule(catalog, draft, q.text) or round_trip.fault(q)))
    phrasings = filter(None, (maker.phrasing(text, example.arguments) for text in sound))
    return [text for text in phrasings if is_uniform(tool, text)]
