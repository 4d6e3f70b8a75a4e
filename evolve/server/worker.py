"""The process that runs the server's campaigns: a line of JSON in for each, and lines of progress out.

A campaign has a process of its own so that it can be stopped at once, and shares no model with answers.
"""

import json
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from sqlalchemy.exc import DBAPIError

import evolve
from evolve.store.lock import BusyError
from evolve.workspace.analysing import analyse

_SECONDS_TO_END = 10


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    orders: SimpleQueue[str] = SimpleQueue()
    # Whatever a library prints must not be taken for progress.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def say(**event: Any) -> None:
        print(json.dumps(event), file=replies, flush=True)

    with suppress(KeyboardInterrupt, BrokenPipeError):
        threading.Thread(target=_listen, args=(orders,), daemon=True).start()
        while True:
            _run(json.loads(orders.get()), say)


def _listen(orders: SimpleQueue[str]) -> None:
    """The input closes when the server wants a stop, and also when it dies."""
    with os.fdopen(os.dup(sys.stdin.fileno())) as lines:
        for line in lines:
            orders.put(line)
    signal.alarm(_SECONDS_TO_END)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _run(order: dict[str, Any], say: Callable[..., None]) -> None:
    options, remark = order["options"], ""

    def tell(question: str) -> None:
        say(progress=1.0, news=[question])

    try:
        with evolve.open(order["store"], private=order["private"]) as workspace:
            workspace.explore(
                order["location"],
                **options,
                progress=lambda progress: say(progress=progress.done, news=progress.news),
            )
            if campaign := order["analyse"]:
                remark = analyse(workspace.resources, campaign, options["config"], options["tokens"], tell)
    except BusyError:
        say(state="queued", error="It waits for another campaign on this store to end.")
    except evolve.EvolveError as error:
        say(state="failed", error=str(error))
    except DBAPIError as error:
        say(state="failed", error=f"The store failed: {error.orig}")
    else:
        say(state="done", progress=1.0, error=remark)


if __name__ == "__main__":
    main()
