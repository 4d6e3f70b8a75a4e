from pathlib import Path
from typing import Annotated

from typer import Option, Typer

import evolve
from evolve.cli import options
from evolve.cli.output import say, say_json

app = Typer(help="Fine-tune on what campaigns kept.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def retriever(
    out: Annotated[
        Path | None, Option(metavar="FOLDER", help="Where to keep it. By default, beside the store.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Chooses the held-out questions.")] = 0,
    source: options.Source = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Fine-tune the embedder on the store's questions, and adopt it if held-out ones do better."""
    with evolve.open(store) as workspace:
        result = workspace.train_retriever(out=out, source=source, seed=seed)
    if json:
        return say_json(result)
    return say(
        f"Trained on {result['pairs']:,} questions. Mean reciprocal rank of {result['held_out']:,} others: "
        f"{result['before']:.3f} before, {result['after']:.3f} after.",
        f"Searches now use {result['out']}."
        if result["adopted"]
        else "That is no better, so nothing changed.",
    )
