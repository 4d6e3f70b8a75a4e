"""The engine for NVIDIA GPUs, and for the processors and architectures that OpenVINO does not serve."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from llguidance import LLMatcher, LLTokenizer

from evolve.models.engine import Engine, Job
from evolve.models.paged_attention import PagedModel, Span
from evolve.models.prefixes import BlockTable

# Long prompts go through the model in passes of this many tokens, which bounds the memory for activations.
_PASS_TOKENS = 1_024


@dataclass(frozen=True)
class _Running:
    slots: list[int]
    chance: random.Random
    matcher: LLMatcher | None


class TorchEngine(Engine):
    ledger: BlockTable

    def __init__(
        self,
        folder: Path,
        cache_blocks: int,
        batch_size: int,
        exact: bool,
        device: str,
        pass_tokens: int = _PASS_TOKENS,
    ) -> None:
        super().__init__(batch_size)
        with _memory_explained():
            self._model = PagedModel(folder, device, exact, cache_blocks, pass_tokens)
        self._folder = folder
        self._vocabularies: dict[frozenset[int], LLTokenizer] = {}
        self._running: dict[Job, _Running] = {}
        self.ledger = BlockTable(cache_blocks)

    def step(self) -> None:
        self._admit()
        if not (jobs := list(self._running)):
            return
        with _memory_explained(), torch.inference_mode():
            logits = self._model.next_logits([self._new_tokens(job) for job in jobs])
            self._hold_to_patterns(logits)
            draws = [state.chance.random() for state in self._running.values()]
            tokens = choose_tokens(logits, jobs, draws)
        for job, token in zip(jobs, tokens, strict=True):
            job.output.append(token)
            if (matcher := self._running[job].matcher) and not matcher.consume_token(token):
                job.refusal = _refusal(matcher)
            ended = token in job.end_tokens or len(job.output) >= job.max_tokens
            if job.refusal or ended or job.is_complete(job.output):
                self._stop({job})

    def close(self) -> None:
        del self._model
        torch.cuda.empty_cache()

    def _stop(self, jobs: set[Job]) -> None:
        for job in jobs.intersection(self._running):
            del self._running[job]
            self.ledger.free_reply_blocks(job.prompt, job.blocks)
            job.done = True

    def _admit(self) -> None:
        in_use = {block for job in self._running for block in job.blocks} if self._waiting else set()
        while self._waiting and len(self._running) < self._batch_size:
            if not self.ledger.make_room(self._waiting[0].blocks, in_use):
                return
            job = self._waiting.popleft()
            matcher = self._matcher(job) if job.pattern else None
            if matcher and matcher.is_error():
                job.refusal, job.done = _refusal(matcher), True
                continue
            job.cached_tokens = self.ledger.admit(job.prompt, job.blocks)
            self._running[job] = _Running(self.ledger.slots(job.blocks), random.Random(job.seed), matcher)
            in_use.update(job.blocks)

    def _new_tokens(self, job: Job) -> Span:
        slots = self._running[job].slots
        if job.output:
            return Span(job.output[-1:], len(job.prompt) + len(job.output) - 1, slots)
        return Span(job.prompt[job.cached_tokens :], job.cached_tokens, slots)

    def _matcher(self, job: Job) -> LLMatcher:
        ends = frozenset(job.end_tokens)
        if ends not in self._vocabularies:
            source = (self._folder / "tokenizer.json").read_text(encoding="utf-8")
            self._vocabularies[ends] = LLTokenizer(source, self._model.vocabulary_size, sorted(ends) or None)
        return LLMatcher(self._vocabularies[ends], LLMatcher.grammar_from_regex(job.pattern), log_level=0)

    def _hold_to_patterns(self, logits: torch.Tensor) -> None:
        held = {row: state.matcher for row, state in enumerate(self._running.values()) if state.matcher}
        if held:
            allowed = bytearray().join(matcher.compute_logit_bias() for matcher in held.values())
            banned = torch.frombuffer(allowed, dtype=torch.uint8).to(logits.device).view(len(held), -1) == 0
            logits[list(held)] = logits[list(held)].masked_fill(banned[:, : logits.shape[1]], -torch.inf)


def choose_tokens(logits: torch.Tensor, jobs: Sequence[Job], draws: Sequence[float]) -> list[int]:
    """Each job brings its own draw from [0, 1), so its sample does not depend on the rest of the batch."""
    tokens = logits.argmax(1)
    if rows := [row for row, job in enumerate(jobs) if job.temperature > 0]:
        settings = [(jobs[row].temperature, jobs[row].top_p, draws[row]) for row in rows]
        temperature, top_p, draw = logits.new_tensor(settings).T[:, :, None]
        chances, order = (logits[rows] / temperature).softmax(1).sort(descending=True, stable=True)
        totals = chances.cumsum(1)
        last_kept = (((totals - chances < top_p) & (chances > 0)).sum(1, keepdim=True) - 1).clamp(min=0)
        picked = (totals <= draw * totals.gather(1, last_kept)).sum(1, keepdim=True).minimum(last_kept)
        tokens[rows] = order.gather(1, picked)[:, 0]
    chosen: list[int] = tokens.tolist()
    return chosen


def _refusal(matcher: LLMatcher) -> str:
    return "the reply cannot be held to its pattern: " + " ".join(matcher.get_error().split())[:200]


@contextmanager
def _memory_explained() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        advice = 'Lower cache_tokens or concurrency for this model, or set device = "cpu".'
        raise RuntimeError(f"the GPU's memory ran out. {advice}") from error
