"""The store that an arm answers from. Its campaigns see the sources, and never a question."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import evolve
from evolve.campaign import loop
from evolve.campaign.batch import Batch
from evolve.curation.curator import Curator
from evolve.explorer import plan
from evolve.models.tasks import Task
from evolve.store.records import Finding, Question, key_of
from experiments.study.design import Arm, Removable, Study

_SOLVE = loop._solve


def _unwitnessed(batch: Batch, question: Question, wordings: list[str]) -> Task[None]:
    """Votes alone decide, and the tool is what the solver wrote."""
    question.witness, question.finding, question.tool = None, Finding(key=question.finding.key), ""
    return _SOLVE(batch, question, [])


# These are no settings of the product, as a setting must last.
_REMOVALS: dict[Removable, tuple[object, str, object]] = {
    "evolution": (plan, "_EVOLVED_SHARE", 0),
    "witness": (loop, "_solve", _unwitnessed),
    "curation": (Curator, "between_rounds", lambda _: []),
}


class Stores:
    def __init__(
        self, study: Study, sources: list[Path], runs: Path, model: str, config: dict[str, Any]
    ) -> None:
        self._study, self._sources, self._model, self._config = study, sources, model, config
        self._folder = runs / "studies" / study.data_set
        self._folder.mkdir(parents=True, exist_ok=True)

    def of(self, arm: Arm) -> Path:
        """A baseline gets only the built-in probes, as its synthetic examples."""
        explored = self._explored(0 if arm.baseline else arm.budget, sorted(arm.without))
        if not arm.retriever:
            return explored
        with self._making(explored.with_suffix(".retriever.db"), explored) as (store, partial):
            if partial:
                with evolve.open(partial) as workspace:
                    for source in workspace.status()["sources"]:
                        workspace.train_retriever(source=source, seed=self._study.seed)
        return store

    @contextmanager
    def sharing_answers(self, store: Path) -> Iterator[None]:
        """Arms often make the same call. It is computed once, and counted for each."""
        shared = self._explored(0, [])
        _copy_answering_calls(shared, store)
        yield
        _copy_answering_calls(store, shared)

    def _explored(self, budget: float, without: list[Removable]) -> Path:
        """A campaign goes on from the study's next smaller one, as when a user raises the budget."""
        study, tokens = self._study, round(budget * self._study.tokens)
        alike = [arm.budget for arm in study.arms if sorted(arm.without) == without and not arm.baseline]
        start = None
        if tokens:
            start = self._explored(max(each for each in (0, *alike) if each < budget), without)
        else:
            without = [part for part in without if part == "probes"]
        made_by = key_of(self._model, study.seed, self._config) if tokens else "builtin"
        name = "-".join([made_by, str(tokens), *without, key_of([each.name for each in self._sources])[:6]])
        explorer_settings = self._config.get("explorer", {}) | ({"probes": 0} if "probes" in without else {})
        config = {**self._config, "explorer": explorer_settings}
        with self._making(self._folder / f"{name}.db", start) as (store, partial), ExitStack() as stack:
            for part in without:
                if part in _REMOVALS:
                    stack.enter_context(patch.object(*_REMOVALS[part]))
            if partial:
                workspace = stack.enter_context(evolve.open(partial))
                for source in self._sources:
                    model = self._model if tokens else "none"
                    workspace.explore(source, model=model, tokens=tokens, seed=study.seed, config=config)
        return store

    @contextmanager
    def _making(self, store: Path, start: Path | None) -> Iterator[tuple[Path, Path | None]]:
        """Gives the place to work in, unless the store is finished. Work that was cut off goes on there."""
        partial = None if store.exists() else store.with_suffix(".partial")
        if partial and start and not partial.exists():
            Path(shutil.copy(start, store.with_suffix(".copy"))).rename(partial)
        yield store, partial
        if partial:
            partial.rename(store)


def _copy_answering_calls(source: Path, target: Path) -> None:
    if source != target:
        with closing(sqlite3.connect(target)) as database, database:
            database.execute("ATTACH ? AS other", [str(source)])
            database.execute("INSERT OR IGNORE INTO calls SELECT * FROM other.calls WHERE payer = 'ask'")
