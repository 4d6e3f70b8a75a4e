"""A small source, a scripted model that knows it, and the command line in this process."""

import io
import json
import re
import shutil
import signal
import sqlite3
import sys
import zlib
from collections import Counter
from contextlib import closing, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unittest.mock import patch

import evolve
from evolve.cli import main
from evolve.prompts import Prompts
from tests.models.endpoint import Endpoint
from toolstore.records import filled

MODEL = "openai/test"
KEY = "sk-made-up-for-this-test"
CONFIG = '[explorer]\nprobes = 60\nwave = 6\n\n[sandbox]\nkind = "bubblewrap"\n'

PLANTS = [
    (1, "Lavender", "purple", 7.5, 60, 1),
    (2, "Foxglove", "pink", 9.0, 150, 1),
    (3, "Bluebell", "blue", 3.25, 30, 2),
    (4, "Sunflower", "yellow", 4.0, 250, 2),
    (5, "Primrose", "yellow", 2.5, 15, 3),
    (6, "Peony", "pink", 18.0, 90, 3),
    (7, "Cornflower", "blue", 3.75, 70, 1),
    (8, "Allium", "purple", 6.25, 120, 2),
    (9, "Marigold", "yellow", 1.75, 35, 4),
    (10, "Dahlia", "pink", 11.5, 110, 4),
    (11, "Lupin", "blue", 8.25, 100, 1),
    (12, "Buttercup", "yellow", 1.25, 20, 1),
]
GROWERS = [(1, "Ashdown", "Leeds"), (2, "Birchall", "York"), (3, "Cowley", "Leeds"), (4, "Denholm", "Bath")]

# The model's own probes: a question, and the query that answers it. The grammar makes none of them.
PROBES = {
    "How many letters are in the name of the plant Lavender?": (
        "SELECT LENGTH(name) FROM plant WHERE name = 'Lavender'"
    ),
    "What is the price per unit of height of the plant Peony?": (
        "SELECT price / height FROM plant WHERE name = 'Peony'"
    ),
    "What is double the price of the plant Dahlia?": "SELECT 2 * price FROM plant WHERE name = 'Dahlia'",
    "What is half the height of the plant Lupin?": "SELECT height / 2.0 FROM plant WHERE name = 'Lupin'",
}
_DRILL = "SELECT DISTINCT town FROM plant JOIN grower ON grower.id = grower_id WHERE height > {}"
EVOLVED = "What is half the height of the plant Lupin?"
# No campaign asks this one.
NOVEL = "What is the square of the height of the plant Primrose?"
_NOVEL_QUERY = "SELECT height * height FROM plant WHERE name = 'Primrose'"


def make_database(path, script, **tables):
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(script)
        for table, rows in tables.items():
            database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
    return path


def make_garden(path):
    script = """
        CREATE TABLE grower (id INTEGER PRIMARY KEY, name TEXT, town TEXT);
        CREATE TABLE plant (
            id INTEGER PRIMARY KEY, name TEXT, colour TEXT, price REAL, height INTEGER,
            grower_id INTEGER REFERENCES grower (id)
        );"""
    return make_database(path, script, grower=GROWERS, plant=PLANTS)


def query(path, sql):
    with closing(sqlite3.connect(path)) as database, database:
        return [list(row) for row in database.execute(sql)]


def contents(store):
    """All that a campaign leaves, but its seconds."""
    tables = ("questions", "trajectories", "notes", "tools")
    return {table: sorted(query(store, f"SELECT record FROM {table}")) for table in tables} | {
        "calls": query(store, "SELECT payer, role, tokens, reply FROM calls ORDER BY 1, 2, 3, 4")
    }


def repeated(requests):
    counts = Counter(json.dumps(request, sort_keys=True) for request in requests)
    return counts.total() - len(counts)


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def json(self):
        (value,) = self.lines
        return value

    def refused(self, words, status=2):
        assert (self.status, self.out) == (status, ""), self.err
        (line,) = self.err.splitlines()
        assert line.startswith("evolve: ") and words in line, line


