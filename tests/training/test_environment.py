"""The tasks and their reward, by themselves and inside TRL's `GRPOTrainer` and verifiers."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import evolve
from evolve.models.hub import download
from evolve.prompts.steps import FINISH, GIVE_UP, WRITE, Step
from evolve.store.records import Attempt, Question

TALLEST = "Which plant is the tallest?"
RIGHT = "SELECT name FROM plant ORDER BY height DESC LIMIT 1"
TOTAL = "What do all the plants cost together?"
VERIFIERS = Path(os.environ.get("VERIFIERS_VENV", Path(__file__).parents[2] / ".venv-verifiers"))


def code(sql):
    return f"def answer(data):\n    return data.sql({sql!r})"


def writes(text):
    return Step(action=WRITE, arguments={"code": text})


@pytest.fixture
def workspace(store):
    with evolve.open(store) as opened:
        for key, text, sql in (("tall", TALLEST, RIGHT), ("cost", TOTAL, "SELECT SUM(price) FROM plant")):
            own = opened.resources.tools(opened.resources.record(None))
            tool = opened.tools.list()[0].model_copy(
                update={"name": key, "code": code(sql).replace("answer", key), "parameters": [], "result": []}
            )
            own.save(tool.model_copy(update={"description": text, "phrasings": [text], "examples": []}))
            rows = opened.tools.call(key)["rows"]
            opened.resources.store.save(
                Question(
                    id=key, source="garden", text=text, origin="model", status="kept", witness=rows,
                    rows=rows, tool=key, attempt=Attempt(solved=True),
                )
            )  # fmt: skip
        yield opened


def task_of(tasks, question):
    return next(row for row in tasks.tasks() if row["question"] == question)


def test_only_a_result_that_is_computed_and_exact_is_rewarded(workspace):
    tasks = workspace.environment(validation=0)
    tallest, total = (task_of(tasks, question)["task"] for question in (TALLEST, TOTAL))
    for task, text, expected in [
        (tallest, code(RIGHT), 1),
        (tallest, code("SELECT name FROM plant WHERE height = (SELECT MAX(height) FROM plant)"), 1),
        (tallest, "def answer(data):\n    return max(data.sql('SELECT height, name FROM plant'))[1]", 1),
        (total, code("SELECT TOTAL(price) FROM plant"), 1),
        (tallest, "def answer(data):\n    return 'Sunflower'", 0),
        (tallest, code("SELECT 'Sunflower' FROM plant LIMIT 1"), 0),
        (tallest, code("SELECT name FROM plant WHERE name = 'Sunflower'"), 0),
        (tallest, code("SELECT 'Sun' || 'flower' FROM plant WHERE height > 0"), 0),
        (total, code("SELECT 0 * COUNT(*) + 70 + 7 FROM plant"), 0),
        (total, "def answer(data):\n    return 7 * 11 if data.sql('SELECT 1 FROM plant') else None", 0),
        (tallest, code("SELECT name FROM plant WHERE height < 0"), 0),
        (tallest, code("SELECT name FROM plant"), 0),
        (tallest, code("SELECT * FROM plant ORDER BY height DESC LIMIT 1"), 0),
        (tallest, "def answer(data):\n    return 1 / 0", 0),
    ]:
        assert tasks.score(task, [writes(text)]) == expected, text
    right, wrong = writes(code(RIGHT)), writes(code("SELECT name FROM plant"))
    finish = Step(action=FINISH, arguments={"answer": "Sunflower"})
    paths = (
        [wrong, right, finish],
        [right, wrong],
        [wrong, finish, right],
        [finish],
        [right, Step(action=GIVE_UP)],
    )
    assert [tasks.score(tallest, steps) for steps in paths] == [1, 0, 0, 0, 0]


def test_each_tasks_own_tool_wins_it_unless_it_is_hidden_and_no_family_is_on_both_sides(workspace):
    tasks = workspace.environment(validation=0.4, questions=10)
    train, validation = tasks.tasks("train"), tasks.tasks("validation")
    assert train and validation and not {r["family"] for r in train} & {r["family"] for r in validation}
    hidden = set()
    for row in (*train, *validation):
        task = json.loads(row["task"])
        call = Step(action=task["key"]["tool"], arguments=task["key"]["arguments"])
        assert tasks.score(row["task"], [call]) == (not task["without"]), row["question"]
        assert not (task["without"] and f"- {call.action}(" in row["prompt"][1]["content"])
        hidden.add(bool(task["without"]))
    assert hidden == {True, False}


def test_a_correction_becomes_the_tasks_answer(workspace):
    workspace.ratings.rate("tall", 1, correction="Foxglove")
    tasks = workspace.environment(validation=0)
    task = task_of(tasks, TALLEST)["task"]
    assert [tasks.score(task, [writes(code(sql))]) for sql in (RIGHT, f"{RIGHT} OFFSET 1")] == [0, 1]


def test_of_prose_only_a_span_that_was_read_is_rewarded(tmp_path):
    (tmp_path / "town").mkdir()
    (tmp_path / "town/clock.txt").write_text(
        "In 1902 the town clock was repaired by Ada Finch, a local smith."
    )
    with evolve.open("town.db") as workspace:
        workspace.explore("town", model="none")
        workspace.questions.add("Who repaired the clock?", "Ada Finch")
        tasks = workspace.environment(validation=0)
        (row,) = tasks.tasks()
        read = writes("def answer(data):\n    return data.search('clock')")
        for step, said, expected in [
            (read, "Ada Finch", 1),
            (read, "the town clock was repaired by Ada Finch", 0),
            (writes("def answer(data):\n    return 'Ada Finch'"), "Ada Finch", 0),
        ]:
            assert (
                tasks.score(row["task"], [step, Step(action=FINISH, arguments={"answer": said})]) == expected
            )


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A model of random weights, with SmolLM2's tokenizer."""
    from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

    folder = tmp_path_factory.mktemp("tiny")
    tokenizer = AutoTokenizer.from_pretrained(download("HuggingFaceTB/SmolLM2-135M-Instruct"))
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=len(tokenizer), eos_token_id=tokenizer.eos_token_id, **sizes)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def test_trl_runs_episodes_and_learns_from_their_rewards(workspace, tiny):
    """Only the sampling is scripted: of two rollouts, one errs and then recovers, and one dumps a table."""
    from datasets import Dataset
    from transformers import AutoTokenizer
    from trl import GRPOConfig, GRPOTrainer
    from trl.chat_template_utils import qwen3_chat_template

    tasks, tokenizer, seen = workspace.environment(validation=0), AutoTokenizer.from_pretrained(tiny), []
    tokenizer.chat_template = qwen3_chat_template

    def call(sql):
        return f"<tool_call>\n{json.dumps({'name': WRITE, 'arguments': {'code': code(sql)}})}\n</tool_call>"

    turns = [
        [call("SELECT nome FROM plant"), call("SELECT name FROM plant")],
        [call(RIGHT), "All."],
        ["Done."],
    ]

    class Scripted(GRPOTrainer):
        def _generate_single_turn(self, prompts, *_, **__):
            seen.extend(map(tokenizer.decode, prompts))
            return [tokenizer.encode(f"{text}<|im_end|>") for text in turns.pop(0)], None, None

    config = GRPOConfig(
        "out", max_steps=1, num_generations=2, per_device_train_batch_size=2, max_completion_length=512,
        use_cpu=True, bf16=False, report_to="none", logging_steps=1, save_strategy="no",
    )  # fmt: skip
    rows = Dataset.from_list([task_of(tasks, TALLEST)])
    trainer = Scripted(
        str(tiny),
        args=config,
        train_dataset=rows,
        processing_class=tokenizer,
        environment_factory=tasks.episode,
    )
    trainer.train()
    log = trainer.state.log_history[0]
    assert (log["reward"], log["tools/failure_frequency"]) == (0.5, 0) and log["grad_norm"] > 0
    assert all(f'"name": "{name}"' in seen[0] for name in ("search_tools", "call_tool", WRITE, FINISH))
    assert "nome" in seen[2].rpartition("<tool_response>")[2] and '[["Sunflower"]]' in seen[4]


