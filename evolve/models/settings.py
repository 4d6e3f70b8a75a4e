"""What a config file may say about one model."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class ModelSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    concurrency: int | None = Field(default=None, ge=1)
    """Requests in flight at once. Unset: 32 for the embedded model, 8 for an endpoint."""
    context_tokens: int | None = Field(default=None, ge=1)
    """A longer prompt is an overflow. Unset: what the model or the endpoint says."""

    guided: bool | None = None
    """Start its replies for it, and hold them to a pattern. Unset: only for a small embedded model."""

    base_url: str | None = None
    api_key_env: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    """The name of the variable that holds the key, so that no key is ever in a config file."""
    timeout_seconds: float = Field(default=120, gt=0)
    retries: int = Field(default=5, ge=0)
    backoff_seconds: float = Field(default=1, ge=0)
    """The first wait before a retry. It doubles each time."""

    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:(0|[1-9][0-9]?))?)$")
    """`auto` is an NVIDIA GPU if there is one with room for the embedded model, and else `cpu`."""
    weights: Literal["int8", "float32"] = "int8"
    """`float32` also computes and caches in float32: it is the reference. On a GPU, `int8` means 16 bits."""
    cache_tokens: int = Field(default=24_576, ge=256)
    """The size of the embedded model's attention cache."""
