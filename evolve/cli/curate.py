import sys
import time
from collections import Counter
from itertools import count
from typing import TYPE_CHECKING, Annotated

from typer import Option

import evolve
from evolve.cli import options
from evolve.cli.output import printable, say, say_json

if TYPE_CHECKING:
    from toolstore import Change

_SHOWN_OF_A_KIND = 20
_YEAR = 366 * 24 * 60


def curate(
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would change, and ask no model.")] = False,
    every: Annotated[float | None, Option(metavar="MINUTES", help="Repeat until stopped.")] = None,
    model: options.Models = None,
    tokens: Annotated[int | None, Option(min=0, help="The most to spend on one pass.")] = None,
    source: options.Source = None,
    private: options.Private = False,
    config: options.Config = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """Re-test, repair, merge, rewrite and regroup the tools."""
    if every is not None and not 0 < every <= _YEAR:
        raise evolve.InputError("--every takes a number of minutes, above 0 and up to a year.")
    for passes in count():
        try:
            with evolve.open(store, private=private) as workspace:
                changes = workspace.tools.curate(
                    source, dry_run=dry_run, model=model, tokens=tokens, config=config
                )
            _report(changes, dry_run, json)
        except evolve.EvolveError as error:
            if not passes:
                raise
            # A source that is away tonight may be back tomorrow.
            print("evolve:", printable(error), file=sys.stderr, flush=True)
        if every is None:
            return
        time.sleep(60 * every)


def _report(changes: "list[Change]", dry_run: bool, json: bool) -> None:
    if json:
        return say_json([change.model_dump() for change in changes])
    counts = Counter[str]()
    for change in changes:
        counts[change.action] += 1
        if counts[change.action] <= _SHOWN_OF_A_KIND:
            say(f"{change.action} {change.tool}: {change.reason}")
    total = ", ".join(f"{number:,} {action}" for action, number in counts.items()) or "nothing to change"
    more = " (--json prints all)" if max(counts.values(), default=0) > _SHOWN_OF_A_KIND else ""
    return say(f"{'Dry run' if dry_run else 'Curated'}: {total}{more}.")
