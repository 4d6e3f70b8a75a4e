"""Runs a transformers model on the new tokens of many sequences at once, over one cache of blocks.

The tokens go in as one row, and a mask lets each see only its own sequence's blocks. A block that many
sequences share is therefore stored and read once, and may be filled in the same pass that first reads it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from evolve.models.offline import silence_telemetry
from evolve.models.prefixes import BLOCK_TOKENS
from toolstore.embedding import hide_broken_torchvision

_ATTENTION = "evolve_blocks"
# Not cuDNN's, which plans anew for each shape. Here every pass has another.
_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_UNSUPPORTED = "the torch engine runs only models whose layers are all plain attention"


@dataclass(frozen=True)
class Span:
    """New tokens of one sequence."""

    tokens: Sequence[int]
    start: int
    slots: Sequence[int]
    """Where in the cache each of the sequence's blocks is."""


def obstacle(folder: Path) -> str:
    """Why this engine cannot run a model, judged by its config alone. Empty if it can."""
    transformers = _transformers()
    try:
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        with torch.device("meta"):
            model = transformers.AutoModelForCausalLM.from_config(config, trust_remote_code=False)
    except Exception:  # Each architecture checks its config in its own way.
        return f"transformers {transformers.__version__} cannot build a language model from its config.json"
    layers = set(getattr(config.get_text_config(), "layer_types", None) or ())
    plain = layers <= {"full_attention", "sliding_attention"} and not model._is_stateful
    has_sinks = any(hasattr(module, "sinks") for module in model.modules())
    return "" if plain and model.is_backend_compatible() and not has_sinks else _UNSUPPORTED


class PagedModel:
    """A model that has no `obstacle`, with its attention cache."""

    def __init__(self, folder: Path, device: str, exact: bool, cache_blocks: int, pass_tokens: int) -> None:
        transformers = _transformers()
        transformers.logging.disable_progress_bar()
        transformers.AttentionInterface.register(_ATTENTION, _attention)
        self.device = torch.device(device)
        model = transformers.AutoModelForCausalLM.from_pretrained(
            folder, dtype=torch.float32 if exact else _half(self.device), use_safetensors=True
        )
        model.set_attn_implementation(_ATTENTION)
        self._model = model.to(self.device)
        self._cache_blocks = cache_blocks
        self._pass_tokens = pass_tokens
        self._cache: dict[tuple[int, str], torch.Tensor] = {}
        self.vocabulary_size: int = model.config.get_text_config().vocab_size

    def next_logits(self, spans: Sequence[Span]) -> torch.Tensor:
        """A row for each span. A span may read blocks that an earlier one in the list fills."""
        rows = [
            (token, span.start + offset, owner, offset == len(span.tokens) - 1)
            for owner, span in enumerate(spans)
            for offset, token in enumerate(span.tokens)
        ]
        size = self._pass_tokens
        with torch.inference_mode(), sdpa_kernel(_KERNELS):
            return torch.cat([self._pass(spans, rows[at : at + size]) for at in range(0, len(rows), size)])

    def _pass(self, spans: Sequence[Span], rows: Sequence[tuple[int, int, int, bool]]) -> torch.Tensor:
        on_device = partial(torch.tensor, device=self.device)
        tokens, positions, owners, is_last = on_device(rows).T
        reach = {owner: position // BLOCK_TOKENS + 1 for _, position, owner, _ in rows}
        used = [(owner, *block) for owner in reach for block in enumerate(spans[owner].slots[: reach[owner]])]
        users, orders, slots = on_device(used).T
        read, columns = slots.unique(return_inverse=True)
        owned = torch.zeros(len(spans), len(read), dtype=torch.bool, device=self.device)
        owned[users, columns] = True
        first_positions = torch.empty_like(read).scatter_(0, columns, orders * BLOCK_TOKENS)
        read_positions = (first_positions[:, None] + torch.arange(BLOCK_TOKENS, device=self.device)).flatten()
        written = on_device([spans[owner].slots[position // BLOCK_TOKENS] for _, position, owner, _ in rows])
        offsets = positions % BLOCK_TOKENS

        @cache
        def mask(window: int | None) -> torch.Tensor:
            seen = owned[owners].repeat_interleave(BLOCK_TOKENS, 1) & (read_positions <= positions[:, None])
            if window:
                seen &= read_positions > positions[:, None] - window
            return torch.zeros_like(seen, dtype=self._model.dtype).masked_fill_(~seen, -torch.inf)

        def remember(name: tuple[int, str], new: torch.Tensor) -> torch.Tensor:
            """Takes (1, heads, new tokens, size), and gives (heads, 1, tokens read, size)."""
            if name not in self._cache:
                self._cache[name] = new.new_zeros(self._cache_blocks, BLOCK_TOKENS, *new.shape[1::2])
            self._cache[name][written, offsets] = new[0].transpose(0, 1)
            return self._cache[name].index_select(0, read).flatten(0, 1).transpose(0, 1)[:, None]

        output = self._model(
            input_ids=tokens[None],
            position_ids=positions[None],
            use_cache=False,
            logits_to_keep=is_last.nonzero()[:, 0],
            paging=(remember, mask),
        )
        return output.logits[0].float()


def _attention(
    layer: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, _mask: None, **given: Any
) -> tuple[torch.Tensor, None]:
    """Has the signature of transformers' attention functions."""
    if "paging" not in given or given.get("s_aux") is not None:
        raise RuntimeError(_UNSUPPORTED)
    remember, mask = given["paging"]
    # The query heads that share a key head form a group, so the keys are not copied for each.
    groups = query[0].unflatten(0, (key.shape[1], -1))
    keys = remember((layer.layer_idx, "keys"), key).expand(-1, groups.shape[1], -1, -1)
    values = remember((layer.layer_idx, "values"), value).expand(-1, groups.shape[1], -1, -1)
    attended = torch.nn.functional.scaled_dot_product_attention(
        groups, keys, values, mask(given.get("sliding_window")), scale=given.get("scaling")
    )
    return attended.flatten(0, 1).transpose(0, 1)[None].contiguous(), None


def _transformers() -> Any:
    silence_telemetry()
    hide_broken_torchvision()
    import transformers

    return transformers


def _half(device: torch.device) -> torch.dtype:
    """NVIDIA GPUs from before Ampere only emulate bfloat16."""
    is_old = device.type == "cuda" and torch.cuda.get_device_capability(device) < (8, 0)
    return torch.float16 if is_old else torch.bfloat16
