"""Decides on held-out questions whether something new replaces what is in use."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from evolve.answers import Rows
from evolve.environment import Environment
from evolve.matching.matcher import Matcher
from evolve.models.gateway import Gateway
from evolve.models.tasks import Task
from evolve.solver.dfsdt import Problem
from evolve.solver.solve import Solver
from evolve.solver.vote import tally
from evolve.store.records import Question, key_of
from evolve.tools.maker import ToolMaker
from evolve.training.trees import family_of, is_held_out, tool_of
from evolve.training.verdicts import Verdicts
from evolve.training.wordings import Wordings

HELD_OUT_SHARE = 0.1
# People also ask what no stored tool answers.
_WITHOUT_ITS_TOOL = 4
_DRAWS = 10_000


@dataclass(frozen=True)
class Comparison:
    wins: int
    losses: int
    difference: float
    interval: tuple[float, float]
    """Of the difference in accuracy: a 95% paired bootstrap."""

    @property
    def is_win(self) -> bool:
        return self.difference > 0 and self.interval[0] >= 0


def compare(new: Sequence[bool], old: Sequence[bool]) -> Comparison:
    differences = [int(a) - int(b) for a, b in zip(new, old, strict=True)]
    count, wins, losses = len(differences), differences.count(1), differences.count(-1)
    shares = np.array([wins, losses, count - wins - losses]) / count
    drawn = np.random.default_rng(0).multinomial(count, shares, _DRAWS)
    low, high = np.percentile((drawn[:, 0] - drawn[:, 1]) / count, [2.5, 97.5])
    return Comparison(wins, losses, (wins - losses) / count, (float(low), float(high)))


def answered_by_both(new: Sequence[bool | None], old: Sequence[bool | None]) -> tuple[list[bool], list[bool]]:
    """Leave out each question that an endpoint refused, as that says nothing of its model."""
    pairs = [(a, b) for a, b in zip(new, old, strict=True) if a is not None and b is not None]
    return [a for a, _ in pairs], [b for _, b in pairs]


def is_for_the_gate(env: Environment, question: Question) -> bool:
    return is_held_out(family_of(question, tool_of(env.tools, question)), HELD_OUT_SHARE)


def held_out(env: Environment) -> list[Question]:
    """Of tool families that are never trained on: what campaigns kept, and then the tools' own questions."""
    most, usable = (
        env.settings.training.held_out,
        filter(env.catalog.is_usable, env.tools.all(env.name)),
    )
    tools = {t.name: t for t in usable if is_held_out(key_of(env.name, t.name), HELD_OUT_SHARE)}
    found, verdicts = {}, Verdicts(env.store, env.tools, env.record)
    for question in env.store.each(Question, env.name):
        # Run anew, as rows change. A tool with side effects fails here, and so is never run by the gate.
        tool = tools.get(question.tool) if question.status == "kept" else None
        is_sound = tool and verdicts.standing(question).is_sound
        if tool and is_sound and (result := env.runner.call(tool, question.arguments)).found:
            found[question.text] = question.model_copy(update={"rows": result.rows})
    for each in islice(Wordings(env, Matcher(env.catalog, env.tools)).asked(list(tools.values()), 0), most):
        found.setdefault(each.question.text, each.question)
    return list(found.values())[:most]


def attempt(env: Environment, gateway: Gateway, questions: Sequence[Question]) -> list[bool | None]:
    """Whether the search alone, with no witness, answers each. None where an endpoint refused a prompt."""
    solver = Solver(env, gateway, Matcher(env.catalog, env.tools), ToolMaker(env.runner))

    def is_right(text: str, rows: Rows, without: str) -> Task[bool]:
        winners = tally(env.catalog, (yield from solver.search(Problem(text, without=without)))).winners
        return bool(winners) and env.catalog.agree(winners[0].rows, rows)

    hidden = [q.tool if place % _WITHOUT_ITS_TOOL == 0 else "" for place, q in enumerate(questions, 1)]
    tasks = (is_right(q.text, q.rows, h) for q, h in zip(questions, hidden, strict=True))
    return gateway.run_each(tasks)
