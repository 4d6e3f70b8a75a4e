"""How a user's functions are explored."""

from collections.abc import Iterable

from evolve.sources.address import Address
from evolve.sources.functions.probes import FunctionProbes
from evolve.sources.kind import Guidance, Kind, ToolProbe
from evolve.sources.protocol import Source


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


def open_functions(address: Address) -> Source | None:
    if address.path is None or address.suffix != ".py":
        return None
    from evolve.sources.functions.source import FunctionSource

    return FunctionSource(address.name, address.path, address.access, address.masker)
