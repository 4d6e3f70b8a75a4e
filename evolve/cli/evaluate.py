from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import evolve
from evolve.cli import options
from evolve.cli.output import say, say_json


def evaluate(
    questions: Annotated[Path, Argument(help="JSON Lines, each with a question and its answer.")],
    split: Annotated[list[str] | None, Option(help="Only the lines of this split. May be repeated.")] = None,
    mode: options.Mode = "auto",
    model: options.Models = None,
    source: options.Source = None,
    config: options.Config = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Score answers against known ones."""
    with evolve.open(store) as workspace:
        scores = workspace.evaluate(
            questions, split=split or (), mode=mode, model=model, source=source, config=config
        )
    if json:
        return say_json(scores)
    shares = [
        name for name in ("accuracy", "precision", "coverage", "f1", "fast") if scores[name] is not None
    ]
    return say(
        f"{scores['right']:,} of {scores['questions']:,} right, for {scores['tokens']:,} tokens",
        *(f"{name:10} {scores[name]:.1%}" for name in shares),
    )
