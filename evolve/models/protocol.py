"""What every model offers."""

from collections.abc import Collection, Iterator, Sequence
from concurrent import futures
from dataclasses import dataclass
from typing import Literal, Protocol

from evolve.errors import EvolveError

LONGEST_WAIT_SECONDS = 0.5
"""Whoever waits for a reply looks at its deadline this often."""


class ModelError(EvolveError):
    """The engine or endpoint failed. Never recorded as a failure of the model's reasoning."""


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Sampling:
    temperature: float = 0.0
    top_p: float = 1.0
    max_tokens: int = 256


@dataclass(frozen=True)
class Request:
    messages: tuple[Message, ...]
    sampling: Sampling = Sampling()
    stop: tuple[str, ...] = ()
    seed: int = 0
    """Tells samples of one prompt apart, so that they differ and still replay."""
    prefill: str = ""
    """How the reply starts. Only a `steerable` model obeys it."""
    pattern: str = ""
    """A regular expression for the text after the prefill. Only a `steerable` model obeys it."""
    functions: str = ""
    """OpenAI function schemas as a JSON list. A native call comes back as `<tool_call>JSON</tool_call>`."""


@dataclass(frozen=True)
class Reply:
    text: str
    """The whole reply, with any prefill that was obeyed, up to the first stop text."""
    finish: Literal["stop", "length", "overflow", "refused"]
    """`length`: cut at the limit, so not an answer. `overflow`: the prompt does not fit the context.
    `refused`: the endpoint would not answer this prompt, and the text says why."""
    prompt_tokens: int
    cached_tokens: int
    output_tokens: int

    @property
    def computed_tokens(self) -> int:
        return self.prompt_tokens - self.cached_tokens + self.output_tokens


Pending = futures.Future[Reply]


class Model(Protocol):
    name: str
    steerable: bool
    """Whether it can be held to a request's prefill and pattern."""
    batch_size: int
    """How many requests keep it busy."""

    @property
    def needs_guidance(self) -> bool:
        """Whether it is too weak to write code unaided. Only a `steerable` model can be guided."""
        return self.steerable

    @property
    def identity(self) -> str:
        """Tells it from other models, for the cache of calls."""
        return self.name

    @property
    def weights_known(self) -> bool:
        """Whether its `identity` changes when its weights do. Only then is a reply of use to a later run."""
        return True

    def prepare(self) -> None:
        """Download, convert and load what it needs, so that no budget pays for that."""
        return

    def submit(self, requests: Sequence[Request]) -> list[Pending]:
        """Queue the requests behind those that were submitted before."""

    def most_tokens(self, requests: Sequence[Request]) -> list[int]:
        """For each request, the most tokens that it would cost if these were submitted now."""

    def close(self) -> None: ...

    def wait(self, pending: Collection[Pending]) -> None:
        """Return once one is done, or sooner. A model that has no thread of its own computes here."""
        futures.wait(pending, timeout=LONGEST_WAIT_SECONDS, return_when=futures.FIRST_COMPLETED)

    def cancel(self, pending: Sequence[Pending]) -> None:
        # Last first, or each cancelled request would hand its slot to a waiting one.
        for each in reversed(pending):
            each.cancel()

    def generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """Yield each reply with its request's position as soon as it is complete."""
        positions = {each: position for position, each in enumerate(self.submit(requests))}
        try:
            while positions:
                self.wait(positions)
                # Replies that have arrived are paid for, so they are handed over before a failure is.
                for each in sorted(filter(futures.Future.done, positions), key=has_failed):
                    yield positions.pop(each), each.result()
        finally:
            self.cancel(list(positions))


def has_failed(done: Pending) -> bool:
    return done.cancelled() or done.exception() is not None
