"""Trains a source's retriever, and makes searches use it."""

import secrets
import shutil
from pathlib import Path
from typing import Any

from evolve.store.records import SourceRecord
from evolve.workspace.resources import Resources
from toolstore import train_retriever
from toolstore.training import Tell


def train(
    resources: Resources,
    record: SourceRecord,
    out: str | Path | None,
    seed: int,
    progress: Tell = lambda _: None,
) -> dict[str, Any]:
    parent = resources.folder(out, "retrievers")
    # Stored vectors go by their embedder's name, so each training needs a new one.
    folder, earlier = parent / f"retriever-{secrets.token_hex(4)}", record.retriever
    tools = resources.tools(record)
    training = train_retriever(tools.all(record.id), tools.embedder.name, folder, seed, progress)
    if training.adopted:
        with resources.store.transaction():
            resources.store.save(resources.record(record.id).model_copy(update={"retriever": str(folder)}))
            tools.forget_embedder(earlier)
        if out is None and Path(earlier).parent == parent:
            shutil.rmtree(earlier, ignore_errors=True)
    return {**training.model_dump(), "out": str(folder) if training.adopted else None}
