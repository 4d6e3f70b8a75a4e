"""What each format teaches under its consumer's default settings, and where demonstrations come from."""

import json
from collections import Counter
from pathlib import Path

import pytest
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

import evolve
from evolve.prompts.formats import FORMATS
from evolve.prompts.steps import FINISH, WRITE
from evolve.store.records import Attempt, Failure, Finding, Question, Trajectory
from experiments.mixtral import SMALL, make_mixtral
from tests.campaign.garden import make_database
from tests.models.endpoint import Endpoint
from tests.training.test_verdicts import node, rows_of

HINT = "This failed: a count of every plant. Try something different."
THOUGHT = "The whole count was rejected."


@pytest.fixture
def workspace(store):
    """Its one search of a user's question errs, and on a retry looks, fails, recovers and answers."""
    nodes = [
        node(None, WRITE, "[[12]]", code="def answer(data): return naive"),
        node(0, FINISH, answer="12."),
        node(None, WRITE, '[["pink"]]', code="def answer(data): return look"),
        node(2, WRITE, "Error: no such column", code="def answer(data): return broken"),
        node(3, WRITE, "[[3]]", code="def answer(data): return mended"),
        node(4, FINISH, answer="3."),
    ]
    nodes[1].fail(Failure.OUTVOTED, "Its result, [[12]], was outvoted.")
    nodes[3].fail(Failure.ERROR, nodes[3].observation)
    nodes[1].verdict, nodes[5].verdict, nodes[2].hint, nodes[2].step.thought = (
        "failure",
        "success",
        HINT,
        THOUGHT,
    )
    nodes[2].reply = FORMATS["code"].write(nodes[2].step)
    prompt = [{"role": "system", "content": "Answer."}, {"role": "user", "content": "How many are pink?"}]
    with evolve.open(store) as opened:
        opened.resources.store.save(
            Question(
                id="q", source="garden", text="How many are pink?", origin="user", status="kept", rows=[[3]]
            ),
            Trajectory(
                id="t", source="garden", question="q", model="m", format="code", prompt=prompt, nodes=nodes
            ),
        )
        yield opened


@pytest.fixture(scope="module")
def mixtral(tmp_path_factory):
    return make_mixtral(tmp_path_factory.mktemp("mixtral"), SMALL)


def prepared_by_trl(mixtral, chat_template=None):
    """The tokens of out.jsonl, and the text that has labels, as `SFTTrainer` makes them by default."""
    from datasets import load_dataset
    from transformers import AutoTokenizer
    from trl import SFTConfig, SFTTrainer

    rows = load_dataset("json", data_files=str(Path("out.jsonl").resolve()), split="train", cache_dir="cache")
    tokenizer = AutoTokenizer.from_pretrained(mixtral)
    tokenizer.chat_template = chat_template or tokenizer.chat_template
    config = SFTConfig("out", use_cpu=True, bf16=False, report_to="none")
    data = SFTTrainer(str(mixtral), config, train_dataset=rows, processing_class=tokenizer).train_dataset
    taught = [
        tokenizer.decode([token for token in labels if token != -100]).strip() for labels in data["labels"]
    ]
    return list(data["input_ids"]), taught


def test_trl_learns_only_the_taught_turns(workspace, mixtral):
    template = "{% for m in messages %}[{{ m.role }}] {{ m.content }}</s>{% endfor %}"
    template += "{% if add_generation_prompt %}[assistant]{% endif %}"
    (path,) = rows_of(workspace, origins=["user"])
    right = [
        f"{turn['content']}</s>"
        for turn, own in zip(path["messages"][2::2], path["taught"], strict=True)
        if own
    ]
    assert len(right) == 3 and not any("broken" in text for text in right)
    (drawn,) = prepared_by_trl(mixtral, template)[1]
    assert drawn in right
    for form in ("sft", "mixtral"):
        rows_of(workspace, origins=["user"], format=form)
        assert prepared_by_trl(mixtral, template)[1] == right


def test_mixtral_rows_become_the_tokens_of_mistral_common(workspace, mixtral):
    tokenizer, expected = MistralTokenizer.v1(), []
    for row in rows_of(workspace, origins=["user"], format="sft"):
        prompt = tokenizer.encode_chat_completion(ChatCompletionRequest(messages=row["prompt"])).tokens
        reply = tokenizer.instruct_tokenizer.tokenizer.encode(
            row["completion"][0]["content"], bos=False, eos=True
        )
        expected.append(prompt + reply)
    rows_of(workspace, origins=["user"], format="mixtral")
    assert prepared_by_trl(mixtral)[0] == expected


def test_sharegpt_has_a_failed_step_only_as_context(workspace):
    rows = rows_of(workspace, origins=["user"], format="sharegpt")
    replies = [turn["value"] for row in rows for turn in row["conversations"][1::2]]
    assert [word for text in replies for word in ("look", "broken", "mended", "3.") if word in text] == [
        *("look", "mended", "3.")
    ]
    assert "broken" in rows[1]["conversations"][0]["value"] and "no such column" in str(rows[1])


