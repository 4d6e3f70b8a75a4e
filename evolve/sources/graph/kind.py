"""How a graph is explored."""

from evolve.sources.graph import starter_tools
from evolve.sources.kind import Kind


class Graph(Kind):
    """It is asked about as a table for each class. Tools may also use SPARQL."""

    starter_modules = (starter_tools,)

    def methods(self) -> list[str]:
        return [self.prompts["source.api.graph"], *super().methods()]
