"""Does a campaign end in the same store as an unbroken one, if it is killed and its endpoint fails?"""

import argparse
import multiprocessing
import os
import random
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from experiments.common import save
from experiments.stand_in import STALL_SECONDS, Endpoint, Player, explore_command, serving, source_and_store

THINGS, PROBES, SLOTS, QUESTIONS = 2, 40, 8, 100
SECONDS, FAULTY_SHARE = 0.05, 0.1
_MODEL = {"concurrency": SLOTS, "timeout_seconds": STALL_SECONDS - 1, "backoff_seconds": 0.02, "retries": 12}
_PRELOADED = [
    *("evolve.cli", "evolve.workspace.workspace", "evolve.models.openai_client", "evolve.models.remote"),
    *("alembic.script", "docker", "faiss", "httpcore2", "huggingface_hub.constants", "tokenizers"),
]
_TABLES = {
    **dict.fromkeys(("sources", "probes", "questions", "trajectories", "notes", "tools"), "record"),
    "campaigns": "json_remove(record, '$.seconds')",
    "tool_versions": "*",
    "tool_vectors": "name, text",
    "calls": "*",
}


def explore(command: list[str]) -> None:
    from evolve.cli import main

    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.argv = command[2:]
    main()


def contents(store: Path) -> dict[str, list[Any]]:
    with closing(sqlite3.connect(store)) as database:
        return {
            name: sorted(database.execute(f"SELECT {what} FROM {name}")) for name, what in _TABLES.items()
        }


def repeats(endpoint: Endpoint) -> int:
    return len(endpoint.served) - len({call.request for call in endpoint.served})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=Path("runs"))
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    source, _ = source_and_store(given.runs / "machinery", THINGS, PROBES)
    # With the libraries loaded beforehand, kills fall on the campaign and not on Python's imports.
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(_PRELOADED)
    chance, left_running = random.Random(given.seed), 0
    with TemporaryDirectory() as folder, serving(Player(THINGS), SECONDS, 2 * SLOTS) as endpoint:

        def start(name: str) -> Any:
            explorer = {"probes": PROBES, "wave": 8}
            command = explore_command(
                source, Path(folder, name), endpoint, _MODEL, "--questions", QUESTIONS, explorer=explorer
            )
            (process := processes.Process(target=explore, args=(command,))).start()
            return process

        began = time.monotonic()
        start("unbroken.db").join()
        calls, opening = len(endpoint.served), endpoint.served[0].began - began
        endpoint.served.clear()
        endpoint.faulty_share = FAULTY_SHARE
        # Kills follow the progress, or the last would find nothing left to do. Those at 0 fall on the probes.
        marks = sorted(max(0, chance.randrange(-calls // 8, calls)) for _ in range(given.kills))
        killed, failed = 0, 0
        for mark in marks:
            process = start("broken.db")
            while process.is_alive() and len(endpoint.served) - repeats(endpoint) < mark:
                time.sleep(0.01)
            process.join(chance.uniform(0, 0.5 if mark else opening / 2))
            if process.is_alive():
                children = psutil.Process(process.pid).children(recursive=True)
                process.kill()
                process.join()
                killed += 1
                alive = psutil.wait_procs(children, timeout=5)[1]
                left_running += sum(each.status() != psutil.STATUS_ZOMBIE for each in alive)
            else:
                failed += bool(process.exitcode)
        start("broken.db").join()
        unbroken, broken = (contents(Path(folder, name)) for name in ("unbroken.db", "broken.db"))
    result = {
        "kills": killed,
        "faults": endpoint.faults,
        "runs_that_failed": failed,
        "slots": SLOTS,
        "calls": calls,
        "calls_paid_again": repeats(endpoint),
        "processes_left_running": left_running,
        "rows": {name: len(rows) for name, rows in unbroken.items()},
        "rows_that_differ": {name: len(set(rows) ^ set(broken[name])) for name, rows in unbroken.items()},
    }
    print(result)
    for name, rows in unbroken.items():
        for row in sorted(set(rows) ^ set(broken[name]))[:2]:
            print(name, row)
    save("kills", result)
    sys.exit(unbroken != broken or failed > 0)


if __name__ == "__main__":
    main()
