"""A campaign's progress, on standard error."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar

from evolve.campaign.campaign import Progress
from evolve.cli.output import printable

_SECONDS_BETWEEN_LINES = 30


@contextmanager
def showing_progress() -> Iterator[Callable[[Progress], None]]:
    """A bar on a terminal, and a line now and then in a log."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = BarColumn(), TextColumn("{task.description}", markup=False)
    starts: dict[str, tuple[float, float]] = {}
    last_line = time.monotonic()
    with Bar(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("reading the source", total=None)

        def show(progress: Progress) -> None:
            nonlocal last_line
            now = time.monotonic()
            if progress.source not in starts or not progress.tokens:
                starts[progress.source] = now, progress.done
            began, done_then = starts[progress.source]
            line = f"{progress.source}: {progress.done:.0%}, {progress.tokens:,} tokens"
            if progress.done > done_then:
                left = (now - began) * (1 - progress.done) / (progress.done - done_then)
                line += f", about {math.ceil(left / 60)} min left"
            bar.update(task, total=1, completed=progress.done, description=line)
            for news in progress.news:
                console.print(printable(f"{progress.source}: {news}"))
            if not console.is_terminal and now - last_line > _SECONDS_BETWEEN_LINES:
                console.print(line)
                last_line = now

        yield show
