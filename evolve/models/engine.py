"""What the embedded model asks of an engine: continuous batching over a prefix cache."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Set
from dataclasses import dataclass, field

from evolve.models.prefixes import PrefixLedger, Tokens, blocks_needed


@dataclass(eq=False)
class Job:
    prompt: Tokens
    max_tokens: int
    end_tokens: Set[int] = frozenset()
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int = 0
    pattern: str = ""
    is_complete: Callable[[list[int]], bool] = lambda output: False
    output: list[int] = field(default_factory=list)
    cached_tokens: int = 0
    done: bool = False
    refusal: str = ""
    """Why the engine gave this job up, while it goes on with the others."""
    blocks: list[Hashable] = field(init=False)

    def __post_init__(self) -> None:
        self.blocks = blocks_needed(self.prompt, self.max_tokens)

    @property
    def computed(self) -> Tokens:
        """The tokens in the cache. The newest output has not been through the model yet."""
        return (*self.prompt, *self.output[:-1])


class Engine(ABC):
    """Jobs start strictly in order, so what each one costs depends only on those before it.

    A step joins the new tokens of all running jobs end to end. Nothing is padded, whatever their lengths.
    """

    ledger: PrefixLedger

    def __init__(self, batch_size: int) -> None:
        self._batch_size = batch_size
        self._waiting: deque[Job] = deque()

    def submit(self, jobs: Iterable[Job]) -> None:
        self._waiting.extend(jobs)

    def planned(self) -> PrefixLedger:
        """A ledger of the cache as it will be once the waiting jobs have started."""
        ledger = self.ledger.copy()
        for job in self._waiting:
            ledger.admit(job.prompt, job.blocks)
        return ledger

    def cancel(self, jobs: Iterable[Job]) -> None:
        dropped = set(jobs)
        self._waiting = deque(job for job in self._waiting if job not in dropped)
        self._stop(dropped)

    @abstractmethod
    def step(self) -> None:
        """Start what can start, and run the model once. After an exception, the engine can only be closed."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _stop(self, jobs: set[Job]) -> None:
        """End those of the jobs that are running."""
