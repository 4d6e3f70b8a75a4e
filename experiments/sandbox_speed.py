"""Times a call on a warm worker against the same call in a sandbox opened for it.

With `--rival`, and `pip install llm-sandbox`, it also times that library's open Docker session.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import partial

from experiments.common import save
from sandbox import Sandbox, open_sandbox
from sandbox.docker import DEFAULT_IMAGE

TOOL = """
def total(data: Data, least: int) -> int:
    return sum(amount for _, amount in data.sql("SELECT name, amount FROM t") if amount >= least)
"""
ROWS = [[f"row {number}", number] for number in range(20)]
TOTAL = sum(range(10, 20))
_WHAT_A_BARE_IMAGE_LACKS = """
import os, sys
os.makedirs("/sandbox", exist_ok=True)
os.symlink(sys.executable, "/usr/bin/python")
"""


def call(sandbox: Sandbox) -> None:
    outcome = sandbox.run(TOOL, "total", {"least": 10}, lambda *_: ROWS)
    if outcome.value != TOTAL:
        raise SystemExit(f"The call went wrong: {outcome}")


def open_call_and_close(kind: str) -> None:
    with closing(open_sandbox(kind)) as sandbox:
        call(sandbox)


@contextmanager
def rival_call() -> Iterator[Callable[[], None]]:
    """It has no channel to a host, so it is given the rows in its code."""
    import docker
    from llm_sandbox import SandboxSession

    code = f"class Data:\n    def sql(self, query): return {ROWS}\n{TOOL}\nprint(total(Data(), 10))"
    with SandboxSession(
        client=docker.from_env(timeout=300),
        image=os.environ.get("EVOLVE_SANDBOX_IMAGE") or DEFAULT_IMAGE,
        keep_template=True,
        skip_environment_setup=True,
        execution_timeout=300,
        runtime_configs={"command": ["python3"], "stdin_open": True, "network_mode": "none", "user": ""},
    ) as session:
        session.container.exec_run(["python3", "-c", _WHAT_A_BARE_IMAGE_LACKS])

        def run() -> None:
            if (output := session.run(code)).stdout.strip() != str(TOTAL):
                raise SystemExit(f"llm-sandbox's call went wrong: {output}")

        yield run


def milliseconds(action: Callable[[], None], repeats: int) -> list[float]:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(1000 * (time.perf_counter() - start))
    return times


def summary(times: list[float]) -> dict[str, float]:
    return {
        "median_ms": round(statistics.median(times), 2),
        "mean_ms": round(statistics.mean(times), 2),
        "90th_percentile_ms": round(sorted(times)[len(times) * 9 // 10], 2),
        "calls": len(times),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sandbox", choices=["bubblewrap", "docker"], default="bubblewrap")
    parser.add_argument("--rounds", type=int, default=20, help="each opens one fresh sandbox")
    parser.add_argument("--warm", type=int, default=50, help="calls on the warm worker in each round")
    parser.add_argument("--rival", action="store_true", help="also one call of llm-sandbox in each round")
    options = parser.parse_args()

    # In turns, so that all meet the same load. Warm calls come back to back, with no pause to fork in.
    warm, fresh, rival = [], [], []
    with (
        closing(open_sandbox(options.sandbox)) as sandbox,
        rival_call() if options.rival else nullcontext() as run,
    ):
        for _ in range(options.rounds):
            warm += milliseconds(partial(call, sandbox), options.warm)
            fresh += milliseconds(partial(open_call_and_close, options.sandbox), 1)
            rival += milliseconds(run, 1) if run else []
    result = {
        "warm": summary(warm),
        "fresh": summary(fresh),
        "warm_over_fresh": round(statistics.median(warm) / statistics.median(fresh), 3),
        **({"llm_sandbox_warm": summary(rival)} if rival else {}),
        "cores": os.cpu_count(),
        "load": round(os.getloadavg()[0], 1),
    }
    save(f"sandbox_speed_{options.sandbox}", result)
    print(result)


if __name__ == "__main__":
    main()
