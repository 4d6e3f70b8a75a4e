"""What every model offers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from evolve.errors import EvolveError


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
    finish: Literal["stop", "length", "overflow"]
    """`length`: cut at the limit, so not an answer. `overflow`: the prompt does not fit the context."""
    prompt_tokens: int
    cached_tokens: int
    output_tokens: int

    @property
    def computed_tokens(self) -> int:
        return self.prompt_tokens - self.cached_tokens + self.output_tokens


class Model(Protocol):
    name: str
    steerable: bool
    batch_size: int
    """How many requests keep it busy."""

    def generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """Yield each reply with its request's position as soon as it is complete."""

    def most_tokens(self, requests: Sequence[Request]) -> list[int]:
        """For each request of this batch, the most tokens that `generate` would compute for it."""

    def close(self) -> None: ...
