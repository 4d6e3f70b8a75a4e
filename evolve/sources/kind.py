"""What differs between kinds of source when they are explored and their answers are judged."""

import inspect
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Literal, Protocol

from evolve.answers import RowEquality
from evolve.language.words import Lexicon
from evolve.models.protocol import Message
from evolve.prompts import Prompts
from evolve.sources.protocol import Cell, Document, Source, Table
from toolstore import Field, Parameter
from toolstore.embedding import Embedder

Guidance = Literal["query", "read", "call", "browse"]
"""The names of the solver's policies for a guided model."""


@dataclass
class ToolProbe:
    """A built-in probe that a kind writes as Python. It becomes a tool if it finds something."""

    name: str
    body: str
    phrasings: list[str]
    group: str
    parameters: list[Parameter] = field(default_factory=list)
    result: list[Field] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    operations: list[str] = field(default_factory=list)
    cost: float | None = None
    """How rarely people would ask it. None for a tool from which no question is made."""
    description: str = ""
    untried: bool = False
    """It is kept even though no call of it is known to find anything."""


class Excerpt(Protocol):
    """A part of a document that a question can be made from. No tool stands behind it."""

    document: str
    title: str
    is_request: bool
    """It is worded as something to do, and not as a question."""
    weight: float
    """How likely it is to be chosen, where the simplest probe has about 1."""

    @property
    def identity(self) -> object:
        """Tells it from the other excerpts of its source."""

    @property
    def statement(self) -> str: ...

    @property
    def witness(self) -> list[list[Cell]]: ...

    def prompt(self, prompts: Prompts, angle: str) -> tuple[Message, ...]:
        """Asks a model to word it."""

    def fault(self, wording: str, source: Source, prompts: Prompts, lexicon: Lexicon) -> str:
        """Why a wording does not lead back to it, or nothing if it does."""


class Kind:
    """A source of tables, such as a database or a workbook. Other kinds override what they do otherwise."""

    equality: RowEquality = RowEquality()
    longest_observation = 1_024
    """The characters of one result that a capable model is shown."""
    starter_modules: tuple[ModuleType, ...] = ()
    """Each public function in these becomes a tool before anything is explored."""

    def __init__(self, source: Source, prompts: Prompts, embedder: Embedder) -> None:
        self.source = source
        self.survey = source.survey()
        self.prompts = prompts

    @property
    def tables(self) -> list[Table]:
        """The tables that questions are about. Queries are probed and composed over them."""
        return self.survey.tables if self.survey.dialect else []

    @property
    def documents(self) -> list[Document]:
        """The documents that questions are about."""
        return []

    @property
    def has_side_effects(self) -> bool:
        """Whether the user has allowed a tool to change something."""
        return False

    @property
    def is_only_tables(self) -> bool:
        """Whether one query could answer any question about it."""
        return bool(self.tables) and not (self.documents or self.has_side_effects)

    @property
    def starter_jobs(self) -> list[str]:
        return [
            name
            for module in self.starter_modules
            for name, value in vars(module).items()
            if inspect.isfunction(value) and not name.startswith("_")
        ]

    def methods(self) -> list[str]:
        """Tells a model what `data` offers."""
        return [self.prompts["source.api.sql"]] if self.survey.dialect else []

    def prepare(self, code: str) -> None:
        """Build what this code will need of the source, before the sandbox's clock starts."""

    def reads_prose(self, method: str) -> bool:
        """Whether `data.METHOD` gives prose, in which the answer is a span of words."""
        return False

    def tool_probes(self) -> Iterable[ToolProbe]:
        """Built-in probes besides the grammar's queries."""
        return ()

    def excerpts(self) -> Iterable[Excerpt]:
        return ()

    def topics(self) -> list[str]:
        """What a model may be asked to explore. With none, it is sent to columns and joins."""
        return []

    def guidance(self, question: str) -> Guidance:
        return "query"

    def code_name_in(self, wording: str) -> str:
        """A name from the schema or a piece of code, which no person would say."""
        found = re.search(r"\w+_\w+|\b[A-Z]?[a-z]+[A-Z]\w*|[{}=*`]", wording)
        return found[0] if found else ""
