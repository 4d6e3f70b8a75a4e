"""Chooses the stored tools and the values that the solver is shown for a question."""

from collections.abc import Collection, Iterator
from typing import Any

from evolve.catalog import Catalog
from evolve.language.words import spoken
from evolve.linking.values import longest
from evolve.matching.matcher import Matcher
from evolve.tools.programs import starter_name
from toolstore import Tool, ToolStore

_BEAMS = (4, 8, 16)
_MORE_TOOLS = 12
# The matcher's faults which show that a tool does something that the question does not ask for.
_UNASKED = (
    "missing_cue", "missing_repeat", "missing_noun", "missing_role", "missing_measure", "missing_column",
    "missing_other", "head_astray", "no_overlap", "mistyped",
)  # fmt: skip

Shown = list[tuple[Tool, dict[str, Any]]]
"""Tools, each with the arguments with which it is shown."""


class Retrieval:
    """Finds tools for a prompt. `without` names the probe behind a question, which must not be shown."""

    def __init__(self, catalog: Catalog, matcher: Matcher, retriever: ToolStore) -> None:
        self._catalog = catalog
        self._matcher = matcher
        self._retriever = retriever

    def tool(self, name: str) -> Tool | None:
        """The usable tool of this name."""
        return self._matcher.tools.get(name)

    def nearest(self, queries: list[str], without: str, count: int, fitting: int) -> Shown:
        """The starter tools, and then for each query those that its values fit and those near in meaning."""
        catalog, matcher, ranked = self._catalog, self._matcher, []
        for query in queries:
            near = self._retriever.search(query, count + 1, catalog.name) if count else []
            ranked.append(
                [(match.tool, match.arguments) for match in matcher.match(query, without)[:fitting]]
                + [(tool, tool.examples[0].arguments if tool.examples else {}) for tool, _ in near]
            )
        starters = [matcher.tools.get(starter_name(job, catalog.name)) for job in catalog.kind.starter_jobs]
        chosen = {tool.name: (tool, dict[str, Any]()) for tool in starters if tool}
        for place in range(max(map(len, ranked))):
            for tool, arguments in (each[place] for each in ranked if place < len(each)):
                if len(chosen) < count and tool.name != without and tool.name in matcher.tools:
                    chosen.setdefault(tool.name, (tool, arguments))
        return list(chosen.values())

    def parts(self, queries: list[str], without: str, count: int) -> Shown:
        """Only tools that do nothing which the question does not ask for."""
        matches = (match for query in queries for match in self._matcher.match(query, without)[:20])
        parts = {
            m.tool.name: (m.tool, m.arguments) for m in matches if not any(map(m.features.get, _UNASKED))
        }
        return list(parts.values())[:count]

    def wider(self, question: str, seen: Collection[str]) -> Iterator[Shown]:
        """Each time, the best tools not yet shown, from twice as many groups as before."""
        catalog, seen = self._catalog, set(seen)
        for beam in _BEAMS:
            held = self._matcher.tools.values()
            found = self._retriever.search(
                question, len(seen) + _MORE_TOOLS, catalog.name, beam=beam, held=held
            )
            new = [tool for tool, _ in found if tool.name not in seen and catalog.is_usable(tool)][
                :_MORE_TOOLS
            ]
            seen.update(tool.name for tool in new)
            if new:
                yield [(tool, {}) for tool in new]

    def values(self, question: str, most_columns: int) -> list[tuple[object, list[str]]]:
        """Each value that the question names, with the likeliest columns that hold it."""
        catalog, found = self._catalog, list[tuple[object, list[str]]]()
        named = set(catalog.lexicon.stems(question))

        def likelihood(column: str) -> tuple[int, bool]:
            shared = named.intersection(catalog.lexicon.stems(spoken(column)))
            return len(shared), catalog.columns[column].domain == column

        for mention in longest(self._matcher.linker.link(question).mentions):
            columns = sorted(sorted(mention.columns), key=likelihood, reverse=True)[:most_columns]
            if columns and mention.doubt < 1:
                found.append((mention.values[columns[0]], list(map(catalog.in_sql, columns))))
        return found
