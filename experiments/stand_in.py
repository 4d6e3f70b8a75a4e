"""A generated database, and a deterministic endpoint that plays a strong model on it.

It serves to measure the machinery around the model. No figure of accuracy comes from it.
"""

import json
import random
import re
import sqlite3
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import evolve
from evolve.prompts import Prompts
from toolstore.records import filled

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


def source_and_store(runs: Path, things: int, probes: int | None = None) -> tuple[Path, Path]:
    """A database, and a store with its built-in tools."""
    source, store = (runs / f"yard{things}.{suffix}" for suffix in ("sqlite", "db"))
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
    if not store.exists():
        with evolve.open(partial := store.with_suffix(".partial")) as workspace:
            workspace.explore(source, model="none", config={"explorer": {"probes": probes}})
        partial.rename(store)
    return source, store


class Player:
    """It writes probes that the grammar lacks, solves those and the stored ones, and errs on one in four."""

    def __init__(self, store: Path, things: int) -> None:
        self._things, self._prompts = _THINGS[:things], Prompts()
        self._programs = {}
        with evolve.open(store) as workspace:
            for tool in workspace.tools.list():
                arguments = tool.examples[0].arguments
                defaults = "".join(f", {name}={value!r}" for name, value in arguments.items())
                code = f"def answer(data{defaults}):\n{tool.code.rstrip().splitlines()[-1]}"
                self._programs[filled(tool.description, arguments)] = f"```python\n{code}\n```"

    def __call__(self, request: dict[str, Any]) -> str:
        prompts, turns = self._prompts, [turn["content"] for turn in request["messages"]]
        if turns[0] == prompts["explorer.word.system"]:
            return f"1. {turns[-1].partition(': ')[2]}"
        if turns[0] == prompts.text("solver.judge.system"):
            return "yes"
        if "building a library" in turns[0]:
            return self._explore(turns[1], random.Random(json.dumps([turns, request.get("seed")])))
        if found := re.search(r"Observation: (\[\[.*\]\])", turns[-1]):
            return f"Answer: {found[1]}"
        asked = re.findall(r"(?m)^Question: (.*)", turns[-1])
        if not asked or not (program := self._program(asked[-1])):
            return "Give up."
        errs = random.Random(asked[-1]).random() < 0.25 and "This failed" not in turns[-1]
        return _block(f"SELECT name FROM {self._things[0]} LIMIT 1") if errs else program

    def _explore(self, asked: str, chance: random.Random) -> str:
        if "Write no questions yet" in asked:
            return "Subject: Amounts: totals and extremes"
        wanted = re.search(r"Write (\d+) new", asked)
        lines = []
        for number in range(1, 1 + (int(wanted[1]) if wanted else len(re.findall(r"(?m)^\d+\. ", asked)))):
            kind, (left, right) = chance.choice(list(_KINDS)), chance.sample(_MEASURES, 2)
            aggregate, operator = (chance.choice(list(each.values())) for each in (_AGGREGATES, _OPERATORS))
            thing = chance.choice(self._things)
            question = _question(aggregate, left, operator, right, thing, kind, chance.choice(_KINDS[kind]))
            lines += [f"Question {number}: {question}", self._program(question)]
        return "\n".join(lines)

    def _program(self, question: str) -> str:
        if not (found := _ASKED.fullmatch(question)):
            return self._programs.get(question, "")
        aggregate, left, operator, right, thing, kind, value = found.groups()
        sum_ = f"{_AGGREGATES[aggregate]}({left} {_OPERATORS[operator]} {right})"
        return _block(f"SELECT {sum_} FROM {thing} WHERE {kind} = '{value}'")


def _question(aggregate: str, left: str, operator: str, right: str, thing: str, kind: str, value: str) -> str:
    said = {symbol: word for word, symbol in (_AGGREGATES | _OPERATORS).items()}
    return (
        f"What is the {said[aggregate]} of {left} {said[operator]} {right} for a {thing} with {kind} {value}?"
    )


def _block(sql: str) -> str:
    return f"```python\ndef answer(data):\n    return data.sql({sql!r})\n```"


@dataclass(frozen=True, slots=True)
class Served:
    request: int
    began: float
    ended: float


class Endpoint(ThreadingHTTPServer):
    """It holds each call for `seconds`, and refuses one that finds no free slot."""

    request_queue_size = 1_024

    def __init__(self, player: Player, seconds: float, slots: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.player, self.seconds, self.slots = player, seconds, threading.Semaphore(slots)
        self.served: list[Served] = []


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
        if not self.server.slots.acquire(blocking=False):
            return self.send_error(429)
        text = self.server.player(request)
        time.sleep(max(0.0, began + self.server.seconds - time.monotonic()))
        self.server.served.append(Served(hash(body), began, time.monotonic()))
        self.server.slots.release()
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
def serving(player: Player, seconds: float, slots: int) -> Iterator[Endpoint]:
    with Endpoint(player, seconds, slots) as endpoint:
        threading.Thread(target=endpoint.serve_forever, daemon=True).start()
        try:
            yield endpoint
        finally:
            endpoint.shutdown()


def explore_command(
    source: Path, store: Path, endpoint: Endpoint, slots: int, *flags: object, **sections: dict[str, Any]
) -> list[str]:
    sections[f'models."{MODEL}"'] = {
        "base_url": f"http://127.0.0.1:{endpoint.server_port}/v1",
        "concurrency": slots,
    }
    config = store.with_suffix(".toml")
    lines = (
        line
        for name, section in sections.items()
        for line in (f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in section.items()))
    )
    config.write_text("\n".join(lines), encoding="utf-8")
    given = ("explore", source, "--store", store, "--model", MODEL, "--config", config, "--json", *flags)
    return [sys.executable, "-m", "evolve", *map(str, given)]
