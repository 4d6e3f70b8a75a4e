"""A store that a release made, with `make_fixture.py`, works whole in this one."""

import json
import lzma
import sqlite3
from contextlib import closing
from importlib import import_module
from pathlib import Path

import pytest

import evolve
from evolve.grammar.shapes import head_of
from evolve.query.tree import Query
from evolve.store.records import Trajectory
from evolve.store.store import Store
from evolve.store.tables import RECORDS
from tests.campaign.garden import MODEL, NOVEL, Script, make_garden, query, run

STORES = sorted(Path(__file__).with_name("stores").glob("*.sql.xz"))
COUNTS = ("questions", "tools", "trajectories", "tokens", "sources", "tools_by_origin", "tokens_by_role")


def formats(path):
    with closing(Store(path).database) as database:
        return [database.format(table) for table in ("evolve_version", "no_such_version")]


@pytest.fixture(params=STORES, ids=lambda path: path.name.partition(".")[0])
def reported(request, tmp_path):
    """What the release said of the store that is now `evolve.db`."""
    make_garden(tmp_path / "garden.sqlite")
    dump = lzma.decompress(request.param.read_bytes()).decode()
    with closing(sqlite3.connect("evolve.db")) as store:
        store.executescript("PRAGMA synchronous = OFF;" + dump.replace("/FOLDER", str(tmp_path)))
    return json.loads(dump.partition("\n")[0].removeprefix("-- "))


def test_a_released_store_is_read_whole_and_resumed(reported, endpoint):
    with evolve.open() as workspace:
        status, store = workspace.status(), workspace.resources.store
        assert [status[name] for name in COUNTS] == [reported["status"][name] for name in COUNTS]
        for kind, table in RECORDS.items():
            assert [[len(store.all(kind))]] == query("evolve.db", f"SELECT COUNT(*) FROM {table.name}")
        assert "Prices are in pounds." in [note.text for note in workspace.notes.list()]

        tools = workspace.tools.list()
        for tool in tools:
            assert workspace.tools.call(tool.name, **tool.examples[0].arguments)["rows"]
        for question in (kept := workspace.questions.list("kept")):
            assert workspace.tools.call(question.tool, **question.arguments)["rows"] == question.witness
        assert kept[0].tool in [tool.name for tool, _ in workspace.tools.search(kept[0].text)]
        assert workspace.ask(kept[0].text, mode="fast").rows == kept[0].witness

        workspace.export("all.jsonl", outcome="all")
        lines = map(json.loads, Path("all.jsonl").read_text().splitlines())
        assert {line["id"]: line["outcome"] for line in lines} == reported["exported"] != {}

        endpoint.reply, done = Script(tool for tool in tools if tool.origin == "builtin"), status["questions"]
        resumed = workspace.explore("garden.sqlite", model=MODEL, questions=done)
        assert resumed["tokens"] - resumed["tokens_by_role"]["read"] == status["tokens"]
        assert len(endpoint.requests) == 1, "only the owner's note is read, for rules"
        assert sorted(tool.name for tool in workspace.tools.list()) == sorted(tool.name for tool in tools)
        assert workspace.explore("garden.sqlite", model=MODEL, questions=done + 1)["questions"] == done + 1
        assert workspace.ask(NOVEL, mode="slow").rows == [[225]]
    assert formats("evolve.db") == formats("new.db")


def test_a_released_stores_questions_and_failures_keep_their_meaning(reported):
    before = {
        key: json.loads(record) for key, record in query("evolve.db", "SELECT id, record FROM questions")
    }
    with evolve.open() as workspace:
        assert workspace.status()["funnel"]["kept"] == reported["status"]["funnel"]["kept"]
        for question in workspace.questions.list():
            old, finding = before[question.id], question.finding
            assert (finding.key, finding.statement) == (old["finding"], old["reading"])
            assert (finding.exact, bool(finding.probe)) == (old["query"] is not None, bool(old["probe"]))
            if old["query"]:
                assert head_of(Query.from_json(finding.query)) == old["query"]["head"]
            assert (question.solved, question.attempt is not None) == (old["solved"], old["attempted"])
            assert (question.provenance.round, question.wording.angle) == (old["round"], old["angle"])
        nodes = [node for each in workspace.resources.store.each(Trajectory) for node in each.nodes]
    assert all(bool(node.failure) == bool(node.cause) for node in nodes)
    assert {node.failure for node in nodes} == {None, "no_result", "constant"}


@pytest.mark.parametrize(
    ("cause", "failure"),
    [
        ("Error on line 2: The result is empty.", "error"),
        ("Its result, [[1]], was outvoted.\nError: no such table", "outvoted"),
        ("[[1]] The code does not use York.", "doubted"),
        ("The search ended here.", "unfinished"),
        ("第 2 行出错：结果为空。", "error"),
        ("这条回复被截断了，请写短一些。", "cut"),
    ],
)
def test_a_released_failure_is_known_by_the_first_kind_that_it_names(cause, failure):
    migration = import_module("evolve.store.migrations.versions.0004_typed_states")
    migration._trajectory(record := {"nodes": [{"cause": cause}]})
    assert record["nodes"][0]["failure"] == failure


def test_a_store_says_its_format():
    own, absent = formats("new.db")
    assert (query("new.db", "SELECT * FROM evolve_version"), absent) == ([[own]], "")


@pytest.mark.parametrize("table", ["evolve_version", "tools_version"])
def test_a_newer_format_is_refused_and_left_as_it_is(store, table):
    query(store, f"UPDATE {table} SET version_num = '999'")
    before = store.read_bytes()
    refusal = run("status")
    refusal.refused("has format 999, newer than this release reads", refusal.status)
    assert refusal.status and "upgrade" in refusal.err and store.read_bytes() == before
