from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import evolve
from evolve.cli import options
from evolve.cli.output import say, say_json


def export(
    out: Annotated[Path, Option(metavar="FILE", help="The JSON Lines file to write.")],
    format: Annotated[Literal["messages"], Option(help="Chat messages.")] = "messages",
    outcome: Annotated[Literal["success", "failure", "all"], Option(help="Which trajectories.")] = "success",
    source: options.Source = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Write trajectories for a trainer."""
    with evolve.open(store) as workspace:
        count = workspace.export(out, format=format, outcome=outcome, source=source)
    if json:
        say_json({"trajectories": count, "out": str(out)})
    else:
        say(f"Wrote {count:,} trajectories to {out}.")
