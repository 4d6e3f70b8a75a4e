from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import evolve
from evolve.cli import options
from evolve.cli.output import say, say_json

_SHARES = ("accuracy", "precision", "coverage", "f1", "fast", "tools", "arguments")


def evaluate(
    questions: Annotated[Path, Argument(help="JSON Lines, each with a question and its answer.")],
    split: Annotated[list[str] | None, Option(help="Only the lines of this split. May be repeated.")] = None,
    mode: options.Mode = "auto",
    model: options.Models = None,
    against_model: Annotated[
        list[str] | None, Option(metavar="M", help="Compare with this model, question by question.")
    ] = None,
    against_store: Annotated[str | None, Option(metavar="PATH|URL", help="Compare with this store.")] = None,
    source: options.Source = None,
    today: options.Today = None,
    private: options.Private = False,
    config: options.Config = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Score answers against known ones."""
    with evolve.open(store, private=private) as workspace:
        scores = workspace.evaluate(
            questions,
            split=split or (),
            mode=mode,
            model=model,
            source=source,
            config=config,
            against_model=against_model,
            against_store=against_store,
            today=today,
        )
    if json:
        return say_json(scores)
    say(
        f"{scores['right']:,} of {scores['questions']:,} right, for {scores['tokens']:,} tokens",
        *(f"{name:10} {scores[name]:.1%}" for name in _SHARES if scores[name] is not None),
    )
    if other := scores.get("against"):
        low, high = (100 * bound for bound in other["interval"])
        say(
            f"The other gets {other['right']:,} right, for {other['tokens']:,} tokens. The gain over it is "
            f"{100 * other['difference']:+.1f} points, with a 95% interval of {low:+.1f} to {high:+.1f}."
        )
    return None
