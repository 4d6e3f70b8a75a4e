"""Which engine runs a model, and what is known of the model, before its weights are downloaded."""

import json
import os
from contextlib import closing

import pytest
import torch

from evolve.errors import InputError
from evolve.models import devices, hub
from evolve.models.architecture import Architecture
from evolve.models.protocol import Message, ModelError, Request, Sampling
from evolve.models.providers import ModelSettings, open_model
from evolve.models.weights import converted_path, convertible_architectures
from toolstore.embedding import hide_broken_torchvision

hide_broken_torchvision()

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TINY = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
# Its weights take 10 GiB in 16 bits, and its cache 1 MiB a token.
LARGE = {"hidden_size": 4_096, "intermediate_size": 1_360, "num_hidden_layers": 64, "num_attention_heads": 32}
HYBRID = {"layer_types": ["conv", "full_attention"], **TINY}


def configure(folder, kind, **sizes):
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps({"model_type": kind, "vocab_size": 960, **sizes}))
    return str(folder)


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Gives `machine(processor, features, free GiB of the one GPU)`."""

    def machine(processor="x86_64", features="", free=None):
        (tmp_path / "cpuinfo").write_text(f"Features\t: fp asimd {features}\n")
        monkeypatch.setattr(devices, "_CPU_INFO", tmp_path / "cpuinfo")
        monkeypatch.setattr(devices.platform, "machine", lambda: processor)
        monkeypatch.setattr(devices, "_driver_sees_gpu", lambda: free is not None)
        if free is not None:
            monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
            monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
            monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (free << 30, free << 30))

    machine()
    return machine


def placed(origin, **settings):
    found = devices.place(origin, ModelSettings(**settings))
    return found.torch_device, found.cache_tokens


@pytest.mark.parametrize(
    ("free", "settings", "expected", "warned"),
    [
        (None, {}, (None, 24_576), False),
        (80, {}, ("cuda", 24_576), False),
        (80, {"device": "cpu"}, (None, 24_576), False),
        (21, {}, ("cuda", 10_240), False),
        (21, {"cache_tokens": 20_000}, (None, 20_000), True),
        (15, {}, (None, 24_576), True),
        (15, {"cache_tokens": 2_048}, ("cuda", 2_048), False),
        (15, {"device": "cuda:0"}, ("cuda:0", 8_192), False),
    ],
)
def test_a_gpu_is_used_where_the_model_fits(machine, tmp_path, caplog, free, settings, expected, warned):
    machine(free=free)
    assert placed(configure(tmp_path, "llama", **LARGE), **settings) == expected
    assert ("runs on the CPU" in caplog.text) == warned


@pytest.mark.parametrize(("free", "cause"), [(None, "no NVIDIA GPU"), (80, "the last GPU is cuda:0")])
def test_asking_for_a_gpu_that_is_not_there_is_an_error(machine, tmp_path, free, cause):
    machine(free=free)
    with pytest.raises(InputError, match=cause):
        placed(configure(tmp_path, "llama", **TINY), device="cuda:1")


def test_what_torch_cannot_run_stays_on_the_processor_beside_a_gpu(machine, tmp_path):
    machine(free=80)
    assert placed(configure(tmp_path, "gpt_oss", **TINY)) == (None, 24_576)
    (tmp_path / "openvino_model.xml").touch()
    assert placed(configure(tmp_path, "llama", **TINY)) == (None, 24_576)


@pytest.mark.parametrize(
    ("processor", "features", "expected"),
    [
        ("AMD64", "", (None, 24_576)),
        ("aarch64", "sve sve2", (None, 24_576)),
        ("aarch64", "", ("cpu", 8_192)),
        ("arm64", "", ("cpu", 8_192)),
    ],
)
def test_torch_runs_where_openvino_lacks_paged_attention(machine, tmp_path, processor, features, expected):
    machine(processor, features)
    assert placed(configure(tmp_path, "llama", **TINY)) == expected


def test_optimum_intel_says_what_it_converts():
    architectures = convertible_architectures()
    assert {"llama", "mixtral", "qwen3", "smollm3"} <= set(architectures)
    assert not {"bert", "helium"} & set(architectures)


def random_model(folder, kind, seed):
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(hub.description(SMALL))
    sizes = {**TINY, "num_key_value_heads": 2, "head_dim": 16, "vocab_size": len(tokenizer)}
    torch.manual_seed(seed)
    AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **sizes)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def test_an_architecture_that_does_not_convert_runs_in_torch_and_follows_its_folder(
    machine, tmp_path, caplog
):
    def said():
        ((_, reply),) = model.generate([Request((Message("user", "Hello"),), Sampling(max_tokens=4))])
        return reply.text

    random_model(tmp_path / "model", "helium", seed=1)
    with closing(open_model(f"local/{tmp_path / 'model'}")) as model:
        identity, text = model.identity, said()
        assert "cannot convert the architecture helium" in caplog.text
        assert (model.identity, said()) == (identity, text)
        random_model(tmp_path / "model", "helium", seed=2)
        assert model.identity != identity
        assert said() != text


@pytest.fixture
def repository(monkeypatch, tmp_path):
    """Gives `repository(kind, ...)`, which puts a model's description on a hub that has no weights."""
    real, published = hub.description(SMALL), {}
    monkeypatch.setattr(hub, "description", published.__getitem__)
    monkeypatch.setattr(hub, "download", lambda name: pytest.fail("The weights were asked for."))
    monkeypatch.setattr(devices, "convertible_architectures", lambda known=convertible_architectures(): known)  # noqa: B008
    monkeypatch.setenv("EVOLVE_CACHE", str(tmp_path / "cache"))

    def repository(kind, revision="first", template=None, settings=None, **sizes):
        published["owner/name"] = folder = tmp_path / revision
        configure(folder, kind, **sizes)
        config = json.loads((real / "tokenizer_config.json").read_bytes())
        config["chat_template"] = config["chat_template"] if template is None else template
        (folder / "tokenizer_config.json").write_text(json.dumps(config))
        return open_model("local/owner/name", ModelSettings(**settings or {}))

    return repository


