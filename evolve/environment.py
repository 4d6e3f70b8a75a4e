"""Holds the parts that a campaign or an answer needs of one source."""

from dataclasses import dataclass

from evolve.catalog import Catalog
from evolve.errors import InputError
from evolve.prompts.templates import SOLVER, STUDENT, Template, built_in
from evolve.settings import Settings
from evolve.store.records import SourceRecord
from evolve.store.store import Store
from evolve.tools.runner import Runner
from toolstore import ToolStore


@dataclass(eq=False)
class Environment:
    """One source's parts, for the code that leads a job. It hands each step only the parts that it uses."""

    record: SourceRecord
    settings: Settings
    store: Store
    catalog: Catalog
    runner: Runner
    retriever: ToolStore
    """The tool store that serves searches. It has the trained embedder, if there is one."""

    @property
    def name(self) -> str:
        return self.record.id

    @property
    def tools(self) -> ToolStore:
        return self.runner.tools

    @property
    def templates(self) -> dict[str, Template]:
        return built_in(self.record.language) | {each.name: each for each in self.record.templates}

    def template(self, name: str) -> Template | None:
        """None stands for the solver's own prompt."""
        if name != SOLVER and name not in self.templates:
            names = ", ".join([SOLVER, STUDENT, *self.templates])
            raise InputError(f"{self.name} has no template called {name}. It has {names}.")
        return self.templates.get(name)
