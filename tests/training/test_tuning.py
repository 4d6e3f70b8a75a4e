"""The real trainers, on a small Mixtral of random weights with Mixtral's real tokenizer."""

import json
from pathlib import Path

import pytest
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

import evolve
from evolve.models.hub import download
from evolve.models.trained import trained
from evolve.settings import TrainingSettings
from evolve.training.tuning.masking import IGNORED, Masker
from evolve.training.tuning.stages import lora_for
from experiments.mixtral import SMALL, make_mixtral
from tests.campaign.garden import run
from tests.modes import open_to_others

TURNS = [
    {"role": "system", "content": "Use the tools."},
    {"role": "user", "content": "Which plant is tallest?"},
    {"role": "assistant", "content": "shortest()"},
    {"role": "user", "content": "Observation: an error"},
    {"role": "assistant", "content": "tallest()"},
    {"role": "user", "content": "Observation: Sunflower"},
    {"role": "assistant", "content": "Answer: Sunflower"},
]
ROW = {"messages": TURNS, "taught": [False, True, True], "template": "analyst"}
PAIR = {"prompt": TURNS[:2], "chosen": [TURNS[4]], "rejected": [TURNS[2]]}


@pytest.fixture(scope="module")
def mixtral(tmp_path_factory):
    return make_mixtral(tmp_path_factory.mktemp("mixtral"), SMALL)


def tokenizer_of(folder):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)


def labelled(tokenizer, example):
    assert all(label in (IGNORED, token) for token, label in zip(*example.values(), strict=True))
    return tokenizer.convert_ids_to_tokens([label for label in example["labels"] if label != IGNORED])


def test_mixtral_learns_only_the_taught_turns_and_their_ends(mixtral):
    tokenizer = tokenizer_of(mixtral)
    (example,) = Masker(tokenizer, 100).supervised([ROW])
    assert "".join(labelled(tokenizer, example)) == "▁tallest()</s>▁Answer:▁Sunflower</s>"
    prompt = MistralTokenizer.v1().encode_chat_completion(ChatCompletionRequest(messages=TURNS[:-1])).tokens
    assert example["input_ids"][: len(prompt)] == prompt


def test_so_does_the_small_model():
    tokenizer = tokenizer_of(download("HuggingFaceTB/SmolLM2-135M-Instruct"))
    (example,) = Masker(tokenizer, 100).supervised([ROW])
    assert "".join(labelled(tokenizer, example)) == "tallest()<|im_end|>Answer:ĠSunflower<|im_end|>"


def test_rows_that_cannot_be_taught_whole_are_counted(mixtral):
    masker = Masker(tokenizer_of(mixtral), 30)
    planted = {"messages": [{"role": "user", "content": "a</s>b"}, TURNS[2]]}
    failure = {"messages": TURNS[:3], "taught": [False]}
    assert len(list(masker.supervised([ROW, planted, failure, {"messages": TURNS[:3]}]))) == 1
    assert [masker.counts[name] for name in ("rows", "too_long", "control_text")] == [1, 1, 1]


@pytest.mark.parametrize("experts", [False, True])
def test_lora_adapts_attention_and_the_experts_only_if_asked(mixtral, experts):
    from peft import get_peft_model
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(mixtral)
    adapted = get_peft_model(model, lora_for(model, TrainingSettings(experts=experts)))
    trained_names = [name for name, weights in adapted.named_parameters() if weights.requires_grad]
    parts = {name.partition(".lora_")[0].removesuffix(".base_layer").split(".")[-1] for name in trained_names}
    assert parts == {"q_proj", "k_proj", "v_proj", "o_proj", *["experts"] * experts}


def test_a_stopped_training_resumes_and_both_losses_fall(mixtral, hub):
    Path("rows.jsonl").write_text(f"{json.dumps(ROW)}\n" * 100)
    Path("pairs.jsonl").write_text(f"{json.dumps(PAIR)}\n" * 12)
    settings = {"rate": 0.01, "dpo_rate": 0.003, "accumulate": 1, "checkpoint_steps": 5, "experts": True}
    given = {"base": str(mixtral), "data": "rows.jsonl", "pairs": "pairs.jsonl", "out": "tuned"}

    def stop(news):
        if "step 20 " in news:
            raise KeyboardInterrupt

    with evolve.open("absent.db") as workspace:
        with pytest.raises(KeyboardInterrupt):
            workspace.train(**given, config={"training": settings}, progress=stop)
        assert trained("local/tuned") is None
        result = workspace.train(**given, config={"training": settings})
        assert workspace.train(**given, config={"training": settings}, progress=pytest.fail) == result
        with pytest.raises(evolve.InputError, match="other data or settings"):
            workspace.train(**given)
    assert result["template"] == "analyst"
    supervised, dpo = result["stages"].values()
    assert supervised["steps"] == 100 > supervised["resumed_at"] >= 15
    assert (
        supervised["last_loss"] < supervised["first_loss"] - 0.3
        and dpo["last_loss"] < dpo["first_loss"] - 0.05
    )
    assert {"config.json", "model.safetensors", "tokenizer.json"} <= {
        path.name for path in Path("tuned").iterdir()
    }
    assert Path("tuned/model.safetensors").read_bytes() != (mixtral / "model.safetensors").read_bytes()
    assert open_to_others(Path("tuned")) == []
    # TRL reports each training to the hub, unless that is turned off.
    assert not hub and not Path("absent.db").exists()


def test_bad_input_is_refused_before_any_training(store, garden):
    Path("rows.jsonl").write_text('{"text": "plain"}\n')
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("keep")
    run("train", "--data", "rows.jsonl").refused("--out")
    run("train", "--data", "rows.jsonl", "--out", "new").refused("line 1: not a row")
    run("train", "--data", "absent.jsonl", "--out", "new").refused("Cannot read")
    run("train", "--out", "mine").refused("holds other files")
    run("train", "--base", "openai/gpt").refused("behind an endpoint")
    run("train", "--store", "other.db", "retriever").refused("Put the flags after")
