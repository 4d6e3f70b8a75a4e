"""Finds the files that were moved or copied together with a store."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from evolve.store.records import SourceRecord


def followed(records: Sequence[SourceRecord], store: Path) -> list[SourceRecord]:
    """The records as seen from where the store is now.

    A path is read relative to the store if a file is there, and is otherwise left as it is. So a store that
    was moved alone goes on reading its files where they are.
    """
    taken = {record.location for record in records}

    def follow(record: SourceRecord) -> SourceRecord:
        def place(path: str) -> str:
            if not path.startswith("/"):
                return path
            old = Path(path)
            places = _relative(old, Path(record.store), store) if record.store else _guessed(old, store)
            found = (str(new.resolve()) for new in places if _exists(new) and new != store)
            return next((new for new in found if new == path or new not in taken), path)

        return record if record.store == str(store) else _with_paths(record, place)

    return [follow(record) for record in records]


def _relative(path: Path, old_store: Path, store: Path) -> Iterator[Path]:
    # Models, retrievers and uploads are in folders named after the store, and may be renamed with it.
    if str(path).startswith(f"{old_store}."):
        yield Path(str(store) + str(path).removeprefix(str(old_store)))
    yield Path(os.path.normpath(store.parent / os.path.relpath(path, old_store.parent)))


def _guessed(path: Path, store: Path) -> Iterator[Path]:
    """For a store that did not record where it was: the path's end, below its folder or the one above."""
    present = _exists(path)
    if present and path.is_relative_to(store.parent):
        return
    for new_root in store.parents[:2]:
        for old_root in reversed(path.parents):
            original = old_root / store.relative_to(new_root)
            # While the old file is there, only the original store beside it shows that this one is a copy.
            if not present or (original != store and _exists(original)):
                yield new_root / path.relative_to(old_root)


def _with_paths(record: SourceRecord, place: Callable[[str], str]) -> SourceRecord:
    def model(name: str) -> str:
        return f"local/{place(name.removeprefix('local/'))}" if name.startswith("local//") else name

    new = record.model_copy(deep=True)
    new.location, new.retriever, new.trained = place(new.location), place(new.retriever), model(new.trained)
    new.companions, new.models = list(map(place, new.companions)), list(map(model, new.models))
    for update in new.updates:
        if update.part != "prompt":
            update.made = (model if update.part == "model" else place)(update.made)
    if embedder := new.settings.get("embedder"):
        new.settings["embedder"] = place(embedder)
    if models := new.settings.get("models"):
        new.settings["models"] = {model(name): settings for name, settings in models.items()}
    return new


def _exists(path: Path) -> bool:
    return os.access(path, os.F_OK)  # `Path.exists` raises inside a folder that may not be entered.
