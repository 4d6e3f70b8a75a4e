"""The policies for a model that was trained on this one source."""

from collections.abc import Mapping
from typing import Any

from evolve.models.protocol import Message
from evolve.models.tasks import Call, Task
from evolve.prompts.code_blocks import is_plain_query
from evolve.prompts.steps import FormatName
from evolve.prompts.templates import format_instructions
from evolve.settings import SolverSettings
from evolve.solver.actions import Candidate
from evolve.solver.policies.policy import Limits, Policy, Prompt, Turn, function_list
from evolve.solver.policies.query import QueryPolicy
from evolve.solver.retrieval import Shown
from evolve.tools.programs import signature
from evolve.tools.showing import essence
from toolstore import Tool

_SHORT_QUERY = 240
_BEST_MATCHES = 2
# It was never trained on a hint or on its own errors, so a retry is a new draw from the same prompt.
_FRESH_TRIES = {"width": 4, "depth": 1, "siblings": False, "debug": False, "reflect": False}


class StudentPolicy(Policy):
    """The model knows the source from its training, so the prompt holds only what changes with the question:
    a few tools, where the question's values are, and the owner's terms."""

    name = "student"
    limits = Limits(steps=4, tools=3, samples=1, rows_shown=5, trust=0.3)
    capable = False
    reader = "chooser"
    _always_dated = False

    def tools(self, queries: list[str], without: str) -> Shown:
        return self.materials.retrieval.nearest(queries, without, self.tool_count, fitting=self.tool_count)

    def prompt(self, question: str, without: str, voter: int, remark: str = "") -> Task[Prompt]:
        yield from ()  # The prompt has no place for a plan, so no model is called.
        return self.prompt_with(question, self.tools([question], without), self.materials.settings.format)

    def prompt_with(self, question: str, tools: Shown, form: FormatName) -> Prompt:
        shown, say = [tool for tool, _ in tools], self.prompts.text
        how = "" if form == "code" else format_instructions(self.prompts, form)
        asked = say(
            "training.student.user",
            tools=[f"{tool.name}({signature(tool.parameters)}): {tool.description}" for tool in shown],
            notes=self._owners_words(question),
            values=[
                (repr(value), columns) for value, columns in self.materials.retrieval.values(question, 2)
            ],
            dates=self.dates(question),
            question=question,
        )
        system = Message("system", say("training.student.system", source=self.catalog.name, format=how))
        functions = function_list(self.prompts, shown) if form == "native" else ""
        return Prompt((system, Message("user", asked)), functions, shown)


class TableStudentPolicy(StudentPolicy, QueryPolicy):
    """On tables it takes one step. It writes a short query, which is repaired, or calls a longer tool."""

    def settings(self, witnessed: bool) -> SolverSettings:
        return self.materials.settings.model_copy(update=_FRESH_TRIES)

    def offers(self, question: str, without: str, count: int) -> Shown:
        matches = self.materials.retrieval.matcher.match(question, without)[: min(count, _BEST_MATCHES)]
        return [(match.tool, match.arguments) for match in matches]

    def tools(self, queries: list[str], without: str) -> Shown:
        return [each for each in self.offers(queries[0], without, self.tool_count) if self.lists(*each)]

    def lists(self, tool: Tool, arguments: Mapping[str, Any]) -> bool:
        if tool.is_bulk:
            return False
        sql = essence(self.catalog, tool.code, tool.name, tool.with_defaults(dict(arguments)))
        return tool.made_by != "model" or not is_plain_query(sql) or len(self.shortened(sql)) > _SHORT_QUERY

    def next_call(self, turn: Turn) -> Call:
        return Policy.next_call(self, turn)

    def needs_sentence(self, answer: Candidate) -> bool:
        return False
