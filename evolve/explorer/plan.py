"""Plans a batch: which findings to ask about, which questions to evolve, and where the model looks."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice

from evolve.environment import Environment
from evolve.explorer.builtin import BuiltinProbes
from evolve.explorer.draft import Draft
from evolve.explorer.evolve import OPERATIONS, evolve_by_grammar
from evolve.explorer.explore import PROBES_PER_TOPIC
from evolve.explorer.history import History, Summary
from evolve.explorer.seeds import Seeds
from evolve.explorer.topics import Topic, topics
from evolve.notebook import Notebook
from evolve.store.records import CampaignRecord, Operation, Question
from toolstore import Tool

_EVOLVED_SHARE = 0.4
_DEEPEST = 3
# The model's share of the probes follows how many of them are kept, within these bounds.
_MODEL_SHARE = (0.25, 0.8)


@dataclass(frozen=True)
class Evolving:
    """A kept question that the model is to evolve."""

    parent: Question
    operation: Operation


@dataclass(frozen=True)
class Unit:
    """Work that depends on no other of its batch, so any process can do it."""

    subject: Topic | Evolving | Draft | Question
    """A topic is explored, a draft is worded, and a question is ready for the solver."""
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

    def plan(self, size: int, model_probes: bool) -> Iterator[Unit]:
        """Each unit is made when it is asked for, so the models work meanwhile.

        Without `model_probes`, the model only words and solves what built-in probes find.
        """
        campaign = self._campaign
        chance = random.Random(f"{campaign.seed} {campaign.batches} {len(self._history.all())}")
        number = chance.randrange(1_000_000)
        for subject in self._subjects(size, model_probes, chance):
            yield Unit(subject, number)
            number += PROBES_PER_TOPIC if isinstance(subject, Topic) else 1

    def _subjects(
        self, size: int, model_probes: bool, chance: random.Random
    ) -> Iterator[Draft | Topic | Evolving]:
        env, campaign, history = self._env, self._campaign, self._history.all()
        share = _model_share(history) if model_probes else 0.0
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
        yield from islice(looks, _topics_for(left - seeded))
        for draft in islice(seeds, seeded):
            seeded -= 1
            yield draft
        yield from islice(looks, _topics_for(seeded) if share else 0)

    def _evolve(
        self, wanted: int, kept: Sequence[Summary], taken: set[str], share: float, chance: random.Random
    ) -> Iterator[Draft | Evolving]:
        """Operations take turns, the one with the fewest kept questions first. New findings join `taken`."""
        parents = [each for each in kept if each.tool in self._tools and each.depth < _DEEPEST]
        # What the solver found easy, and what is already deep, is evolved first.
        weights = list(accumulate((1 + 2 * parent.first_try) * (1 + parent.depth) for parent in parents))
        done = Counter(each.operation for each in kept)
        for _ in range(wanted if parents and share else 0):
            operation = min(OPERATIONS, key=lambda each: done[each] + chance.random())
            done[operation] += 1
            chosen = chance.choices(parents, cum_weights=weights, k=8)
            evolved = (
                evolve_by_grammar(self._env.catalog, self._probes, parent, operation, taken, chance)
                for parent in map(self._history.whole, chosen)
            )
            if chance.random() >= share and (draft := next(filter(None, evolved), None)):
                taken.add(draft.finding.key)
                yield draft
            else:
                yield Evolving(self._history.whole(chosen[0]), operation)


def _topics_for(probes: int) -> int:
    return max(0, -(-probes // PROBES_PER_TOPIC))


def _model_share(history: Sequence[Summary]) -> float:
    made = {question.finding for question in history if question.origin == "model"}
    kept = sum(question.origin == "model" and question.status == "kept" for question in history)
    return min(max((kept + 1) / (len(made) + 3), _MODEL_SHARE[0]), _MODEL_SHARE[1])
