"""The model that runs inside this process, on the processor."""

import re
import threading
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from evolve.errors import InputError
from evolve.models.chat import first_stop
from evolve.models.engine import Engine, Job
from evolve.models.prefixes import BLOCK_TOKENS, PrefixLedger
from evolve.models.protocol import Model, ModelError, Pending, Reply, Request
from evolve.models.settings import ModelSettings
from evolve.models.tokenizer import ChatTokenizer
from evolve.models.weights import converted_folder

_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class EmbeddedModel(Model):
    steerable = True

    def __init__(self, origin: str, settings: ModelSettings) -> None:
        self.name = f"local/{origin}"
        self.batch_size = settings.concurrency or 32
        folder = Path(origin).expanduser()
        if folder.is_dir():
            if not (folder / "config.json").exists():
                raise InputError(f"{folder} is not a model's folder: it has no config.json.")
            origin = str(folder)
        elif not _REPOSITORY.fullmatch(origin):
            raise InputError(f"{origin} is neither a folder nor a Hugging Face repository (OWNER/NAME).")
        self._origin = origin
        self._settings = settings
        self._cache_blocks = settings.cache_tokens // BLOCK_TOKENS
        self._engine: Engine | None = None
        self._jobs: dict[Pending, tuple[Request, Job]] = {}
        self._lock = threading.RLock()

    def submit(self, requests: Sequence[Request]) -> list[Pending]:
        jobs = {Pending(): (request, self._job(request)) for request in requests}
        fitting = {pending: each for pending, each in jobs.items() if each[1].max_tokens}
        for pending in jobs.keys() - fitting.keys():
            pending.set_result(Reply("", "overflow", 0, 0, 0))
        if fitting:
            with self._lock:
                self._loaded().submit(job for _, job in fitting.values())
                self._jobs |= fitting
        return list(jobs)

    def wait(self, pending: Collection[Pending]) -> None:
        while True:
            with self._lock:
                if any(each.done() for each in pending):
                    return
                try:
                    self._loaded().step()
                except RuntimeError as error:
                    raise ModelError(f"{self.name} failed: {_cause(error)}") from error
                for each in [each for each, (_, job) in self._jobs.items() if job.done]:
                    each.set_result(self._reply(*self._jobs.pop(each)))

    def cancel(self, pending: Sequence[Pending]) -> None:
        with self._lock:
            jobs = [self._jobs.pop(each)[1] for each in pending if each in self._jobs and each.cancel()]
            if self._engine:
                self._engine.cancel(jobs)
                if not self._engine.sound:
                    self.close()

    def most_tokens(self, requests: Sequence[Request]) -> list[int]:
        with self._lock:
            ledger = self._engine.planned() if self._engine else PrefixLedger(self._cache_blocks)
        return [
            len(job.prompt) - ledger.admit(job.prompt, job.blocks) + job.max_tokens if job.max_tokens else 0
            for job in map(self._job, requests)
        ]

    def close(self) -> None:
        with self._lock:
            engine, self._engine = self._engine, None
            while self._jobs:
                closed = ModelError(f"{self.name} was closed in the middle of a batch.")
                self._jobs.popitem()[0].set_exception(closed)
            if engine:
                with suppress(RuntimeError):
                    engine.close()

    @cached_property
    def _folder(self) -> Path:
        return converted_folder(self._origin, self._settings.weights)

    @cached_property
    def _tokenizer(self) -> ChatTokenizer:
        return ChatTokenizer(self._folder)

    def _loaded(self) -> Engine:
        if self._engine is None:
            exact = self._settings.weights == "float32"
            try:
                self._engine = Engine(self._folder, self._cache_blocks, self.batch_size, exact)
            except RuntimeError as error:
                raise ModelError(f"Cannot load {self.name} from {self._folder}: {_cause(error)}") from error
        return self._engine

    def _job(self, request: Request) -> Job:
        """The job for a request. One whose prompt leaves no room for a reply has `max_tokens` 0."""
        # A space belongs to the token after it, so a prompt that ends in one derails the model.
        # The prefill's last blanks are left out of the prompt, and the model is held to writing them.
        blanks = _trailing_blanks(request.prefill)
        pattern = request.pattern
        if blanks:
            pattern = blanks.encode("unicode_escape").decode() + (f"({pattern})" if pattern else r"[\s\S]*")
        prompt = self._tokenizer.encode(
            request.messages, request.functions, request.prefill.removesuffix(blanks)
        )
        # One block is kept spare for copying a shared one.
        limits = [(self._cache_blocks - 1) * BLOCK_TOKENS, self._tokenizer.context_tokens]
        room = min(filter(None, [*limits, self._settings.context_tokens])) - len(prompt)
        options: dict[str, Any] = {"stop_token_ids": self._tokenizer.end_tokens}
        if request.sampling.temperature > 0:
            options |= {
                "do_sample": True,
                "temperature": request.sampling.temperature,
                "top_p": request.sampling.top_p,
                # With the seed alone, different prompts would all draw the same random numbers.
                "rng_seed": zlib.crc32(repr((request.seed, prompt)).encode()),
            }
        job = Job(prompt, max(0, min(request.sampling.max_tokens, room)), options, pattern)
        if request.stop:
            job.is_complete = lambda output: first_stop(self._text(request, job), request.stop) is not None
        return job

    def _text(self, request: Request, job: Job) -> str:
        """What the model has written after the prefill."""
        return self._tokenizer.continuation(job.prompt, job.output)[len(_trailing_blanks(request.prefill)) :]

    def _reply(self, request: Request, job: Job) -> Reply:
        text = self._text(request, job)
        stop = first_stop(text, request.stop)
        ended = stop is not None or not self._tokenizer.end_tokens.isdisjoint(job.output[-1:])
        return Reply(
            text=request.prefill + text[:stop],
            finish="stop" if ended else "length",
            prompt_tokens=len(job.prompt),
            cached_tokens=job.cached_tokens,
            output_tokens=len(job.output),
        )


def _trailing_blanks(text: str) -> str:
    return text[len(text.rstrip(" \t\n")) :]


def _cause(error: RuntimeError) -> str:
    """The engine's messages end in the cause, after lines that locate it in C++."""
    last_line = (str(error).strip().splitlines() or ["no reason given"])[-1]
    return re.sub(r"^.*\.(cc|cpp|hpp):\d+: ", "", last_line)
