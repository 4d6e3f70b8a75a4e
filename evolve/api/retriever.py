"""Trains a source's retriever, and makes searches use it."""

import os
import secrets
import shutil
from pathlib import Path
from typing import Any

from evolve.api.resources import Resources
from evolve.errors import InputError
from evolve.files import home_expanded
from evolve.store.records import SourceRecord
from toolstore import train_retriever


def train(resources: Resources, record: SourceRecord, out: str | Path | None, seed: int) -> dict[str, Any]:
    if out is None and not isinstance(resources.location, Path):
        raise InputError("The store is on a server, so name a folder for the retriever with --out.")
    parent = home_expanded(out or f"{resources.location}.retrievers").resolve()
    if any(parent.is_relative_to(each.location) for each in resources.records()):
        raise InputError(f"{parent} is part of a source, and sources are never written to.")
    nearest = next(each for each in (parent, *parent.parents) if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"Cannot write to the folder {parent}.")
    # Stored vectors go by their embedder's name, so each training needs a new one.
    folder, earlier = parent / f"retriever-{secrets.token_hex(4)}", record.retriever
    tools = resources.tools(record)
    training = train_retriever(tools.all(record.id), tools.embedder.name, folder, seed)
    if training.adopted:
        with resources.store.transaction():
            resources.store.save(resources.record(record.id).model_copy(update={"retriever": str(folder)}))
            tools.forget_embedder(earlier)
        if out is None and Path(earlier).parent == parent:
            shutil.rmtree(earlier, ignore_errors=True)
    return {**training.model_dump(), "out": str(folder) if training.adopted else None}
