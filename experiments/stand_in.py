"""A generated database, and a deterministic endpoint that plays a strong model on it.

It serves to measure the machinery around the model. No figure of accuracy comes from it.
"""

import json
import math
import random
import re
import sqlite3
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import evolve
from evolve.prompts import Prompts

MODEL = "openai/stand-in"
_THINGS = ("barge", "crane", "depot", "ferry", "kiln", "loom", "mill", "pump", "tram", "vault")
_MEASURES = ("weight", "height", "price", "age", "power", "noise", "length", "speed", "rent", "volume")
_KINDS = {
    "colour": ("amber", "cobalt", "ivory", "maroon", "teal"),
    "region": ("Eastmoor", "Northfen", "Southwold", "Westmere"),
    "maker": ("Dunmore", "Halloran", "Ibsley", "Jessop", "Kirkby", "Lorimer"),
}
_AGGREGATES = {"total": "SUM", "average": "AVG", "highest": "MAX", "lowest": "MIN"}
_OPERATORS = {"plus": "+", "less": "-", "times": "*", "over": "/"}
_ASKED = re.compile(r"What is the (\w+) of (\w+) (\w+) (\w+) for a (\w+) with (\w+) (\w+)\?")
STALL_SECONDS = 3
_HEAD = b"HTTP/1.1 %d -\r\nConnection: close\r\nContent-Length: %d\r\n\r\n"
_FAULTS = {
    "dropped": b"",
    "stalled": b"",
    "cut": _HEAD % (200, 100) + b'{"choices": [',
    "malformed": _HEAD % (200, 2) + b"{}",
    **{str(status): _HEAD % (status, 0) for status in (429, 500, 503)},
}


def make_source(runs: Path, things: int) -> Path:
    source = runs / f"yard{things}.sqlite"
    runs.mkdir(parents=True, exist_ok=True)
    if not source.exists():
        chance = random.Random(0)
        with closing(sqlite3.connect(source)) as database, database:
            for thing in _THINGS[:things]:
                columns = [*(f"{kind} TEXT" for kind in _KINDS), *(f"{each} REAL" for each in _MEASURES)]
                database.execute(f"CREATE TABLE {thing} (name TEXT PRIMARY KEY, {', '.join(columns)})")
                for number in range(100):
                    row = [f"{thing.title()} {chr(65 + number // 10)}{number % 10}"]
                    row += [chance.choice(values) for values in _KINDS.values()]
                    row += [round(chance.uniform(1, 900), 1) for _ in _MEASURES]
                    database.execute(f"INSERT INTO {thing} VALUES ({', '.join('?' * len(row))})", row)
    return source


def source_and_store(runs: Path, things: int, probes: int | None = None) -> tuple[Path, Path]:
    """A database, and a store with its built-in tools."""
    source = make_source(runs, things)
    if not (store := source.with_suffix(".db")).exists():
        with evolve.open(partial := store.with_suffix(".partial")) as workspace:
            workspace.explore(source, model="none", config={"explorer": {"probes": probes}})
        partial.rename(store)
    return source, store


class Player:
    """It writes the tools that it is asked for, solves their questions, and errs at first on one in four."""

    def __init__(self, things: int) -> None:
        self._things, self._judge = _THINGS[:things], Prompts().text("solver.judge.system")

    def __call__(self, request: dict[str, Any]) -> str:
        turns = [turn["content"] for turn in request["messages"]]
        if turns[0] == self._judge:
            return "yes"
        if "building a library" in turns[0]:
            return self._explore(turns[1], random.Random(json.dumps([turns, request.get("seed")])))
        if found := re.search(r"Observation: (\[\[.*\]\])", turns[-1]):
            return f"Answer: {found[1]}"
        asked = [found for turn in turns[1:] for found in re.findall(r"(?m)^Question: (.*)", turn)]
        if not asked or not (found := _ASKED.fullmatch(asked[-1])):
            return "Give up."
        if random.Random(asked[-1]).random() < 0.25 and len(turns) == 2 and "This failed" not in turns[-1]:
            return _block("answer(data)", "data.sql('SELECT mistake FROM nowhere')")
        *parts, value = found.groups()
        return _block("answer(data)", f"data.sql({_query(*parts, repr(value))!r})")

    def _explore(self, asked: str, chance: random.Random) -> str:
        if "Write no questions yet" in asked:
            return "\n".join(f"Subject: {thing.title()}: totals and extremes" for thing in self._things)
        wanted = re.search(r"Write (\d+) new", asked)
        count = int(wanted[1]) if wanted else len(re.findall(r"(?m)^\d+\. ", asked))
        return "\n".join(self._probe(number, chance) for number in range(1, count + 1))

    def _probe(self, number: int, chance: random.Random) -> str:
        kind, (left, right) = chance.choice(list(_KINDS)), chance.sample(_MEASURES, 2)
        aggregate, operator, thing = (
            chance.choice(list(of)) for of in (_AGGREGATES, _OPERATORS, self._things)
        )
        value, amount = chance.choice(_KINDS[kind]), f"{left} {operator} {right}"
        query = _query(aggregate, left, operator, right, thing, kind, f":{kind}")
        tool = _block(
            f"{aggregate}_{thing}_{amount.replace(' ', '_')}_by_{kind}(data, {kind}={value!r})",
            f"data.sql({query!r}, {kind}={kind})",
            f"The {aggregate} of {amount} among the {thing}s of a {kind}.",
        )
        return (
            f"Subject: {thing.title()}\n"
            f"Question {number}: What is the {aggregate} of {amount} for a {thing} with {kind} {value}?\n"
            f"Also: Give the {aggregate} {amount} where a {thing}'s {kind} is {value}\n"
            f"Also: For {thing}s of {kind} {value}, what is the {aggregate} {amount}?\n{tool}"
        )


