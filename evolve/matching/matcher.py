"""Retrieves tools for a question, binds their arguments, and says how likely each is to be the one meant."""

import math
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from itertools import islice, product
from pathlib import Path
from typing import Any

from evolve import clock
from evolve.catalog import Catalog
from evolve.language.words import Term
from evolve.linking.linker import Linked, Linker
from evolve.linking.values import Mention, longest
from evolve.matching.features import Comparison, Phrasing, phrasing_of
from toolstore import Tool, ToolStore
from toolstore.records import filled, masked

WEIGHTS: dict[str, float] = tomllib.loads(
    Path(__file__).with_name("weights.toml").read_text(encoding="utf-8")
)

RIVALS = 8
"""The matches that share the probability. More would let a long tail of poor ones outweigh a good one."""

_TEXTS_RETRIEVED = 600
# Phrasings are compared in blocks, the nearest first, until one scores well enough.
_BLOCK, _MOST_BLOCKS, _GOOD_ENOUGH = 20, 5, 1.5
_BINDINGS_TRIED = 4
# The round trip, the calibration and the solver each match the same question.
_QUESTIONS_REMEMBERED = 512

Candidate = tuple[Phrasing, float, list[dict[str, Mention]]]
"""A phrasing, its cosine with the question, and the ways to bind its parameters."""


@dataclass
class Match:
    """A tool with its arguments, as one candidate for what a question asks."""

    tool: Tool
    arguments: dict[str, Any]
    features: dict[str, float]
    ignored: list[str]
    """Words of the question that may be conditions, and that the tool has no place for."""
    score: float
    """Log odds against no tool being right."""
    probability: float = 0.0
    doubts: list[str] = field(default_factory=list)
    """Other reasons, as sentences, why it may not be what is asked."""
    rivals: list[tuple[float, "Match"]] = field(default_factory=list)
    """Other ways to read the same words, each with the share of the odds that it deserves."""

    def is_made_for(self, question: str) -> bool:
        """Whether the question is, word for word, one that the tool says it answers."""
        texts, arguments = (
            [*self.tool.phrasings, self.tool.description],
            self.tool.with_defaults(self.arguments),
        )
        disputed = [_words(filled(each, arguments)) for each in self.tool.disputed]
        asked = _words(question)
        return asked not in disputed and any(_words(filled(each, arguments)) == asked for each in texts)


