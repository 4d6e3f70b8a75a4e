from pathlib import Path
from typing import Annotated

from typer import Option

import evolve
from evolve.cli import options
from evolve.cli.output import say, say_json


def report(
    out: Annotated[Path, Option(metavar="FILE", help="The page to write.")] = Path("report.html"),
    source: options.Source = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Write one self-contained page on what campaigns made and cost."""
    with evolve.open(store) as workspace:
        workspace.report(out, source)
    return say_json({"out": str(out)}) if json else say(f"Wrote the report to {out}.")
