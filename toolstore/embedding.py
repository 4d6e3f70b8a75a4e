"""Text to unit vectors."""

import sys
import threading
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from toolstore.database import StoreError
from toolstore.progress import announced

Vectors = NDArray[np.float32]

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
# One question is embedded for matching, for clustering, for its notes, and again when its tool is saved.
_TEXTS_REMEMBERED = 16_384


class Embedder(Protocol):
    name: str

    def embed(self, texts: Sequence[str]) -> Vectors: ...

    def prepare(self) -> None:
        """Download and load what it needs, and say so, so that no budget pays for that."""


# sentence-transformers imports PEFT, which on each import advises an upgrade that optimum-intel forbids.
warnings.filterwarnings("ignore", "Support for Transformers", FutureWarning, "peft")


def hide_broken_torchvision() -> None:
    """Call before importing transformers, which loads any torchvision that it finds, even for text.

    One that was built for another torch, such as a CUDA build beside a CPU build, fails on import.
    """
    try:
        import torchvision  # noqa: F401
    except (ImportError, OSError, RuntimeError):
        sys.modules["torchvision"] = None  # type: ignore[assignment]


class SentenceEmbedder:
    """Any sentence-transformers model, loaded on first use."""

    def __init__(self, name: str = DEFAULT_EMBEDDER) -> None:
        self.name = name
        self._recent: LRUCache[str, Vectors] = LRUCache(_TEXTS_REMEMBERED)
        self._lock = threading.Lock()

    def embed(self, texts: Sequence[str]) -> Vectors:
        with self._lock:
            known = {text: self._recent[text] for text in texts if text in self._recent}
            if new := [text for text in dict.fromkeys(texts) if text not in known]:
                vectors = self.model.encode(
                    new, normalize_embeddings=True, batch_size=64, show_progress_bar=False
                )
                known |= (computed := {text: row.copy() for text, row in zip(new, vectors, strict=True)})
                self._recent.update(computed)
        return np.array([known[text] for text in texts], dtype=np.float32)

    def prepare(self) -> None:
        if "model" not in vars(self):
            with self._lock, announced(f"Loading {self.name}"):
                self.model  # noqa: B018 (reading it loads it)

    def forget(self) -> None:
        """Call when the model's weights have changed."""
        self._recent.clear()

    @cached_property
    def model(self) -> Any:
        hide_broken_torchvision()
        from sentence_transformers import SentenceTransformer
        from transformers.utils import logging

        logging.disable_progress_bar()
        logging.set_verbosity_error()
        with suppress(OSError, ValueError):
            return SentenceTransformer(_folder_if_here(self.name), local_files_only=True)
        try:
            with announced(f"Downloading {self.name}"):
                return SentenceTransformer(self.name)
        except (OSError, ValueError) as error:
            raise StoreError(f"The embedder {self.name} is not here, and could not be downloaded.") from error


def _folder_if_here(name: str) -> str:
    """Given a repository's name, transformers asks the hub for an adapter, even with local_files_only."""
    from huggingface_hub import try_to_load_from_cache

    if Path(name).is_dir():
        return name
    cached = try_to_load_from_cache(name if "/" in name else f"sentence-transformers/{name}", "config.json")
    return str(Path(cached).parent) if isinstance(cached, str) else name
