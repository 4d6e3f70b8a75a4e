from typing import TYPE_CHECKING, Annotated

from typer import Argument, Typer

import evolve
from evolve.cli import options
from evolve.cli.output import say, say_json, say_table

if TYPE_CHECKING:
    from evolve.workspace.sources import SourceSummary

app = Typer(help="List, repoint and remove the store's sources.", no_args_is_help=True, rich_markup_mode=None)

Name = Annotated[str, Argument(help="As `evolve sources list` shows it.")]


@app.command("list")
def list_sources(store: options.Store = options.DEFAULT_STORE, json: options.Json = False) -> None:
    """List the sources, and where each is read from."""
    with evolve.open(store) as workspace:
        _say(workspace.sources.list(), json)


@app.command()
def repoint(
    name: Name,
    location: Annotated[str, Argument(help="A file, a folder or a URL.")],
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Read a source from a new place, and keep what was learnt."""
    with evolve.open(store) as workspace:
        _say([workspace.sources.repoint(name, location)], json)


@app.command()
def remove(name: Name, store: options.Store = options.DEFAULT_STORE, json: options.Json = False) -> None:
    """Delete all that the store holds of a source. The source itself is not touched."""
    with evolve.open(store) as workspace:
        removed = workspace.sources.remove(name)
    if json:
        return say_json([removed.model_dump()])
    return say(
        f"Removed {removed.name} from the store, with {removed.tools:,} tools and {removed.questions:,} "
        f"questions. {removed.location} was not touched."
    )


def _say(sources: list["SourceSummary"], json: bool) -> None:
    if json:
        return say_json([source.model_dump() for source in sources])
    rows = [[s.name, s.tools, s.questions, s.location + " (missing)" * s.missing] for s in sources]
    return say_table(["name", "tools", "questions", "location"], rows)
