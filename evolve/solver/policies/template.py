"""The policy for a model that was trained to call stored tools from a short prompt."""

from evolve.models.tasks import Task
from evolve.prompts.steps import FormatName
from evolve.prompts.templates import Template
from evolve.solver.policies.policy import Limits, Materials, Policy, Prompt, function_list
from evolve.solver.retrieval import Shown
from evolve.tools.programs import signature


class TemplatePolicy(Policy):
    """The prompt is the template that the model was trained with. It lists a few tools, and no schema."""

    limits = Limits(steps=4, tools=4, samples=1, rows_shown=5, trust=0.3)
    capable = False
    _always_dated = False

    def __init__(self, materials: Materials, template: Template) -> None:
        super().__init__(materials)
        self._template = template

    @property
    def tool_count(self) -> int:
        return super().tool_count or self.limits.tools

    def tools(self, queries: list[str], without: str) -> Shown:
        return self.materials.retrieval.nearest(queries, without, self.tool_count, fitting=self.tool_count)

    def prompt(self, question: str, without: str, voter: int, remark: str = "") -> Task[Prompt]:
        yield from ()  # A template has no place for a plan, so no model is called.
        return self.prompt_with(question, self.tools([question], without), self.materials.settings.format)

    def prompt_with(self, question: str, tools: Shown, form: FormatName) -> Prompt:
        shown, native = [tool for tool, _ in tools], form == "native"
        listed = [f"- {t.name}({signature(t.parameters)}): {t.description}" for t in shown if not native]
        memory = dict.fromkeys(repr(value) for value, _ in self._values(question, tools))
        known = [*memory, *filter(None, [self.dates(question)])]
        messages = self._template.messages(question, listed, known, form)
        return Prompt(messages, function_list(self.prompts, shown, writes=False) if native else "", shown)
