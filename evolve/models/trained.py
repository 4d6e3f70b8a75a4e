"""The note that `evolve train` leaves in a finished model's folder."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from evolve.errors import InputError

NOTE = "evolve.json"


class Trained(BaseModel):
    id: str
    """A digest of its data and settings."""
    template: str
    """Empty if it learnt from searches alone, and so is prompted as any other model."""
    base: str
    stages: dict[str, dict[str, int | float]]


def trained(model: str) -> Trained | None:
    provider, _, folder = model.partition("/")
    note = Path(folder).expanduser() / NOTE
    if provider != "local" or not note.is_file():
        return None
    try:
        return Trained.model_validate_json(note.read_bytes())
    except ValidationError:
        raise InputError(f"{note} is damaged. Train the model again, or delete that file.") from None
