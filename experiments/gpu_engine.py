"""The GPU's engine beside transformers' `generate`: its speed, and whether it writes the same tokens.

The prompts are those of experiments/engines.py. The model has the shape and tokenizer of the one in FOLDER,
and random weights, so this says nothing of accuracy. Every reply is 48 tokens, about as long as a real one.
"""

import argparse
import json
import re
import shutil
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import torch

from evolve.models.protocol import Message, ModelError, Reply, Request, Sampling
from evolve.models.providers import ModelSettings, open_model, silence_telemetry
from evolve.models.tokenizer import ChatTokenizer
from experiments.engines import HERE, questions_in, request_for
from toolstore.embedding import hide_broken_torchvision

REPLY_TOKENS = 48
REPEATS = 3
PATTERN = r"( [a-z_]{1,12},){20}"


def make_model(original: Path, folder: Path) -> Any:
    silence_telemetry()
    hide_broken_torchvision()
    from transformers import AutoConfig, AutoModelForCausalLM

    torch.manual_seed(0)
    with torch.device("cuda"):
        model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(original), dtype="bfloat16")
    model.save_pretrained(folder)
    for file in [*original.glob("tokenizer*.json"), *original.glob("chat_template.jinja")]:
        shutil.copyfile(file, folder / file.name)
    return model.eval()


def by_engine(folder: Path, requests: Sequence[Request], **settings: Any) -> tuple[float, list[Reply]]:
    """With a new model, so that the cache starts empty."""
    with closing(open_model(f"local/{folder}", ModelSettings(**settings))) as model:
        warm_up = replace(requests[0], messages=(Message("user", "."),), prefill="")
        list(model.generate([warm_up]))
        start = time.monotonic()
        replies = dict(model.generate(requests))
        return time.monotonic() - start, [replies[position] for position in range(len(requests))]


def by_generate(model: Any, prompts: Sequence[tuple[int, ...]], size: int) -> tuple[float, list[list[int]]]:
    """In padded batches, sorted by length."""
    order, outputs = sorted(range(len(prompts)), key=lambda position: len(prompts[position])), {}
    start = time.monotonic()
    for batch in (order[at : at + size] for at in range(0, len(order), size)):
        width = len(prompts[batch[-1]])
        padded = [[-1] * (width - len(prompts[position])) + list(prompts[position]) for position in batch]
        ids = torch.tensor(padded, device="cuda")
        written = model.generate(
            ids.clamp(min=0), attention_mask=(ids >= 0).long(), max_new_tokens=REPLY_TOKENS, do_sample=False
        )
        outputs |= dict(zip(batch, written[:, width:].tolist(), strict=True))
    return time.monotonic() - start, [outputs[position] for position in range(len(prompts))]


def speed(times: Sequence[float], requests: int) -> dict[str, Any]:
    return {
        "requests": requests,
        "seconds": [round(seconds, 2) for seconds in times],
        "requests_per_second": round(requests / median(times), 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spider", type=Path, help="the folder of questions.jsonl and the SQLite files")
    parser.add_argument("folder", type=Path, help="a model's config.json and tokenizer files")
    parser.add_argument("--out", type=Path, default=HERE / "results" / "gpu_engine.json")
    given = parser.parse_args()
    requests = [
        replace(request_for(question, given.spider), sampling=Sampling(max_tokens=REPLY_TOKENS), stop=())
        for question in questions_in(given.spider)
    ]
    held = [replace(each, sampling=Sampling(0.7, 0.95, REPLY_TOKENS), pattern=PATTERN) for each in requests]
    result: dict[str, Any] = {"gpu": torch.cuda.get_device_name(), "torch": torch.__version__}

    def record(name: str, found: Any) -> None:
        result[name] = found
        print(name, found, flush=True)
        given.out.write_text(json.dumps(result, indent=1) + "\n")

    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        plain, tokenizer = make_model(given.folder, folder), ChatTokenizer(folder)
        prompts = [tokenizer.encode(request.messages, prefill=request.prefill) for request in requests]
        for name, asked, size in [
            ("engine, 32 at once", requests, 32),
            ("engine, 128 at once", requests, 128),
            ("engine, one at a time", requests[:8], 1),
            ("engine, 32 at once, sampled and held to a pattern", held, 32),
        ]:
            runs = [by_engine(folder, asked, concurrency=size) for _ in range(REPEATS)]
            replies = runs[0][1]
            found = speed([seconds for seconds, _ in runs], len(asked)) | {
                "computed_tokens": sum(reply.computed_tokens for reply in replies),
                "output_tokens": sum(reply.output_tokens for reply in replies),
                "repeats_agree": all(again == replies for _, again in runs),
            }
            if asked is held:
                start = re.escape(held[0].prefill) + r"( [a-z_]{1,12},)*( [a-z_]{0,12})?"
                found["fit_the_pattern"] = sum(bool(re.fullmatch(start, reply.text)) for reply in replies)
            record(name, found)
        for size in (32, 128):
            by_generate(plain, prompts, size)
            times = [by_generate(plain, prompts, size)[0] for _ in range(REPEATS)]
            record(f"generate, {size} at once", speed(times, len(prompts)))

        plain = type(plain).from_pretrained(folder, dtype="float32").cuda()
        _, outputs = by_generate(plain, prompts, 32)
        _, replies = by_engine(folder, requests, weights="float32")
        same = sum(
            reply.text == request.prefill + tokenizer.continuation(prompt, output)
            for request, prompt, output, reply in zip(requests, prompts, outputs, replies, strict=True)
        )
        record("float32", {"same_as_generate": same, "different_replies": len(set(map(tuple, outputs)))})
        try:
            by_engine(folder, requests[:1], device="cuda", cache_tokens=4_000_000)
        except ModelError as error:
            record("a cache that is too large", str(error).replace(scratch, "FOLDER"))


if __name__ == "__main__":
    main()
