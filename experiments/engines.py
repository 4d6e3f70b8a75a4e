"""Is the embedded engine as accurate with int8 weights as with float32?

The job: SQL for the questions of three Spider databases, from the schema and one sample row a table, greedy.
Replies are saved as they come, so an interrupted run resumes.

    python experiments/engines.py SPIDER_FOLDER
"""

import argparse
import json
import os
import platform
import re
import sqlite3
import sys
import time
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from evolve.answers import same_rows
from evolve.cache import cache_folder
from evolve.models.protocol import Message, Request, Sampling
from evolve.models.providers import DEFAULT_MODEL, ModelSettings, open_model
from evolve.sources.opening import open_source
from evolve.sources.protocol import QueryError

DATABASES = ("concert_singer.sqlite", "pets_1.sqlite", "singer.sqlite")
ENGINES = {"int8": ModelSettings(), "float32": ModelSettings(weights="float32", cache_tokens=8_192)}
POINTS_ALLOWED = 3
PROMPT = "{schema}\n\nWrite one SQLite query that answers this question: {question}"
HERE = Path(__file__).parent

Record = dict[str, Any]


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
    with closing(open_source(str(spider / question["source"]))) as source:
        try:
            rows = source.answer("sql", [reply.removeprefix("```sql")], {}).value
        except QueryError:
            return False
    return same_rows(rows, question["answer"], question["ordered"])


def read_lines(file: Path) -> list[Record]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]


def answer(name: str, settings: ModelSettings, questions: list[Record], spider: Path, saved: Path) -> None:
    saved.touch()
    answered = {reply["id"] for reply in read_lines(saved)}
    left = [question for question in questions if question["id"] not in answered]
    if not left:
        return
    with closing(open_model(name, settings)) as model:
        # Conversion and loading are not part of the time.
        list(model.generate([Request((Message("user", "."),), Sampling(max_tokens=1))]))
        last = time.monotonic()
        for position, reply in model.generate([request_for(question, spider) for question in left]):
            now = time.monotonic()
            with saved.open("a", encoding="utf-8") as lines:
                print(
                    json.dumps({"id": left[position]["id"], "seconds": now - last, **asdict(reply)}),
                    file=lines,
                )
            last = now


def summarise(questions: list[Record], spider: Path, saved: Path) -> Record:
    replies = {reply["id"]: reply for reply in read_lines(saved)}
    right = [item["id"] for item in questions if is_right(item, replies[item["id"]]["text"], spider)]
    totals = {
        field: round(sum(reply[field] for reply in replies.values()))
        for field in ("seconds", "prompt_tokens", "cached_tokens", "output_tokens")
    }
    return {"right": len(right), **totals, "right_ids": " ".join(sorted(right))}


def processor() -> str:
    details = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", details.read_text()) if details.exists() else None
    return f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("spider", type=Path, help="the folder of questions.jsonl and the SQLite files")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--replies", type=Path, default=cache_folder() / "experiments" / "engines")
    parser.add_argument("--out", type=Path, default=HERE / "results" / "engines.json")
    parser.add_argument("--only", choices=ENGINES, help="keep the other engine's result as it is in --out")
    arguments = parser.parse_args()
    spider: Path = arguments.spider
    questions = [item for item in read_lines(spider / "questions.jsonl") if item["source"] in DATABASES]
    arguments.replies.mkdir(parents=True, exist_ok=True)
    engines = json.loads(arguments.out.read_text())["engines"] if arguments.only else {}
    for engine in [arguments.only] if arguments.only else ENGINES:
        saved = arguments.replies / f"{arguments.model.replace('/', '--')}-{engine}.jsonl"
        answer(arguments.model, ENGINES[engine], questions, spider, saved)
        engines[engine] = summarise(questions, spider, saved)
        print(f"{engine}: {engines[engine]['right']} of {len(questions)} in {engines[engine]['seconds']} s")
    lost = round(100 * (engines["float32"]["right"] - engines["int8"]["right"]) / len(questions), 1)
    result = {"model": arguments.model, "processor": processor(), "questions": len(questions)}
    arguments.out.write_text(json.dumps(result | {"points_lost": lost, "engines": engines}, indent=2) + "\n")
    print(f"int8 loses {lost} points; {POINTS_ALLOWED} are allowed.")
    return int(lost > POINTS_ALLOWED)


if __name__ == "__main__":
    sys.exit(main())
