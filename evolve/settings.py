"""What a config file may say."""

import re
import tomllib
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from evolve.errors import InputError
from evolve.files import read_text
from evolve.models.access import is_web_address, without_credentials
from evolve.models.settings import ModelSettings
from evolve.models.tasks import Role
from evolve.prompts.steps import FormatName
from evolve.sources.access import AccessSettings


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, allow_inf_nan=False)


class SolverSettings(_Section):
    format: FormatName = "code"
    template: str | None = None
    """Call stored tools from this prompt. Unset: the one that the model was trained with, if any."""
    guided: bool | None = None
    """Start each reply for the model. Unset: only for the embedded model, in the `code` format."""
    width: int = Field(default=2, ge=1)
    depth: int = Field(default=12, ge=1)
    steps: int | None = Field(default=None, ge=1)
    """Steps in one search. Unset: 3 when guided, else 24."""
    tokens: int | None = Field(default=None, ge=1)
    """A search takes no further step once it has cost this much."""
    samples: int | None = Field(default=None, ge=1)
    """Searches for a question that has no witness. Unset: 1 when guided, else 2."""
    tools: int | None = Field(default=None, ge=0)
    """Stored tools shown. Unset: 3 when guided on tables, else 5."""
    compose: bool = True
    """Build a query from the question's parts, or chain stored tools, where none fits it whole."""
    siblings: bool = True
    debug: bool = True
    reflect: bool = False
    plan: Literal["none", "plan_first", "tools_first"] = "none"


class ExplorerSettings(_Section):
    probes: int | None = Field(default=None, ge=0)
    """Built-in probes to try. Unset: only those that add to the composer, up to 900."""
    wave: int | None = Field(default=None, ge=1)
    """Findings that are worded, solved and committed together. Unset: enough to keep the models busy."""
    steps: int = Field(default=8, ge=1)
    """Replies of a capable model in one conversation, as it looks, writes questions and mends them."""
    drills: int | None = Field(default=None, ge=0)
    """Drills that a capable model is asked for. Unset: 6 for each question, and at most 600."""
    selection: Literal["diverse", "random"] = "diverse"


class SamplingSettings(_Section):
    temperature: float | None = Field(default=None, ge=0)
    top_p: float | None = Field(default=None, gt=0, le=1)
    max_tokens: int | None = Field(default=None, ge=1)


class TrainingSettings(_Section):
    base: str = Field(default="HuggingFaceTB/SmolLM2-135M-Instruct", pattern=r"\S")
    parts: list[Literal["model", "retriever", "prompt"]] = ["model", "retriever", "prompt"]
    """What `explore --train` tries to improve after each round."""
    held_out: int = Field(default=60, ge=1)

    demonstrations: int | None = Field(default=None, ge=0)
    """Unset: one for each solved question and each wording of a drill, or enough for 400 rows in all."""
    pairs: int = Field(default=100, ge=0)
    templates: list[str] = Field(default=["student"], min_length=1)
    formats: list[FormatName] = []
    max_tokens: int = Field(default=4_096, ge=16)

    epochs: float = Field(default=1, gt=0)
    rate: float = Field(default=5e-4, gt=0)
    dpo_rate: float = Field(default=2e-5, gt=0)
    grpo_steps: int = Field(default=0, ge=0)
    grpo_rate: float = Field(default=2e-5, gt=0)
    rollouts: int = Field(default=4, ge=2)
    """The replies that GRPO draws for one question, and compares."""
    minutes: float | None = Field(default=None, gt=0)
    """Each stage stops after this long, over all its runs."""
    batch: int = Field(default=1, ge=1)
    accumulate: int = Field(default=4, ge=1)
    checkpoint_steps: int = Field(default=25, ge=1)
    full: bool = False
    rank: int = Field(default=16, ge=1)
    experts: bool = False
    gpus: int = Field(default=1, ge=1)
    zero3: bool = False


SandboxKind = Literal["auto", "docker", "bubblewrap"]


class SandboxSettings(_Section):
    kind: SandboxKind = "auto"
    seconds: float = Field(default=10, gt=0)
    memory_mb: int = Field(default=512, ge=64)


