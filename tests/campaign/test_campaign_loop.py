import json
import shutil

import pytest

import evolve
from tests.campaign.garden import MODEL, PROBES, QUESTIONS, make_database, query, run
from tests.models.endpoint import Endpoint, tokens

PROCEDURES = """\
# Garden handbook

## Quoting the price of a plant

Look up the price of the plant, and quote it before tax.

## Booking holidays

Ask your manager two weeks ahead.
"""


def prompts_of(requests):
    return ["\n".join(turn["content"] for turn in request["messages"]) for request in requests]


def test_a_campaign_keeps_questions_tools_and_both_kinds_of_trajectory(explored, store):
    status = explored.run.json
    assert status["questions"] == QUESTIONS
    assert status["trajectories"]["success"] > 0 and status["trajectories"]["failure"] > 0
    assert status["kept_by_origin"].keys() == {"builtin", "model"}
    assert status["tools_by_origin"].keys() == {"builtin", "drill", MODEL}
    assert sum(each["kept"] for each in status["evolution"].values()) > 0
    assert status["seconds"] > 0
    assert run("status", "--json").json == status
    assert "tools from built-in probes" in explored.run.err


def test_the_tool_of_each_kept_question_gives_its_witness(garden, store):
    with evolve.open(store) as workspace:
        kept = workspace.questions.list("kept")
        assert {question.text for question in kept} & PROBES.keys()
        for question in kept:
            assert workspace.tools.call(question.tool, **question.arguments)["rows"] == question.witness
            if question.text in PROBES:
                assert question.witness == query(garden.source, PROBES[question.text])


def test_a_models_probe_becomes_a_tool_for_other_values(store):
    with evolve.open(store) as workspace:
        question = next(q for q in workspace.questions.list("kept") if q.text in PROBES)
        ((name, value),) = question.arguments.items()
        rows = workspace.tools.call(question.tool, **{name: "Allium"})["rows"]
        source = query(store, "SELECT json_extract(record, '$.location') FROM sources")[0][0]
    assert rows == query(source, PROBES[question.text].replace(value, "Allium")) != question.witness


def test_the_tokens_reported_are_those_that_the_server_counted(garden, explored):
    counted = 0
    for request in explored.requests:
        counted += sum(3 + len(tokens(turn["content"])) for turn in request["messages"])
        counted += len(tokens(garden.script(request["messages"])))
    assert explored.run.json["tokens"] == counted


def test_no_model_makes_tools_and_no_calls(garden, endpoint):
    status = run("explore", garden.source, "--model", "none", "--config", garden.config, "--json").json
    assert status["tools"] == len(run("tools", "list", "--json").json) > 20
    assert (status["questions"], status["tokens"], endpoint.requests) == (0, 0, [])
    assert run("explore", garden.source, "--model", "none", "--json").json["tools"] == status["tools"]


def test_a_model_that_talks_nonsense_ends_the_campaign(garden, endpoint, tmp_path):
    endpoint.reply = lambda messages: "Lorem ipsum"
    done = run(*garden.explore(garden.fresh(tmp_path)))
    assert done.json["funnel"]["kept"] == 0
    assert sum(done.json["funnel"]["rejected"].values()) == done.json["funnel"]["made"] > 0
    assert "no new question" in done.err


def test_a_goal_steers_both_kinds_of_probe(garden, endpoint, explored, tmp_path):
    goal = "the towns of growers"
    run(*garden.explore(garden.fresh(tmp_path), "--questions", 10, "--goal", goal))

    def about_towns(store):
        questions = run("questions", "list", "--store", store, "--json").json
        return sum("town" in q["text"] for q in questions if q["origin"] == "builtin" and not q["parent"])

    assert about_towns("evolve.db") > about_towns(explored.store)
    assert any(goal in prompt for prompt in prompts_of(endpoint.requests))


def test_the_solver_follows_the_procedure_that_fits(garden, endpoint, tmp_path):
    store, text = garden.fresh(tmp_path), "What is double the price of the plant Dahlia?"
    (tmp_path / "handbook.md").write_text(PROCEDURES)
    run("questions", "add", text, "--answer", "23")
    assert run(*garden.explore(store, "--questions", 1, "--procedures", "handbook.md")).status == 0
    prompts = prompts_of(endpoint.requests)
    assert any("quote it before tax" in prompt for prompt in prompts)
    assert not any("your manager" in prompt for prompt in prompts)
    run("export", "--out", "out.jsonl")
    exported = json.loads((tmp_path / "out.jsonl").read_text())
    assert (exported["question"], exported["procedure"]) == (text, "Quoting the price of a plant")
    notes = run("notes", "list", "--json").json
    assert [note["kind"] for note in notes].count("procedure") == 2


def test_a_users_questions_come_first_with_or_without_an_answer(garden, tmp_path):
    store = garden.fresh(tmp_path)
    witnessed, unwitnessed = list(PROBES)[:2]
    run("questions", "add", witnessed, "--answer", "8")
    run("questions", "add", unwitnessed)
    run(*garden.explore(store, "--questions", 2))
    questions = run("questions", "list", "--json").json
    assert [(q["text"], q["solved"], q["rows"]) for q in questions] == [
        (witnessed, True, [[8]]),
        (unwitnessed, True, [[0.2]]),
    ]
    assert run("questions", "add", witnessed, "--json").json[0]["solved"]


