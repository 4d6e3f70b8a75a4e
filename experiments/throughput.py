"""What does a campaign cost besides its model?

start: the cost of one short command, beside that of importing sentence-transformers.
slots: how busy it keeps an endpoint that takes 64 calls at once.
growth: its time and memory for so many questions, with a model that takes no time.
model: the share of its time that is inside the embedded model, and its rate beside the engine's best.
"""

import json
import math
import os
import shutil
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

import evolve
from evolve.models.embedded import EmbeddedModel
from evolve.models.protocol import Message, Pending, Request, Sampling
from evolve.models.providers import ModelSettings, open_model
from experiments.common import GEOQUERY, RESULTS, builtin_store, parser_for, save
from experiments.engines import processor
from experiments.stand_in import Player, explore_command, serving, source_and_store

BIKES = Path(__file__).parents[1] / "examples/bikes.sqlite"
SLOTS, THINGS, PROBES = 64, 10, 200


def campaign(
    runs: Path, questions: int, seconds: float, *flags: object, rate: float = math.inf
) -> dict[str, Any]:
    """The campaign is not told the endpoint's slots. The endpoint's own work is not counted."""
    source, builtin = source_and_store(runs, THINGS, PROBES)
    store = fresh(builtin, runs / f"throughput-{questions}.db")
    with serving(Player(THINGS), seconds, SLOTS, rate) as endpoint:
        command = explore_command(source, store, endpoint, {}, "--questions", questions, *flags)
        began, memory, cpu = time.monotonic(), 0, 0.0
        with psutil.Popen(command, stdout=subprocess.PIPE) as process:
            while process.poll() is None:
                with suppress(psutil.Error):
                    family = [process, *process.children(recursive=True)]
                    memory = max(memory, sum(each.memory_info().rss for each in family))
                    cpu = sum(sum(each.cpu_times()[:4]) for each in family)
                time.sleep(1)
            status = json.load(process.stdout)
    served, whole = endpoint.served, time.monotonic() - began
    busy = sum(call.ended - call.began for call in served) / SLOTS
    span = max(call.ended for call in served) - min(call.began for call in served)
    return {
        **{key: status[key] for key in ("questions", "tools", "tokens")},
        "calls": len(served),
        "seconds": round(whole),
        "processor_seconds": round(cpu),
        "processor_ms_a_call": round(1_000 * cpu / len(served)),
        "memory_mb": memory // 10**6,
        "store_mb": store.stat().st_size // 10**6,
        "busy_from_first_call_to_last": round(busy / span, 3),
        "busy_over_the_whole_command": round(busy / whole, 3),
    }


def fresh(builtin: Path, store: Path) -> Path:
    for leftover in store.parent.glob(f"{store.name}*"):
        leftover.unlink()
    return Path(shutil.copy(builtin, store))


def slots(given: Namespace) -> dict[str, Any]:
    flags, where = (["--cluster", "local"], "local Ray") if given.ray else ([], "one process")
    name = f"{given.questions} questions, {given.seconds:g} s a call, {given.rate:g} tokens a second, {where}"
    return {name: campaign(given.runs / "machinery", given.questions, given.seconds, *flags, rate=given.rate)}


def growth(given: Namespace) -> dict[str, Any]:
    return {str(given.questions): campaign(given.runs / "machinery", given.questions, 0)}


def start(given: Namespace) -> dict[str, Any]:
    store = given.runs / "throughput-start.db"
    store.parent.mkdir(parents=True, exist_ok=True)
    store.unlink(missing_ok=True)
    command = [sys.executable, "-m", "evolve"]
    return {
        "explore --model none": _cost(*command, "explore", BIKES, "--model", "none", "--store", store),
        "store_mb": round(store.stat().st_size / 10**6, 1),
        "ask": _cost(*command, "ask", "How many rides are there?", "--store", store),
        "tools search": _cost(*command, "tools", "search", "the longest ride", "--store", store),
        "import sentence_transformers": _cost(sys.executable, "-c", "import sentence_transformers"),
    }


def _cost(*command: object) -> dict[str, float]:
    """The processor time is that of the children too. The memory is that of the largest process."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        _, status, used = os.wait4(process.pid, 0)
    assert status == 0, command
    return {
        "processor_seconds": round(used.ru_utime + used.ru_stime, 2),
        "memory_mb": used.ru_maxrss // 1_000,
    }


def model(given: Namespace) -> dict[str, Any]:
    source = given.data / GEOQUERY
    store = fresh(builtin_store(given.runs, source), given.runs / "throughput-model.db")
    requests: list[Request] = []
    waits: list[float] = []
    submit, wait = EmbeddedModel.submit, EmbeddedModel.wait

    def noted(self: EmbeddedModel, batch: Sequence[Request]) -> list[Pending]:
        requests.extend(batch)
        return submit(self, batch)

    def timed(self: EmbeddedModel, pending: Collection[Pending]) -> None:
        began = time.monotonic()
        wait(self, pending)
        waits.append(time.monotonic() - began)

    began = time.monotonic()
    with patch.multiple(EmbeddedModel, submit=noted, wait=timed), evolve.open(store) as workspace:
        status = workspace.explore(source, model=given.model, tokens=given.tokens)
    whole = time.monotonic() - began
    return {
        "model": given.model,
        "campaign": {
            **{key: status[key] for key in ("questions", "tokens")},
            "calls": len(requests),
            "seconds": round(whole),
            "seconds_in_the_model": round(sum(waits)),
        },
        "the same calls, all at once": replayed(given.model, requests, ModelSettings()),
    }


def replayed(name: str, requests: list[Request], settings: ModelSettings) -> dict[str, int]:
    with closing(open_model(name, settings)) as engine:
        list(engine.generate([Request((Message("user", "."),), Sampling(max_tokens=1))]))
        began = time.monotonic()
        tokens = sum(reply.computed_tokens for _, reply in engine.generate(requests))
        return {"tokens": tokens, "seconds": round(time.monotonic() - began)}


def main() -> None:
    parser = parser_for(__doc__)
    studies = {study.__name__: study for study in (start, slots, growth, model)}
    parser.add_argument("study", choices=studies)
    parser.add_argument("--questions", type=int, default=1_000, help="for slots and growth")
    parser.add_argument("--seconds", type=float, default=1, help="that a call takes, for slots")
    parser.add_argument("--rate", type=float, default=math.inf, help="tokens that a slot writes a second")
    parser.add_argument("--ray", action="store_true", help="a worker for each core, for slots")
    parser.add_argument("--tokens", type=int, default=12_000, help="for model")
    given = parser.parse_args()
    result = studies[given.study](given)
    print(json.dumps(result, indent=1))
    file = RESULTS / f"throughput_{given.study}.json"
    earlier = json.loads(file.read_text(encoding="utf-8")) if file.exists() else {}
    save(file.stem, earlier | {"processor": processor()} | result)


if __name__ == "__main__":
    main()
