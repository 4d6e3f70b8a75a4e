"""How fast and how accurate is the embedded engine, beside other settings of it and beside llama.cpp?

The job: SQL for the questions of three Spider databases, from the schema and one sample row a table, greedy.
Replies are saved as they come, so an interrupted run resumes. Each variant's result joins those in --out.

    python -m experiments.engines SPIDER_FOLDER int8 float32
    python -m experiments.engines SPIDER_FOLDER int8 int4 llama.cpp --questions 45 --out FILE \\
        --llama-server PROGRAM --gguf FILE
"""

import argparse
import json
import math
import os
import platform
import re
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from evolve.cache import cache_folder
from evolve.models.protocol import Message, Model, Request, Sampling
from evolve.models.providers import DEFAULT_MODEL, ModelSettings, open_model, silence_telemetry
from evolve.models.tokenizer import ChatTokenizer
from evolve.models.weights import converted_folder

DATABASES = ("concert_singer.sqlite", "pets_1.sqlite", "singer.sqlite")
POINTS_ALLOWED = 3
PROMPT = "{schema}\n\nWrite one SQLite query that answers this question: {question}"
HERE = Path(__file__).parent

Record = dict[str, Any]


@dataclass(frozen=True)
class Variant:
    """The embedded engine with other settings, or with OpenVINO options that the product does not offer."""

    settings: Record = field(default_factory=dict)
    pipeline: Record = field(default_factory=dict)
    generation: Record = field(default_factory=dict)


DRAFTING = {
    "pipeline": {"prompt_lookup": True},
    "generation": {"num_assistant_tokens": 3, "max_ngram_size": 3},
}
VARIANTS = {
    "int8": Variant(),
    "float32": Variant({"weights": "float32", "cache_tokens": 8_192}),
    "one-at-a-time": Variant({"concurrency": 1}),
    "int4": Variant({"weights": "int4"}),
    "4-bit-cache": Variant(pipeline={"KV_CACHE_PRECISION": "u4"}),
    "drafting": Variant(**DRAFTING),
}


def connect(file: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True))


def describe(file: Path) -> str:
    tables = []
    with connect(file) as database:
        for name, definition in database.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'"):
            row = database.execute(f'SELECT * FROM "{name}" LIMIT 1').fetchone()
            tables.append(f"{' '.join(definition.split())};\n-- {row}")
    return "\n".join(tables)


def request_for(question: Record, spider: Path) -> Request:
    prompt = PROMPT.format(schema=describe(spider / question["source"]), question=question["question"])
    return Request(
        (Message("user", prompt),), Sampling(max_tokens=128), (";", "```"), prefill="```sql\nSELECT"
    )


def is_right(question: Record, reply: str, spider: Path) -> bool:
    from evolve.answers import same_rows
    from evolve.sources.opening import open_source
    from evolve.sources.protocol import QueryError

    with closing(open_source(str(spider / question["source"]))) as source:
        try:
            rows = source.answer("sql", [reply.removeprefix("```sql")], {}).value
        except QueryError:
            return False
    return same_rows(rows, question["answer"], question["ordered"])


def read_lines(file: Path) -> list[Record]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]


def questions_in(spider: Path) -> list[Record]:
    return [item for item in read_lines(spider / "questions.jsonl") if item["source"] in DATABASES]


@contextmanager
def opened(name: str, arguments: argparse.Namespace) -> Iterator[Model]:
    if name == "llama.cpp":
        from experiments.llama_server import LlamaServer

        tokenizer = ChatTokenizer(converted_folder(arguments.model.removeprefix("local/"), "int8"))
        with closing(LlamaServer(arguments.llama_server, arguments.gguf, tokenizer)) as server:
            yield server
        return
    silence_telemetry()
    import openvino_genai as genai

    variant = VARIANTS[name]
    pipeline = genai.ContinuousBatchingPipeline
    with ExitStack() as stack:
        replacements = {
            "ContinuousBatchingPipeline": lambda *given: pipeline(*given[:-1], given[-1] | variant.pipeline),
            "GenerationConfig": partial(genai.GenerationConfig, **variant.generation),
        }
        stack.enter_context(patch.multiple(genai, **replacements))
        settings = ModelSettings().model_copy(update={"device": "cpu"} | variant.settings)
        yield stack.enter_context(closing(open_model(arguments.model, settings)))


