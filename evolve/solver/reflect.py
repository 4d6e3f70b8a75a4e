"""Reflexion (Shinn et al.): a failure leaves a lesson. One that keeps helping becomes a principle."""

from evolve.models.protocol import Message
from evolve.models.tasks import Call, Task, complete
from evolve.notebook import note_of
from evolve.prompts import Prompts
from evolve.store.records import Note, Trajectory
from evolve.store.store import Store

_HELPS_TO_PROMOTE = 3
_TRIES_TO_DROP = 3


def reflect(
    prompts: Prompts, trajectory: Trajectory, question: str, failed: int, cause: str, voter: int
) -> Task[Note | None]:
    """Ask the model what the path that ends at the node `failed` should have done otherwise."""
    turns = trajectory.conversation(trajectory.path(failed))
    if turns[-1].role == "user":
        turns.pop()
    messages = (*turns, Message("user", prompts.text("solver.reflect.user", cause=cause)))
    lead = prompts["solver.reflect.lead"]
    reply = yield from complete(Call("note", messages, lead, stop=("\n",), voter=voter))
    # A capable model may add emphasis or more lines.
    said = reply.text.replace("**", "").strip().removeprefix(lead.strip())
    lesson = said.strip().partition("\n")[0].strip()
    if reply.finish != "stop" or not lesson or "```" in lesson:
        return None
    note = note_of(trajectory.source, "lesson", lesson, trajectory.model)
    # A later question is nearer to this one than to any advice.
    note.title = question
    return note


def credit(store: Store, lesson: Note, helped: bool) -> None:
    """Count one try that saw the lesson."""
    note = store.get(Note, lesson.id) or lesson.model_copy()
    note.tried += 1
    note.helped += helped
    if note.helped >= _HELPS_TO_PROMOTE and 2 * note.helped >= note.tried:
        note.kind = "principle"
    elif note.tried >= _TRIES_TO_DROP and 3 * note.helped < note.tried:
        note.dropped = True
    store.save(note)
