"""The documents that were explored together with a source of tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from evolve.sources.protocol import Answer
from evolve.sources.text.documents import Text
from evolve.sources.text.source import TextSource

METHODS = ("search", "read", "documents")
_SHORT = 8_000
"""Documents of this many characters in all are shown whole."""


@dataclass(frozen=True)
class Section:
    """One passage of a document, with where it stands."""

    source: str
    document: str
    heading: str
    text: str


class DocumentsBeside:
    """Serves `data.search` and `data.read` beside `data.sql`, and picks the passages for a prompt."""

    def __init__(self, sources: dict[str, dict[str, Text]] | None = None) -> None:
        """Each source's documents, by its name in the store and then by their own."""
        self.sources = sources or {}

    def __bool__(self) -> bool:
        return bool(self._texts)

    def answer(self, method: str, args: list[Any], kwargs: dict[str, Any]) -> Answer:
        return self._together.answer(method, args, kwargs)

    @cached_property
    def sections(self) -> dict[tuple[str, int], Section]:
        """By document and number."""
        return {
            (name, number): Section(source, name, "".join(passage.headings[-1:]), passage.text)
            for name, (source, text) in self._texts.items()
            for number, passage in enumerate(text.passages, 1)
        }

    @cached_property
    def are_short(self) -> bool:
        return sum(len(text.body) for _, text in self._texts.values()) <= _SHORT

    def bearing_on(self, question: str, limit: int) -> Sequence[Section]:
        found = self.answer("search", [question, limit], {}).passages
        return [self.sections[name, number] for name, number, _ in found]

    @cached_property
    def _texts(self) -> dict[str, tuple[str, Text]]:
        texts: dict[str, tuple[str, Text]] = {}
        for key, documents in self.sources.items():
            for name, text in documents.items():
                texts[f"{key}/{name}" if name in texts else name] = (key, text)
        return texts

    @cached_property
    def _together(self) -> TextSource:
        return TextSource("documents", "", {name: text for name, (_, text) in self._texts.items()}, [])
