"""Chooses a model's engine and device, before any weights are downloaded.

torch is imported only where there is an NVIDIA GPU, or where OpenVINO cannot run the model.
"""

import ctypes
import logging
import platform
import sys
from dataclasses import dataclass
from pathlib import Path

from evolve.errors import InputError
from evolve.models.architecture import Architecture
from evolve.models.protocol import ModelError
from evolve.models.settings import ModelSettings
from evolve.models.weights import converted_path, convertible_architectures, described_folder, is_converted

log = logging.getLogger(__name__)

_ACTIVATION_BYTES = 1 << 30
# Unless the user chose its size, torch's cache shrinks as far as this to fit a small GPU, or main memory.
_FEWEST_CACHE_TOKENS = 8_192
_CPU_INFO = Path("/proc/cpuinfo")


@dataclass(frozen=True)
class Placement:
    """Where a model runs, and how large its attention cache is there."""

    cache_tokens: int
    torch_device: str | None = None
    """None: OpenVINO, on the processor."""


def place(origin: str, settings: ModelSettings) -> Placement:
    """A GPU if the model runs and fits there, else OpenVINO, else torch on the processor."""
    folder = described_folder(origin, settings.weights)
    if settings.device != "cpu" and (placement := _on_gpu(origin, folder, settings)):
        return placement
    if not (first_obstacle := _openvino_obstacle(origin, folder, settings.weights)):
        return Placement(settings.cache_tokens)
    if second_obstacle := _torch_obstacle(origin, folder):
        raise ModelError(
            f"Cannot run {origin} here: {first_obstacle}, and {second_obstacle}. "
            "Serve it with vLLM or Ollama, and name it as openai/NAME."
        )
    log.warning("%s runs in torch, which is slower and takes more memory: %s.", origin, first_obstacle)
    return Placement(_fewest_cache_tokens(settings), "cpu")


def _on_gpu(origin: str, folder: Path, settings: ModelSettings) -> Placement | None:
    demanded = settings.device != "auto"
    device = settings.device if demanded else "cuda"
    obstacle = _gpu_obstacle(device) or _torch_obstacle(origin, folder)
    if obstacle and demanded:
        raise InputError(f'Cannot run {origin} on {device}: {obstacle}. Set device = "cpu" for this model.')
    if not obstacle:
        room = _cache_tokens_that_fit(
            Architecture(folder), _free_bytes(device), settings.weights == "float32"
        )
        fewest = _fewest_cache_tokens(settings)
        if demanded or room >= fewest:
            return Placement(min(settings.cache_tokens, max(room, fewest)), device)
        obstacle = "its weights and cache_tokens may not fit the GPU's free memory"
    if _driver_sees_gpu():
        log.warning("%s runs on the CPU: %s.", origin, obstacle)
    return None


def _fewest_cache_tokens(settings: ModelSettings) -> int:
    return settings.cache_tokens if "cache_tokens" in settings.model_fields_set else _FEWEST_CACHE_TOKENS


def _openvino_obstacle(origin: str, folder: Path, weights: str) -> str:
    if not _has_paged_attention():
        return "OpenVINO needs an x86-64 processor, or an Arm one with SVE"
    kind = Architecture(folder).kind
    if not converted_path(origin, weights).exists() and kind not in convertible_architectures():
        return f"optimum-intel cannot convert the architecture {kind} for OpenVINO"
    return ""


def _has_paged_attention() -> bool:
    if platform.machine().lower() in ("x86_64", "amd64"):
        return True
    return _CPU_INFO.exists() and "sve" in _CPU_INFO.read_text(encoding="utf-8").split()


def _torch_obstacle(origin: str, folder: Path) -> str:
    if is_converted(Path(origin)):
        return "the folder holds OpenVINO's files"
    from evolve.models.paged_attention import obstacle

    return obstacle(folder)


def _driver_sees_gpu() -> bool:
    try:
        return bool(ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False


def _gpu_obstacle(device: str) -> str:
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


def _cache_tokens_that_fit(architecture: Architecture, free_bytes: int, exact: bool) -> int:
    """0 for a model whose config does not give its size."""
    parameters, per_token = architecture.parameters, architecture.numbers_per_token
    if not (parameters and per_token):
        return 0
    numbers = (free_bytes - _ACTIVATION_BYTES) // (4 if exact else 2)
    return (numbers - parameters) // per_token
