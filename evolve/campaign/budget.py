"""What a campaign may spend, how much of that is left, and how large a batch fits in it."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from evolve.models.dispatch import Budget
from evolve.sources.engines.deadline import TimeUpError, until
from evolve.sources.protocol import Survey
from evolve.store.records import CampaignRecord
from evolve.store.store import Store

USUAL_BATCH = 24
_SMALLEST_BATCH = 6
TIME_IS_SPENT = "the time is spent. A larger --minutes goes on"
_BARREN_BATCHES = 3
# A campaign of up to a few times this many questions is not split any finer for the sake of its rounds.
_MODEST_BATCH = 64
# The rest of the time is kept for the last commit and curation.
_BEFORE_CURATION = 0.95
GRACE_SECONDS = 2.0
"""How long work that is under way may go on once the time is spent."""
_MOST_WORTH = 200
"""Above this a source earns no more, so that a huge one does not starve the others."""


@dataclass(frozen=True)
class Allowance:
    """A campaign's limits, over all of its runs."""

    questions: float = math.inf
    tokens: float = math.inf
    seconds: float = math.inf
    rounds: int = 1

    def part(self, worths: Sequence[int], place: int, others: "Allowance") -> "Allowance":
        """One source's part. It never takes the whole past its limit, whatever the others have spent."""
        questions, tokens = (shares(total, worths)[place] for total in (self.questions, self.tokens))
        return Allowance(
            max(0, min(questions, self.questions - others.questions)),
            max(0, min(tokens, self.tokens - others.tokens)),
            self.seconds * worths[place] / sum(worths),
            self.rounds,
        )


@contextmanager
def at_most(seconds: float) -> Iterator[None]:
    """End the block at its first query, or in the middle of one, once so much time has passed."""
    with suppress(TimeUpError), until(time.monotonic() + seconds):
        yield


def spent(store: Store, campaigns: Iterable[str]) -> Allowance:
    """What these campaigns have spent together, over all of their runs."""
    keys = list(campaigns)
    records = [record for key in keys if (record := store.get(CampaignRecord, key))]
    tokens = sum(sum(store.tokens(key).values()) for key in keys)
    return Allowance(sum(each.worked_on for each in records), tokens, sum(each.seconds for each in records))


def share(total: float, place: int, among: int) -> float:
    """One of `among` whole numbers that add up to the total."""
    return total if total == math.inf else (total + among - 1 - place) // among


def shares(total: float, weights: Sequence[float]) -> list[float]:
    """Whole numbers in these proportions, which add up to the total. None shrinks as the total grows."""
    parts = []
    for place, weight in enumerate(weights):
        parts.append(total if total == math.inf else math.floor(total * weight / sum(weights[place:]) + 0.5))
        total -= 0 if total == math.inf else parts[-1]
    return parts


def worth(survey: Survey) -> int:
    """How much a source has to teach, counted in columns. A passage is worth half of one."""
    columns = sum(len(table.columns) for table in survey.tables if not table.lender)
    logs = {document for pattern in survey.patterns for document in pattern.documents}
    passages = sum(document.passages for document in survey.documents if document.name not in logs)
    return max(1, min(columns + passages // 2 + len(survey.functions) + len(survey.forms), _MOST_WORTH))


class Spending:
    """Follows a campaign's questions, tokens and time against its allowance."""

    def __init__(self, allowance: Allowance, record: CampaignRecord, tokens_spent: int) -> None:
        self._allowance, self._record = allowance, record
        self._began = time.monotonic() - record.seconds
        self.calls = Budget(
            allowance.tokens, self._began + _BEFORE_CURATION * allowance.seconds, spent=tokens_spent
        )
        """The gateway holds the models' calls to this."""

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began - self.calls.uncounted_seconds

    @property
    def questions_left(self) -> float:
        return self._allowance.questions - self._record.worked_on

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._allowance.seconds - self.seconds)

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            self.calls.extend(time.monotonic() - began)

    def done(self, uncommitted: int = 0) -> float:
        """The share that is spent of whichever limit is nearest."""
        allowed = self._allowance
        spent = (self._record.worked_on + uncommitted, self.calls.spent, self.seconds)
        limits = (allowed.questions, allowed.tokens, allowed.seconds)
        return min(
            1.0, max(used / limit if limit else 1.0 for used, limit in zip(spent, limits, strict=True))
        )

    @property
    def round(self) -> int:
        return min(self._allowance.rounds, 1 + int(self.done() * self._allowance.rounds))

    @property
    def why_stopped(self) -> str:
        """Empty while the campaign can go on. Earlier runs count too, so a run may do nothing."""
        if self.questions_left <= 0:
            return f"{self._record.worked_on:,} questions were worked on. A larger --questions goes on"
        if self.calls.late:
            return TIME_IS_SPENT
        if self.calls.refused:
            return "the next call might pass the budget of tokens. A larger --tokens goes on"
        if self._record.barren >= _BARREN_BATCHES:
            return (
                f"{_BARREN_BATCHES} batches in a row gave no new question. `evolve questions list` says why"
            )
        return ""

    def batch_size(self, full: int, cost: int, spare: float) -> int:
        """Batches shrink towards the end of the budget, so that little is worded and then left unsolved.

        A question is expected to `cost` so many tokens, and to take `spare` times as many probes.
        """
        record, allowed, done = self._record, self._allowance, self.done()
        if record.worked_on:
            whole = record.worked_on / done if done else math.inf
            # Each round must see a batch end, and a budget that runs out cuts only a small part short.
            fitting = min(whole - record.worked_on, max(whole / (allowed.rounds + 1), _MODEST_BATCH))
        else:
            # The first batch has no parents to evolve, so even a small budget should see a second.
            fitting = min(
                allowed.tokens / cost, allowed.seconds / 15, max(allowed.questions / 4, USUAL_BATCH)
            )
        wanted = max(spare * self.questions_left, _SMALLEST_BATCH if spare > 1 else 1)
        return int(min(full, max(fitting, _SMALLEST_BATCH), wanted))
