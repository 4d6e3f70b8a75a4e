"""Trains a Mixtral of random weights, with Mixtral's real tokenizer, by the code of `evolve train`."""

import argparse
import json
import shutil
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from evolve.errors import EvolveError
from evolve.models.offline import silence_telemetry
from evolve.settings import TrainingSettings
from evolve.training.tuning.running import tune, work_folder
from toolstore.embedding import hide_broken_torchvision

SMALL = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
}
# The other sizes default to Mixtral 8x7B's.
FULL_WIDTH = {"num_hidden_layers": 2}
RECIPES: dict[str, dict[str, Any]] = {
    "LoRA": {},
    "LoRA, experts too": {"experts": True},
    "LoRA, ZeRO-3": {"zero3": True},
    "full, ZeRO-3": {"zero3": True, "full": True, "rate": 2e-5, "dpo_rate": 5e-7},
}
# As in the oldest copies of v0.1, a system turn is refused.
_TEMPLATE = (
    "{{ bos_token }}{% for turn in messages %}"
    "{% if turn.role != loop.cycle('user', 'assistant') %}{{ raise_exception('Turns must alternate.') }}"
    "{% elif turn.role == 'user' %} [INST] {{ turn.content }} [/INST]"
    "{% else %} {{ turn.content }}{{ eos_token }}{% endif %}{% endfor %}"
)


def make_mixtral(folder: Path, sizes: dict[str, int]) -> Path:
    silence_telemetry()
    hide_broken_torchvision()
    import torch
    from transformers import AutoModelForCausalLM, LlamaTokenizer, MixtralConfig

    package = find_spec("mistral_common")
    assert package and package.origin
    with TemporaryDirectory() as scratch:
        shutil.copy(
            Path(package.origin).with_name("data") / "tokenizer.model.v1", Path(scratch, "tokenizer.model")
        )
        tokenizer = LlamaTokenizer.from_pretrained(scratch, add_bos_token=True)
    tokenizer.chat_template = _TEMPLATE
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    on_gpu = torch.cuda.is_available()
    with torch.device("cuda" if on_gpu else "cpu"):
        model = AutoModelForCausalLM.from_config(
            MixtralConfig(**sizes), dtype="bfloat16" if on_gpu else "float32"
        )
    model.save_pretrained(folder)
    del model
    torch.cuda.empty_cache()
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("messages", type=Path, help="from `evolve export --format messages`")
    parser.add_argument("pairs", type=Path, help="from `evolve export --format dpo`")
    parser.add_argument("--full-width", action="store_true", help="two real layers, for a GPU of 80 GB")
    parser.add_argument("--recipe", action="append", choices=list(RECIPES))
    given = parser.parse_args()
    results: dict[str, Any] = {}
    with TemporaryDirectory() as scratch:
        base = make_mixtral(Path(scratch, "base"), FULL_WIDTH if given.full_width else SMALL)
        for name in given.recipe or RECIPES:
            settings, out = TrainingSettings(base=str(base), pairs=16, **RECIPES[name]), Path(scratch, "out")
            try:
                with work_folder(out):
                    files = {"supervised": given.messages.resolve(), "dpo": given.pairs.resolve()}
                    results[name] = tune(out, files, settings, 0, lambda _: None).stages
            except EvolveError as error:
                results[name] = {"error": str(error), "log": (out / "training/log.txt").read_text()[-2_000:]}
            print(json.dumps({name: results[name]}), flush=True)
            shutil.rmtree(out)


if __name__ == "__main__":
    main()
