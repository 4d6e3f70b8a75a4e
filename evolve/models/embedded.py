"""The model that runs inside this process, on the processor or a GPU."""

import re
import threading
import time
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from evolve.errors import InputError
from evolve.models.architecture import Architecture
from evolve.models.chat import first_stop
from evolve.models.chat_template import ChatTemplate
from evolve.models.devices import Placement, place
from evolve.models.engine import Engine, Job
from evolve.models.openvino_engine import OpenVinoEngine
from evolve.models.prefixes import BLOCK_TOKENS, PrefixLedger
from evolve.models.protocol import LONGEST_WAIT_SECONDS, Model, ModelError, Pending, Reply, Request
from evolve.models.settings import ModelSettings
from evolve.models.tokenizer import ChatTokenizer
from evolve.models.weights import (
    converted_folder,
    converted_revision,
    described_folder,
    original_folder,
    original_revision,
)
from toolstore.progress import announced

_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_YIELD_SECONDS = 0.000_1
# Just under the models that are sold as 7B.
_PARAMETERS_OF_A_STRONG_MODEL = 6e9


class EmbeddedModel(Model):
    """An instruct model from the hub or a folder. Nothing is downloaded or loaded until it is needed."""

    steerable = True

    def __init__(self, origin: str, settings: ModelSettings) -> None:
        self.name = f"local/{origin}"
        self.batch_size = settings.concurrency or 32
        folder = Path(origin).expanduser()
        if folder.is_dir():
            if not (folder / "config.json").exists():
                raise InputError(f"{folder} is not a model's folder: it has no config.json.")
            origin = str(folder.absolute())
        elif not _REPOSITORY.fullmatch(origin):
            raise InputError(f"{origin} is neither a folder nor a Hugging Face repository (OWNER/NAME).")
        self._origin = origin
        self._settings = settings
        self._engine: Engine | None = None
        self._jobs: dict[Pending, tuple[Request, Job]] = {}
        self._lock = threading.RLock()

    @cached_property
    def needs_guidance(self) -> bool:
        if self._settings.guided is not None:
            return self._settings.guided
        parameters = Architecture(described_folder(self._origin, self._settings.weights)).parameters
        return parameters is None or parameters < _PARAMETERS_OF_A_STRONG_MODEL

    @property
    def identity(self) -> str:
        with self._lock:
            self._follow_folder()
            engine = "torch" if self._placement.torch_device else "OpenVINO"
            return f"{self.name} at {self._revision_in_use}, {self._settings.weights} in {engine}"

    def prepare(self) -> None:
        with self._lock:
            self._follow_folder()
            self._loaded()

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
        ends = time.monotonic() + LONGEST_WAIT_SECONDS
        while not any(each.done() for each in pending):
            if time.monotonic() > ends:
                return
            with self._lock:
                if self._jobs.keys().isdisjoint(pending):
                    break
                self._step()
            # Locks are not fair: without a pause, another thread could not submit until this wait is over.
            time.sleep(_YIELD_SECONDS)
        if not any(each.done() for each in pending):
            super().wait(pending)

    def cancel(self, pending: Sequence[Pending]) -> None:
        with self._lock:
            super().cancel(pending)
            self._drop_cancelled()

    def most_tokens(self, requests: Sequence[Request]) -> list[int]:
        with self._lock:
            ledger = self._engine.planned() if self._engine else PrefixLedger(self._cache_blocks)
        return [
            len(job.prompt) - ledger.admit(job.prompt, job.blocks) + job.max_tokens if job.max_tokens else 0
            for job in map(self._job, requests)
        ]

    def close(self) -> None:
        self._shut_down(ModelError(f"{self.name} was closed in the middle of a batch."))

    def _step(self) -> None:
        self._drop_cancelled()
        try:
            self._loaded().step()
        except RuntimeError as error:
            self._shut_down(ModelError(f"{self.name} failed: {_cause(error)}"))
        except BaseException:
            # Half a step leaves blocks in the cache that were never computed.
            self.close()
            raise
        for pending in [pending for pending, (_, job) in self._jobs.items() if job.done]:
            request, job = self._jobs.pop(pending)
            if not pending.set_running_or_notify_cancel():
                continue
            if job.refusal:
                pending.set_exception(ModelError(f"{self.name} failed: {job.refusal}"))
            else:
                pending.set_result(self._reply(request, job))

    def _drop_cancelled(self) -> None:
        if self._engine and (cancelled := list(filter(Pending.cancelled, self._jobs))):
            self._engine.cancel([self._jobs.pop(each)[1] for each in cancelled])

    def _shut_down(self, failure: ModelError) -> None:
        """Fail every unanswered request. The next one to be submitted loads a new engine."""
        with self._lock:
            engine, self._engine = self._engine, None
            jobs, self._jobs = self._jobs, {}
            for pending in filter(Pending.set_running_or_notify_cancel, jobs):
                pending.set_exception(failure)
            if engine:
                with suppress(RuntimeError):
                    engine.close()

    def _revision(self) -> str:
        if self._placement.torch_device:
            return original_revision(self._origin)
        return converted_revision(self._origin, self._settings.weights)

    def _follow_folder(self) -> None:
        """Forget all that was read from files that have since changed, once no request is using them."""
        with self._lock:
            if not self._jobs and self._revision_in_use != self._revision():
                self.close()
                for name in ("_revision_in_use", "_placement", "_folder", "_tokenizer", "needs_guidance"):
                    vars(self).pop(name, None)

    @cached_property
    def _revision_in_use(self) -> str:
        return self._revision()

    @cached_property
    def _placement(self) -> Placement:
        return place(self._origin, self._settings)

    @property
    def _cache_blocks(self) -> int:
        return self._placement.cache_tokens // BLOCK_TOKENS

    @cached_property
    def _folder(self) -> Path:
        """The files that the engine reads. What would stop the model is found before they are downloaded."""
        ChatTemplate.read(described_folder(self._origin, self._settings.weights))
        self._revision_in_use  # noqa: B018 (it is noted before the files are read)
        if self._placement.torch_device:
            return original_folder(self._origin)
        return converted_folder(self._origin, self._settings.weights)

    @cached_property
    def _tokenizer(self) -> ChatTokenizer:
        return ChatTokenizer(self._folder)

    def _loaded(self) -> Engine:
        if self._engine is None:
            folder = self._folder
            try:
                with announced(f"Loading {self._origin}"):
                    self._engine = self._new_engine(folder)
            except Exception as error:  # Each library under an engine has its own error for a damaged file.
                raise ModelError(f"Cannot load {self.name} from {folder}: {_cause(error)}") from error
        return self._engine

    def _new_engine(self, folder: Path) -> Engine:
        exact = self._settings.weights == "float32"
        if device := self._placement.torch_device:
            from evolve.models.torch_engine import TorchEngine

            return TorchEngine(folder, self._cache_blocks, self.batch_size, exact, device)
        return OpenVinoEngine(folder, self._cache_blocks, self.batch_size, exact)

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
        job = Job(
            prompt,
            max(0, min(request.sampling.max_tokens, room)),
            self._tokenizer.end_tokens,
            request.sampling.temperature,
            request.sampling.top_p,
            # With the seed alone, different prompts would all draw the same random numbers.
            zlib.crc32(repr((request.seed, prompt)).encode()),
            pattern,
        )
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


def _cause(error: Exception) -> str:
    """OpenVINO's messages end in the cause, after lines that locate it in C++. CUDA's start with it."""
    if str(error).startswith("CUDA"):
        return str(error).splitlines()[0]
    last_line = (str(error).strip().splitlines() or ["no reason given"])[-1]
    return re.sub(r"^.*\.(cc|cpp|hpp):\d+: ", "", last_line)
