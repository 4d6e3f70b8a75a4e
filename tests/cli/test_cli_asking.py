import json

import pytest

import evolve
from tests.campaign.garden import MODEL, NOVEL, run

pytestmark = pytest.mark.usefixtures("store")

KNOWN = "What is the price of the plant Peony?"
OFF_TOPIC = "Who composed the anthem of Peru?"
FIELDS = {"id", "question", "status", "rows", "columns", "confidence", "path", "calls", "tokens", "seconds"}


def write_lines(path, *lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def test_a_known_kind_of_question_costs_no_tokens(endpoint):
    answer = run("ask", KNOWN, "--json").json
    assert answer.keys() >= FIELDS
    assert (answer["status"], answer["path"], answer["rows"], answer["columns"]) == (
        "answered", "fast", [[18]], ["price"],
    )  # fmt: skip
    assert (answer["tokens"], endpoint.requests) == (0, [])
    (call,) = answer["calls"]
    replayed = run(
        "tools", "call", call["tool"], *(f"{k}={v}" for k, v in call["arguments"].items()), "--json"
    )
    assert replayed.json == {"rows": [[18]], "columns": ["price"]}
    shown = run("ask", KNOWN).out
    assert answer["sentence"] in shown and f"{call['tool']}(" in shown


def test_doubt_starts_a_search_unless_the_mode_or_the_model_forbids_it(endpoint):
    for flags in (["--mode", "fast"], ["--model", "none"]):
        answer = run("ask", NOVEL, *flags, "--json").json
        assert answer["path"] == "fast" and answer["rows"] != [[225]] and answer["status"] != "answered"
    assert endpoint.requests == []
    answer = run("ask", NOVEL, "--json").json
    assert (answer["path"], answer["rows"]) == ("slow", [[225]])
    assert answer["tokens"] > 0 and "height * height" in answer["calls"][0]["code"]


def test_a_slow_answer_teaches_the_store_only_with_learn():
    before, other = run("status", "--json").json["tools"], NOVEL.replace("Primrose", "Bluebell")
    assert run("ask", NOVEL, "--mode", "slow", "--model", MODEL, "--json").json["rows"] == [[225]]
    assert run("status", "--json").json["tools"] == before
    for _ in range(2):
        assert run("ask", NOVEL, "--mode", "slow", "--learn", "--json").json["rows"] == [[225]]
        assert run("status", "--json").json["tools"] == before + 1
    answer = run("ask", other, "--mode", "fast", "--json").json
    assert answer["rows"] == [[900]] and "square" in answer["calls"][0]["tool"]


def test_a_file_is_answered_in_order_whatever_else_its_lines_hold(tmp_path):
    lines = [
        {"id": "a", "question": NOVEL, "answers": {"text": ["225"]}, "split": 3},
        {"id": 7, "question": KNOWN, "answer": {"price": 18}},
        {"question": OFF_TOPIC},
    ]
    answers = run("ask", "--file", write_lines(tmp_path / "asked.jsonl", *lines), "--json").lines
    assert [(answer["id"], answer["path"], answer["rows"]) for answer in answers] == [
        ("a", "slow", [[225]]),
        (7, "fast", [[18]]),
        (3, "slow", []),
    ]
    assert answers[2]["status"] == "unanswered"
    assert OFF_TOPIC in run("ask", "--file", "asked.jsonl", "--mode", "fast").out


def test_pasted_spaces_change_nothing_but_are_echoed():
    pasted = KNOWN.replace(" ", "\N{NO-BREAK SPACE}")
    plain, answer = (run("ask", question, "--json").json for question in (KNOWN, pasted))
    assert (answer["question"], answer["confidence"]) == (pasted, plain["confidence"])


def test_eval_scores_and_learns_nothing(tmp_path):
    known = write_lines(
        tmp_path / "known.jsonl",
        {"question": KNOWN, "answer": "18", "split": "Test "},
        {"question": "What is the colour of the plant Lupin?", "answer": "navy", "alternatives": ["Blue"]},
        {"question": "What is the height of the plant Lupin?", "answer": [[99]]},
        {"question": OFF_TOPIC, "answer": "Alcedo"},
    )
    before = run("status", "--json").json
    scores = run("eval", known, "--json").json
    assert [answer["right"] for answer in scores["answers"]] == [True, True, False, False]
    assert (scores["accuracy"], scores["precision"], scores["coverage"]) == (0.5, 2 / 3, 0.75)
    assert run("status", "--json").json == before
    assert run("eval", known, "--split", "test").out.startswith("1 of 1 right")
    run("eval", known, "--split", "dev").refused("no question in the split dev")
    run("eval", write_lines(known, {"id": "q", "question": KNOWN})).refused("has no answer")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "either a question or --file"),
        ([KNOWN, "--file", "asked.jsonl"], "either a question or --file"),
        (["  "], "empty"),
        (["caf\udce9 prices?"], "question"),
        (["why " * 1000], "2000 characters"),
        (["--file", "absent.jsonl"], "absent.jsonl"),
        ([KNOWN, "--mode", "slow", "--model", "none"], "needs a model"),
        ([KNOWN, "--mode", "fast", "--learn"], "Only a search"),
        ([KNOWN, "--model", "gpt"], "not a model name"),
        ([KNOWN, "--source", ""], "no source called"),
    ],
)
def test_bad_input(flags, words):
    run("ask", *flags).refused(words)


def test_the_python_api(store, tmp_path):
    with evolve.open() as workspace:
        assert workspace.ask(KNOWN).rows == [[18]]
        assert workspace.ask(NOVEL, mode="slow", learn=True).path == "slow"
        assert workspace.ask(NOVEL.replace("Primrose", "Bluebell"), mode="fast").rows == [[900]]
        ((tool, _),) = workspace.tools.search("the town of a grower", limit=1)
        assert workspace.tools.call(tool.name, **tool.examples[0].arguments)["rows"] == tool.examples[0].rows
        assert workspace.export(tmp_path / "out.jsonl") == workspace.status()["trajectories"]["success"]
        with pytest.raises(evolve.InputError, match="mode"):
            workspace.ask_file(write_lines(tmp_path / "asked.jsonl", {"question": KNOWN}), mode="quick")
        with pytest.raises(evolve.InputError, match="tokens must be 0 or more"):
            workspace.explore("any.sqlite", model="none", tokens=-1)
