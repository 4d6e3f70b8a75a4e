"""Turns private data into tested Python tools and training trajectories, with no labels."""

from pathlib import Path
from typing import TYPE_CHECKING

from evolve.errors import EvolveError, InputError

if TYPE_CHECKING:
    from evolve.workspace.workspace import Workspace

__all__ = ["EvolveError", "InputError", "open"]


def open(store: str | Path = "evolve.db", *, private: bool = False) -> "Workspace":
    """Open a store, by its path or SQLAlchemy URL. `explore` creates one that does not exist."""
    from evolve.workspace.workspace import Workspace

    return Workspace(store, private)