@pytest.mark.parametrize(
    ("processor", "kind", "given", "cause"),
    [
        ("x86_64", "unheard_of", TINY, "cannot convert the architecture unheard_of.*cannot build"),
        ("arm64", "lfm2", HYBRID, "Arm one with SVE.*plain attention"),
        ("x86_64", "llama", {"template": "", **TINY}, "no default chat template"),
        ("x86_64", "llama", {"template": "{% unknown %}", **TINY}, "chat template cannot be read"),
    ],
)
def test_a_model_that_cannot_run_is_refused_before_its_download(
    machine, repository, processor, kind, given, cause
):
    machine(processor)
    with pytest.raises(ModelError, match=rf"\A[^\n]*{cause}[^\n]*\Z"):
        repository(kind, **given).prepare()


def test_identity_tells_revisions_and_precisions_apart_with_no_download(machine, repository):
    first = repository("llama", **TINY).identity
    assert repository("llama", settings={"concurrency": 2}, **TINY).identity == first
    others = [
        repository("llama", revision="second", **TINY).identity,
        repository("llama", settings={"weights": "float32"}, **TINY).identity,
    ]
    machine("arm64")
    assert len({first, *others, repository("llama", **TINY).identity}) == 4


def test_identity_is_that_of_the_converted_files_when_the_hub_has_moved_on(machine, repository):
    first = repository("llama", **TINY).identity
    (converted := converted_path("owner/name", "int8")).mkdir(parents=True)
    (converted / "revision").write_text("first")
    assert repository("llama", revision="second", **TINY).identity == first


def test_identity_changes_when_weights_of_the_same_size_replace_a_folders(machine, tmp_path):
    model = open_model(f"local/{configure(tmp_path / 'model', 'llama', **TINY)}")
    (weights := tmp_path / "model" / "model.safetensors").write_text("old")
    os.utime(weights, (0, 0))
    before = model.identity
    weights.write_text("new")
    assert model.identity != before


SEVEN_B = {
    "hidden_size": 4_096,
    "intermediate_size": 11_008,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
}
EXPERTS = {
    **TINY,
    "hidden_size": 2_048,
    "num_hidden_layers": 48,
    "num_experts": 128,
    "moe_intermediate_size": 768,
}


@pytest.mark.parametrize(
    ("sizes", "guided", "expected"),
    [
        (TINY, None, True),
        (SEVEN_B, None, False),
        ({"text_config": SEVEN_B}, None, False),
        (EXPERTS, None, False),
        ({}, None, True),
        (TINY, False, False),
        (SEVEN_B, True, True),
    ],
)
def test_only_a_small_model_needs_guidance_unless_it_is_set(repository, sizes, guided, expected):
    model = repository("llama", settings={"guided": guided}, **sizes)
    assert (model.steerable, model.needs_guidance) == (True, expected)


@pytest.mark.parametrize("kind", ["llama", "mixtral", "qwen3_moe", "smollm3", "gemma3_text", "phi3"])
def test_the_size_from_a_config_is_near_that_of_the_model(tmp_path, kind):
    from transformers import AutoConfig, AutoModelForCausalLM

    (config := AutoConfig.for_model(kind)).save_pretrained(tmp_path)
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config)
    assert Architecture(tmp_path).parameters == pytest.approx(model.num_parameters(), rel=0.01)
