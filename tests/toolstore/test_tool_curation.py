"""The tool store alone, on a user's own functions."""

import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from toolstore import Harness, SentenceEmbedder, StoreError, Tool, ToolStore, curate, train_retriever
from toolstore.ranking import Ranking

TOPICS = {
    "rain": ("Rainfall in a town last month.", "How wet was {town}?"),
    "wages": ("Employee pay lookup helper, v2.", "What does {person} earn?"),
    "trains": ("When the next train leaves a station.", "When can I leave {town} by rail?"),
}


class Offering(Harness):
    def __init__(self, **offered):
        self.offered = offered

    def run(self, tool, arguments):
        return [[tool.name]]

    def descriptions(self, tool):
        return self.offered.get(tool.name, [])


@pytest.fixture(scope="module")
def embedder():
    return SentenceEmbedder()


@pytest.fixture
def store(tmp_path, embedder):
    with closing(ToolStore(tmp_path / "tools.db", embedder)) as opened:
        opened.save(
            *(Tool(name=n, code=n, description=text, phrasings=[q]) for n, (text, q) in TOPICS.items())
        )
        yield opened


def test_the_manuals_example_runs_without_evolve(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "tools.md").read_text(encoding="utf-8")
    (code,) = (block for block in re.findall(r"(?s)```python\n(.*?)```", manual) if "from toolstore" in block)
    program = f"import sys\nsys.modules['evolve'] = sys.modules['sandbox'] = None\n{code}"
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.splitlines() == re.findall(r"print\(.*# (.*)", code)


def test_a_rewrite_is_kept_only_if_retrieval_gets_no_worse(store):
    harness = Offering(
        rain=["A function."], wages=["How wet was it, and when is the train?", "What is an employee's pay?"]
    )
    assert [(change.action, change.tool) for change in curate(store, harness)] == [("rewritten", "wages")]
    assert store.get("wages").description == "What is an employee's pay?"


def test_a_fault_of_the_harness_changes_nothing(store):
    class Broken(Offering):
        def trials(self, tool):
            return [{}]

        def run(self, tool, arguments):
            if tool.name == "wages":
                raise ConnectionError
            return [[1]]

    before = store.all()
    with pytest.raises(ConnectionError):
        curate(store, Broken())
    assert store.all() == before


def test_a_change_made_meanwhile_is_not_overwritten(store):
    class Meddling(Offering):
        def missing(self, tool):
            store.retire("rain", "by hand")
            return []

    with pytest.raises(StoreError, match="changed meanwhile"):
        curate(store, Meddling())
    assert store.get("rain").retired.reason == "by hand"


def test_a_large_ranking_finds_what_was_added_and_forgets_what_was_dropped():
    vectors = np.random.default_rng(0).normal(size=(12_000, 1, 64)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=2, keepdims=True)
    ranking = Ranking()
    ranking.put({f"t{at}": (["text"], each) for at, each in enumerate(vectors[1:], 1)})
    ranking.put({"t0": (["text"], vectors[0]), "t1": ([], vectors[1])})
    best = [ranking.rank("", vectors[at, 0], 1)[0][0] for at in range(20)]
    assert best.pop(1) != "t1" and best == [f"t{at}" for at in range(20) if at != 1]


def test_training_that_cannot_help_is_not_adopted(tmp_path, embedder):
    tools = [
        Tool(name=name, code="", description=text, phrasings=[f"{question} (day {day})" for day in range(15)])
        for name, (text, question) in TOPICS.items()
    ]
    training = train_retriever(tools, embedder.name, tmp_path / "out")
    assert training.before == 1 and not training.adopted and not (tmp_path / "out").exists()
    with pytest.raises(StoreError, match="needs 40 questions"):
        train_retriever(tools[:2], embedder.name, tmp_path / "out")
