"""llama.cpp's server as a model, given the same token ids as the embedded engine."""

import os
import socket
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import takewhile
from operator import eq
from pathlib import Path
from statistics import median_low
from tempfile import TemporaryDirectory
from typing import Any

import httpx2

from evolve.models.protocol import Model, Pending, Reply, Request
from evolve.models.tokenizer import ChatTokenizer

SLOT_TOKENS = 768


def _usual_prefix(prompts: list[list[int]]) -> list[int]:
    """The longest start of the first prompt that more than half of them have."""
    first = prompts[0]
    lengths = (sum(1 for _ in takewhile(bool, map(eq, first, other))) for other in prompts)
    return first[: median_low(lengths)]


class LlamaServer(Model):
    name = "llama.cpp"
    steerable = True
    batch_size = 16

    def __init__(self, program: Path, gguf: Path, tokenizer: ChatTokenizer) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self._tokenizer = tokenizer
        self._saved_slots = TemporaryDirectory()
        self._calls = ThreadPoolExecutor(self.batch_size)
        self._client = httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=None, trust_env=False)
        options = {
            "--model": gguf,
            "--port": port,
            "--threads": os.cpu_count(),
            "--parallel": self.batch_size,
            "--ctx-size": self.batch_size * SLOT_TOKENS,
            "--cache-ram": 0,
            "--slot-save-path": self._saved_slots.name,
            "--log-verbosity": 1,
        }
        self._process = subprocess.Popen([program, *(str(part) for pair in options.items() for part in pair)])
        while self._process.poll() is None:
            with suppress(httpx2.TransportError):
                if self._client.get("/health").is_success:
                    return
            time.sleep(0.2)
        raise RuntimeError(f"{program} ended with status {self._process.returncode}")

    def submit(self, requests: Sequence[Request]) -> list[Pending]:
        prompts = [list(self._tokenizer.encode(each.messages, prefill=each.prefill)) for each in requests]
        # Slots share no cache, so what most prompts start with is computed in one and copied to the others.
        shared = _usual_prefix(prompts) if len(prompts) > 1 else []
        if shared:
            self._post("/completion", prompt=shared, n_predict=1, id_slot=0)
            self._post("/slots/0?action=save", filename="prefix")
            for slot in range(1, self.batch_size):
                self._post(f"/slots/{slot}?action=restore", filename="prefix")
        return [
            self._calls.submit(self._reply, request, prompt, 0 if position else len(shared))
            for position, (request, prompt) in enumerate(zip(requests, prompts, strict=True))
        ]

    def most_tokens(self, requests: Sequence[Request]) -> list[int]:
        return [SLOT_TOKENS for _ in requests]

    def close(self) -> None:
        # Asked to stop, the server would first finish its requests.
        self._process.kill()
        self._process.wait()
        self._calls.shutdown(cancel_futures=True)
        self._client.close()
        self._saved_slots.cleanup()

    def _reply(self, request: Request, prompt: list[int], computed_ahead: int) -> Reply:
        limit = request.sampling.max_tokens
        found = self._post("/completion", prompt=prompt, n_predict=limit, temperature=0, stop=request.stop)
        return Reply(
            text=request.prefill + found["content"],
            finish="length" if found["stop_type"] == "limit" else "stop",
            prompt_tokens=len(prompt),
            cached_tokens=len(prompt) - found["timings"]["prompt_n"] - computed_ahead,
            output_tokens=found["tokens_predicted"],
        )

    def _post(self, path: str, **body: Any) -> Any:
        return self._client.post(path, json=body).raise_for_status().json()
