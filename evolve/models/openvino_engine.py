"""Feeds OpenVINO GenAI's continuous batching so that its prefix cache is both used and safe.

The engine looks in its cache only when a request is added, so requests added together share nothing.
Here a job waits until the prefix that it shares with a running one has been computed.

The engine (2026.4) also lets a prompt continue in a cached block that is only partly full, without copying
it. Two such prompts overwrite each other's state and both go on fluently, to wrong replies. So no job starts
while the cache holds a partly filled block that its prompt continues.
"""

import re
from itertools import count
from pathlib import Path
from typing import Any

from evolve.models.engine import Engine, Job
from evolve.models.offline import silence_telemetry
from evolve.models.prefixes import BLOCK_TOKENS, PrefixLedger, Tokens, block_keys, continues
from evolve.models.signal_stack import signal_stack_kept

_STEP_TOKENS = 256
# Activations are rounded to int8 in groups of this many. Larger is faster, until outliers ruin the model.
_ACTIVATION_GROUP = 128


class OpenVinoEngine(Engine):
    def __init__(
        self, folder: Path, cache_blocks: int, batch_size: int, exact: bool, step_tokens: int = _STEP_TOKENS
    ) -> None:
        super().__init__(batch_size)
        silence_telemetry()
        import openvino_genai

        scheduler = openvino_genai.SchedulerConfig()
        scheduler.enable_prefix_caching = True
        scheduler.num_kv_blocks = cache_blocks
        scheduler.max_num_batched_tokens = step_tokens
        properties: dict[str, Any] = {
            # Where the processor has bfloat16 the engine would prefer it, and write half as fast as in int8.
            "INFERENCE_PRECISION_HINT": "f32",
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": _ACTIVATION_GROUP,
            # Pinned threads stall each other whenever a sandbox or the embedder takes a core.
            "ENABLE_CPU_PINNING": False,
        }
        if exact:
            properties |= {"KV_CACHE_PRECISION": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}
        with signal_stack_kept():
            self._pipeline = openvino_genai.ContinuousBatchingPipeline(folder, scheduler, "CPU", properties)
        self._request_ids = count()
        self._running: dict[Job, Any] = {}
        self._tails: list[Tokens] = []
        self._scrubs: list[Job] = []
        self._unswept = False
        self.ledger = PrefixLedger(cache_blocks)

    def step(self) -> None:
        self._admit()
        self._pipeline.step()
        self._unswept = False
        for job, handle in list(self._running.items()):
            while handle.can_read():
                for part in handle.read().values():
                    job.output += part.generated_ids
            if handle.get_status().name != "RUNNING":
                self._finish(job)
            elif job.output and job.is_complete(job.output):
                self._interrupt(job)

    def close(self) -> None:
        for handle in self._running.values():
            handle.cancel()
        # This step computes nothing. It frees the stopped requests, which the engine would report as leaks.
        if self._pipeline.has_non_finished_requests():
            self._pipeline.step()

    def _stop(self, jobs: set[Job]) -> None:
        for job in jobs.intersection(self._running):
            if job.output:
                self._interrupt(job)
            else:
                # The cache already lists the prompt's blocks, so they must be computed.
                job.is_complete = lambda output: True

    def _interrupt(self, job: Job) -> None:
        self._running[job].stop()
        self._unswept = True
        self._finish(job)

    def _admit(self) -> None:
        while self._waiting and not self._scrubbing():
            job = self._waiting[0]
            if len(self._running) >= self._batch_size or not self._fits(job) or self._must_wait(job):
                return
            if prefix := self.ledger.fading_prefix(len(job.blocks)):
                # Using a prefix, at the cost of one token, makes it the last to be overwritten.
                keeper = Job((*prefix, prefix[0]), 1)
                if not self._fits(keeper) or self._must_wait(keeper):
                    return
                self._start(keeper)
            else:
                self._start(self._waiting.popleft())
                self.ledger.note_reuse(job.prompt, job.cached_tokens)

    def _fits(self, job: Job) -> bool:
        """Past its capacity the engine would throw a running request's work away and do it again."""
        return len(set(job.blocks).union(*(other.blocks for other in self._running))) <= self.ledger.capacity

    def _must_wait(self, job: Job) -> bool:
        keys = set(block_keys(job.prompt))
        for other in self._running:
            if continues(job.prompt, other.computed):
                return True
            if not other.output:
                pending = block_keys(other.prompt)[(other.cached_tokens + 1) // BLOCK_TOKENS :]
                twin = other.prompt == job.prompt and other.cached_tokens < len(job.prompt) - 1
                if twin or keys.intersection(pending):
                    return True
        return False

    def _scrubbing(self) -> bool:
        """Make the partly filled blocks that waiting jobs continue unfindable, by adding a random token."""
        self._scrubs = [scrub for scrub in self._scrubs if not scrub.done]
        if self._scrubs:
            return True
        if not self._tails and (tails := self.ledger.take_tails(self._waiting[0].prompt)):
            tails += [tail for job in self._waiting for tail in self.ledger.take_tails(job.prompt)]
            # Twice: where a tail has outlived its prefix, the first pass only brings the prefix back.
            self._tails = tails * 2
        # A stopped request holds its blocks until the next step, and a held block is copied, not changed.
        while self._tails and not self._unswept:
            scrub = Job(self._tails[0], 2, temperature=1e6, seed=next(self._request_ids))
            repeated = any(other.prompt == scrub.prompt for other in self._scrubs)
            if repeated or not self._fits(scrub) or self._must_wait(scrub):
                break
            self._tails.pop(0)
            self._scrubs.append(scrub)
            self._start(scrub)
        return bool(self._tails or self._scrubs)

    def _start(self, job: Job) -> None:
        import numpy
        import openvino
        import openvino_genai

        options: dict[str, Any] = {"stop_token_ids": set(job.end_tokens), "ignore_eos": not job.end_tokens}
        if job.temperature > 0:
            options |= {"do_sample": True, "temperature": job.temperature, "top_p": job.top_p}
        config = openvino_genai.GenerationConfig(max_new_tokens=job.max_tokens, rng_seed=job.seed, **options)
        if job.pattern:
            regex = _without_idle_escapes(job.pattern)
            config.structured_output_config = openvino_genai.StructuredOutputConfig(regex=regex)
        job.cached_tokens = self.ledger.admit(job.prompt, job.blocks)
        # A sample that starts right behind another of the same prompt gets its last block too.
        if any(len(other.output) == 1 and other.prompt == job.prompt for other in self._running):
            job.cached_tokens = len(job.prompt) - 1
        ids = openvino.Tensor(numpy.array([job.prompt], dtype=numpy.int64))
        self._running[job] = self._pipeline.add_request(next(self._request_ids), ids, config)

    def _finish(self, job: Job) -> None:
        del self._running[job]
        self.ledger.release(job.prompt, job.blocks, job.computed)
        job.done = True


def _without_idle_escapes(pattern: str) -> str:
    """`re.escape` escapes these characters too, and the engine would print a warning for each."""
    plain = {" ": " ", "#": "#", "&": "&", "~": "~", "\t": r"\t", "\n": r"\n", "\r": r"\r"}
    return re.sub(r"\\(.)", lambda escape: plain.get(escape[1], escape[0]), pattern, flags=re.DOTALL)