def test_train_ends_with_grpo_and_stops_by_the_clock(workspace, tiny, monkeypatch):
    monkeypatch.setattr("evolve.training.gate.HELD_OUT_SHARE", 0.4)
    monkeypatch.setattr("evolve.training.gate.attempt", lambda env, gateway, asked: [False] * len(asked))
    settings = {
        "demonstrations": 4,
        "pairs": 0,
        "accumulate": 1,
        "rollouts": 2,
        "held_out": 2,
        "minutes": 1e-6,
    }
    result = workspace.train(base=str(tiny), out="tuned", grpo=3, config={"training": settings})
    supervised, grpo = result["stages"].values()
    assert (result["template"], supervised["steps"], grpo["steps"]) == ("student", 1, 1)
    assert (grpo["held_out"], grpo["reward_before"], grpo["reward_after"]) == (2, 0, 0)
    assert Path("tuned/model.safetensors").exists()


class Streaming(BaseHTTPRequestHandler):
    """A model that streams its replies, as verifiers asks. It knows one query, and else dumps a table."""

    def do_POST(self):
        last = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"][-1]
        sql = RIGHT if last["content"].endswith(TALLEST) else "SELECT * FROM plant"
        function = {"name": WRITE, "arguments": json.dumps({"code": code(sql)})}
        calls = {"tool_calls": [{"index": 0, "id": "call", "type": "function", "function": function}]}
        delta, end = (
            ({"content": last["content"]}, "stop") if last["role"] == "tool" else (calls, "tool_calls")
        )
        choice = {"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": end}
        chunk = {
            "id": "1",
            "object": "chat.completion.chunk",
            "created": 0,
            "model": "test",
            "choices": [choice],
        }
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())


@pytest.fixture
def streaming():
    with ThreadingHTTPServer(("127.0.0.1", 0), Streaming) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


@pytest.mark.skipif(not VERIFIERS.exists(), reason="verifiers needs a venv of its own: make test-verifiers")
def test_verifiers_plays_the_taskset_and_scores_it(workspace, store, tmp_path, streaming):
    program = Path(sys.executable).with_name("evolve")
    Path("eval.toml").write_text(f"""
        model = "test"
        push = false
        select.include.names = {json.dumps([TALLEST, TOTAL])}
        client = {{ base_url = "{streaming}", api_key_var = "OPENAI_API_KEY" }}
        [env.taskset]
        id = "evolve-tasks"
        task = {{ evolve = "{program}", store = "{store.name}", validation = 0 }}""")
    path = {"PATH": f"{VERIFIERS / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    command = [VERIFIERS / "bin/vf-eval", "@", "eval.toml", "--no-rich"]
    done = subprocess.run(command, env=os.environ | path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    (file,) = tmp_path.glob("outputs/*/traces.jsonl")
    traces = [trace for line in file.read_text().splitlines() for trace in json.loads(line)["traces"]]
    scores = {trace["task"]["data"]["name"]: trace["rewards"]["execution"]["score"] for trace in traces}
    assert scores == {TALLEST: 1, TOTAL: 0}, done.stderr
    assert '[[\\"Sunflower\\"]]' in json.dumps([trace["nodes"] for trace in traces])
