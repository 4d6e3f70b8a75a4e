"""Chooses the stored tools and the values that the solver is shown for a question."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from evolve.catalog import Catalog
from evolve.language.words import spoken
from evolve.linking.values import longest
from evolve.matching.matcher import Matcher
from evolve.tools.programs import starter_name
from evolve.tools.showing import essence
from toolstore import Tool, ToolStore
from toolstore.records import filled, masked

_BEAMS = (4, 8, 16)
_MORE_TOOLS = 12
_TEXTS_COMPARED = 2_000
_FARTHEST_EXAMPLE = 0.3
# A built-in tool's question is stiff, and its query teaches nothing that the schema does not.
_TAUGHT_BONUS, _SAME_VALUES_BONUS = 0.2, 0.1
_EXAMPLE_CHARACTERS = 1_000

Shown = list[tuple[Tool, dict[str, Any]]]
"""Tools, each with the arguments with which it is shown."""


@dataclass(frozen=True)
class Example:
    """A checked tool, as a question and the query that answers it."""

    tool: Tool
    arguments: dict[str, Any]
    question: str
    sql: str
    nearness: float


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

    def examples(self, question: str, without: str, count: int) -> list[Example]:
        """The nearest tools that are one query, the best first. Long ones give way, as each token costs."""
        chosen: dict[str, Example] = {}
        room = _EXAMPLE_CHARACTERS
        for tool, phrasing, nearness in self._near_phrasings(question)[: 4 * count] if count else ():
            arguments = tool.with_defaults(tool.examples[0].arguments if tool.examples else {})
            sql = essence(self._catalog, tool.code, tool.name, arguments)
            example = Example(tool, arguments, filled(phrasing, arguments), sql, nearness)
            is_query, size = re.match(r"(?i)(SELECT|WITH)\b", sql), len(example.question) + len(sql)
            if (
                is_query
                and tool.name != without
                and sql not in chosen
                and len(chosen) < count
                and size <= room
            ):
                chosen[sql], room = example, room - size
        return list(chosen.values())

    def _near_phrasings(self, question: str) -> list[tuple[Tool, str, float]]:
        """Each tool's nearest phrasing, with values masked. A tool that takes the same kinds ranks higher."""
        text, mentions = question, longest(self._matcher.linker.link(question).mentions)
        for mention in reversed(mentions):
            text = f"{text[: mention.start]}X{text[mention.end :]}"
        vector, near = self._retriever.embedder.embed([text])[0], dict[str, tuple[Tool, str, float]]()
        for hit in self._retriever.nearest(vector, _TEXTS_COMPARED, self._catalog.name):
            if hit.score >= _FARTHEST_EXAMPLE and hit.name not in near and (tool := self.tool(hit.name)):
                for phrasing in (
                    each for each in (tool.description, *tool.phrasings) if masked(each) == hit.text
                ):
                    near[hit.name] = tool, phrasing, min(1.0, float(hit.score))

        def rank(each: tuple[Tool, str, float]) -> float:
            domains = [parameter.domain for parameter in each[0].parameters]
            shared = sum(any(domain in mention.values for mention in mentions) for domain in domains)
            alike = (2 * shared + 1) / (len(domains) + max(shared, len(mentions)) + 1)
            return each[2] + _TAUGHT_BONUS * (each[0].made_by != "builtin") + _SAME_VALUES_BONUS * alike

        return sorted(near.values(), key=rank, reverse=True)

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
            # "Which shelf" names a table, though a value may be spelt like it.
            said = question[mention.start : mention.end]
            is_name = (
                said.islower() and {term.key for term in catalog.names.terms(said)} <= catalog.names.stems
            )
            if columns and mention.doubt < 1 and not is_name:
                found.append((mention.values[columns[0]], list(map(catalog.in_sql, columns))))
        return [each for place, each in enumerate(found) if each not in found[:place]]
