"""How the store runs tools. It never runs their code itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence

from toolstore.records import Arguments, Rows, Tool

Run = Callable[[Tool, Arguments], Rows]


class ToolError(Exception):
    """A call failed, and the fault is the tool's."""


class Harness(ABC):
    """Only `run` is required. Each other method lets curation see more."""

    @abstractmethod
    def run(self, tool: Tool, arguments: Arguments) -> Rows:
        """Raise `ToolError` if the tool fails. Any other error stops curation, and changes nothing."""

    def on_sample(self, tool: Tool) -> Run | None:
        """A cheaper way to try a tool that reads much data. The rows that it gives are no answer."""
        return None

    def trials(self, tool: Tool) -> Sequence[Arguments]:
        """Arguments to compare it on, besides those of its examples."""
        return []

    def missing(self, tool: Tool) -> Sequence[str]:
        """What it reads that is no longer there."""
        return []

    def cases(self, tool: Tool) -> Iterable[bool]:
        """For each question whose answer is known on today's data, whether the tool gives it."""
        return []

    def subsets(self) -> Sequence[Run]:
        """Ways to run a tool on a part of the data."""
        return []

    def echoed(self) -> Run | None:
        """A way to run a tool on the data with every row repeated, and the copies' quantities changed."""
        return None

    def with_nulls(self, tool: Tool, other: Tool) -> Sequence[tuple[Run, Run]]:
        """Pairs of ways to run two tools: on some data, and on the same with nulls in what they read."""
        return []

    def enrich(self, tool: Tool) -> None:  # noqa: B027 (optional)
        """Add to its record what trying it shows."""

    def kind(self, tool: Tool) -> str:
        """A name for the kind of thing that it does. A large group is split by these, or else clustered."""
        return ""

    def descriptions(self, tool: Tool) -> Iterable[str]:
        """Better descriptions, the best first."""
        return []
