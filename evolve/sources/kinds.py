"""The kinds of source."""

from collections.abc import Callable

from evolve.prompts import Prompts
from evolve.sources.functions.kind import Functions
from evolve.sources.graph.kind import Graph
from evolve.sources.kind import Kind
from evolve.sources.protocol import Source
from evolve.sources.text.kind import text_kind
from evolve.sources.web.kind import Site
from toolstore.embedding import Embedder

KINDS: dict[str, Callable[[Source, Prompts, Embedder], Kind]] = {
    "database": Kind,
    "workbook": Kind,
    "text": text_kind,
    "graph": Graph,
    "web": Site,
    "functions": Functions,
}
