"""Describes one source to the code that links, composes and words questions about it."""

from functools import cached_property

from evolve.answers import Rows, same_rows, same_span
from evolve.linking.names import NameIndex
from evolve.linking.values import ValueIndex
from evolve.linking.words import Lexicon
from evolve.prompts import Language, Prompts
from evolve.sources.dialects import quote
from evolve.sources.protocol import Source
from evolve.sources.text.source import TextSource
from toolstore import Tool
from toolstore.embedding import Embedder


class Catalog:
    """What a source holds: its tables, columns, words and values. It runs no tool and reads no store."""

    def __init__(self, name: str, source: Source, language: Language, embedder: Embedder) -> None:
        self.name = name
        self.source = source
        self.survey = source.survey()
        self.prompts = Prompts(language)
        self.embed = embedder.embed
        regular = {document for pattern in self.survey.patterns for document in pattern.documents}
        self.is_text = any(document.name not in regular for document in self.survey.documents)
        """Answers are spans of prose. Logs alone are treated as the tables that they give."""
        self.speaks_sql = bool(self.survey.dialect) and not self.is_text
        self.can_act = bool(self.survey.forms) or any(function.acts for function in self.survey.functions)
        if isinstance(source, TextSource):
            source.embedder = embedder
        self.columns = {f"{t.name}.{c.name}": c for t in self.survey.tables for c in t.columns}
        self._present = {*self.columns, *(each.name for each in self.survey.tables)}
        self._present |= {function.name for function in self.survey.functions}

    @cached_property
    def lexicon(self) -> Lexicon:
        names = [
            name for table in self.survey.tables for name in (table.name, *(c.name for c in table.columns))
        ]
        return Lexicon(self.prompts, names)

    @cached_property
    def names(self) -> NameIndex:
        return NameIndex(self.survey, self.lexicon, self.prompts)

    @cached_property
    def values(self) -> ValueIndex:
        return ValueIndex(self.source, self.lexicon, self.prompts)

    def in_sql(self, name: str) -> str:
        """A key of `columns`, as a query must spell it. Models copy the spelling that they are shown."""
        column = self.columns[name].name
        return ".".join(quote(part, self.survey.dialect) for part in (name[: -len(column) - 1], column))

    def missing(self, tool: Tool) -> list[str]:
        """What the tool reads that the source no longer has."""
        return [name for name in tool.reads if name not in self._present]

    def agree(self, left: Rows, right: Rows) -> bool:
        return same_rows(left, right) or (self.is_text and same_span(left, right))

    def is_usable(self, tool: Tool) -> bool:
        return not (tool.retired or self.missing(tool))
