"""Plans a batch: which findings to ask about, which questions to evolve, and where the model looks."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import Literal

from evolve.environment import Environment
from evolve.explorer.agent import Assignment, Evolving
from evolve.explorer.assignments import Assignments
from evolve.explorer.builtin import BuiltinProbes
from evolve.explorer.draft import Draft
from evolve.explorer.drills import Drilling, drillings
from evolve.explorer.evolve import OPERATIONS, evolve_by_grammar
from evolve.explorer.history import History, Summary
from evolve.explorer.seeds import Seeds
from evolve.explorer.topics import Topic, topics
from evolve.notebook import Notebook
from evolve.store.records import CampaignRecord, Operation, Question
from toolstore import Tool

_EVOLVED_SHARE = 0.4
_DEEPEST = 3
_GUIDED_SHARE = 0.8
"""A small model's share of the probes. The others are built-in ones, which it only words."""
_ENOUGH_KEPT = 0.6
"""A capable model that keeps this share of its questions gets the whole budget."""

Prober = Literal["capable", "guided", "none"]
"""How the model writes probes. With `none`, it only words and solves what built-in probes find."""


@dataclass(frozen=True)
class Unit:
    """Work that depends on no other of its batch, so any process can do it."""

    subject: Assignment | Drilling | Topic | Evolving | Draft | Question
    """An assignment or a drilling is for a capable model, and a topic or a parent for a small one.

    A draft is worded, and a question is ready for the solver.
    """
    number: int = 0
    """Picks the angle, the model and the sample."""


class Planner:
    """Chooses the units of each batch. Its choices depend only on the seed and on what is committed."""

    def __init__(
        self, env: Environment, probes: BuiltinProbes, campaign: CampaignRecord, history: History,
        tools: Mapping[str, Tool],
    ) -> None:  # fmt: skip
        """`tools` are those in use."""
        self._env = env
        self._probes = probes
        self._campaign = campaign
        self._history = history
        self._tools = tools
        procedures = [f"{note.title}. {note.text}" for note in Notebook(env.catalog, env.store).procedures()]
        self._seeds = Seeds(env, [campaign.goal] if campaign.goal else procedures)

    def plan(self, size: int, prober: Prober) -> Iterator[Unit]:
        """Each unit is made when it is asked for, so the models work meanwhile."""
        campaign = self._campaign
        chance = random.Random(f"{campaign.seed} {campaign.batches} {len(self._history.all())}")
        number = chance.randrange(1_000_000)
        subjects = self._led(size, chance) if prober == "capable" else self._mixed(size, prober, chance)
        for subject in subjects:
            yield Unit(subject, number)
            number += 1

    def _led(self, size: int, chance: random.Random) -> Iterator[Assignment | Drilling | Draft]:
        """A capable model plans, and then covers its plan. Built-in probes fill what it leaves."""
        env, campaign, history = self._env, self._campaign, self._history.all()
        assignments = Assignments(env, campaign, self._history, self._tools, chance)
        # If the endpoint refused to plan, it is asked again once a batch has borne questions.
        if not (campaign.plan or campaign.barren):
            yield assignments.planning()
            return
        fates = [each.status for each in history if each.origin == "model" and each.status != "wording"]
        rate = (fates.count("kept") + 1) / (len(fates) + 1)
        share = 0.0 if campaign.barren else min(1.0, rate / _ENOUGH_KEPT)
        # Only a built-in probe can make a request that changes something.
        share *= 0.5 if env.catalog.kind.has_side_effects else 1
        taken, seed = set(self._history.findings), chance.randrange(2**32)
        seeds = self._seeds.choose(history, taken, campaign.round > 1, seed)
        drafts = list(islice(seeds, round(size * (1 - share))))
        own = [each for each in self._history.having("kept") if each.origin != "builtin"]
        left = size - len(drafts)
        turns = self._turns(min(round(left * _EVOLVED_SHARE), len(own)), own, chance)
        pairs = {(operation, chosen[0].id): chosen[0] for operation, chosen in turns}
        parents = [Evolving(self._history.whole(each), operation) for (operation, _), each in pairs.items()]
        yield from assignments.evolving(parents)
        yield from assignments.covering(left - len(parents)) if campaign.plan else ()
        yield from drafts
        yield from drillings(env, campaign, campaign.worked_on + size) if campaign.plan else ()

    def _mixed(self, size: int, prober: Prober, chance: random.Random) -> Iterator[Draft | Topic | Evolving]:
        env, campaign, history = self._env, self._campaign, self._history.all()
        # Built-in probes fill the batch after one in which the model's own all failed.
        share = _GUIDED_SHARE if prober == "guided" and not campaign.barren else 0.0
        kept, taken, left = self._history.having("kept"), set(self._history.findings), size
        for subject in self._evolve(round(size * _EVOLVED_SHARE), kept, taken, share, chance):
            left -= 1
            yield subject
        seeds = self._seeds.choose(history, taken, campaign.round > 1, chance.randrange(2**32))
        looks, seeded = (
            topics(env.catalog, campaign.goal, kept, self._tools, chance),
            round(left * (1 - share)),
        )
        # The model's probes take the most calls, so they go first, and the batch ends on short work.
        yield from islice(looks, left - seeded)
        for draft in islice(seeds, seeded):
            seeded -= 1
            yield draft
        yield from islice(looks, seeded if share else 0)

    def _evolve(
        self, wanted: int, kept: Sequence[Summary], taken: set[str], share: float, chance: random.Random
    ) -> Iterator[Draft | Evolving]:
        """New findings join `taken`."""
        for operation, chosen in self._turns(wanted if share else 0, kept, chance):
            evolved = (
                evolve_by_grammar(self._env.catalog, self._probes, parent, operation, taken, chance)
                for parent in map(self._history.whole, chosen)
            )
            if chance.random() >= share and (draft := next(filter(None, evolved), None)):
                taken.add(draft.finding.key)
                yield draft
            else:
                yield Evolving(self._history.whole(chosen[0]), operation)

    def _turns(
        self, wanted: int, kept: Sequence[Summary], chance: random.Random
    ) -> Iterator[tuple[Operation, list[Summary]]]:
        """Operations take turns, the one with the fewest kept questions first. Each gets a few parents."""
        parents = [each for each in kept if each.tool in self._tools and each.depth < _DEEPEST]
        # What the solver found easy, and what is already deep, is evolved first.
        weights = list(accumulate((1 + 2 * parent.first_try) * (1 + parent.depth) for parent in parents))
        done = Counter(each.operation for each in kept)
        for _ in range(wanted if parents else 0):
            operation = min(OPERATIONS, key=lambda each: done[each] + chance.random())
            done[operation] += 1
            yield operation, chance.choices(parents, cum_weights=weights, k=8)
