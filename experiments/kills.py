"""Does a campaign end in the same store as an unbroken one, if it is killed and its endpoint fails?"""

import argparse
import math
import multiprocessing
import os
import random
import signal
import sqlite3
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from experiments.common import save
from experiments.stand_in import STALL_SECONDS, Endpoint, Player, explore_command, make_source, serving

THINGS, PROBES, SLOTS, QUESTIONS = 2, 40, 8, 40
SECONDS, FAULTY_SHARE = 0.05, 0.1
# A run is killed within this share of the processor time that the unbroken campaign took.
LONGEST_LIFE = 0.35
_MODEL = {"concurrency": SLOTS, "timeout_seconds": STALL_SECONDS - 1, "backoff_seconds": 0.02, "retries": 12}
_PRELOADED = [
    *("evolve.cli", "evolve.workspace.workspace", "evolve.models.openai_client", "evolve.models.remote"),
    *("alembic.script", "docker", "faiss", "httpcore2", "huggingface_hub.constants", "tokenizers"),
    *("evolve.cli.progress", "sandbox.docker", "sandbox.pool", "sqlglot.optimizer", "typeguard"),
]
_TABLES = {
    **dict.fromkeys(("probes", "questions", "trajectories", "notes", "tools"), "record"),
    "sources": "json_remove(record, '$.store')",
    "campaigns": "json_remove(record, '$.seconds')",
    "tool_versions": "*",
    "tool_vectors": "name, text",
    "calls": "*",
}


def explore(command: list[str]) -> None:
    from evolve.cli import main

    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    os.dup2(os.open(f"{command[command.index('--store') + 1]}.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
    sys.argv = command[2:]
    main()


def contents(store: Path) -> dict[str, list[Any]]:
    with closing(sqlite3.connect(store)) as database:
        return {
            name: sorted(database.execute(f"SELECT {what} FROM {name}")) for name, what in _TABLES.items()
        }


class Killer:
    """Runs campaigns on one source and one endpoint, and counts what becomes of them."""

    def __init__(self, source: Path, folder: Path, endpoint: Endpoint) -> None:
        self._source, self._folder, self._endpoint = source, folder, endpoint
        # With the libraries loaded beforehand, kills fall on the campaign and not on Python's imports.
        self._processes = multiprocessing.get_context("forkserver")
        self._processes.set_forkserver_preload(_PRELOADED)
        self._starting = threading.Lock()
        self.counts = Counter(dict.fromkeys(("kills", "kills_in_a_write", "processes_left_running"), 0))

    def run(self, name: str, seconds: float = math.inf) -> float | None:
        """Kill it after so much processor time. If it ends first, give the time that it took."""
        store, explorer = self._folder / f"{name}.db", {"probes": PROBES, "wave": 8}
        command = explore_command(
            self._source, store, self._endpoint, _MODEL, "--questions", QUESTIONS, explorer=explorer
        )
        with self._starting:
            (process := self._processes.Process(target=explore, args=(command,))).start()
        used, children = 0.0, []
        with suppress(psutil.NoSuchProcess):
            watched = psutil.Process(process.pid)
            while (used := sum(watched.cpu_times()[:2])) < seconds:
                time.sleep(0.05)
            children = watched.children(recursive=True)
            watched.kill()
        process.join()
        if process.exitcode == 0:
            return used
        if process.exitcode != -signal.SIGKILL:
            # Two faults in a row, before any reply, are taken for a wrong address. A user would run it again.
            said = Path(f"{store}.log").read_text(encoding="utf-8")
            assert "Cannot reach" in said or "does not serve" in said, said
            self.counts["runs_stopped_by_faults"] += 1
            return None
        self.counts["kills"] += 1
        self.counts["kills_in_a_write"] += Path(f"{store}-journal").exists()
        for child in psutil.wait_procs(children, timeout=5)[1]:
            with suppress(psutil.NoSuchProcess):
                self.counts["processes_left_running"] += child.status() != psutil.STATUS_ZOMBIE
        return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=Path("runs"))
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="campaigns that run at once")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    source = make_source(given.runs / "machinery", THINGS)
    with TemporaryDirectory() as folder, serving(Player(THINGS), SECONDS, 2 * SLOTS * given.jobs) as endpoint:
        killer, numbers, differing = Killer(source, Path(folder), endpoint), count(), []
        longest = LONGEST_LIFE * (killer.run("unbroken") or 0)
        unbroken, calls = contents(Path(folder, "unbroken.db")), len(endpoint.served)
        endpoint.faulty_share = FAULTY_SHARE

        def break_campaigns() -> None:
            while killer.counts["kills"] < given.kills:
                chance = random.Random(name := f"{given.seed}-{next(numbers)}")
                while not killer.run(
                    name, chance.uniform(0, longest) if killer.counts["kills"] < given.kills else math.inf
                ):
                    pass
                broken = contents(Path(folder, f"{name}.db"))
                differing.append(
                    {table: sorted({*rows} ^ {*broken[table]}) for table, rows in unbroken.items()}
                )
                print(
                    name,
                    dict(killer.counts),
                    {table: rows[:2] for table, rows in differing[-1].items() if rows},
                )

        with ThreadPoolExecutor(given.jobs) as jobs:
            for job in [jobs.submit(break_campaigns) for _ in range(given.jobs)]:
                job.result()
    result = {
        **killer.counts,
        "faults": endpoint.faults,
        "campaigns": len(differing),
        "campaigns_that_differ": sum(any(each.values()) for each in differing),
        "slots": SLOTS,
        "calls_of_a_campaign": calls,
        "calls_paid_again": len(endpoint.served) - calls * (1 + len(differing)),
        "rows": {table: len(rows) for table, rows in unbroken.items()},
    }
    print(result)
    save("kills", result)
    sys.exit(result["campaigns_that_differ"] + result["processes_left_running"])


if __name__ == "__main__":
    main()
