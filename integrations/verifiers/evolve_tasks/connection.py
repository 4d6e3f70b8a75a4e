"""Talks to `evolve environment`, which ends when this process does and so closes its input."""

import json
import subprocess
import threading
from functools import cache
from typing import Any

_TURN = threading.Lock()


def request(command: list[str], method: str, **arguments: Any) -> Any:
    with _TURN:
        child = _child(*command)
        print(json.dumps({"method": method, **arguments}), file=child.stdin, flush=True)
        line = child.stdout.readline() if child.stdout else ""
    reply = json.loads(line) if line else {"error": "It has stopped. Its reason is printed above."}
    if "error" in reply:
        raise RuntimeError(f"evolve environment: {reply['error']}")
    return reply["result"]


@cache
def _child(*command: str) -> "subprocess.Popen[str]":
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
