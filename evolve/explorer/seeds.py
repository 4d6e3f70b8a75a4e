"""Chooses which built-in findings to ask about next."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from evolve.answers import Rows
from evolve.explorer.cloze import Cloze, clozes
from evolve.explorer.diversity import at_random, k_center
from evolve.explorer.errands import errands
from evolve.explorer.history import Past, shape_of
from evolve.grammar.query import RANKING, Query
from evolve.store.records import ProbeRecord, Question, key_of
from evolve.workbench import Workbench
from toolstore import Tool
from toolstore.embedding import Vectors
from toolstore.records import filled

MOST_ROWS = 500
_MOST_TIES = 2
_GOAL_PULL = 12.0
_COST_PULL = 0.7
_DUMP_COST = 2.5
_ERRAND_WORTH = 3.0


class Seeds:
    def __init__(self, bench: Workbench, aims: Sequence[str]) -> None:
        """`aims` are the user's goal and procedures."""
        self._bench = bench
        self._aims = aims

    def choose(self, history: Sequence[Past], later_round: bool, seed: int) -> Iterator[Question]:
        """Drafts of questions: each has a witness and a literal reading, and no wording yet."""
        if not self._keys:
            return
        tried = {question.finding for question in history}
        kept = {question.finding for question in history if question.status == "kept"}
        weights = self._weights * [key not in tried for key in self._keys]
        if later_round and self._bench.catalog.speaks_sql:
            weights *= self._unsettled(history)
        if self._bench.settings.explorer.selection == "random":
            order = at_random(weights, seed)
        else:
            # The seed only breaks near ties, so that campaigns differ.
            weights *= np.random.default_rng(seed).uniform(0.95, 1, len(weights))
            order = k_center(self._vectors, self._vectors[[key in kept for key in self._keys]], weights)
        yield from filter(None, map(self._draft, order))

    def _unsettled(self, history: Sequence[Past]) -> list[float]:
        """High for the shapes of probe that the solver gets right only sometimes."""
        outcomes = defaultdict(list)
        for question in history:
            outcomes[question.shape].append(question.first_try)
        by_shape = {shape: (sum(seen) + 0.5) / (len(seen) + 1) for shape, seen in outcomes.items()}
        rates = [by_shape.get(shape_of(probe.query), 0.5) for probe in self._probes]
        return [4 * rate * (1 - rate) for rate in rates]

    def _draft(self, index: int) -> Question | None:
        bench = self._bench
        draft = Question(id="", source=bench.name, text="", origin="builtin", finding=self._keys[index])
        if (place := index - len(self._probes) - len(self._clozes)) >= 0:
            return self._errands[place].model_copy()
        if index >= len(self._probes):
            cloze = self._clozes[index - len(self._probes)]
            draft.reading, draft.witness = cloze.sentence, [[cloze.span]]
            draft.arguments = {
                name: getattr(cloze, name) for name in ("title", "document", "passage", "kind")
            }
            return draft
        tool = bench.tools.get(self._probes[index].id)
        assert tool is not None
        draft.tool, draft.query, draft.arguments = (
            tool.name,
            self._probes[index].query,
            tool.examples[0].arguments,
        )
        result = bench.runner.call(tool, draft.arguments)
        draft.reading, draft.witness = filled(tool.description, draft.arguments), result.rows
        query = Query.model_validate(draft.query) if draft.query else None
        worth = is_worth_asking(query, result.rows) if query else len(result.rows) <= MOST_ROWS
        return draft if result.found and worth else None

    @cached_property
    def _probes(self) -> list[ProbeRecord]:
        """Where prose is asked about, the tables of the logs beside it are not."""
        bench = self._bench
        probes = bench.store.each(ProbeRecord, bench.name)
        return [
            probe
            for probe in probes
            if probe.id in self._tools and not (bench.catalog.is_text and probe.query)
        ]

    @cached_property
    def _errands(self) -> list[Question]:
        return errands(self._bench)

    @cached_property
    def _tools(self) -> dict[str, Tool]:
        bench = self._bench
        return {tool.name: tool for tool in bench.tools.all(bench.name) if bench.catalog.is_usable(tool)}

    @cached_property
    def _clozes(self) -> list[Cloze]:
        return clozes(self._bench) if self._bench.catalog.is_text else []

    @cached_property
    def _keys(self) -> list[str]:
        keys = [key_of(self._bench.name, each) for each in (*(p.id for p in self._probes), *self._clozes)]
        return keys + [errand.finding for errand in self._errands]

    @cached_property
    def _vectors(self) -> Vectors:
        tools = [self._tools[probe.id] for probe in self._probes]
        texts = [*(cloze.sentence for cloze in self._clozes), *(errand.reading for errand in self._errands)]
        described = [self._bench.tools.description_vectors(tools)] if tools else []
        return np.concatenate(described + ([self._bench.catalog.embed(texts)] if texts else []))

    @cached_property
    def _weights(self) -> NDArray[np.float64]:
        others = [1.0] * len(self._clozes) + [_ERRAND_WORTH] * len(self._errands)
        weights = np.array([*map(_worth, self._probes), *others])
        if self._aims:
            weights *= np.exp(
                _GOAL_PULL * (self._vectors @ self._bench.catalog.embed(self._aims).T).max(axis=1)
            )
        return weights


def is_worth_asking(query: Query, rows: Rows) -> bool:
    """Not if the answer is too long to read, or a winner that many things tie for."""
    ranks = query.head in ("mode", "leader") or any(each.operator in RANKING for each in query.conditions)
    return len(rows) <= (_MOST_TIES if ranks else MOST_ROWS)


def _worth(probe: ProbeRecord) -> float:
    """Simple probes come first, but few people ask for a whole column."""
    listing = probe.query.get("head") in ("list", "show", "ascending", "descending")
    dumps = listing and not probe.query["conditions"]
    return math.exp(-_COST_PULL * (probe.cost + _DUMP_COST * dumps))