def run(*arguments):
    """Any traceback that a user would see fails the test."""
    out, err, status = io.StringIO(), io.StringIO(), 0
    handler = signal.getsignal(signal.SIGTERM)
    with (
        patch.object(sys, "argv", ["evolve", *map(str, arguments)]),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as end:
            status = end.code
        finally:
            signal.signal(signal.SIGTERM, handler)
    return Run(status, out.getvalue(), err.getvalue())


def _block(sql):
    return f"```python\ndef answer(data):\n    return data.sql({sql!r})\n```"


class Script:
    """Each reply depends on the prompt alone, so a campaign can be repeated."""

    def __init__(self, tools=()):
        self.programs = {text: _block(sql) for text, sql in {**PROBES, NOVEL: _NOVEL_QUERY}.items()}
        for tool in tools:
            arguments = tool.examples[0].arguments
            defaults = "".join(f", {name}={value!r}" for name, value in arguments.items())
            code = f"def answer(data{defaults}):\n{tool.code.rstrip().splitlines()[-1]}"
            self.programs[filled(tool.description, arguments)] = f"```python\n{code}\n```"

    def __call__(self, messages):
        prompts, system, last = Prompts(), messages[0]["content"], messages[-1]["content"]
        if system == prompts.text("explorer.word.system"):
            return f"1. {last.partition(': ')[2]}"
        if system == prompts.text("solver.judge.system"):
            return prompts["solver.judge.yes"]
        if system == prompts.text("source.naming.describe.system"):
            return "{}"
        if "The owner wrote:" in last:
            return "[]"
        if "building a library" in system:
            return self._explore(last)
        if "A small model will learn" in system:
            return self._drill(last)
        return self._solve(messages)

    def _drill(self, asked):
        """Each call writes one, with a height of its own."""
        if asked.startswith("Answer each"):
            return "1. " + _DRILL.format(re.findall(r"\d+", asked)[-1])
        height = 2 + zlib.crc32(asked.encode()) % 200
        return f"Question: Whence come plants taller than {height}?\n```sql\n{_DRILL.format(height)}\n```"

    def _explore(self, asked):
        """It knows only a few questions, so built-in probes soon fill the batches."""
        if "Write no questions yet" in asked:
            return "Subject: Plants: their prices and sizes"
        if "one new question from each" in asked:
            return f"Question 1: {EVOLVED}\n{self.programs[EVOLVED]}"
        own = [text for text in PROBES if text != EVOLVED]
        return "Subject: Plants\n" + "\n".join(f"Question: {text}\n{self.programs[text]}" for text in own)

    def _solve(self, messages):
        """It gets a question of even length wrong at first: the query runs, and finds something else."""
        asked = [m["content"] for m in messages if m["role"] == "user" and "Question: " in m["content"]][-1]
        question = re.findall(r"(?m)^Question: (.*)", asked)[-1]
        if found := re.search(r"Observation: (\[\[.*\]\])", messages[-1]["content"]):
            return f"Answer: {found[1]}"
        if question not in self.programs or messages[-1]["content"] != asked:
            return "Give up."
        if question != NOVEL and len(question) % 2 == 0 and "This failed" not in asked:
            return _block("SELECT 'wrong' FROM grower LIMIT 1")
        return self.programs[question]


@dataclass
class Garden:
    source: Path
    config: Path
    builtin: Path
    """A store with the tools of the built-in probes alone."""
    script: Script

    def fresh(self, folder, name="evolve.db"):
        return Path(shutil.copy(self.builtin, folder / name))

    def explore(self, store, *flags):
        return ["explore", self.source, "--store", store, "--model", MODEL, "--json", *flags]


@cache
def garden_in(folder):
    source, config, store = (folder / name for name in ("garden.sqlite", "garden.toml", "builtin.db"))
    config.write_text(CONFIG)
    with evolve.open(store) as workspace:
        workspace.explore(make_garden(source), model="none", config=config)
        return Garden(source, config, store, Script(workspace.tools.list()))


@dataclass
class Explored:
    store: Path
    run: Run
    requests: list


QUESTIONS = 10


@cache
def explored_in(folder):
    """One whole campaign, for tests to read, copy and compare with."""
    garden, store = garden_in(folder), folder / "explored.db"
    with (
        Endpoint(garden.script, key=KEY) as endpoint,
        patch.dict("os.environ", OPENAI_BASE_URL=endpoint.url, OPENAI_API_KEY=KEY),
    ):
        done = run(*garden.explore(store, "--questions", QUESTIONS, "--config", garden.config))
    assert done.status == 0, done.err
    return Explored(store, done, endpoint.requests)
