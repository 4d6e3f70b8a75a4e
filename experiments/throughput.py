"""What does a campaign cost besides its model?

slots: how busy it keeps an endpoint that takes 64 calls at once.
growth: its time and memory for so many questions, with a model that takes no time.
model: the share of its time that is inside the embedded model, and its rate beside the engine's best.
"""

import json
import shutil
import subprocess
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

SLOTS, THINGS, PROBES = 64, 10, 1_000


def campaign(
    runs: Path, questions: int, seconds: float, *flags: object, slots: int = SLOTS
) -> dict[str, Any]:
    """`slots` is what each process may use. The endpoint's own work is not counted."""
    source, builtin = source_and_store(runs, THINGS, PROBES)
    store = fresh(builtin, runs / f"throughput-{questions}.db")
    with serving(Player(builtin, THINGS), seconds, SLOTS) as endpoint:
        command = explore_command(source, store, endpoint, slots, "--questions", questions, *flags)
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
    flags, each = (["--cluster", "local"], SLOTS // psutil.cpu_count()) if given.ray else ([], SLOTS)
    name = f"{given.seconds:g} s a call, {'local Ray' if given.ray else 'one process'}"
    return {name: campaign(given.runs / "machinery", given.questions, given.seconds, *flags, slots=each)}


def growth(given: Namespace) -> dict[str, Any]:
    return {str(given.questions): campaign(given.runs / "machinery", given.questions, 0)}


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
    studies = {study.__name__: study for study in (slots, growth, model)}
    parser.add_argument("study", choices=studies)
    parser.add_argument("--questions", type=int, default=1_000, help="for slots and growth")
    parser.add_argument("--seconds", type=float, default=1, help="that a call takes, for slots")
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
