"""The policy for a model that was trained on this one source."""

from evolve.models.protocol import Message
from evolve.models.tasks import Task
from evolve.prompts.steps import FormatName
from evolve.prompts.templates import format_instructions
from evolve.solver.policies.policy import Limits, Policy, Prompt, function_list
from evolve.solver.retrieval import Shown
from evolve.tools.programs import signature
from evolve.tools.showing import essence


class StudentPolicy(Policy):
    """The model knows the source's tables from its training, so the prompt holds only what changes with the
    question: a few tools, the first one's query, where the question's values are, and the owner's terms."""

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
            query=next((essence(self.catalog, tool.code, tool.name, given) for tool, given in tools), ""),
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
