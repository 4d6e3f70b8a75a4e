"""What a config file may say about one model."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator

_Variable = Annotated[str, Field(pattern=r"^[A-Z_][A-Z0-9_]*$")]
_Header = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]


class ModelSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    concurrency: int | None = Field(default=None, ge=1)
    """The most requests in flight at once. Unset: 32 for the embedded model; an endpoint's level is found."""
    context_tokens: int | None = Field(default=None, ge=1)
    """A longer prompt is an overflow. Unset: what the model or the endpoint says."""

    guided: bool | None = None
    """Start its replies for it, and hold them to a pattern. Unset: only for a small embedded model."""

    base_url: str | None = None
    api_key_env: _Variable | None = None
    """The name of the variable that holds the key, so that no key is ever in a config file."""
    headers_env: dict[_Header, _Variable] = {}
    """Further headers, each with the name of the variable that holds its value."""
    extra_body: dict[str, JsonValue] = {}
    """Further fields of each request, such as `reasoning_effort`."""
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

    @field_validator("extra_body")
    @classmethod
    def _leaves_the_request_whole(cls, fields: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if own := fields.keys() & {"model", "messages", "stream", "n", "max_tokens", "max_completion_tokens"}:
            raise ValueError(f"Evolve sets {min(own)} itself")
        return fields

    def __hash__(self) -> int:
        return hash(self.model_dump_json())
