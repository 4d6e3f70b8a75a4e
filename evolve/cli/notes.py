from typing import TYPE_CHECKING

from typer import Typer

import evolve
from evolve.cli import options
from evolve.cli.output import say_json, say_table

if TYPE_CHECKING:
    from evolve.store.records import Note

app = Typer(
    help="See and correct what the solver is told about a source.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command("list")
def list_notes(
    source: options.Source = None, store: options.Store = options.DEFAULT_STORE, json: options.Json = False
) -> None:
    """List facts, lessons, principles and procedures."""
    with evolve.open(store) as workspace:
        _say(workspace.notes.list(source), json)


@app.command()
def add(
    text: str,
    source: options.Source = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Add a fact."""
    with evolve.open(store) as workspace:
        _say([workspace.notes.add(text, source)], json)


@app.command()
def edit(
    id: str, text: str, store: options.Store = options.DEFAULT_STORE, json: options.Json = False
) -> None:
    """Replace a note's text."""
    with evolve.open(store) as workspace:
        _say([workspace.notes.edit(id, text)], json)


@app.command()
def remove(id: str, store: options.Store = options.DEFAULT_STORE, json: options.Json = False) -> None:
    """Remove a note."""
    with evolve.open(store) as workspace:
        _say([workspace.notes.remove(id)], json)


def _say(notes: list["Note"], json: bool) -> None:
    if json:
        say_json([note.model_dump() for note in notes])
    else:
        rows = [
            [n.id, n.kind, n.author.rpartition("/")[2], f"{n.title}: " * (n.kind == "procedure") + n.text]
            for n in notes
        ]
        say_table(["id", "kind", "author", "text"], rows)
