"""The commands that read and tend a store."""

import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from tests.campaign.garden import MODEL, NOVEL, PLANTS, run

pytestmark = pytest.mark.usefixtures("store")

TOOL_FIELDS = {"name", "description", "group", "origin", "parameters"}
OWN_TOOL = '''
def bed_cost(data, plant: str = "Peony", count: int = 2):
    """What does a bed of {count} of the plant {plant} cost?"""
    assert count < 1000, "no bed is so large"
    return data.sql("SELECT price * :count AS cost FROM plant WHERE name = :plant", plant=plant, count=count)
'''


def test_help_imports_no_heavy_library():
    program = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import evolve.__main__"
    root = Path(__file__).parents[2]
    shown = subprocess.check_output([sys.executable, "-c", program, "--help"], cwd=root, text=True)
    assert "explore" in shown
    loaded = {name.partition(".")[0] for name in shown.splitlines()[-1].split()}
    heavy = {
        "torch",
        "numpy",
        "sqlalchemy",
        "pydantic",
        "openai",
        "duckdb",
        "jinja2",
        "rich",
        "docker",
        "sqlglot",
    }
    assert "typer" in loaded and not loaded & heavy


def test_inspect(garden):
    survey = run("inspect", garden.source, "--store", "unused.db", "--json").json
    assert (survey["kind"], survey["warnings"]) == ("database", [])
    plant = next(table for table in survey["tables"] if table["name"] == "plant")
    assert plant["rows"] == len(PLANTS) and tuple(plant["sample"][0]) in PLANTS
    assert {"name": "price", "type": "real"}.items() <= plant["columns"][3].items()
    assert "plant.grower_id -> grower.id" in run("inspect", garden.source).out
    assert not Path("unused.db").exists()


def test_tools_are_listed_found_and_shown():
    tools = run("tools", "list", "--json").json
    assert len(tools) == run("status", "--json").json["tools"]
    assert all(tool.keys() >= TOOL_FIELDS for tool in tools)
    assert {tool["origin"] for tool in run("tools", "list", "--origin", "model", "--json").json} == {MODEL}
    found = run("tools", "search", "which town is a grower in", "--limit", 3, "--json").json
    scores = [tool["score"] for tool in found]
    assert len(found) == 3 and scores == sorted(scores, reverse=True) and "town" in found[0]["description"]
    shown = run("tools", "show", found[0]["name"], "--json").json
    assert shown["code"].strip() in run("tools", "show", shown["name"]).out
    run("tools", "show", shown["name"] + "z").refused("Did you mean")
    run("tools", "search", " ").refused("A search")


def test_a_users_tool_is_added_called_and_found_by_questions():
    Path("own.py").write_text(OWN_TOOL)
    (added,) = run("tools", "add", "own.py", "--json").json
    assert (added["name"], added["origin"]) == ("bed_cost", "user")
    called = run("tools", "call", "bed_cost", "plant=Lupin", "count=4", "--json").json
    assert called == {"rows": [[33]], "columns": ["cost"]}
    assert "36" in run("tools", "call", "bed_cost").out
    question = "What does a bed of 10 of the plant Allium cost?"
    assert run("ask", question, "--mode", "fast", "--json").json["rows"] == [[62.5]]
    Path("own.py").write_text(OWN_TOOL.replace("price *", "2 * price *"))
    run("tools", "add", "own.py")
    assert run("tools", "show", "bed_cost", "--json").json["version"] == 2

    for arguments, status, words in [
        (["bed_cost", "count=5000"], 1, "no bed is so large"),
        (["bed_cost", "count=many"], 2, "plain number"),
        (["bed_cost", "colour=red"], 2, "not colour"),
        (["bed_cost", "Lupin"], 2, "key=value"),
        (["absent"], 2, "no tool called absent"),
    ]:
        run("tools", "call", *arguments).refused(words, status)
        failed = run("tools", "call", *arguments, "--json")
        assert failed.status == status and words in json.loads(failed.out)["error"]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("def broken(data:", "own.py"),
        ("x = 1", "no function"),
        (OWN_TOOL + "def bare(data): return 1", "docstring"),
        (OWN_TOOL + 'def wipe(data):\n    "Wipes."\n    return data.sql("DELETE FROM plant")', "wipe fails"),
    ],
    ids=["syntax", "no tool", "no docstring", "writes"],
)
def test_a_file_with_a_bad_tool_adds_none(code, words):
    Path("own.py").write_text(code)
    run("tools", "add", "own.py").refused(words)
    assert run("tools", "list", "--origin", "user", "--json").json == []


def test_a_users_tool_replaces_no_other():
    name = run("tools", "list", "--json").json[0]["name"]
    Path("own.py").write_text(OWN_TOOL.replace("bed_cost", name))
    run("tools", "add", "own.py").refused("already called")


