"""The tools that every graph starts with. They run in the sandbox, like any other."""

from typing import Any

_NAMED = """?thing ?naming ?name .
    FILTER(REGEX(STR(?naming), "[#/](label|prefLabel|name|title)$") && isLiteral(?name))
    FILTER(CONTAINS(LCASE(STR(?name)), LCASE($text)))"""


def find(data: Any, name: str) -> Any:
    """The IRI, name and class of each thing whose name contains the text."""
    query = f"SELECT DISTINCT ?thing ?name ?class {{ {_NAMED} OPTIONAL {{ ?thing a ?class }} }} LIMIT 50"
    return data.sparql(query, text=name)


def describe(data: Any, iri: str) -> Any:
    """Each statement that has this IRI as its subject or its object."""
    query = """SELECT ?subject ?property ?object {
        { BIND(IRI($iri) AS ?subject) ?subject ?property ?object }
        UNION { BIND(IRI($iri) AS ?object) ?subject ?property ?object }
    } LIMIT 200"""
    return data.sparql(query, iri=iri)