class Settings(_Section):
    embedder: str | None = None
    """Unset: the language's own."""
    # These three are in no section, so that a later file replaces each only by naming it.
    hidden_columns: list[str] = []
    """As `table.column`, where `*` is any text."""
    shown_columns: list[str] = []
    """Columns of credentials and such numbers to show, which are hidden by default. Named in the same way."""
    own_endpoints: list[str] = []
    """The addresses that `--private` allows."""
    models: dict[str, ModelSettings] = {}
    sampling: dict[Role, SamplingSettings] = {}
    explorer: ExplorerSettings = ExplorerSettings()
    solver: SolverSettings = SolverSettings()
    training: TrainingSettings = TrainingSettings()
    sandbox: SandboxSettings = SandboxSettings()
    reading: dict[str, Any] = {}
    access: AccessSettings = AccessSettings()

    @property
    def shows_everything(self) -> bool:
        return bool({"*", "*.*"} & set(self.shown_columns))

    @property
    def way_of_reading(self) -> str:
        """Equal for any settings under which a source, once open, is the same."""
        return self.model_dump_json(include={"reading", "access", "shown_columns"})

    @field_validator("models")
    @classmethod
    def _are_model_names(cls, models: dict[str, ModelSettings]) -> dict[str, ModelSettings]:
        """Settings under a mistyped name would be ignored, and prompts would go to the vendor instead."""
        for name in models:
            if not re.fullmatch(r"(local|openai|mistral)/\S(.*\S)?", name):
                raise ValueError(f'{name!r} is not a name such as "openai/NAME"')
        return models

    @field_validator("own_endpoints")
    @classmethod
    def _are_addresses(cls, endpoints: list[str]) -> list[str]:
        if not all(is_web_address(each.strip()) for each in endpoints):
            raise ValueError("each must be an address such as http://localhost:8000")
        return [without_credentials(each.strip()) for each in endpoints]

    @field_validator("reading")
    @classmethod
    def _is_a_reading(cls, reading: dict[str, Any]) -> dict[str, Any]:
        if reading:
            from evolve.sources.sheets.settings import Reading

            Reading.checked(reading)
        return reading


Config = str | Path | dict[str, Any] | Settings | None


def load_settings(config: Config, earlier: dict[str, Any] | None = None) -> Settings:
    """From a TOML file or a dictionary of the same shape. Sections that it leaves out stay as `earlier`."""
    if isinstance(config, Settings):
        return config
    where = config if isinstance(config, str | Path) else "The settings"
    try:
        given = tomllib.loads(read_text(config)) if isinstance(config, str | Path) else config
        return Settings.model_validate({**(earlier or {}), **(given or {})}, strict=True)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{where} is not valid TOML: {error}") from None
    except ValidationError as error:
        fault = error.errors()[0]
        problem = "no such setting" if fault["type"] == "extra_forbidden" else fault["msg"]
        if len(fault["loc"]) > 1 and fault["loc"][-1] in ("hidden_columns", "shown_columns", "own_endpoints"):
            problem = "it belongs at the top of the file, before any section"
        name = ".".join(str(part) for part in fault["loc"] if part != "[key]")
        raise InputError(f"{where}: {name}: {problem.removeprefix('Value error, ')}.") from None


def to_remember(settings: Settings) -> dict[str, Any]:
    """What the store may hold. An address stays, less its secrets, so that no prompt goes elsewhere."""
    remembered = settings.model_dump(exclude_unset=True)
    for name, model in remembered.get("models", {}).items():
        if address := model.get("base_url"):
            # In a malformed one, there is no telling which part is the password.
            if not is_web_address(address.strip()):
                raise InputError(f"base_url for {name} is not an address such as http://localhost:8000/v1.")
            model["base_url"] = without_credentials(address.strip())
    return remembered


def without_address(names: list[str], settings: Settings) -> list[str]:
    """The models whose server is whatever `OPENAI_BASE_URL` says."""
    addressed = {name for name, model in settings.models.items() if model.base_url}
    return [name for name in names if name.startswith("openai/") and name not in addressed]
