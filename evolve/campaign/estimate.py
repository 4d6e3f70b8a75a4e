"""Says what a campaign will cost before any call is sent, from the size of its own prompts."""

import math
from bisect import bisect_right
from dataclasses import dataclass

from evolve.environment import Environment
from evolve.explorer.assignments import PROBES_PER_CALL
from evolve.explorer.drills import DRILLS_PER_CALL, drills_due
from evolve.matching.matcher import Matcher
from evolve.models.protocol import Model
from evolve.solver.policies.choice import Policies, is_guided

_BYTES_PER_TOKEN = 4


@dataclass(frozen=True)
class Cost:
    """`shared` tokens are those that repeat the start of an earlier prompt, which a server may cache."""

    calls: float
    tokens: float
    shared: float

    def times(self, count: float) -> "Cost":
        return Cost(self.calls * count, self.tokens * count, self.shared * count)

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.calls + other.calls, self.tokens + other.tokens, self.shared + other.shared)


def estimate(env: Environment, models: list[Model], questions: float, tokens: float) -> tuple[int, Cost]:
    """The questions that fit in both limits, and their cost. The counts are those of measured campaigns."""
    policies = Policies(env, Matcher(env.catalog, env.tools))
    if is_guided(env, models[0]):
        # The embedded engine computes a shared start once, and no budget counts it again.
        overview = _tokens(policies.query.tables_and_rules(""))
        start, each, drill = Cost(10, 2 * overview + 1_000, 0), Cost(7, 700, 0), Cost(0, 0, 0)
    else:
        overview = _tokens(policies.free.tables_and_rules("", documents=True)) + 300
        start = _calls(5, overview, 2_000)
        writing = _calls(1.5, overview, 4_000).times(1 / PROBES_PER_CALL)
        each = writing + _calls(2.3, overview, 600).times(len(models))
        drill = _calls(2, overview, 2_300).times(1 / DRILLS_PER_CALL)

    def cost(count: int) -> Cost:
        return start + each.times(count) + drill.times(drills_due(env, count))

    counts = range(1, 1 + math.floor(min(questions, tokens / each.tokens)))
    count = bisect_right(counts, tokens, key=lambda count: cost(count).tokens)
    return count, cost(count)


def _calls(count: float, shared: float, own: float) -> Cost:
    return Cost(1, shared + own, shared).times(count)


def _tokens(text: str) -> float:
    return len(text.encode()) / _BYTES_PER_TOKEN