class Matcher:
    """Ranks a source's stored tools for a question, by a conditional logit over each match's features."""

    def __init__(self, catalog: Catalog, tools: ToolStore, drills: bool = True) -> None:
        self._catalog, self._store = catalog, tools
        self.linker = Linker(catalog.names, catalog.values, catalog.embed)
        self.tools: dict[str, Tool] = {}
        self._texts: dict[tuple[str, str], list[str]] = {}
        self._phrasings: dict[tuple[str, str], Phrasing] = {}
        self._matches = lru_cache(_QUESTIONS_REMEMBERED)(self._match)
        self.know(*(tool for tool in tools.all(catalog.name) if drills or not tool.is_drill))

    def know(self, *tools: Tool) -> None:
        """Take in tools that are new or changed. Stale and retired ones are never matched."""
        self._matches.cache_clear()
        for tool in tools:
            if self._catalog.is_usable(tool):
                self.tools[tool.name] = tool
                self.linker.learn(tool)
                texts = dict.fromkeys([*tool.phrasings, tool.description])
                for text in texts:
                    self._phrasings.pop((tool.name, text), None)
                    self._texts[tool.name, masked(text)] = [t for t in texts if masked(t) == masked(text)]

    def match(self, question: str, without: str = "") -> list[Match]:
        return self._matches(question, without, clock.today())

    def _match(self, question: str, without: str, _: date) -> list[Match]:
        """What is remembered holds only for the day."""
        return self.match_all([self.linker.link(question)], without)[0]

    def match_all(self, questions: Sequence[Linked], without: str = "") -> list[list[Match]]:
        """The matches of each question, the likeliest first. The tool named `without` is left out."""
        self.linker.vectors(text for question in questions for text in self.to_embed(question))
        return [self._rank(q, self._candidates(q, without)) for q in questions]

    def to_embed(self, question: Linked) -> list[str]:
        """The texts whose vectors matching this question needs."""
        return [*_maskings(question), *self.linker.to_embed(question)]

    def against(self, text: str, tool: Tool) -> list[Match]:
        """The matches of a question with one tool, which need not be stored."""
        question = self.linker.link(text)
        said = _maskings(question)[0]
        vectors = self.linker.vectors([said, *map(masked, tool.phrasings)])
        candidates = []
        for each in tool.phrasings:
            phrasing = phrasing_of(self._catalog, tool, each)
            cosine = float(vectors[said] @ vectors[masked(each)])
            candidates.append((phrasing, cosine, list(_bindings(phrasing, question.mentions))))
        return self._rank(question, iter(candidates), len(candidates))

    def _rank(self, question: Linked, candidates: Iterator[Candidate], block: int = _BLOCK) -> list[Match]:
        plain = self.linker.without_background(question)
        best: dict[tuple[str, str], Match] = {}
        for _ in range(_MOST_BLOCKS):
            for match in self._compared(question, plain, list(islice(candidates, block))):
                key = (match.tool.name, repr(match.arguments))
                if key not in best or match.score > best[key].score:
                    best[key] = match
            if any(match.score >= _GOOD_ENOUGH for match in best.values()):
                break
        # The owner's tool for this very question has no rivals.
        owners = [m for m in best.values() if m.tool.made_by == "owner" and m.is_made_for(question.text)]
        return ranked(owners or best.values())

    def _compared(self, question: Linked, plain: list[Term], candidates: list[Candidate]) -> Iterator[Match]:
        self.linker.vectors(
            term.text for phrasing, _, _ in candidates for term in phrasing.terms if term.kind != "slot"
        )
        for phrasing, cosine, bindings in candidates:
            for bound in bindings:
                comparison = Comparison(self._catalog, self.linker, question, plain, phrasing, bound)
                features = {**comparison.features, "distance": 1 - cosine, "bias": 1.0}
                score = sum(WEIGHTS.get(name, 0.0) * value for name, value in features.items())
                arguments = {
                    p.name: bound[p.name].values.get(p.column, bound[p.name].values[p.domain])
                    for p in phrasing.tool.parameters
                    if p.name in bound
                }
                yield Match(phrasing.tool, arguments, features, comparison.ignored, score)

    def _candidates(self, question: Linked, without: str) -> Iterator[Candidate]:
        texts = _maskings(question)
        vectors = self.linker.vectors(texts)
        hits = [
            hit
            for t in texts
            for hit in self._store.nearest(vectors[t], _TEXTS_RETRIEVED, self._catalog.name)
        ]
        domains = {domain for mention in question.mentions for domain in mention.values}
        seen = set()
        for hit in sorted(hits, key=lambda hit: -hit.score):
            if (hit.name, hit.text) in seen or hit.name == without or not (tool := self.tools.get(hit.name)):
                continue
            seen.add((hit.name, hit.text))
            if all(parameter.domain in domains or not parameter.required for parameter in tool.parameters):
                for text in self._texts.get((hit.name, hit.text), []):
                    if (hit.name, text) not in self._phrasings:
                        self._phrasings[hit.name, text] = phrasing_of(self._catalog, tool, text)
                    phrasing = self._phrasings[hit.name, text]
                    if bindings := list(islice(_bindings(phrasing, question.mentions), _BINDINGS_TRIED)):
                        yield phrasing, hit.score, bindings


def ranked(rivals: Iterable[Match]) -> list[Match]:
    """The likeliest first, with their probabilities set."""
    matches = sorted(rivals, key=lambda match: -match.score)
    total = 1 + sum(math.exp(match.score) for match in matches[:RIVALS])
    for match in matches[:RIVALS]:
        match.probability = math.exp(match.score) / total
    return matches


def _words(text: str) -> list[str]:
    return text.casefold().rstrip("?？.。 ").split()


def _bindings(phrasing: Phrasing, mentions: list[Mention]) -> Iterator[dict[str, Mention]]:
    """The ways to give each parameter a mention. Values of one domain keep the question's order."""
    domains = {p.name: p.domain for p in phrasing.tool.parameters if p.required or p.name in phrasing.slots}
    names = [*phrasing.slots, *(name for name in domains if name not in phrasing.slots)]
    for chosen in islice(
        product(*([m for m in mentions if domains[name] in m.values] for name in names)), 500
    ):
        bound = list(zip(names, chosen, strict=True))
        if not any(
            mention.overlaps(later)
            or (domains[name] == domains[other] != "number" and later.start < mention.start)
            for index, (name, mention) in enumerate(bound)
            for other, later in bound[index + 1 :]
        ):
            yield dict(bound)


def _maskings(question: Linked) -> list[str]:
    """The question with its values masked, once by the longest mentions and once by the shortest."""
    exact = [mention for mention in question.mentions if mention.doubt <= 0.3]
    inner = [m for m in exact if not any(m.overlaps(o) and o.end - o.start < m.end - m.start for o in exact)]
    texts = []
    for mentions in (longest(question.mentions), longest(inner)):
        text = question.text
        for mention in reversed(mentions):
            text = f"{text[: mention.start]}X{text[mention.end :]}"
        texts.append(text)
    return list(dict.fromkeys(texts))