def test_two_models_both_vote(garden, endpoint, tmp_path):
    with Endpoint(garden.script) as other, evolve.open(garden.fresh(tmp_path)) as workspace:
        question = workspace.questions.add(next(iter(PROBES)), 8)
        config = {"models": {"openai/other": {"base_url": other.url}}}
        workspace.explore(garden.source, model=[MODEL, "openai/other"], questions=1, config=config)
        searches = workspace.questions.show(question.id)["trajectories"]
    assert {search["model"] for search in searches} == {MODEL, "openai/other"}
    assert {request["model"] for request in other.requests} == {"other"}


def test_several_sources_share_a_store_and_its_budget(garden, tmp_path):
    ferries = make_database(
        tmp_path / "ferries.sqlite",
        "CREATE TABLE ferry (id INTEGER PRIMARY KEY, name TEXT, seats INTEGER);",
        ferry=[(1, "Osprey", 240), (2, "Kestrel", 180), (3, "Puffin", 95), (4, "Gannet", 310)],
    )
    flags = ["--model", MODEL, "--questions", 3, "--config", garden.config, "--json"]
    garden.fresh(tmp_path)
    status = run("explore", garden.source, ferries, "./ferries.sqlite", *flags).json
    assert status["sources"] == ["garden", "ferries"]
    each = [run("status", "--source", name, "--json").json for name in status["sources"]]
    assert [one["questions"] for one in each] == [2, 1]
    assert sum(one["tools"] for one in each) == status["tools"]
    assert {tool["source"] for tool in run("tools", "list", "--source", "ferries", "--json").json} == {
        "ferries"
    }

    lines = [
        {"question": "What is the ferry with the highest seats?"},
        {"question": "What is the price of the plant Peony?"},
        {"question": "What is the price of the plant Peony?", "source": "ferries.sqlite"},
    ]
    (tmp_path / "asked.jsonl").write_text("\n".join(map(json.dumps, lines)))
    answers = run("ask", "--file", "asked.jsonl", "--mode", "fast", "--json").lines
    assert [answer["source"] for answer in answers] == ["ferries", "garden", "ferries"]
    assert [answer["rows"] for answer in answers[:2]] == [[["Gannet"]], [[18]]]
    assert run("notes", "add", "Prices are in pounds.", "--json").json[0]["source"] == "garden"
    run("notes", "add", "Ask twice before you buy.").refused("--source: garden, ferries")
    run("status", "--source", "trains").refused("no source called trains")


def test_namesakes_stay_apart_and_a_moved_source_is_found_again(garden, tmp_path):
    for folder, seats in (("north", 240), ("south", 95)):
        (tmp_path / folder).mkdir()
        script = "CREATE TABLE ferry (name TEXT, seats INTEGER);"
        make_database(tmp_path / folder / "fleet.db", script, ferry=[("Osprey", seats), ("Puffin", 12)])
    with evolve.open("evolve.db") as workspace:
        status = workspace.explore("north/fleet.db", "south/fleet.db", model="none", config=garden.config)
        assert status["sources"] == ["fleet", "fleet_2"]
    shutil.move("north", "moved")
    question = "What are the seats of the ferry Osprey?"
    run("ask", question, "--source", "fleet").refused("does not exist")
    with evolve.open("evolve.db") as workspace:
        assert workspace.explore("moved/fleet.db", model="none")["tools"] == status["tools"]
        rows = [workspace.ask(question, source=name).rows for name in status["sources"]]
    assert rows == [[[240]], [[95]]]


def test_tools_follow_the_data_and_say_when_they_are_stale(garden, tmp_path):
    script, question = (
        "CREATE TABLE ferry (name TEXT, seats INTEGER);",
        "What are the seats of the ferry Puffin?",
    )
    source = make_database(tmp_path / "fleet.db", script, ferry=[("Osprey", 240), ("Puffin", 95)])
    run("explore", source, "--model", "none", "--config", garden.config)
    query(source, "UPDATE ferry SET seats = 99 WHERE name = 'Puffin'")
    answer = run("ask", question, "--json").json
    assert answer["rows"] == [[99]]
    query(source, "ALTER TABLE ferry RENAME seats TO berths")
    (call,) = answer["calls"]
    run("tools", "call", call["tool"], *(f"{k}={v}" for k, v in call["arguments"].items())).refused(
        "stale", 1
    )
    assert run("ask", question, "--json").json["status"] != "answered"
    status = run("explore", source, "--model", MODEL, "--questions", 3, "--json").json
    assert status["questions"] > 0
    assert run("ask", question.replace("seats", "berths"), "--mode", "fast", "--json").json["rows"] == [[99]]
    source.unlink()
    assert len(run("tools", "list", "--json").json) == status["tools"]


@pytest.mark.parametrize(
    ("name", "content", "question", "found"),
    [
        ("ferry.csv", "name,seats\nOsprey,240\nPuffin,95\n", "What are the seats of the ferry Puffin?", "95"),
        (
            "pier.md",
            "# Pier\n\nThe pier opened in 1871. It is painted green.",
            "When did the pier open?",
            "1871",
        ),
    ],
    ids=["csv", "text"],
)
def test_other_kinds_of_source(garden, tmp_path, monkeypatch, name, content, question, found):
    monkeypatch.setenv("EVOLVE_CACHE", str(tmp_path / "cache"))
    (tmp_path / name).write_text(content)
    status = run(
        "explore", name, "--model", MODEL, "--questions", 1, "--config", garden.config, "--json"
    ).json
    assert status["tools"] > 0 and status["tokens"] > 0
    assert found in str(run("ask", question, "--mode", "fast", "--json").json["rows"])