def answer(model: Model, questions: list[Record], spider: Path, saved: Path, seconds: float) -> None:
    # Conversion and loading are not part of the time.
    list(model.generate([Request((Message("user", "."),), Sampling(max_tokens=1))]))
    start = last = time.monotonic()
    for position, reply in model.generate([request_for(question, spider) for question in questions]):
        now = time.monotonic()
        with saved.open("a", encoding="utf-8") as lines:
            line = {"id": questions[position]["id"], "seconds": now - last, **asdict(reply)}
            print(json.dumps(line), file=lines)
        last = now
        if now - start >= seconds:
            return


def summarise(questions: list[Record], spider: Path, saved: Path) -> Record:
    by_id = {reply["id"]: reply for reply in read_lines(saved)}
    answered = [item for item in questions if item["id"] in by_id]
    replies = [by_id[item["id"]] for item in answered]
    right = [item["id"] for item in answered if is_right(item, by_id[item["id"]]["text"], spider)]
    totals = {
        name: round(sum(reply[name] for reply in replies))
        for name in ("seconds", "prompt_tokens", "cached_tokens", "output_tokens")
    }
    computed = totals["prompt_tokens"] - totals["cached_tokens"] + totals["output_tokens"]
    return {
        "questions": len(questions),
        "answered": len(answered),
        "right": len(right),
        **totals,
        "tokens_per_second": round(computed / sum(reply["seconds"] for reply in replies), 1),
        "right_ids": " ".join(sorted(right)),
    }


def processor() -> str:
    details = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", details.read_text()) if details.exists() else None
    return f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("spider", type=Path, help="the folder of questions.jsonl and the SQLite files")
    parser.add_argument("variants", nargs="+", choices=[*VARIANTS, "llama.cpp"])
    parser.add_argument("--questions", type=int, help="ask only the first so many")
    parser.add_argument("--seconds", type=float, default=math.inf, help="give a variant up after so long")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--llama-server", type=Path, help="llama.cpp's llama-server program")
    parser.add_argument("--gguf", type=Path, help="the same model, converted for llama.cpp")
    parser.add_argument("--replies", type=Path, default=cache_folder() / "experiments" / "engines")
    parser.add_argument("--out", type=Path, default=HERE / "results" / "engines.json")
    arguments = parser.parse_args()
    if "llama.cpp" in arguments.variants and not (arguments.llama_server and arguments.gguf):
        parser.error("llama.cpp needs --llama-server and --gguf")
    spider: Path = arguments.spider
    questions = questions_in(spider)[: arguments.questions]
    arguments.replies.mkdir(parents=True, exist_ok=True)
    setup = {"model": arguments.model, "processor": processor()}
    result = json.loads(arguments.out.read_text()) if arguments.out.exists() else {}
    # Times from different machines or models must not stand in one table.
    engines = result["engines"] if setup.items() <= result.items() else {}
    for name in arguments.variants:
        saved = arguments.replies / f"{arguments.model.replace('/', '--')}-{name}.jsonl"
        saved.touch()
        answered = {reply["id"] for reply in read_lines(saved)}
        left = [question for question in questions if question["id"] not in answered]
        seconds = arguments.seconds - sum(reply["seconds"] for reply in read_lines(saved))
        if left and seconds > 0:
            with opened(name, arguments) as model:
                answer(model, left, spider, saved, seconds)
        engines[name] = summarise(questions, spider, saved)
        print(
            f"{name}: {engines[name]['right']} of {engines[name]['answered']} in {engines[name]['seconds']} s"
        )
        arguments.out.write_text(json.dumps(setup | {"engines": engines}, indent=2) + "\n")
    if not {"int8", "float32"} <= set(arguments.variants):
        return 0
    lost = round(100 * (engines["float32"]["right"] - engines["int8"]["right"]) / len(questions), 1)
    print(f"int8 loses {lost} points; {POINTS_ALLOWED} are allowed.")
    return int(lost > POINTS_ALLOWED)


if __name__ == "__main__":
    sys.exit(main())
