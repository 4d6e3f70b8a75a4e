from typing import TYPE_CHECKING

from typer import Context, Typer

import evolve
from evolve.cli import note_files, options
from evolve.cli.output import say, say_json, say_table

if TYPE_CHECKING:
    from evolve.store.records import Note
    from evolve.workspace.workspace import Workspace

app = Typer(help="See and correct what is known of a source, and settle proposals.", rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def bare(
    context: Context,
    source: options.Source = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    if context.invoked_subcommand is None:
        list_notes(source, store, json)
    elif source or json or store != options.DEFAULT_STORE:
        raise evolve.InputError(f"Put the flags after `{context.invoked_subcommand}`.")


@app.command("list")
def list_notes(
    source: options.Source = None, store: options.Store = options.DEFAULT_STORE, json: options.Json = False
) -> None:
    """List the notes, and then the open proposals with their figures."""
    with evolve.open(store) as workspace:
        _say(workspace.notes.list(source), json)


@app.command()
def add(
    text: str,
    source: options.Source = None,
    model: options.Models = None,
    private: options.Private = False,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Add a fact, a rule or a definition, in plain words."""
    with evolve.open(store, private=private) as workspace:
        _say_read(workspace, workspace.notes.add(text, source, model=model), json)


@app.command()
def edit(
    id: str,
    text: str,
    model: options.Models = None,
    private: options.Private = False,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Replace a note's text, and the rules that it gave."""
    with evolve.open(store, private=private) as workspace:
        _say_read(workspace, workspace.notes.edit(id, text, model=model), json)


@app.command()
def remove(id: str, store: options.Store = options.DEFAULT_STORE, json: options.Json = False) -> None:
    """Remove a note, and the rules that it gave."""
    with evolve.open(store) as workspace:
        _say([workspace.notes.remove(id)], json)


@app.command()
def accept(id: str, store: options.Store = options.DEFAULT_STORE, json: options.Json = False) -> None:
    """Let a proposal hold."""
    with evolve.open(store) as workspace:
        _say([workspace.notes.accept(id)], json)


@app.command()
def refuse(id: str, store: options.Store = options.DEFAULT_STORE, json: options.Json = False) -> None:
    """Refuse a proposal. It is not made again."""
    with evolve.open(store) as workspace:
        _say([workspace.notes.refuse(id)], json)


app.command("import")(note_files.import_notes)
app.command("export")(note_files.export_notes)


def _say_read(workspace: "Workspace", note: "Note", json: bool) -> None:
    _say([note, *workspace.notes.made_from(note.id)], json)


def _say(notes: list["Note"], json: bool) -> None:
    if json:
        return say_json([note.model_dump() for note in notes])
    proposals = [note for note in notes if note.status == "proposed" and not note.dropped]
    rows = [
        [
            note.id,
            "refused" if note.status == "refused" else note.kind,
            note.author.rpartition("/")[2],
            _text(note),
        ]
        for note in notes
        if note not in proposals
    ]
    say_table(["id", "kind", "author", "text"], rows)
    if proposals:
        say("", "Open proposals. Settle each with `evolve notes accept ID` or `evolve notes refuse ID`.")
    for note in proposals:
        say("", f"{note.id}  {_text(note, evidence=False)}", f"{' ' * len(note.id)}  {note.evidence}")
    return None


def _text(note: "Note", evidence: bool = True) -> str:
    parts = [f"{note.title}:" * (note.kind in ("procedure", "definition") and bool(note.title)), note.text]
    if note.citation and note.citation.sentence != note.text:
        parts.append(f'From {note.citation.origin}: "{note.citation.sentence}"')
    if name := getattr(note.form, "tool", ""):
        parts.append(f"Its tool is {name}.")
    if evidence and note.evidence:
        parts.append(f"[{note.evidence}]")
    return " ".join(" ".join(parts).split())
