"""Downloads a model from the Hugging Face hub in two steps: what describes it, and then its weights.

Only what an engine reads is fetched, as repositories often hold the same weights in several formats.
"""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from evolve.models.offline import silence_telemetry
from evolve.models.protocol import ModelError
from toolstore.progress import announced

_OPTIONAL_FILES = (
    "generation_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "additional_chat_templates/tool_use.jinja",
)


@cache
def description(repository: str) -> Path:
    """The folder of a model's config, tokenizer and chat template. Its name is the revision."""
    silence_telemetry()
    with _explained(repository):
        return _whole_copy(repository) or _fetch_description(partial(_fetch, repository))


def download(repository: str) -> Path:
    """The folder of the description, with the safetensors weights of the same revision."""
    folder = description(repository)
    if _has_weights(folder):
        return folder
    from huggingface_hub.errors import EntryNotFoundError
    from tqdm import tqdm

    bars: list[Any] = []

    def hidden_bar(**options: Any) -> Any:
        bars.append(tqdm(**options, file=io.StringIO(), disable=False))
        return bars[-1]

    def so_far() -> str:
        if not bars:
            return ""
        bar = bars[-1]
        return f"{bar.desc.rpartition('/')[2]}, {bar.n / 1e9:.1f} of {(bar.total or 0) / 1e9:.1f} GB"

    with _explained(repository), announced(f"Downloading {repository}", so_far):
        fetch = partial(_fetch, repository, revision=folder.name, tqdm_class=hidden_bar)
        try:
            fetch("model.safetensors")
        except EntryNotFoundError:
            for shard in _shards(fetch("model.safetensors.index.json")):
                fetch(shard)
    return folder


def _whole_copy(repository: str) -> Path | None:
    """The hub is not asked about a model that is already here."""
    with suppress(OSError):
        folder = _fetch_description(partial(_fetch, repository, local_files_only=True))
        return folder if _has_weights(folder) else None
    return None


def _fetch_description(fetch: Callable[..., Path]) -> Path:
    from huggingface_hub.errors import EntryNotFoundError

    folder = fetch("config.json").parent
    for name in ("tokenizer.json", "tokenizer_config.json"):
        fetch(name, revision=folder.name)
    for name in _OPTIONAL_FILES:
        with suppress(EntryNotFoundError):
            fetch(name, revision=folder.name)
    return folder


def _has_weights(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    sharded = index.exists() and all((folder / shard).exists() for shard in _shards(index))
    return sharded or (folder / "model.safetensors").exists()


def _shards(index: Path) -> list[str]:
    return sorted(set(json.loads(index.read_bytes())["weight_map"].values()))


def _fetch(repository: str, name: str, **options: Any) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, name, **options))


@contextmanager
def _explained(repository: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's client raises its own errors, its transport's and the disk's.
        raise ModelError(f"Cannot download {repository}: {' '.join(str(error).split())[:300]}") from error