@pytest.mark.parametrize("form", ["messages", "sft", "openai", "mistral", "mixtral", "sharegpt", "toolbench"])
def test_a_retry_is_taught_after_its_hint(workspace, form):
    workspace.export("out", format=form, origins=["user"])
    assert all(HINT in line for line in Path("out").read_text().splitlines() if line != "]")


def test_a_pair_shares_one_prompt_and_says_nothing_of_a_hint(workspace):
    (pair,) = rows_of(workspace, origins=["user"], format="dpo")
    assert "naive" in str(pair["rejected"]) and HINT not in str(pair) and THOUGHT not in str(pair)
    bad = [
        str(row["completion"])
        for row in rows_of(workspace, origins=["user"], format="kto")
        if not row["label"]
    ]
    assert len(bad) == 2 and "broken" in bad[0] and "naive" in bad[1]


def test_each_row_of_a_campaign_is_a_prompt_that_the_model_was_sent(workspace, explored):
    sent = {json.dumps(request["messages"]) for request in explored.requests}
    rows = rows_of(workspace, format="sft", origins=["builtin", "model"])
    assert all(json.dumps(row["prompt"]) in sent for row in rows)


def test_the_card_gives_the_spread_and_an_export_can_be_balanced(workspace):
    card = workspace.export_with_card("out.jsonl")
    assert card["spread"]["steps"] == {"1": card["trajectories"] - 1, "3": 1}
    assert card["spread"]["recoveries"]["2+"] == 1
    assert {sum(counts.values()) for counts in card["spread"].values()} == {card["trajectories"]}
    even = workspace.export_with_card("out.jsonl", balance=["steps"])
    assert even["spread"]["steps"] == {"1": 1, "3": 1}
    assert even["left_out"] == {"unbalanced": card["trajectories"] - 2}


def test_demonstrations_use_the_models_wordings_and_do_not_outnumber_the_searches(workspace):
    rows = rows_of(workspace, demonstrations=100)
    shown = [row for row in rows if row["origin"] == "demonstration"]
    assert len(shown) == len(rows) / 2
    asked = {question.text for question in workspace.questions.list("kept")}
    starts = {text[:15] for text in (*asked, "Whence come plants")}
    assert all(row["question"][:15] in starts for row in shown) and {r["question"] for r in shown} - asked
    more = Counter(row["origin"] for row in rows_of(workspace, demonstrations=20, demonstration_share=1))
    assert more["demonstration"] == 20


def test_no_demonstration_comes_of_a_tool_that_a_person_has_corrected(workspace):
    def doubles():
        rows = rows_of(workspace, origins=["demonstration"], demonstrations=12)
        return [row for row in rows if row["family"] == family]

    question = next(q for q in workspace.questions.list("kept") if q.origin == "model")
    family = next(row["family"] for row in rows_of(workspace) if row["question_id"] == question.id)
    assert doubles()
    workspace.ratings.rate(question.id, 1, correction=278)
    assert not doubles()


def test_a_wording_that_drops_the_date_it_means_is_not_demonstrated(tmp_path):
    script = "CREATE TABLE loan (id INTEGER PRIMARY KEY, lent_at TEXT, deleted_at TEXT)"
    loans = [(n, f"202{n % 3}-0{n % 9 + 1}-01", None if n % 4 else f"202{n % 3}-12-01") for n in range(60)]
    with evolve.open("loans.db") as workspace:
        workspace.explore(make_database(tmp_path / "loans.sqlite", script, loan=loans), model="none")
        tools = [t for t in workspace.tools.list() if any("deleted_at" in p.column for p in t.parameters)]
        tool = next(t for t in tools if [p.domain for p in t.parameters] == ["year"] and "COUNT" in t.code)
        found = workspace.tools.call(tool.name, year=2021)["rows"]
        about = {"source": "loans", "origin": "builtin", "tool": tool.name, "arguments": {"year": 2021}}
        about |= {"finding": Finding(key="f", exact=True), "witness": found, "rows": found}
        workspace.resources.store.save(
            Question(id="a", text="How many loans were deleted in 2021?", status="kept", **about,
                     attempt=Attempt(solved=True)),
            Question(id="b", text="What is the number of loans in 2021?", status="wording", **about),
        )  # fmt: skip
        rows = rows_of(workspace, demonstrations=25)
    names = {each.name for each in tools}
    asked = [
        r["question"] for r in rows if FORMATS["code"].parse(r["messages"][2]["content"]).action in names
    ]
    assert "How many loans were deleted in 2022?" in asked and all("deleted" in text for text in asked)


