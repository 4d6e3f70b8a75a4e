"""The knowledge of a source: what was learnt, what is proposed, and the owner's changes to both."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from evolve.errors import InputError
from evolve.server.errors import RefusedError
from evolve.server.routes.fields import Body, Models, Text
from evolve.server.service import Served, Service
from evolve.store.forms import Form
from evolve.store.records import Note

router = APIRouter(tags=["knowledge"])


class Written(Body):
    """Plain words for a model to read, or a form that runs as it stands."""

    text: Text | None = None
    model: Models = None
    form: Form | None = None


class Knowledge(BaseModel):
    notes: list[Note]
    stale: dict[str, str] = Field(description="By id, why a note no longer fits the source.")


@router.get("/sources/{source}/notes")
async def list_notes(source: str, service: Served) -> Knowledge:
    """Those that hold, those that are proposed and those that were refused."""

    def knowledge() -> Knowledge:
        survey = service.resources.environment(service.catalogue.record(source)).catalog.survey
        stale = {each.note: each.reason for each in survey.stale if each.note}
        return Knowledge(notes=service.workspace.notes.list(source), stale=stale)

    return await service.in_turn(knowledge)


@router.post("/sources/{source}/notes")
async def add_note(source: str, written: Written, service: Served) -> Note:
    """Its `evidence` says what came of it."""
    service.check_source(source)
    notes, models, given = service.workspace.notes, _models(service, written), _given(written)
    return await service.in_turn(
        lambda: (
            notes.add(given, source, model=models)
            if isinstance(given, str)
            else notes.add_form(given, source)
        )
    )


@router.put("/notes/{note}")
async def edit_note(note: str, written: Written, service: Served) -> Note:
    """If the change does not fit the source, the note stays as it was."""
    key, notes = _found(service, note), service.workspace.notes
    models, given = _models(service, written), _given(written)
    return await service.in_turn(
        lambda: (
            notes.edit(key, given, model=models) if isinstance(given, str) else notes.edit_form(key, given)
        )
    )


@router.delete("/notes/{note}", status_code=204)
async def remove_note(note: str, service: Served) -> None:
    """What was made from it goes with it, and no campaign brings it back."""
    await service.in_turn(lambda: service.workspace.notes.remove(_found(service, note)))


@router.post("/notes/{note}/accept")
async def accept_proposal(note: str, service: Served) -> Note:
    return await service.in_turn(lambda: service.workspace.notes.accept(_found(service, note)))


@router.post("/notes/{note}/refuse")
async def refuse_proposal(note: str, service: Served) -> Note:
    return await service.in_turn(lambda: service.workspace.notes.refuse(_found(service, note)))


def _given(written: Written) -> str | Form:
    if (given := written.text or written.form) is None or (written.text and written.form):
        raise InputError("Give either a text or a form.")
    return given


def _models(service: Service, written: Written) -> list[str]:
    return service.policy.checked_models(written.model)


def _found(service: Service, key: str) -> str:
    if (note := service.resources.store.get(Note, key)) is None or note.dropped:
        raise RefusedError(404, "There is no such note. It may have been removed.")
    return key
