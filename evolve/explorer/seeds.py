"""Chooses which built-in findings to ask about next."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from evolve.environment import Environment
from evolve.explorer.diversity import at_random, k_center
from evolve.explorer.draft import Draft
from evolve.explorer.history import Summary
from evolve.grammar.shapes import MOST_ROWS, is_dump, is_worth_asking, shape_of
from evolve.query.tree import Query
from evolve.sources.kind import Excerpt
from evolve.store.records import Finding, ProbeRecord, key_of
from toolstore import Tool
from toolstore.embedding import Vectors
from toolstore.records import filled

_GOAL_PULL = 12.0
_COST_PULL = 0.7
_DUMP_COST = 2.5


class Seeds:
    """All that can be asked with no model's probe: the built-in tools, and the excerpts of documents."""

    def __init__(self, env: Environment, aims: Sequence[str]) -> None:
        """`aims` are the user's goal and procedures."""
        self._env, self._catalog = env, env.catalog
        self._aims = aims

    def choose(
        self, history: Sequence[Summary], taken: set[str], later_round: bool, seed: int
    ) -> Iterator[Draft]:
        """Drafts of the findings that are not `taken`. The most unlike what is kept comes first."""
        if not self._keys:
            return
        kept = {question.finding for question in history if question.status == "kept"}
        weights = self._weights * [key not in taken for key in self._keys]
        if later_round:
            weights[: len(self._probes)] *= self._unsettled(history)
        if self._env.settings.explorer.selection == "random":
            order = at_random(weights, seed)
        else:
            # The seed only breaks near ties, so that campaigns differ.
            weights *= np.random.default_rng(seed).uniform(0.95, 1, len(weights))
            order = k_center(self._vectors, self._vectors[[key in kept for key in self._keys]], weights)
        yield from filter(None, map(self._draft, order))

    def _unsettled(self, history: Sequence[Summary]) -> list[float]:
        """High for the shapes of probe that the solver gets right only sometimes."""
        outcomes = defaultdict(list)
        for question in history:
            outcomes[question.shape].append(question.first_try)
        by_shape = {shape: (sum(seen) + 0.5) / (len(seen) + 1) for shape, seen in outcomes.items()}
        shapes = (shape_of(Query.from_json(probe.query)) if probe.query else None for probe in self._probes)
        rates = [by_shape.get(shape, 0.5) if shape else 0.5 for shape in shapes]
        return [4 * rate * (1 - rate) for rate in rates]

    def _draft(self, index: int) -> Draft | None:
        """None for a probe whose result is not worth asking for."""
        key = self._keys[index]
        if index >= len(self._probes):
            excerpt = self._excerpts[index - len(self._probes)]
            finding = Finding(key=key, statement=excerpt.statement, document=excerpt.document)
            return Draft("builtin", finding, excerpt.witness, excerpt=excerpt)
        probe, tool = self._probes[index], self._env.tools.get(self._probes[index].id)
        assert tool is not None
        arguments = tool.examples[0].arguments
        result = self._env.runner.call(tool, arguments)
        query = Query.from_json(probe.query) if probe.query else None
        worth = is_worth_asking(query, result.rows) if query else len(result.rows) <= MOST_ROWS
        statement = filled(tool.description, arguments)
        finding = Finding(key=key, statement=statement, exact=True, query=probe.query or None)
        return (
            Draft("builtin", finding, result.rows, tool.name, arguments) if result.found and worth else None
        )

    @cached_property
    def _probes(self) -> list[ProbeRecord]:
        """The grammar's queries are left out where the kind of source is not asked about its tables."""
        probes = (
            each for each in self._env.store.each(ProbeRecord, self._env.name) if each.id in self._tools
        )
        return [probe for probe in probes if self._catalog.kind.tables or not probe.query]

    @cached_property
    def _excerpts(self) -> list[Excerpt]:
        return list(self._catalog.kind.excerpts())

    @cached_property
    def _tools(self) -> dict[str, Tool]:
        return {
            tool.name: tool for tool in self._env.tools.all(self._env.name) if self._catalog.is_usable(tool)
        }

    @cached_property
    def _keys(self) -> list[str]:
        identities = [*(probe.id for probe in self._probes), *(each.identity for each in self._excerpts)]
        return [key_of(self._env.name, each) for each in identities]

    @cached_property
    def _vectors(self) -> Vectors:
        tools, texts = [self._tools[p.id] for p in self._probes], [each.statement for each in self._excerpts]
        described = [self._env.tools.description_vectors(tools)] if tools else []
        return np.concatenate(described + ([self._catalog.embed(texts)] if texts else []))

    @cached_property
    def _weights(self) -> NDArray[np.float64]:
        weights = np.array([*map(_worth, self._probes), *(each.weight for each in self._excerpts)])
        if self._aims:
            weights *= np.exp(_GOAL_PULL * (self._vectors @ self._catalog.embed(self._aims).T).max(axis=1))
        return weights


def _worth(probe: ProbeRecord) -> float:
    """Simple probes come first, but few people ask for a whole column."""
    dumps = bool(probe.query) and is_dump(Query.from_json(probe.query))
    return math.exp(-_COST_PULL * (probe.cost + _DUMP_COST * dumps))
