"""RDF files in memory, queried by SPARQL. Runs in the child process."""

import math
import resource
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyoxigraph as ox

from evolve.sources.engines.results import Limits, RefusalError, Rows, gather

XSD = "http://www.w3.org/2001/XMLSchema#"
USUAL_PREFIXES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "xsd": XSD,
}

Masks = dict[str, str]
"""The text to put in the place of a literal that holds a secret, by its statement's number in the file."""


def parse(file: Path) -> ox.QuadParser:
    with file.open("rb") as stream:
        is_xml = stream.read(200).lstrip(b"\xef\xbb\xbf \r\n\t").startswith((b"<?xml", b"<rdf:", b"<!"))
    # An ontology is called .owl in any syntax.
    syntax = ox.RdfFormat.RDF_XML if is_xml else ox.RdfFormat.from_extension(file.suffix[1:].lower())
    return ox.parse(
        file.read_bytes().removeprefix(b"\xef\xbb\xbf"),
        syntax or ox.RdfFormat.TURTLE,
        base_iri="file:///",
        rename_blank_nodes=True,
    )


def masked(quads: Iterable[ox.Quad], masks: Masks) -> Iterator[ox.Quad]:
    """The file's statements, each in the default graph and with its mask if it has one."""
    for place, quad in enumerate(quads):
        mask = masks.get(str(place))
        yield ox.Quad(quad.subject, quad.predicate, quad.object if mask is None else ox.Literal(mask))


def cell(term: Any) -> str | int | float | bool | None:
    if not isinstance(term, ox.Literal):
        return None if term is None else term.value if isinstance(term, ox.NamedNode) else str(term)
    kind = term.datatype.value.removeprefix(XSD).lower()
    with suppress(ValueError):
        if kind.endswith(("integer", "int", "long", "short", "byte")) or kind == "gyear":
            return int(term.value)
        if kind in ("decimal", "double", "float") and math.isfinite(number := float(term.value)):
            return number
    return term.value in ("true", "1") if kind == "boolean" else term.value


class RdfFiles:
    """Runs SPARQL queries on one graph, made of all the files' statements."""

    def __init__(self, files: Sequence[Path], prefixes: dict[str, str], masks: Sequence[Masks]) -> None:
        self._store, self._prefixes = ox.Store(), prefixes
        for file, own in zip(files, masks, strict=True):
            self._store.bulk_extend(masked(parse(file), own))

    def run(self, query: str, values: Sequence[Any], limits: Limits) -> tuple[list[str], Rows]:
        # With no descriptor to be had, SERVICE cannot connect, however it is spelt.
        resource.setrlimit(resource.RLIMIT_NOFILE, (0, 0))
        try:
            result = self._store.query(query, prefixes=self._prefixes)
            if isinstance(result, ox.QueryBoolean):
                return ["answer"], [[bool(result)]]
            names = ["subject", "predicate", "object"]
            if isinstance(result, ox.QuerySolutions):
                names = [variable.value for variable in result.variables]
            return names, gather(_rows(result), limits)
        except SyntaxError as error:
            raise RefusalError(f"this is not a SPARQL query that only reads: {error}") from None
        except (OSError, RuntimeError):
            raise RefusalError("the query cannot run: only this graph can be read, with no SERVICE") from None

    def catalog(self) -> list[dict[str, Any]]:
        return []


def _rows(result: Any) -> Iterator[list[object]]:
    return ([cell(term) for term in solution] for solution in result)
