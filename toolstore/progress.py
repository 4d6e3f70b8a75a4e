"""Says on standard error what a slow step of set-up is doing."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

SECONDS_BETWEEN_LINES = 15.0


@contextmanager
def announced(step: str, so_far: Callable[[], str] = str) -> Iterator[None]:
    """Print the step as it starts, and again now and then while it lasts. `so_far` says how much is done."""
    began, ended = time.monotonic(), threading.Event()

    def repeat() -> None:
        while not ended.wait(SECONDS_BETWEEN_LINES):
            done = ", ".join(filter(None, [so_far(), f"{time.monotonic() - began:.0f} s"]))
            print(f"{step}: {done}", file=sys.stderr, flush=True)

    print(f"{step}...", file=sys.stderr, flush=True)
    repeater = threading.Thread(target=repeat, daemon=True)
    repeater.start()
    try:
        yield
    finally:
        ended.set()
        repeater.join()
