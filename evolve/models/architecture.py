"""What a model's config.json says of its kind and size, which is known before its weights are here."""

import json
from pathlib import Path
from typing import Any

from evolve.models.protocol import ModelError

_EXPERT_COUNTS = ("num_local_experts", "num_experts", "n_routed_experts")


class Architecture:
    """A model's kind and sizes. A size is None where the config lacks the usual names for its parts."""

    def __init__(self, folder: Path) -> None:
        config = read_json(folder / "config.json")
        self.kind = str(config.get("model_type") or "unnamed")
        # A model that also sees or hears keeps its language model's sizes apart.
        self._sizes: dict[str, Any] = config | (config.get("text_config") or {})
        self.context_tokens: int | None = self._sizes.get("max_position_embeddings")

    @property
    def parameters(self) -> int | None:
        """An estimate that counts every layer as attention and a gated feed-forward network, or experts."""
        sizes = self._sizes
        try:
            width, inner = sizes["hidden_size"], sizes["intermediate_size"]
            if experts := next(filter(None, map(sizes.get, _EXPERT_COUNTS)), 0):
                inner = experts * (sizes.get("moe_intermediate_size") or inner)
            layer = 2 * width * sum(self._query_and_key_widths()) + 3 * width * inner
            tables = 1 if sizes.get("tie_word_embeddings", True) else 2
            return int(sizes["num_hidden_layers"] * layer + tables * sizes["vocab_size"] * width)
        except (KeyError, TypeError):
            return None

    @property
    def numbers_per_token(self) -> int | None:
        """The keys and values that one token adds to the attention cache."""
        try:
            return int(2 * self._sizes["num_hidden_layers"] * self._query_and_key_widths()[1])
        except (KeyError, TypeError):
            return None

    def _query_and_key_widths(self) -> tuple[int, int]:
        sizes = self._sizes
        heads = sizes["num_attention_heads"]
        head_size = sizes.get("head_dim") or sizes["hidden_size"] // heads
        return heads * head_size, (sizes.get("num_key_value_heads") or heads) * head_size


def read_json(file: Path) -> dict[str, Any]:
    """One of a model's files of settings. A file that is absent says nothing."""
    try:
        content = json.loads(file.read_bytes()) if file.exists() else {}
    except (OSError, ValueError) as error:
        raise ModelError(f"Cannot read {file}: {error}") from error
    if not isinstance(content, dict):
        raise ModelError(f"Cannot read {file}: it is not a JSON object.")
    return content
