"""How a graph is explored."""

from evolve.sources.address import Address
from evolve.sources.graph import SUFFIXES, starter_tools
from evolve.sources.kind import Kind
from evolve.sources.protocol import Source
from evolve.sources.text.files import RICH_SUFFIXES, TEXT_SUFFIXES


class Graph(Kind):
    """It is asked about as a table for each class. Tools may also use SPARQL."""

    starter_modules = (starter_tools,)

    def methods(self) -> list[str]:
        return [self.prompts["source.api.graph"], *super().methods()]


def open_graph(address: Address) -> Source | None:
    """An RDF file, or a folder with at most one more document than it has such files."""
    if address.path is None:
        return None
    files = [file for file in address.files or [address.path] if file.suffix.lower() in SUFFIXES]
    if not files or len(files) < address.count(TEXT_SUFFIXES | RICH_SUFFIXES) - 1:
        return None
    from evolve.sources.graph.source import GraphSource

    return GraphSource(address.name, address.path, files, address.masker)
