"""RDF files, which answer SPARQL, and SQL over a table for each class."""

SUFFIXES = frozenset({".ttl", ".nt", ".nq", ".trig", ".n3", ".rdf", ".owl", ".jsonld"})
