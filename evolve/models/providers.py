"""Turns a name such as `openai/NAME` into a model. Nothing heavy is imported until it is needed."""

from collections.abc import Sequence
from functools import partial

from evolve.errors import InputError
from evolve.models.offline import silence_telemetry
from evolve.models.protocol import Model
from evolve.models.settings import ModelSettings

__all__ = ["DEFAULT_MODEL", "ModelSettings", "open_model", "silence_telemetry"]

DEFAULT_MODEL = "local/HuggingFaceTB/SmolLM3-3B"


def open_model(
    name: str,
    settings: ModelSettings = ModelSettings(),  # noqa: B008 (it is frozen)
    own_endpoints: Sequence[str] = (),
) -> Model:
    """No weights are loaded and no request is sent until the model is first used."""
    provider, _, model = name.partition("/")
    if provider == "local" and model.strip():
        from evolve.models.embedded import EmbeddedModel

        return EmbeddedModel(model, settings)
    if provider in ("openai", "mistral") and model.strip():
        from evolve.models.remote import RemoteModel

        if provider == "openai":
            from evolve.models.openai_client import OpenAIClient

            return RemoteModel(name, settings, partial(OpenAIClient, own_endpoints=own_endpoints))
        if settings.guided:
            raise InputError(
                f"Mistral's API cannot hold {name} to a pattern. Remove `guided = true` from its settings, "
                f"or name it openai/{model} if vLLM or llama.cpp serves it."
            )
        from evolve.models.mistral_client import MistralClient

        return RemoteModel(name, settings, partial(MistralClient, own_endpoints=own_endpoints))
    raise InputError(
        f"{name!r} is not a model name. Use local/REPOSITORY, local/FOLDER, openai/NAME or mistral/NAME."
    )
