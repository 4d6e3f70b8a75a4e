"""The kinds of source. A new kind is a folder beside this file, and one line here."""

from collections.abc import Callable
from typing import NamedTuple

from evolve.prompts import Prompts
from evolve.sources.address import Address
from evolve.sources.engines.kind import open_database
from evolve.sources.functions.kind import Functions, open_functions
from evolve.sources.graph.kind import Graph, open_graph
from evolve.sources.kind import Kind
from evolve.sources.protocol import Source
from evolve.sources.sheets.kind import open_workbook
from evolve.sources.text.kind import open_text, text_kind
from evolve.sources.web.kind import Site, open_site
from toolstore.embedding import Embedder


class Registration(NamedTuple):
    open: Callable[[Address], Source | None]
    """Gives None for an address of another kind."""
    kind: Callable[[Source, Prompts, Embedder], Kind]


# By the name that each gives in its survey. An address is offered to them in this order.
KINDS = {
    "web": Registration(open_site, Site),
    "functions": Registration(open_functions, Functions),
    "database": Registration(open_database, Kind),
    "workbook": Registration(open_workbook, Kind),
    "graph": Registration(open_graph, Graph),
    "text": Registration(open_text, text_kind),
}
