"""Times a call on a warm worker against the same call in a sandbox opened for it."""

import argparse
import statistics
import time
from collections.abc import Callable
from contextlib import closing

from sandbox import Sandbox, open_sandbox

TOOL = """
def total(data: Data, least: int) -> int:
    return sum(amount for _, amount in data.sql("SELECT name, amount FROM t") if amount >= least)
"""
ROWS = [[f"row {number}", number] for number in range(20)]


def call(sandbox: Sandbox) -> None:
    outcome = sandbox.run(TOOL, "total", {"least": 10}, lambda *_: ROWS)
    if outcome.value != sum(range(10, 20)):
        raise SystemExit(f"The call went wrong: {outcome}")


def milliseconds(action: Callable[[], None], repeats: int) -> list[float]:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(1000 * (time.perf_counter() - start))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sandbox", choices=["bubblewrap", "docker"], default="bubblewrap")
    parser.add_argument("--warm", type=int, default=500, help="calls on the warm worker")
    parser.add_argument("--fresh", type=int, default=30, help="sandboxes to open")
    options = parser.parse_args()

    def open_call_and_close() -> None:
        with closing(open_sandbox(options.sandbox)) as fresh_sandbox:
            call(fresh_sandbox)

    with closing(open_sandbox(options.sandbox)) as warm_sandbox:
        warm = milliseconds(lambda: call(warm_sandbox), options.warm)
    fresh = milliseconds(open_call_and_close, options.fresh)
    for name, times in (("warm call", warm), ("fresh sandbox", fresh)):
        slow = statistics.quantiles(times, n=10, method="inclusive")[-1]
        print(
            f"{name}: median {statistics.median(times):.1f} ms, 90th percentile {slow:.1f} ms, n={len(times)}"
        )
    print(f"warm / fresh: {statistics.median(warm) / statistics.median(fresh):.3f}")


if __name__ == "__main__":
    main()