def test_the_funnel_accounts_for_every_question():
    funnel = run("status", "--json").json["funnel"]
    counts = {**funnel, "rejected": sum(funnel["rejected"].values()), "wording": funnel["other_wordings"]}
    statuses = ("kept", "open", "rejected", "wording")
    for status in statuses:
        assert len(run("questions", "list", "--status", status, "--json").json) == counts[status]
    assert sum(counts[status] for status in statuses) == funnel["made"] > 0
    assert f"{funnel['made']} made" in run("status").out


def test_a_question_shows_its_lineage_and_searches():
    questions = {question["id"]: question for question in run("questions", "list", "--json").json}
    evolved = next(q for q in questions.values() if q["parent"] and q["attempt"] and q["status"] == "kept")
    shown = run("questions", "show", evolved["id"][:8], "--json").json
    assert [each["id"] for each in shown["lineage"]][-2:] == [evolved["parent"], evolved["id"]]
    text = run("questions", "show", evolved["id"]).out
    assert questions[evolved["parent"]]["text"] in text
    assert shown["trajectories"][0]["nodes"][0]["reply"] in text
    assert evolved["id"][:8] in run("questions", "list").out
    run("questions", "show", "zzz").refused("No questions")


def test_questions_are_added_once():
    before = len(run("questions", "list", "--json").json)
    Path("own.jsonl").write_text(
        '{"question": "Who  grows most?"}\n{"question": "Who grows most?", "answer": "A"}'
    )
    assert [q["witness"] for q in run("questions", "add", "--file", "own.jsonl", "--json").json] == [[["A"]]]
    for typed, rows in [("Ashdown", [["Ashdown"]]), ("007", [["007"]]), ('[["a", 1.5]]', [["a", 1.5]])]:
        assert (
            run("questions", "add", "Who grows most?", "--answer", typed, "--json").json[0]["witness"] == rows
        )
    assert len(run("questions", "list", "--json").json) == before + 1
    run("questions", "add", "Who?", "--answer", "[1,").refused("not JSON")
    run("questions", "add", "Who?", "--answer", "").refused("empty")


def test_the_solver_reads_the_notes_as_the_user_left_them(garden, endpoint):
    (measured,) = [note for note in run("notes", "list", "--json").json if note["author"] == "survey"]
    (added,) = run("notes", "add", "Heights are in inches.", "--json").json
    run("notes", "edit", added["id"], "Heights are in centimetres.")
    run("notes", "remove", measured["id"])
    run("explore", garden.source, "--model", "none")
    run("ask", NOVEL, "--mode", "slow", "--model", MODEL)
    prompt = str(endpoint.requests[-1]["messages"])
    assert "centimetres" in prompt and "inches" not in prompt and measured["text"] not in prompt
    assert "centimetres" in run("notes", "list").out
    run("notes", "remove", measured["id"]).refused("no note")
    run("notes", "add", "caf\udce9").refused("UTF-8")


def test_text_from_the_store_cannot_steer_the_terminal():
    text = "Red \x1b[31m and\u2028[bold]split"
    assert run("notes", "add", text, "--json").json[0]["text"] == text
    shown = run("notes", "list").out
    assert "\x1b" not in shown and "[bold]split" in shown


@pytest.mark.parametrize("outcome", ["success", "failure"])
def test_export_writes_one_conversation_for_each_leaf(outcome):
    flags = [] if outcome == "success" else ["--outcome", outcome]
    said = run("export", "--format", "messages", "--out", "out.jsonl", *flags, "--json").json
    lines = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert len({line["id"] for line in lines}) == said["trajectories"] > 0
    assert len(lines) == run("status", "--json").json["trajectories"][outcome]
    for line in lines:
        roles = [turn["role"] for turn in line["messages"]]
        assert roles == ["system", *["user", "assistant"] * (len(roles) // 2)]
        assert line["question"] in line["messages"][1]["content"]
        assert (line["outcome"], bool(line["cause"])) == (outcome, outcome == "failure")
    assert any("FROM grower LIMIT 1" in str(line["messages"][2::2]) for line in lines) == (
        outcome == "failure"
    )


def test_export_destroys_nothing(garden, tmp_path):
    for out in ("evolve.db", garden.source):
        run("export", "--out", out).refused("not overwritten")
    for out in (".", "absent/out.jsonl", "evolve.db/out.jsonl"):
        run("export", "--out", out).refused("Cannot write")
    Path("out.jsonl").write_text("earlier")
    run("export", "--out", "out.jsonl", "--store", garden.builtin).refused("no such trajectories")
    assert Path("out.jsonl").read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"evolve.db", "out.jsonl"}


def test_export_writes_into_a_pipe():
    os.mkfifo("pipe")
    with Path("copy").open("wb") as copy, subprocess.Popen(["cat", "pipe"], stdout=copy) as reader:
        done = run("export", "--out", "pipe", "--json")
        if done.status or not stat.S_ISFIFO(Path("pipe").stat().st_mode):
            reader.kill()
    assert len(Path("copy").read_text().splitlines()) == done.json["trajectories"]
