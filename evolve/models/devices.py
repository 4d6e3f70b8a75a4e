"""Chooses between the processor and an NVIDIA GPU. Where there is no such GPU, torch is not imported."""

import ctypes
import logging
import sys
from dataclasses import dataclass
from pathlib import Path

from evolve.errors import InputError
from evolve.models.protocol import ModelError
from evolve.models.settings import ModelSettings
from evolve.models.tokenizer import read_json
from evolve.models.weights import converted_folder, is_converted, original_folder

log = logging.getLogger(__name__)

_ACTIVATION_BYTES = 1 << 30
# Unless the user chose its size, the cache shrinks as far as this to fit a small GPU.
_FEWEST_CACHE_TOKENS = 8_192


@dataclass(frozen=True)
class Placement:
    folder: Path
    cache_tokens: int
    torch_device: str | None = None
    """None: OpenVINO, on the processor."""


def place(origin: str, settings: ModelSettings) -> Placement:
    if settings.device != "cpu" and (placement := _on_gpu(origin, settings)):
        return placement
    return Placement(converted_folder(origin, settings.weights), settings.cache_tokens)


def _on_gpu(origin: str, settings: ModelSettings) -> Placement | None:
    demanded = settings.device != "auto"
    device = settings.device if demanded else "cuda"
    obstacle = "the folder holds OpenVINO's files" if is_converted(Path(origin)) else _obstacle(device)
    if obstacle and demanded:
        raise InputError(f'Cannot run {origin} on {device}: {obstacle}. Set device = "cpu" for this model.')
    if not obstacle:
        folder = original_folder(origin)
        room = _cache_tokens_that_fit(folder, _free_bytes(device), settings.weights == "float32")
        chosen = "cache_tokens" in settings.model_fields_set
        fewest = settings.cache_tokens if chosen else _FEWEST_CACHE_TOKENS
        if demanded or room >= fewest:
            return Placement(folder, min(settings.cache_tokens, max(room, fewest)), device)
        obstacle = "the GPU has too little free memory for its weights and cache_tokens"
    if _driver_sees_gpu():
        log.warning("%s runs on the CPU: %s.", origin, obstacle)
    return None


def _driver_sees_gpu() -> bool:
    try:
        return bool(ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False


def _obstacle(device: str) -> str:
    if not _driver_sees_gpu():
        return "no NVIDIA GPU was found"
    import torch

    if not torch.cuda.is_available():
        return f"torch {torch.__version__} is not built for this GPU's driver"
    if int(device.partition(":")[2] or 0) >= (count := torch.cuda.device_count()):
        return f"the last GPU is cuda:{count - 1}"
    return ""


def _free_bytes(device: str) -> int:
    import torch

    try:
        return int(torch.cuda.mem_get_info(device)[0])
    except RuntimeError:
        # A GPU that is full, or is held by one process alone, refuses even this question.
        return 0


def _cache_tokens_that_fit(folder: Path, free_bytes: int, exact: bool) -> int:
    config = read_json(folder / "config.json")
    config = config.get("text_config", config)
    number_bytes = 4 if exact else 2
    stored_bytes = 4 if config.get("dtype", config.get("torch_dtype")) == "float32" else 2
    weights = sum(file.stat().st_size for file in folder.glob("*.safetensors")) * number_bytes // stored_bytes
    try:
        heads = config["num_attention_heads"]
        head_size = config.get("head_dim") or config["hidden_size"] // heads
        numbers = 2 * config["num_hidden_layers"] * (config.get("num_key_value_heads") or heads) * head_size
    except KeyError as missing:
        raise ModelError(f'{folder / "config.json"} lacks {missing}. Set device = "cpu".') from None
    return int((free_bytes - weights - _ACTIVATION_BYTES) // (numbers * number_bytes))
