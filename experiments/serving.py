"""Many clients ask a real server during a campaign. It is then killed, and must go on with the campaign."""

import json
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2

from experiments.common import builtin_store, databases, parser_for, save

CLIENTS = 50


@contextmanager
def served(store: Path, source: Path, model: str) -> Iterator[httpx2.Client]:
    command = [sys.executable, "-m", "evolve", "serve", source, "--store", store, "--model", model]
    with subprocess.Popen([*command, "--port", "0", "--json"], stdout=subprocess.PIPE) as process:
        try:
            with httpx2.Client(base_url=json.loads(process.stdout.readline())["url"], timeout=None) as http:
                yield http
        finally:
            process.kill()


def until(check: Callable[[], object]) -> None:
    while not check():
        time.sleep(1)


def main() -> None:
    parser = parser_for(__doc__)
    parser.set_defaults(model="none")
    parser.add_argument("--tokens", type=int, default=3_000, help="the campaign's budget")
    options = parser.parse_args()
    (asked,) = databases(options.data / "geoquery", ["test"])
    explored = options.data / "chinook" / "chinook.sqlite"

    with TemporaryDirectory() as folder:
        store = Path(shutil.copy(builtin_store(options.runs, asked.path), folder))
        with served(store, explored, options.model) as http:

            def ask(question: str) -> tuple[int, float]:
                body = {"question": question, "source": asked.path.stem, "mode": "fast"}
                reply = http.post("/api/ask", json=body)
                return reply.status_code, reply.elapsed.total_seconds()

            ask(asked.questions[0].question)
            began = time.monotonic()
            order = {"source": explored.stem, "tokens": options.tokens}
            route = f"/api/campaigns/{http.post('/api/campaigns', json=order).json()['id']}"
            until(lambda: http.get(f"/api/sources/{explored.stem}/findings").json())
            first_findings = time.monotonic() - began
            with ThreadPoolExecutor(CLIENTS) as clients:
                replies = list(clients.map(ask, (known.question for known in asked.questions)))
            when_killed = http.get(route).json()
        with served(store, explored, options.model) as http:
            until(lambda: http.get(route).json()["state"] in ("done", "failed"))
            at_end = http.get(route).json()

    seconds = [each for _, each in replies]
    result = {
        "model": options.model,
        "clients": CLIENTS,
        "statuses": Counter(status for status, _ in replies),
        "median_seconds": round(statistics.median(seconds), 2),
        "longest_seconds": round(max(seconds), 2),
        "seconds_to_first_findings": round(first_findings, 1),
        "when_killed": {"state": when_killed["state"], "tools": when_killed["counts"]["tools"]},
        "at_end": {"state": at_end["state"], "tools": at_end["counts"]["tools"]},
    }
    print(json.dumps(result, indent=1))
    save("serving", result)


if __name__ == "__main__":
    main()
