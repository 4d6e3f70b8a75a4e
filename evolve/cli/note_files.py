"""`evolve notes import` and `evolve notes export`."""

from collections import Counter

import evolve
from evolve.cli import options
from evolve.cli.output import say, say_json


def import_notes(
    path: str,
    source: options.Source = None,
    model: options.Models = None,
    private: options.Private = False,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Bring in exported notes, a dbt project, or known-good SQL (.sql or .jsonl)."""
    with evolve.open(store, private=private) as workspace:
        done = workspace.notes.import_from(path, source, model=model)
    if json:
        return say_json(done.model_dump())
    proposals = [note for note in done.notes if note.status == "proposed"]
    kinds = Counter(note.form.form if note.form else "note" for note in done.notes if note not in proposals)
    kinds["tool"] = len(done.tools)
    counts = [f"{count:,} {kind}{'s' * (count > 1)}" for kind, count in kinds.items() if count]
    if counts:
        say(f"Added or changed: {', '.join(counts)}.")
    elif not (proposals or done.removed):
        say("Nothing has changed.")
    say(*(f"Removed {note.id}: {note.text}" for note in done.removed))
    say(*(f"Proposal {note.id}: {note.text} {note.evidence}" for note in proposals))
    say(*(f"Note {note.id}: {note.evidence}" for note in done.notes if not note.form and note.evidence))
    return say(*(f"Left out: {each}" for each in done.left_out))


def export_notes(
    folder: str,
    source: options.Source = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Write the notes to plain files, to edit and to keep in git."""
    with evolve.open(store) as workspace:
        files = list(map(str, workspace.notes.export(folder, source)))
    return say_json({"files": files}) if json else say(*files)
