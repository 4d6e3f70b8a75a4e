"""Chat templates, in the engine and in training. TRL ships those of many real models."""

import json
from importlib.util import find_spec
from pathlib import Path

import pytest

from evolve.models import hub
from evolve.models.chat_template import ChatTemplate
from evolve.models.protocol import Message, ModelError
from evolve.models.tokenizer import ChatTokenizer
from evolve.training.tuning.masking import IGNORED, Masker
from toolstore.embedding import hide_broken_torchvision

hide_broken_torchvision()

REAL = Path(find_spec("trl").origin).with_name("chat_templates")
TURNS = [Message("system", "Be brief."), Message("user", "Which plant is tallest?")]
PARAMETERS = {"type": "object", "properties": {}, "required": []}
FUNCTIONS = json.dumps(
    [
        {
            "type": "function",
            "function": {"name": "by_height", "description": "Sort.", "parameters": PARAMETERS},
        }
    ]
)
EACH_TURN = "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}"
# It does what SmolLM3's does: it gives the date, marks replies, and obeys a word in the system turn.
SWITCHED = """\
{%- set thinks = enable_thinking is not defined or enable_thinking or '/think' in messages[0].content -%}
{%- set opening = '<|im_start|>assistant\\n' + ('' if thinks else '<think>\\n\\n</think>\\n') -%}
{{- 'Today: ' + strftime_now('%d %B %Y') -}}
{%- for m in messages -%}
    {%- if m.role == 'assistant' -%}
        {{- opening -}}{% generation %}{{- m.content + '<|im_end|>' -}}{% endgeneration %}
    {%- else -%}
        {{- '<|im_start|>' + m.role + '\\n' + m.content + '<|im_end|>' -}}
    {%- endif -%}
{%- endfor -%}
{{- opening if add_generation_prompt -}}"""


def source(name):
    return SWITCHED if name == "switched" else (REAL / f"{name}.jinja").read_text("utf-8")


def template(name):
    return ChatTemplate(source(name), {"bos_token": "<s>", "eos_token": "</s>"})


ENDINGS = {
    "switched": "assistant\n<think>\n\n</think>\n",
    "qwen3": "assistant\n<think>\n\n</think>\n\n",
    "qwen3_training": "assistant\n<think>\n\n</think>\n\n",
    "qwen3_5_think": "assistant\n<think>\n\n</think>\n\n",
    "qwen3_thinking_2507": "assistant\n<think>\n\n</think>\n\n",
    "deepseek_r1_distill": "<｜Assistant｜><think>\n\n</think>\n\n",
    "olmo3_think": "assistant\n<think></think>",
    "gptoss": "<|start|>assistant<|channel|>final<|message|>",
    "qwen2_5": "<|im_start|>assistant\n",
    "llama3_2": "assistant<|end_header_id|>\n\n",
    "gemma": "<start_of_turn>model\n",
    "mistral": "[/INST]",
    "phi4_mini": "<|assistant|>",
}


@pytest.mark.parametrize("name", ENDINGS)
def test_a_prompt_holds_all_that_was_given_and_ends_where_the_answer_starts(name):
    prompt = template(name).prompt(TURNS, FUNCTIONS)
    assert prompt.endswith(ENDINGS[name])
    assert all(text in prompt for text in ("Be brief.", "Which plant is tallest?", "by_height"))


def test_a_word_in_the_data_does_not_turn_thinking_on():
    prompt = template("switched").prompt([Message("system", "Paths: /thinkpad"), TURNS[1]])
    assert prompt.endswith(ENDINGS["switched"]) and prompt.count("<think>") == 1


@pytest.mark.parametrize(
    ("name", "date"), [("switched", "01 January 2026"), ("gptoss", "2026-01-01"), ("llama3_2", "01 Jan 2026")]
)
def test_the_date_is_the_same_every_day(name, date):
    assert date in template(name).prompt(TURNS)


@pytest.fixture
def tokenizer():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(hub.description("HuggingFaceTB/SmolLM2-135M-Instruct"))


@pytest.mark.parametrize("as_files", [False, True])
def test_templates_may_come_as_a_list(tokenizer, tmp_path, as_files):
    with_tools = "{{ tools[0].function.name if tools }}:" + EACH_TURN
    tokenizer.chat_template = {"rag": "unused", "default": EACH_TURN, "tool_use": with_tools}
    tokenizer.save_pretrained(tmp_path, save_jinja_files=as_files)
    read = ChatTemplate.read(tmp_path)
    assert read.prompt(TURNS[1:]) == "<user>Which plant is tallest?<assistant>"
    assert read.prompt(TURNS[1:], FUNCTIONS) == "by_height:<user>Which plant is tallest?<assistant>"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"rag": EACH_TURN}, "no default"),
        ("{% for %}", "cannot be read"),
        ("{{ 1 + messages }}", "refuses"),
        ("{{ raise_exception('Never.') }}", "Never"),
        ("{% for m in messages %}{{ m.content[0].text }}{% endfor %}", "leaves out plain text"),
    ],
)
def test_a_template_that_cannot_serve_is_one_line(given, cause):
    with pytest.raises(ModelError, match=rf"\A[^\n]*{cause}[^\n]*\Z"):
        ChatTemplate(given, {})


@pytest.mark.parametrize("name", ["switched", "qwen3", "qwen3_thinking_2507", "olmo3_think", "qwen2_5"])
def test_training_teaches_each_reply_alone_after_the_prompt_that_the_engine_gives(tokenizer, tmp_path, name):
    tokenizer.chat_template = source(name)
    tokenizer.save_pretrained(tmp_path)
    engine = ChatTokenizer(tmp_path)
    turns = [
        *TURNS,
        Message("assistant", "tallest()"),
        Message("user", "Fern"),
        Message("assistant", "A fern"),
    ]
    rows, masker = list(map(vars, turns)), Masker(tokenizer, 500)

    taught = []
    for example in masker.supervised([{"messages": rows}]):
        ids, labels = example["input_ids"], example["labels"]
        for start in range(1, len(ids)):
            if labels[start - 1] == IGNORED != labels[start]:
                end = [*labels, IGNORED].index(IGNORED, start)
                taught.append((tuple(ids[:start]), tokenizer.decode(labels[start:end])))
    assert taught == [
        (engine.encode(turns[:2]), "tallest()<|im_end|>"),
        (engine.encode(turns[:4]), "A fern<|im_end|>"),
    ]

    (pair,) = masker.pairs([{"prompt": rows[:2], "chosen": [rows[2]], "rejected": [rows[4]]}])
    assert tuple(pair["prompt_ids"]) == engine.encode(turns[:2])
    replies = [tokenizer.decode(pair[side]) for side in ("chosen_ids", "rejected_ids")]
    assert replies == ["tallest()<|im_end|>", "A fern<|im_end|>"]
