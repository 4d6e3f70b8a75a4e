"""How documents and logs are explored."""

from collections.abc import Iterable
from itertools import chain
from types import ModuleType

from evolve.answers import SpanEquality
from evolve.prompts import Prompts
from evolve.sources.address import Address
from evolve.sources.kind import Excerpt, Guidance, Kind, ToolProbe
from evolve.sources.protocol import Document, Source, Table
from evolve.sources.text import starter_tools
from evolve.sources.text.cloze import clozes
from evolve.sources.text.files import RICH_SUFFIXES, TEXT_SUFFIXES
from evolve.sources.text.probes import list_probes, parsing_probes
from evolve.sources.text.source import TextSource
from toolstore.embedding import Embedder


def text_kind(source: Source, prompts: Prompts, embedder: Embedder) -> Kind:
    survey = source.survey()
    logs = {document for pattern in survey.patterns for document in pattern.documents}
    kind = Logs if all(document.name in logs for document in survey.documents) else Prose
    return kind(source, prompts, embedder)


class Logs(Kind):
    """Text whose lines all follow patterns. It can be searched, and is asked about as the tables it gives."""

    starter_modules: tuple[ModuleType, ...] = (starter_tools,)

    def __init__(self, source: Source, prompts: Prompts, embedder: Embedder) -> None:
        super().__init__(source, prompts, embedder)
        assert isinstance(source, TextSource)
        source.embedder, self._indexed = embedder, False

    def methods(self) -> list[str]:
        return [*super().methods(), self.prompts["source.api.text"]]

    def prepare(self, code: str) -> None:
        """The first search loads the embedder and indexes every passage."""
        if not self._indexed and "search" in code:
            self.source.answer("search", ["index"], {})
            self._indexed = True

    def tool_probes(self) -> Iterable[ToolProbe]:
        return parsing_probes(self.survey, self.prompts)


class Prose(Logs):
    """Documents, whose answers are spans of their words. Logs among them are parsed, but not asked about."""

    equality = SpanEquality()

    @property
    def tables(self) -> list[Table]:
        return []

    @property
    def documents(self) -> list[Document]:
        return self.survey.documents

    def reads_prose(self, method: str) -> bool:
        return method != "sql"

    def tool_probes(self) -> Iterable[ToolProbe]:
        return chain(super().tool_probes(), list_probes(self.source, self.prompts))

    def excerpts(self) -> Iterable[Excerpt]:
        return clozes(self.source, self.prompts)

    def topics(self) -> list[str]:
        return [self.prompts.text("explorer.topic.document", title=each.title) for each in self.documents]

    def guidance(self, question: str) -> Guidance:
        return "read"

    def code_name_in(self, wording: str) -> str:
        return ""


def open_text(address: Address) -> Source | None:
    readable = TEXT_SUFFIXES | RICH_SUFFIXES
    if address.path is None or not (address.suffix in {"", *readable} or address.count(readable)):
        return None
    from evolve.sources.text.documents import read_documents

    return TextSource(address.name, str(address.path), *read_documents(address.path, address.masker))
