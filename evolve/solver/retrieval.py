"""Chooses the stored tools and the values that the solver is shown for a question."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

from rapidfuzz import fuzz

from evolve.catalog import Catalog
from evolve.language.words import spoken
from evolve.linking.values import longest
from evolve.matching.matcher import Matcher
from evolve.sources.protocol import Column
from evolve.tools.programs import starter_name
from evolve.tools.showing import as_asked, essence
from toolstore import Tool, ToolStore
from toolstore.records import masked

_BEAMS = (4, 8, 16)
_MORE_TOOLS = 12
_TEXTS_COMPARED, _TEXTS_RANKED = 2_000, 250
_FARTHEST_EXAMPLE = 0.3
# A built-in tool's question is stiff, and its query teaches nothing that the schema does not.
_TAUGHT_BONUS = 0.25
# What is added to a cosine: for the same kinds of value, for the same words, and for each cue that differs.
_VALUES, _WORDS, _CUE = 0.6, 0.1, -0.05
# And among examples: for each character of a query, and for each part that no chosen one shows.
_CHARACTER, _NEW_PART = -0.0005, 0.1
_CONSIDERED, _FAR_BEHIND = 5, 0.15
_EXAMPLE_CHARACTERS, _NEARLY_THE_SAME = 900, 90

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


@dataclass(frozen=True)
class _Near:
    """A tool's phrasing that is near to a question."""

    tool: Tool
    phrasing: str
    cosine: float
    rank: float
    shows: set[object]
    """The question's values, operations and names that it has too."""


class Retrieval:
    """Finds tools for a prompt. `without` names the probe behind a question, which must not be shown."""

    def __init__(self, catalog: Catalog, matcher: Matcher, retriever: ToolStore) -> None:
        self._catalog = catalog
        self.matcher = matcher
        self._retriever = retriever

    def tool(self, name: str) -> Tool | None:
        """The usable tool of this name."""
        return self.matcher.tools.get(name)

    def nearest(self, queries: list[str], without: str, count: int, fitting: int) -> Shown:
        """The starter tools, and then for each query those that its values fit and those near in meaning."""
        catalog, matcher, ranked = self._catalog, self.matcher, []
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

    def examples(
        self, question: str, without: str, count: int, shorten: Callable[[str], str]
    ) -> list[Example]:
        """The nearest tools that are one query, the best first. Long ones give way, as each token costs.

        A question seldom has a twin, so each further example should show a part that the others lack.
        """
        left = list[tuple[float, set[object], Example]]()
        for near in self._near_phrasings(question, without)[: _CONSIDERED * count] if count else []:
            tool = near.tool
            arguments = tool.with_defaults(tool.examples[0].arguments if tool.examples else {})
            if re.match(r"(?i)(SELECT|WITH)\b", sql := self._as_query(tool, arguments)):
                example = Example(tool, arguments, as_asked(tool, near.phrasing), shorten(sql), near.cosine)
                left.append((near.rank + _CHARACTER * len(example.sql), near.shows, example))
        chosen, shown, room = list[Example](), set[object](), _EXAMPLE_CHARACTERS
        least = max((rank for rank, _, _ in left), default=0.0) - _FAR_BEHIND
        while left and len(chosen) < count:
            worths = [rank + _NEW_PART * len(shows - shown) * bool(chosen) for rank, shows, _ in left]
            if max(worths) < least:
                break
            _, shows, example = left.pop(worths.index(max(worths)))
            size = len(example.question + example.sql)
            # A model that sees the same query three times copies it whole.
            if size <= room and all(fuzz.ratio(example.sql, e.sql) < _NEARLY_THE_SAME for e in chosen):
                chosen.append(example)
                shown, room = shown | shows, room - size
        return chosen

    def _as_query(self, tool: Tool, arguments: dict[str, Any]) -> str:
        """A tool that only turns its query's result into a yes or no counts as one query."""
        code, turned = re.subn(r"(?s)return bool\((data\.sql\(.*\))\[0\]\[0\]\)\s*$", r"return \1", tool.code)
        sql = essence(self._catalog, code, tool.name, arguments)
        return (
            re.sub(r"^SELECT COUNT\(\*\)( AS \w+)? FROM", "SELECT COUNT(*) > 0 FROM", sql) if turned else sql
        )

    def _near_phrasings(self, question: str, without: str) -> list[_Near]:
        """Each tool's best phrasing, the nearest first. Values are masked on both sides.

        A cosine hardly tells "most" from "never", so the rank also compares cues, words and kinds of value.
        """
        lexicon, text = self._catalog.lexicon, question
        mentions = longest(self.matcher.linker.link(question).mentions)
        for mention in reversed(mentions):
            text = f"{text[: mention.start]}X{text[mention.end :]}"
        cues, words = set(lexicon.cues(text)), set(lexicon.stems(text))

        def compared(tool: Tool, phrasing: str) -> tuple[float, set[object]]:
            domains, own_words = {each.domain for each in tool.parameters}, set(lexicon.stems(phrasing))
            own_cues = set(lexicon.cues(phrasing))
            bound = {each.start for each in mentions if not domains.isdisjoint(each.values)}
            shared = min(len(bound), len(tool.parameters))
            values = (2 * shared + 1) / (len(tool.parameters) + len(mentions) + 1)
            said = len(words & own_words) / max(1, len(words | own_words))
            shows = {*bound, *(cues & own_cues), *(words & own_words & self._catalog.names.stems)}
            return _VALUES * values + _WORDS * said + _CUE * len(cues ^ own_cues), shows

        hits = self._retriever.nearest(
            self._retriever.embedder.embed([text])[0], _TEXTS_COMPARED, self._catalog.name
        )
        near = [
            (hit.score + _TAUGHT_BONUS * (tool.made_by != "builtin"), tool, hit)
            for hit in hits
            if hit.score >= _FARTHEST_EXAMPLE and hit.name != without and (tool := self.tool(hit.name))
        ]
        best: dict[str, _Near] = {}
        for score, tool, hit in sorted(near, key=lambda each: -each[0])[:_TEXTS_RANKED]:
            phrasing = next((p for p in (tool.description, *tool.phrasings) if masked(p) == hit.text), "")
            likeness, shows = compared(tool, hit.text)
            rank = float(score) + likeness
            if phrasing and (tool.name not in best or rank > best[tool.name].rank):
                best[tool.name] = _Near(tool, phrasing, min(1.0, float(hit.score)), rank, shows)
        return sorted(best.values(), key=lambda each: -each.rank)

    def wider(self, question: str, seen: Collection[str]) -> Iterator[Shown]:
        """Each time, the best tools not yet shown, from twice as many groups as before."""
        catalog, seen = self._catalog, set(seen)
        for beam in _BEAMS:
            held = self.matcher.tools.values()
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

        for mention in longest(self.matcher.linker.link(question).mentions):
            holding = (
                name for name in mention.columns if _may_hold(catalog.columns[name], mention.values[name])
            )
            columns = sorted(sorted(holding), key=likelihood, reverse=True)[:most_columns]
            # "Which shelf" names a table, though a value may be spelt like it.
            said = question[mention.start : mention.end]
            is_name = (
                said.islower() and {term.key for term in catalog.names.terms(said)} <= catalog.names.stems
            )
            if columns and mention.doubt < 1 and not is_name:
                found.append((mention.values[columns[0]], list(map(catalog.in_sql, columns))))
        return [each for place, each in enumerate(found) if each not in found[:place]]


def _may_hold(column: Column, value: object) -> bool:
    """A column may know the meaning of a code that none of its rows has."""
    return not column.codes or value in column.examples or column.distinct > len(column.examples)
