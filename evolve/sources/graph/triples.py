"""A graph's statements, by subject and by class."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import pyoxigraph as ox

from evolve.errors import InputError
from evolve.sources.engines.rdf_files import USUAL_PREFIXES, Masks, cell, masked, parse
from evolve.sources.masking import Masker
from evolve.sources.protocol import Cell

MOST_TRIPLES = 2_000_000
TYPE = USUAL_PREFIXES["rdf"] + "type"
LABEL, COMMENT, SUBCLASS = (USUAL_PREFIXES["rdfs"] + name for name in ("label", "comment", "subClassOf"))
_NAMING = ("label", "preflabel", "name", "title")
_VOCABULARY = re.compile(r"http://www\.w3\.org/(1999/02/22-rdf|2000/01/rdf-schema|2002/07/owl|ns/shacl)")


class Node(NamedTuple):
    """An object that is a resource, and not a literal."""

    iri: str


class Triples:
    """All the statements of a graph's files, with their secrets masked."""

    def __init__(self, files: Sequence[Path], masker: Masker) -> None:
        self.masks: list[Masks] = []
        self.about: dict[str, dict[str, dict[Cell | Node, None]]] = defaultdict(lambda: defaultdict(dict))
        self.prefixes = dict(USUAL_PREFIXES)
        self._languages: dict[tuple[str, Cell], str] = {}
        self.count = 0
        for file in files:
            try:
                self.masks.append(_masks_of(file, masker))
                self._read(file, self.masks[-1])
            except SyntaxError as error:
                raise InputError(f"{file} is not valid RDF: {error.msg[:200]}") from None

    @cached_property
    def members(self) -> dict[str, list[str]]:
        """The members of each class, those of its subclasses included. Untyped ones go to rdfs:Resource."""
        members = defaultdict(list)
        for subject, facts in list(self.about.items()):
            classes = [each.iri for each in facts.get(TYPE, ()) if isinstance(each, Node)]
            for each in classes:
                classes += [parent for parent in self.parents(each) if parent not in classes]
            described = any(not _VOCABULARY.match(predicate) for predicate in facts)
            for each in classes:
                if not (_VOCABULARY.match(each) or each.startswith("_:")):
                    members[each].append(subject)
            if described and not classes:
                members[USUAL_PREFIXES["rdfs"] + "Resource"].append(subject)
        return dict(sorted(members.items(), key=lambda each: (-len(each[1]), each[0])))

    def parents(self, of: str) -> list[str]:
        return [each.iri for each in self.about.get(of, {}).get(SUBCLASS, ()) if isinstance(each, Node)]

    def naming(self, subjects: Sequence[str]) -> str:
        """The property that says what most of these are called, if one does."""
        used = Counter(p for each in subjects for p in self.about[each] if local_name(p).lower() in _NAMING)
        return max(used, key=lambda each: (used[each], each == LABEL), default="")

    def text(self, subject: str, predicate: str) -> str:
        """The subject's text for this property. English, or text with no language, is preferred."""
        texts = [
            each for each in self.about.get(subject, {}).get(predicate, ()) if not isinstance(each, Node)
        ]
        return str(
            min(
                texts,
                key=lambda each: self._languages.get((subject, each), "")[:2] not in ("", "en"),
                default="",
            )
        )

    def label(self, subject: str) -> str:
        return (subject in self.about and self.text(subject, self.naming([subject]))) or local_name(subject)

    def short(self, iri: str) -> str:
        """The IRI as a query can spell it. A blank node has no name that lasts."""
        if iri.startswith("_:"):
            return "[]"
        for prefix, start in self.prefixes.items():
            if iri.startswith(start) and re.fullmatch(r"[A-Za-z_][\w-]*", iri[len(start) :]):
                return f"{prefix}:{iri[len(start) :]}"
        return f"<{iri}>"

    def _read(self, file: Path, masks: Masks) -> None:
        parser = parse(file)
        for quad in masked(parser, masks):
            self.count += 1
            if self.count > MOST_TRIPLES:
                raise InputError(f"{file} takes the graph past {MOST_TRIPLES:,} triples: give a part of it.")
            subject, value = str(cell(quad.subject)), cell(quad.object)
            is_literal = isinstance(quad.object, ox.Literal)
            self.about[subject][quad.predicate.value][value if is_literal else Node(str(value))] = None
            if language := getattr(quad.object, "language", None):
                self._languages[subject, value] = language
        self.prefixes |= parser.prefixes


def _masks_of(file: Path, masker: Masker) -> Masks:
    """A property is judged as a column is, by its name and by all its values."""
    literals: dict[str, dict[int, str]] = defaultdict(dict)
    for place, quad in enumerate(islice(parse(file), MOST_TRIPLES)):
        if isinstance(literal := quad.object, ox.Literal):
            literals[quad.predicate.value][place] = literal.value
    return {
        str(place): shown
        for predicate, values in literals.items()
        for place, shown in zip(values, masker.field(local_name(predicate), [*values.values()]), strict=True)
        if shown != values[place]
    }


def local_name(iri: str) -> str:
    return unquote(re.split(r"[#/:]", iri.rstrip("/#"))[-1])
