"""Plans a wave: which findings to ask about, which questions to evolve, and where the model looks."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice

from evolve.explorer import evolution
from evolve.explorer.builtin import BuiltinProbes
from evolve.explorer.foci import Focus, foci
from evolve.explorer.history import History, Past
from evolve.explorer.probing import PROBES_PER_FOCUS
from evolve.explorer.seeds import Seeds
from evolve.notebook import Notebook
from evolve.store.records import CampaignRecord, Operation, Question
from evolve.workbench import Workbench
from toolstore import Tool

_EVOLVED_SHARE = 0.4
_DEEPEST = 3
# The model's share of the probes follows how many of them are kept, within these bounds.
_MODEL_SHARE = (0.25, 0.8)


@dataclass(frozen=True)
class Evolving:
    parent: Question
    operation: Operation


@dataclass(frozen=True)
class Unit:
    """Work that depends on no other of its wave, so any process can do it."""

    subject: Question | Focus | Evolving
    """A question that has an id is ready for the solver. One without is a draft."""
    number: int = 0
    """Picks the angle, the model and the sample."""


class Explorer:
    def __init__(
        self, bench: Workbench, probes: BuiltinProbes, campaign: CampaignRecord, history: History,
        tools: Mapping[str, Tool],
    ) -> None:  # fmt: skip
        """`tools` are those in use."""
        self._bench = bench
        self._probes = probes
        self._campaign = campaign
        self._history = history
        self._tools = tools
        procedures = [f"{note.title}. {note.text}" for note in Notebook(bench).procedures()]
        self._seeds = Seeds(bench, [campaign.goal] if campaign.goal else procedures)

    def plan(self, size: int, guided: bool) -> Iterator[Unit]:
        """Each unit is made when it is asked for, so the models work meanwhile."""
        campaign = self._campaign
        chance = random.Random(f"{campaign.seed} {campaign.waves} {len(self._history.all())}")
        number = chance.randrange(1_000_000)
        for subject in self._subjects(size, guided, chance):
            yield Unit(subject, number)
            number += PROBES_PER_FOCUS if isinstance(subject, Focus) else 1

    def _subjects(
        self, size: int, guided: bool, chance: random.Random
    ) -> Iterator[Question | Focus | Evolving]:
        bench, campaign, history = self._bench, self._campaign, self._history.all()
        # A weak model cannot write a probe unaided, and only SQL can be guided.
        share = 0.0 if guided and not bench.catalog.speaks_sql else _model_share(history)
        kept, left = self._history.having("kept"), size
        for subject in self._evolve(round(size * _EVOLVED_SHARE), kept, share, chance):
            history += [Past.of(subject)] if isinstance(subject, Question) else []
            left -= 1
            yield subject
        seeds = self._seeds.choose(history, campaign.round > 1, chance.randrange(2**32))
        looks, seeded = foci(bench, campaign.goal, kept, self._tools, chance), round(left * (1 - share))
        # The model's probes take the most calls, so they go first, and the wave ends on short work.
        yield from islice(looks, _foci_for(left - seeded))
        for draft in islice(seeds, seeded):
            seeded -= 1
            yield draft
        yield from islice(looks, _foci_for(seeded) if share else 0)

    def _evolve(
        self, wanted: int, kept: Sequence[Past], share: float, chance: random.Random
    ) -> Iterator[Question | Evolving]:
        """Operations take turns, the one with the fewest kept questions first."""
        parents = [past for past in kept if past.tool in self._tools and past.depth < _DEEPEST]
        # What the solver found easy, and what is already deep, is evolved first.
        weights = list(accumulate((1 + 2 * parent.first_try) * (1 + parent.depth) for parent in parents))
        done, taken = Counter(past.operation for past in kept), set(self._history.findings)
        for _ in range(wanted if parents and share else 0):
            operation = min(evolution.OPERATIONS, key=lambda each: done[each] + chance.random())
            done[operation] += 1
            chosen = chance.choices(parents, cum_weights=weights, k=8)
            evolved = (
                evolution.by_grammar(self._bench, self._probes, parent, operation, taken, chance)
                for parent in map(self._history.whole, chosen)
                if parent.query
            )
            if chance.random() >= share and (draft := next(filter(None, evolved), None)):
                taken.add(draft.finding)
                yield draft
            else:
                yield Evolving(self._history.whole(chosen[0]), operation)


def _foci_for(probes: int) -> int:
    return max(0, -(-probes // PROBES_PER_FOCUS))


def _model_share(history: Sequence[Past]) -> float:
    made = {question.finding for question in history if question.origin == "model"}
    kept = sum(question.origin == "model" and question.status == "kept" for question in history)
    return min(max((kept + 1) / (len(made) + 3), _MODEL_SHARE[0]), _MODEL_SHARE[1])