def test_a_students_rows_are_one_short_step_that_earns_the_reward(workspace):
    full = {row["question"]: row for row in rows_of(workspace, origins=["builtin", "model"])}
    rows = rows_of(workspace, templates=["student"], demonstrations=40, demonstration_share=1)
    assert {len(row["messages"]) for row in rows} == {3}
    assert {row["question"] for row in rows if row["model"]} == full.keys()
    for row in (each for each in rows if each["model"]):
        assert len(str(row["messages"][:2])) < len(str(full[row["question"]]["messages"][:2])) / 2

    # A drill is taught for other values too, and without the join that is filled in again.
    replies = {row["question"]: row["messages"][2]["content"] for row in rows}
    drilled = {text: reply for text, reply in replies.items() if text.startswith("Whence")}
    assert len(drilled) > 1 and all(r.startswith("```sql") and "JOIN" not in r for r in drilled.values())
    tasks = workspace.environment(validation=0, questions=40, template="student")
    known = [task for task in tasks.tasks() if task["question"] in replies]
    assert drilled.keys() & {task["question"] for task in known}
    rewards = tasks.reward([replies[task["question"]] for task in known], [task["task"] for task in known])
    assert set(rewards) == {1.0}


def test_a_student_calls_a_tool_that_is_no_query_and_its_prompt_then_lists_it(workspace, tmp_path):
    (file := tmp_path / "own.py").write_text(
        'def dearest(data):\n    """Which plant costs most?"""\n'
        '    return max(data.sql("SELECT price, name FROM plant"))[1]\n'
    )
    workspace.tools.add(file)
    call = "```python\ndearest()\n```"
    with Endpoint(lambda turns: call if "- dearest(): " in turns[1]["content"] else "Give up.") as student:
        config = {"solver": {"template": "student"}, "models": {"openai/student": {"base_url": student.url}}}
        answer = workspace.ask("Which plant costs most?", mode="slow", model="openai/student", config=config)
        assert (answer.rows, len(student.requests)) == ([["Peony"]], 1)


def test_a_wording_keeps_a_value_that_its_other_words_lean_on(workspace):
    kept = next(q for q in workspace.questions.list("kept") if q.text.endswith("height of the plant Lupin?"))
    leaning = ["How tall is half of the Lupin?", "How tall are Lupin plants, halved?"]
    workspace.resources.store.save(
        *(kept.model_copy(update={"id": text, "text": text, "status": "wording"}) for text in leaning)
    )
    asked = [row["question"] for row in rows_of(workspace, origins=["demonstration"], demonstrations=25)]
    assert sorted(text for text in asked if text.startswith("How tall")) == sorted(leaning)
    assert any("half the height" in text and "Lupin" not in text for text in asked)


def demonstrated(tmp_path, code, texts, **about):
    """The last turn that is taught for each of these kept questions of one tool."""
    script = "CREATE TABLE depot (id INTEGER PRIMARY KEY, name TEXT, zone TEXT, mgr TEXT)"
    depots = [
        (n, name, f"Zone {name[0]}", f"{name}son") for n, name in enumerate(["Alder", "Birch", "Cedar"])
    ]
    with evolve.open("depots.db") as workspace:
        source = make_database(tmp_path / "depots.sqlite", script, depot=depots)
        workspace.explore(source, model="none", config={"explorer": {"probes": 0}})
        (tmp_path / "tool.py").write_text(code, encoding="utf-8")
        workspace.tools.add(tmp_path / "tool.py")
        about |= {"source": "depots", "origin": "model", "tool": "facts", "attempt": Attempt(solved=True)}
        workspace.resources.store.save(*(Question(id=t, text=t, status="kept", **about) for t in texts))
        rows = rows_of(workspace, demonstrations=12)
    return {row["question"]: row["messages"][-1]["content"] for row in rows if row["question"] in texts}


def test_a_summary_labels_values_only_in_the_questions_words(tmp_path):
    sql = "SELECT zone, mgr FROM depot WHERE id = 1"
    code = f"def facts(data):\n    'Facts on the main depot.'\n    return data.sql({sql!r})"
    texts = ["What are the zone and mgr of our main depot?", "Where is our main depot, and who runs it?"]
    said = demonstrated(tmp_path, code, texts, rows=[["Zone B", "Birchson"]])
    assert said == {texts[0]: "Answer: zone: Zone B, mgr: Birchson"}


def test_no_demonstration_passes_a_name_that_only_a_search_could_find(tmp_path):
    sql = "SELECT zone FROM depot WHERE name = :name"
    code = f"def facts(data, name: str):\n    'The zone of a depot.'\n    return data.sql({sql!r}, name=name)"
    texts = ["Which zone holds the last depot?", "Which zone holds Cedar?"]
    said = demonstrated(tmp_path, code, texts, rows=[["Zone C"]], arguments={"name": "Cedar"})
    assert said == {texts[1]: "Answer: Zone C"}
