"""Describes one source to the code that links, composes and words questions about it."""

from functools import cached_property

from evolve.language.words import Lexicon
from evolve.linking.names import NameIndex, all_names
from evolve.linking.roles import Roles
from evolve.linking.values import ValueIndex
from evolve.prompts import Language, Prompts
from evolve.sources.dialects import quote
from evolve.sources.kinds import KINDS
from evolve.sources.protocol import Source
from evolve.sources.text.beside import DocumentsBeside
from toolstore import Tool
from toolstore.embedding import Embedder


class Catalog:
    """What a source holds: its tables, columns, words and values. It runs no tool and reads no store."""

    def __init__(
        self, name: str, source: Source, language: Language, embedder: Embedder,
        beside: DocumentsBeside | None = None,
    ) -> None:  # fmt: skip
        self.name = name
        self.beside = DocumentsBeside() if beside is None else beside
        self.source = source
        self.survey = source.survey()
        self.prompts = Prompts(language)
        self.embed = embedder.embed
        self.kind = KINDS[self.survey.kind].kind(source, self.prompts, embedder)
        self.agree = self.kind.equality.agree
        self.columns = {f"{t.name}.{c.name}": c for t in self.survey.tables for c in t.columns}
        self._present = {*self.columns, *(each.name for each in self.survey.tables)}
        self._present |= {function.name for function in self.survey.functions}

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.prompts, all_names(self.survey))

    @cached_property
    def names(self) -> NameIndex:
        return NameIndex(self.survey, self.lexicon, self.prompts)

    @cached_property
    def values(self) -> ValueIndex:
        return ValueIndex(self.source, self.lexicon, self.prompts)

    @cached_property
    def roles(self) -> Roles:
        return Roles(self.survey, self.lexicon, self.prompts)

    def in_sql(self, name: str) -> str:
        """A key of `columns`, as a query must spell it. Models copy the spelling that they are shown."""
        column = self.columns[name].name
        return ".".join(quote(part, self.survey.dialect) for part in (name[: -len(column) - 1], column))

    def missing(self, tool: Tool) -> list[str]:
        """What the tool reads that the source no longer has."""
        return [name for name in tool.reads if name not in self._present]

    def is_usable(self, tool: Tool) -> bool:
        return not (tool.retired or self.missing(tool))
