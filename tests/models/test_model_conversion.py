import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from evolve.models.protocol import ModelError
from evolve.models.weights import converted_folder, converted_path

# Runs in every Python process of the test. It stops, and writes down, any attempt to reach out.
WATCH = """
import os, sys

def watch(event, details):
    reaching = event in ("socket.connect", "socket.getaddrinfo", "urllib.Request")
    reporting = event == "exec" and "openvino_telemetry" in getattr(details[0], "co_filename", "")
    if reaching or reporting:
        with open(os.environ["WATCH_LOG"], "a") as log:
            print(event, file=log)
        raise SystemExit(event)

sys.addaudithook(watch)
if {"evolve.models.converter", "convert"} <= set(sys.orig_argv):
    with open(os.environ["WATCH_LOG"], "a") as log:
        print("conversion", file=log)
"""
GENERATE = """
import sys
from evolve.models.protocol import Message, Request, Sampling
from evolve.models.providers import ModelSettings, open_model

model = open_model("local/" + sys.argv[1], ModelSettings(cache_tokens=256))
assert "openvino" not in sys.modules
((_, reply),) = model.generate([Request((Message("user", "Hello"),), Sampling(max_tokens=2))])
assert reply.output_tokens and "torch" not in sys.modules
model.close()
"""


@pytest.fixture
def tiny_folder(tmp_path):
    """A model as training leaves it: random weights, and a real tokenizer."""
    from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

    tokenizer = AutoTokenizer.from_pretrained(converted_folder("HuggingFaceTB/SmolLM2-135M-Instruct", "int8"))
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained(tmp_path / "tiny")
    tokenizer.save_pretrained(tmp_path / "tiny")
    return tmp_path / "tiny"


@pytest.fixture
def watched(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(WATCH)
    # OpenVINO keeps quiet in CI and for a user who has opted out, which would hide a fault.
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PYTHONPATH": str(tmp_path)}
    environment |= {"CUDA_VISIBLE_DEVICES": ""}
    environment |= {"WATCH_LOG": str(tmp_path / "log"), "EVOLVE_CACHE": str(tmp_path / "cache")}
    return lambda *arguments: subprocess.run(
        [sys.executable, "-c", *arguments], env=environment, capture_output=True, text=True
    )


def test_two_processes_convert_a_folder_once_and_nothing_reaches_out(tiny_folder, watched, tmp_path):
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: watched(GENERATE, str(tiny_folder)), range(2)))
    assert [run.returncode for run in runs] == [0, 0], runs
    assert (tmp_path / "log").read_text() == "conversion\n"


def test_the_watch_sees_openvino_load_its_telemetry(watched, tmp_path):
    watched("import openvino")
    assert "exec" in (tmp_path / "log").read_text()


def test_the_hub_is_silenced_even_after_its_import(watched):
    program = "from huggingface_hub import constants; from evolve.models.providers import silence_telemetry"
    assert (
        watched(f"{program}; silence_telemetry(); print(constants.HF_HUB_DISABLE_TELEMETRY)").stdout
        == "True\n"
    )


def test_a_failed_conversion_is_one_line_and_leaves_no_model(tmp_path, monkeypatch):
    monkeypatch.setenv("EVOLVE_CACHE", str(tmp_path / "cache"))
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(ModelError, match=r"\ACannot convert [^\n]+\Z"):
        converted_folder(str(tmp_path), "int8")
    assert not [entry for entry in (tmp_path / "cache" / "models").iterdir() if entry.is_dir()]


def test_new_weights_in_a_folder_are_converted_again(tmp_path):
    (tmp_path / "model.safetensors").write_text("old")
    before = converted_path(str(tmp_path), "int8")
    (tmp_path / "model.safetensors").write_text("trained")
    assert converted_path(str(tmp_path), "int8") != before
