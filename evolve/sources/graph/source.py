"""A source that answers `data.sparql`, and `data.sql` over its classes."""

import json
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pyoxigraph as ox

from evolve.errors import InputError
from evolve.sources.copies import cached_copy, fingerprint
from evolve.sources.engines.parent import ChildEngine
from evolve.sources.graph.classes import MOST_CLASSES, Classes
from evolve.sources.graph.triples import Triples
from evolve.sources.masking import Masker
from evolve.sources.methods import dispatch
from evolve.sources.projection import open_tables, write_tables
from evolve.sources.protocol import Answer, Cell, QueryError, Survey

MOST_BYTES = 300_000_000
_USAGE = "use data.sparql(query, **values), with $name for each value, or data.sql(query, **values)"
_TOKEN = re.compile(
    r"""\"\"\".*?\"\"\"|\'\'\'.*?\'\'\'|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|<[^\s<>]*+>|#[^\n]*|[$?](\w+)""",
    re.DOTALL,
)


class GraphSource:
    """RDF files, as one graph and as a table for each class."""

    def __init__(self, name: str, path: Path, files: Sequence[Path], masker: Masker) -> None:
        self.name = name
        self.location = str(path)
        if sum(file.stat().st_size for file in files) > MOST_BYTES:
            raise InputError(
                f"{path} holds more than {MOST_BYTES // 1_000_000} MB of RDF: give a part of it."
            )
        triples = cache(lambda: Triples(files, masker))
        classes = cache(lambda: Classes(triples()))

        def lay_out(draft: Path) -> list[str]:
            if not triples().members:
                raise InputError(f"{path} describes nothing but classes and properties: add the data.")
            write_tables(draft, classes().tables())
            surplus = [f"Only the {MOST_CLASSES} largest classes are probed. SPARQL reads all."]
            return (surplus if len(triples().members) > MOST_CLASSES else []) + masker.warnings()

        def document(draft: Path) -> list[str]:
            draft.write_text(json.dumps([classes().documentation(), triples().prefixes, triples().masks]))
            return []

        version = f"{fingerprint(files, __file__, MOST_BYTES)}-{masker.version}"
        tables = cached_copy("graphs", path, "tables", f"{version}.sqlite", lay_out)
        notes = cached_copy("graphs", path, "notes", f"{version}.notes", document)
        self._documentation, prefixes, masks = json.loads(notes.read())
        self._warnings = tables.warnings
        self._tables = open_tables(name, self.location, tables)
        settings = {"path": [*map(str, files)], "prefixes": prefixes, "masks": masks}
        self._graph = ChildEngine("sparql", self.location, settings)

    def survey(self) -> Survey:
        own = {"kind": "graph", "documentation": self._documentation, "warnings": self._warnings}
        return self._tables.survey().model_copy(update=own)

    def answer(self, method: str, args: list[Any], kwargs: dict[str, Any]) -> Answer:
        if method == "sql":
            return self._tables.answer(method, args, kwargs)
        return dispatch({"sparql": self._sparql}, _USAGE, method, args, kwargs)

    def acts(self, method: str, args: list[Any], kwargs: dict[str, Any]) -> bool:
        return False

    def values(self, table: str, column: str, limit: int) -> list[Cell]:
        return self._tables.values(table, column, limit)

    def close(self) -> None:
        self._tables.close()
        self._graph.close()

    def _sparql(self, query: object, /, **values: object) -> Answer:
        if not isinstance(query, str):
            raise QueryError(f"the query must be a string; {_USAGE}")
        unused = set(values) - {token[1] for token in _TOKEN.finditer(query)}
        if unused:
            raise QueryError(f"the query has no ${min(unused)}")
        bound = _TOKEN.sub(
            lambda token: _literal(values[token[1]]) if token[1] in values else token[0], query
        )
        return self._graph.run(bound, [], self._tables.limits)


def _literal(value: object) -> str:
    if isinstance(value, bool | int | float):
        return json.dumps(value)
    if not isinstance(value, str):
        raise QueryError(f"a value must be text or a number, not {type(value).__name__}")
    return str(ox.Literal(value.encode(errors="replace").decode()))
