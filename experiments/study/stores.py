"""The stores that arms answer from. Their campaigns see the sources, and never a question."""

import shutil
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path
from typing import Any, Self

import evolve
from evolve.store.records import Note
from evolve.workspace.resources import Resources
from evolve.workspace.workspace import Workspace
from experiments.study.design import Explorer, Study

_NO_PROBES = {"explorer": {"probes": 0}}


class Stores(ExitStack):
    """Makes each store once, and keeps it open. A store keeps the embedded model's replies."""

    def __init__(
        self, study: Study, folder: Path, embedded: str, config: dict[str, Any], given: Path | None
    ) -> None:
        """`given` holds the stores that a strong model has explored, each named after its source."""
        super().__init__()
        self._study, self._folder, self._embedded = study, folder, embedded
        self._config, self._given = config, given
        self.of = cache(self._open)

    def __enter__(self) -> Self:
        # A second copy of the embedded model would cost its memory, and lose its cache of prefixes.
        self._models = self.enter_context(closing(Resources(self._folder / "unused.db")))._model
        return self

    def _open(self, explorer: Explorer, source: Path) -> Workspace:
        return self.enter_context(self._workspace(self._made(explorer, source)))

    def _workspace(self, store: Path) -> Workspace:
        workspace = evolve.open(store)
        workspace.resources._model = self._models
        return workspace

    def _made(self, explorer: Explorer, source: Path) -> Path:
        """Work that was cut off goes on where it stopped."""
        store = self._folder / explorer / f"{source.stem}.db"
        if store.exists():
            return store
        store.parent.mkdir(parents=True, exist_ok=True)
        partial = store.with_suffix(".partial")
        if explorer == "strong":
            if not (self._given and (self._given / store.name).exists()):
                raise FileNotFoundError(f"--given must name a folder that holds {store.name}")
            return Path(shutil.copy(self._given / store.name, partial)).rename(store)
        if explorer == "embedded" and not partial.exists():
            Path(shutil.copy(self._made("probes", source), store.with_suffix(".copy"))).rename(partial)
        with self._workspace(partial) as workspace:
            self._explore(workspace, explorer, source)
        return partial.rename(store)

    def _explore(self, workspace: Workspace, explorer: Explorer, source: Path) -> None:
        study, config = self._study, self._config
        if explorer == "embedded":
            workspace.explore(
                source, model=self._embedded, tokens=study.tokens, seed=study.seed, config=config
            )
            return
        workspace.explore(
            source, model="none", config=config if explorer == "probes" else config | _NO_PROBES
        )
        if explorer == "raw":
            store = workspace.resources.store
            store.save(
                *(note.model_copy(update={"status": "refused"}) for note in store.all(Note) if note.form)
            )
