"""How a user's functions are explored."""

from collections.abc import Iterable

from evolve.sources.functions.probes import FunctionProbes
from evolve.sources.kind import Guidance, Kind, ToolProbe


class Functions(Kind):
    """Each function becomes a tool. Its table holds the calls that were tried, and cannot be queried."""

    @property
    def has_side_effects(self) -> bool:
        return any(function.acts for function in self.survey.functions)

    def methods(self) -> list[str]:
        return [self.prompts["source.api.functions"], *super().methods()]

    def tool_probes(self) -> Iterable[ToolProbe]:
        return FunctionProbes(self.survey, self.prompts)

    def topics(self) -> list[str]:
        return [self.prompts.text("explorer.topic.function", name=f.name) for f in self.survey.functions]

    def guidance(self, question: str) -> Guidance:
        return "call"
