"""Lays a graph out as a table for each class, and documents it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from evolve.sources.graph.triples import COMMENT, TYPE, Node, Triples, local_name
from evolve.sources.projection import Projected, unused
from evolve.sources.protocol import Cell

MOST_CLASSES = 200
_MOST_PROPERTIES = 200


@dataclass
class _Property:
    iri: str
    values: dict[str, list[Cell | Node]]
    target: str
    """The narrowest class that holds all its objects."""

    @property
    def is_single(self) -> bool:
        return all(len(each) == 1 for each in self.values.values())


class Classes:
    def __init__(self, triples: Triples) -> None:
        self._triples = triples
        self._members = dict(list(triples.members.items())[:MOST_CLASSES])
        self._sets = {each: set(members) for each, members in self._members.items()}
        self._properties = {each: self._properties_of(members) for each, members in self._members.items()}
        self._keys = cache(self._keys_of)
        self._inlined = {each for each in self._members if self._is_value(each)}
        self._names: dict[str, str] = {}
        for each in self._members:
            if each not in self._inlined and not self._is_umbrella(each):
                self._names[each] = unused(_snake(local_name(each)), self._names.values())

    def tables(self) -> Iterator[Projected]:
        taken = list(self._names.values())
        for each, name in self._names.items():
            key, keys = self._keys(each)
            columns: dict[str, dict[str, Cell]] = {key: dict(keys)}
            references: dict[str, str] = {}
            for own in self._properties[each]:
                column = unused(_column(own.iri), columns)
                if key != "iri" and own.iri == self._triples.naming(self._members[each]):
                    continue
                if own.target in self._inlined:
                    for part, cells in self._parts(own):
                        columns[unused(f"{column}_{part}".removesuffix("_value"), columns)] = cells
                    continue
                linked = {column: self._names[own.target]} if own.target in self._names else {}
                pairs = [(s, self._cell(value, own)) for s, values in own.values.items() for value in values]
                if not own.is_single:
                    link = f"{name}_has_{column}" if f"{name}_{column}" in taken else f"{name}_{column}"
                    taken.append(link := unused(link, taken))
                    owner = unused(name, [column])
                    rows = [(keys[subject], value) for subject, value in pairs]
                    yield Projected(link, [owner, column], rows, references={owner: name, **linked})
                elif not (cells := dict(pairs)).items() <= keys.items():
                    columns[column] = cells
                    references |= linked
            members = [[cells.get(member) for cells in columns.values()] for member in self._members[each]]
            yield Projected(name, list(columns), members, key, references)

    def documentation(self) -> str:
        triples, lines = self._triples, []
        for each, members in self._members.items():
            parents = "".join(f", a kind of {triples.short(parent)}" for parent in triples.parents(each)[:1])
            example = f"{len(members):,}{parents}, such as {triples.short(members[0])}"
            lines.append(f"{triples.short(each)} ({example}){self._comment(each)}")
            for own in self._properties[each]:
                value = next(iter(own.values.values()))[0]
                shown = triples.short(value.iri) if isinstance(value, Node) else repr(value)[:40]
                gives = triples.short(own.target) if own.target else f"e.g. {shown}"
                often = f", on {len(own.values):,}" if len(own.values) < len(members) else ""
                several = "" if own.is_single else ", several"
                lines.append(f"  {triples.short(own.iri)}: {gives}{several}{often}{self._comment(own.iri)}")
        used = set(re.findall(r"([\w-]*):", text := "\n".join(lines)))
        prefixes = [f"PREFIX {name}: <{iri}>" for name, iri in triples.prefixes.items() if name in used]
        return "\n".join([*prefixes, text])

    def _comment(self, iri: str) -> str:
        comment = " ".join(self._triples.text(iri, COMMENT).split())[:100]
        return f". {comment}" if comment else ""

    def _properties_of(self, members: list[str]) -> list[_Property]:
        about = self._triples.about
        used = Counter(predicate for member in members for predicate in about[member] if predicate != TYPE)
        properties = []
        for iri, _ in used.most_common(_MOST_PROPERTIES):
            values = {member: list(about[member][iri]) for member in members if iri in about[member]}
            objects = {v.iri if isinstance(v, Node) else None for each in values.values() for v in each}
            # A graph may refer to a thing that it does not describe.
            known = {each for each in objects if each is None or TYPE in about.get(each, ())} or objects
            holding = (each for each in reversed(self._sets) if known <= self._sets[each])
            properties.append(_Property(iri, values, next(holding, "")))
        return properties

    def _is_value(self, of: str) -> bool:
        """Whether each member is only the value of one thing, as an amount with its currency is."""
        plain = all(own.is_single and not own.target for own in self._properties[of])
        uses = [own for each in self._properties.values() for own in each if own.target == of]
        owners = {(subject, values[0]) for own in uses for subject, values in own.values.items()}
        owned = len(owners) == len({node for _, node in owners}) == len(self._members[of])
        return plain and owned and all(own.is_single for own in uses) and any(self._parts(uses[0]))

    def _is_umbrella(self, of: str) -> bool:
        """Whether it only gathers other classes, and nothing needs it to refer to."""
        about = self._triples.about
        direct = any(Node(of) in about[member].get(TYPE, [Node(of)]) for member in self._members[of])
        return not direct and all(own.target != of for each in self._properties.values() for own in each)

    def _parts(self, whole: _Property) -> Iterator[tuple[str, dict[str, Cell]]]:
        for part in self._properties[whole.target]:
            if part.iri != self._triples.naming(self._members[whole.target]):
                held = {s: part.values.get(v.iri) for s, (v,) in whole.values.items() if isinstance(v, Node)}
                yield _column(part.iri), {s: self._cell(v[0], part) for s, v in held.items() if v}

    def _keys_of(self, of: str) -> tuple[str, dict[str, str]]:
        """Members go by their names, unless two share one or one has none."""
        members = self._members[of]
        naming = self._triples.naming(members)
        names = {each: self._triples.text(each, naming) if naming else local_name(each) for each in members}
        if len(set(names.values()) - {""}) == len(members):
            others = {_column(own.iri) for own in self._properties[of] if own.iri != naming}
            return "label" if "name" in others else "name", names
        return "iri", {each: each for each in members}

    def _cell(self, value: Cell | Node, of: _Property) -> Cell:
        if not isinstance(value, Node):
            return value
        keys = self._keys(of.target)[1] if of.target in self._names else {}
        return keys.get(value.iri) or self._triples.label(value.iri)


def _snake(name: str) -> str:
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name)).strip("_").lower() or "thing"


def _column(iri: str) -> str:
    return _snake(local_name(iri)).removeprefix("has_")
