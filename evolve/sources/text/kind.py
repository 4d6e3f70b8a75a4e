"""How documents and logs are explored."""

from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from types import ModuleType

from evolve.answers import SpanEquality
from evolve.language.words import Lexicon
from evolve.prompts import Prompts
from evolve.sources.address import Address
from evolve.sources.kind import Excerpt, Guidance, Kind, ToolProbe
from evolve.sources.protocol import Document, Source, Table
from evolve.sources.text import starter_tools
from evolve.sources.text.cloze import clozes
from evolve.sources.text.files import RICH_SUFFIXES, TEXT_SUFFIXES
from evolve.sources.text.probes import list_probes, parsing_probes
from evolve.sources.text.prose import sentences
from evolve.sources.text.source import TextSource
from toolstore.embedding import Embedder

_MOST_VALUES = 2_000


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
    """Documents, whose answers are spans of their words or come from their tables.

    Logs among them are parsed, but not asked about.
    """

    equality = SpanEquality()

    @property
    def tables(self) -> list[Table]:
        logs = {pattern.name for pattern in self.survey.patterns}
        return [table for table in self.survey.tables if table.name not in logs]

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
        """A question is for the tables if one has more of its words than any sentence of the prose."""
        if not self.tables:
            return "read"
        stems = self._lexicon.stems
        asked = set(stems(question))
        in_table = max(
            (len(asked & words) for names, words in self._words_of_tables if asked & names), default=0
        )
        if not in_table:
            return "read"
        passages = self.source.answer("search", [question, 3], {}).value
        prose = (each for text, *_ in passages for each in sentences(text) if each.count("|") < 2)
        in_prose = max((len(asked.intersection(stems(each))) for each in prose), default=0)
        # The sentence that introduces a table has its words, but not its totals and extremes.
        computes = in_table == len(asked) and bool(self._lexicon.cues(question))
        return "query" if (in_table > in_prose and 2 * in_table >= len(asked)) or computes else "read"

    @cached_property
    def _lexicon(self) -> Lexicon:
        return Lexicon(self.prompts, [column.name for table in self.tables for column in table.columns])

    @cached_property
    def _words_of_tables(self) -> list[tuple[set[str], set[str]]]:
        """For each table, the stems of its names, and those together with the stems of its short values."""
        found = []
        for table in self.tables:
            names = " ".join([table.name.replace("_", " "), *(column.name for column in table.columns)])
            values = [
                str(value)
                for column in table.columns
                if column.role not in ("measure", "text")
                for value in self.source.values(table.name, column.name, _MOST_VALUES)
            ]
            named = set(self._lexicon.stems(names))
            found.append((named, named.union(*map(self._lexicon.stems, values))))
        return found

    def code_name_in(self, wording: str) -> str:
        return ""


def open_text(address: Address) -> Source | None:
    readable = TEXT_SUFFIXES | RICH_SUFFIXES
    if address.path is None or not (address.suffix in {"", *readable} or address.count(readable)):
        return None
    from evolve.sources.text.documents import read_documents

    return TextSource(address.name, str(address.path), *read_documents(address.path, address.masker))