def _query(aggregate: str, left: str, operator: str, right: str, thing: str, kind: str, value: str) -> str:
    amount = f"{_AGGREGATES[aggregate]}({left} {_OPERATORS[operator]} {right})"
    return f"SELECT {amount} FROM {thing} WHERE {kind} = {value}"


def _block(head: str, result: str, description: str = "") -> str:
    docstring = f'    """{description}"""\n' if description else ""
    return f"```python\ndef {head}:\n{docstring}    return {result}\n```"


@dataclass(frozen=True, slots=True)
class Served:
    request: int
    began: float
    ended: float


class Endpoint(ThreadingHTTPServer):
    """It holds each call for `seconds`, and refuses one that finds no free slot.

    With a `rate`, a call also takes the time to write its reply at so many tokens a second.
    """

    request_queue_size = 1_024

    def __init__(self, player: Player, seconds: float, slots: int, rate: float = math.inf) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.player, self.seconds, self.slots = player, seconds, threading.Semaphore(slots)
        self.rate = rate
        self.served: list[Served] = []
        self.faulty_share = 0.0
        """The share of requests that meet one of the faults."""
        self.faults = Counter[str]()
        self.chance = random.Random(0)


class _Handler(BaseHTTPRequestHandler):
    server: Endpoint
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError, json.JSONDecodeError):  # Its client was killed.
            super().handle()

    def do_POST(self) -> None:
        body, began = self.rfile.read(int(self.headers["Content-Length"])), time.monotonic()
        request = json.loads(body)
        server = self.server
        if server.chance.random() < server.faulty_share:
            server.faults[fault := server.chance.choice(list(_FAULTS))] += 1
            time.sleep(STALL_SECONDS * (fault == "stalled"))
            self.close_connection = True
            self.wfile.write(_FAULTS[fault])
            return None
        if not server.slots.acquire(blocking=False):
            return self.send_error(429)
        text = server.player(request)
        time.sleep(max(0.0, began + server.seconds + len(text) / 3 / server.rate - time.monotonic()))
        server.served.append(Served(hash(body), began, time.monotonic()))
        server.slots.release()
        usage = {"prompt_tokens": len(body) // 3, "completion_tokens": len(text) // 3 + 1}
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        reply = json.dumps({"choices": [choice], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)
        return None

    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def serving(player: Player, seconds: float, slots: int, rate: float = math.inf) -> Iterator[Endpoint]:
    with Endpoint(player, seconds, slots, rate) as endpoint:
        threading.Thread(target=endpoint.serve_forever, daemon=True).start()
        try:
            yield endpoint
        finally:
            endpoint.shutdown()


def explore_command(
    source: Path, store: Path, endpoint: Endpoint, settings: dict[str, Any], *flags: object,
    **sections: dict[str, Any],
) -> list[str]:  # fmt: skip
    """`settings` are the model's. It writes no drills, so it is asked for none."""
    sections["explorer"] = {"drills": 0, **sections.get("explorer", {})}
    sections[f'models."{MODEL}"'] = {"base_url": f"http://127.0.0.1:{endpoint.server_port}/v1", **settings}
    config = store.with_suffix(".toml")
    lines = (
        line
        for name, section in sections.items()
        for line in (f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in section.items()))
    )
    config.write_text("\n".join(lines), encoding="utf-8")
    given = ("explore", source, "--store", store, "--model", MODEL, "--config", config, "--json", *flags)
    return [sys.executable, "-m", "evolve", *map(str, given)]
