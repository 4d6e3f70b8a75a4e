"""Text to unit vectors."""

import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from cachetools import LRUCache

from toolstore.bert import Bert, UnsupportedModel
from toolstore.bert import Vectors as Vectors
from toolstore.database import StoreError
from toolstore.progress import announced

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
# All that sentence-transformers reads of it, so that training works offline too.
_DEFAULT_FILES = (
    "config.json",
    "config_sentence_transformers.json",
    "modules.json",
    "sentence_bert_config.json",
    "1_Pooling/config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.txt",
    "model.safetensors",
)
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
    """Any sentence-transformers model, loaded on first use. The default, a plain BERT, needs no torch."""

    def __init__(self, name: str = DEFAULT_EMBEDDER) -> None:
        self.name = name
        self._recent: LRUCache[str, Vectors] = LRUCache(_TEXTS_REMEMBERED)
        self._lock = threading.Lock()

    def embed(self, texts: Sequence[str]) -> Vectors:
        with self._lock:
            known = {text: self._recent[text] for text in texts if text in self._recent}
            if new := [text for text in dict.fromkeys(texts) if text not in known]:
                vectors = self._encoder.encode(new)
                known |= (computed := {text: row.copy() for text, row in zip(new, vectors, strict=True)})
                self._recent.update(computed)
        return np.array([known[text] for text in texts], dtype=np.float32)

    def pieces(self, text: str) -> list[str]:
        """The entries of the model's vocabulary that spell the text."""
        with self._lock:
            return self._encoder.pieces(text)

    def prepare(self) -> None:
        if "_encoder" not in vars(self):
            with self._lock, announced(f"Loading {self.name}"):
                self._encoder  # noqa: B018 (reading it loads it)

    def forget(self) -> None:
        """Call when the weights of `model` have changed."""
        self._recent.clear()
        self._encoder = _TorchEncoder(self.model)

    @cached_property
    def _encoder(self) -> "Bert | _TorchEncoder":
        folder = Path(_folder_if_here(self.name))
        if self.name == DEFAULT_EMBEDDER and not all((folder / file).exists() for file in _DEFAULT_FILES):
            with _downloading(self.name):
                folder = _download_default()
        try:
            return Bert(folder)
        except UnsupportedModel:
            return _TorchEncoder(self.model)

    @cached_property
    def model(self) -> Any:
        """The model in sentence-transformers, which can train it."""
        hide_broken_torchvision()
        from sentence_transformers import SentenceTransformer
        from transformers.utils import logging

        logging.disable_progress_bar()
        logging.set_verbosity_error()
        with suppress(OSError, ValueError):
            return SentenceTransformer(_folder_if_here(self.name), local_files_only=True)
        with _downloading(self.name):
            return SentenceTransformer(self.name)


class _TorchEncoder:
    """Runs a model in sentence-transformers, and so on a GPU where there is one."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def pieces(self, text: str) -> list[str]:
        return list(self._model.tokenizer.tokenize(text))

    def encode(self, texts: Sequence[str]) -> Any:
        return self._model.encode(texts, normalize_embeddings=True, batch_size=64, show_progress_bar=False)


@contextmanager
def _downloading(name: str) -> Iterator[None]:
    try:
        with announced(f"Downloading {name}"):
            yield
    except Exception as error:  # The hub's client raises its own errors, its transport's and the disk's.
        raise StoreError(f"The embedder {name} is not here, and could not be downloaded.") from error


def _download_default() -> Path:
    from huggingface_hub import hf_hub_download

    folder = Path(hf_hub_download(DEFAULT_EMBEDDER, _DEFAULT_FILES[0])).parent
    for file in _DEFAULT_FILES[1:]:
        hf_hub_download(DEFAULT_EMBEDDER, file, revision=folder.name)
    return folder


def _folder_if_here(name: str) -> str:
    """Read from the layout of the hub's cache, as importing the hub's client takes longer than a search.

    Given a repository's name, transformers asks the hub for an adapter, even with local_files_only.
    """
    from huggingface_hub.constants import HF_HUB_CACHE

    if Path(name).is_dir():
        return name
    repository = name if "/" in name else f"sentence-transformers/{name}"
    cached = Path(HF_HUB_CACHE, f"models--{repository.replace('/', '--')}")
    with suppress(OSError):
        folder = cached / "snapshots" / (cached / "refs/main").read_text().strip()
        if (folder / "config.json").exists():
            return str(folder)
    return name
