"""The GPU's engine, run on the processor where there is no GPU."""

import random
import re
from collections import Counter
from contextlib import closing

import pytest
import torch

from evolve.models import devices
from evolve.models.engine import Job
from evolve.models.prefixes import BlockTable
from evolve.models.protocol import Message, ModelError, Request, Sampling
from evolve.models.providers import ModelSettings, open_model
from evolve.models.torch_engine import TorchEngine, choose_tokens
from evolve.models.weights import original_folder
from tests.models.served import until_one_is_done
from toolstore.embedding import hide_broken_torchvision

hide_broken_torchvision()

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RULES = Message("system", "You answer briefly and politely. " * 5)
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """Threads that spin while they wait for a busy core cost more than they save."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def model():
    with closing(open_model(f"local/{SMALL}", ModelSettings(weights="float32"))) as model:
        model._placement = devices.Placement(1_024, DEVICE)
        yield model


def ask(text, max_tokens=8, temperature=0.0, **fields):
    return Request((RULES, Message("user", text)), Sampling(temperature, max_tokens=max_tokens), **fields)


def replies(model, *requests):
    return [reply for _, reply in sorted(model.generate(requests))]


def test_a_batch_gets_what_generate_gives_each_request_and_pays_for_its_prefix_once(model):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    requests = [ask("What is the capital of France?"), ask("Tell a long story about a ship and its crew.", 3)]
    most = model.most_tokens(requests)
    found = replies(model, *requests)
    tokenizer = AutoTokenizer.from_pretrained(original_folder(SMALL))
    plain = AutoModelForCausalLM.from_pretrained(original_folder(SMALL), dtype="float32")
    for request, reply in zip(requests, found, strict=True):
        turns = [vars(message) for message in request.messages]
        prompt = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_tensors="pt")
        whole = plain.generate(**prompt, max_new_tokens=request.sampling.max_tokens, do_sample=False)
        assert reply.text == tokenizer.decode(whole[0, reply.prompt_tokens :], skip_special_tokens=True)
    assert [(reply.finish, reply.cached_tokens) for reply in found] == [("stop", 0), ("length", 32)]
    assert [reply.computed_tokens for reply in found] == most


def test_each_request_in_a_batch_keeps_its_own_stop_prefill_and_pattern(model):
    name = 'a\\ "b"\t#&~/\n[Zoë]'
    stopped, chosen, escaped = replies(
        model,
        ask("Count to 50.", 30, prefill="1, 2, ", stop=("5",)),
        ask("Name a fruit.", prefill="Answer: ", pattern="teal|mauve"),
        ask("Name a column.", 30, pattern=re.escape(name)),
    )
    assert (stopped.text, stopped.output_tokens) == ("1, 2, 3, 4, ", 8)
    assert chosen.text in ("Answer: teal", "Answer: mauve")
    assert escaped.text == name
    assert stopped.finish == chosen.finish == escaped.finish == "stop"


def test_a_bad_pattern_fails_its_own_request_alone(model):
    bad, good = model.submit([ask("Hi.", pattern="(unclosed"), ask("Hi.", 1)])
    until_one_is_done(model, [good])
    assert good.result().output_tokens == 1
    with pytest.raises(ModelError, match=r"\A[^\n]+pattern[^\n]+\Z"):
        bad.result(0)


def test_a_sample_depends_on_its_seed_and_not_on_its_batch(model):
    requests = [ask("Invent a word.", 3, 1.5, seed=seed) for seed in range(3)]
    texts = [reply.text for reply in replies(model, *requests)]
    assert len(set(texts)) == 3
    assert replies(model, requests[2])[0].text == texts[2]


def test_running_out_of_memory_says_what_to_change(model, monkeypatch):
    def exhaust(spans):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")

    monkeypatch.setattr(model._loaded()._model, "next_logits", exhaust)
    with pytest.raises(ModelError, match=r"memory ran out\. Lower cache_tokens or concurrency"):
        replies(model, ask("Hi."))


@pytest.mark.parametrize(
    ("temperature", "top_p", "shares"),
    [
        (1, 1, {0: 20, 1: 50, 3: 30}),
        (1, 0.7, {1: 62, 3: 38}),
        (0.5, 1, {0: 11, 1: 66, 3: 23}),
        (0, 1, {1: 100}),
    ],
)
def test_tokens_are_drawn_in_proportion(temperature, top_p, shares):
    logits = torch.tensor([0.2, 0.5, 0, 0.3]).log().to(DEVICE).expand(100, -1)
    jobs = [Job((1,), 1, temperature=temperature, top_p=top_p)] * 100
    assert Counter(choose_tokens(logits, jobs, [(draw + 0.6) / 100 for draw in range(100)])) == shares


def tiny(folder, kind, **extra):
    from transformers import AutoConfig, AutoModelForCausalLM

    sizes = {"vocab_size": 99, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8}
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, **sizes, **heads, initializer_range=0.5, **extra)
    model = AutoModelForCausalLM.from_config(config).eval()
    model.save_pretrained(folder)
    return model


@pytest.mark.parametrize(("kind", "extra"), [("llama", {}), ("mixtral", {"sliding_window": 20})])
def test_a_crowded_cache_changes_no_reply_and_every_token_is_counted(tmp_path, kind, extra):
    """Prompts share and branch, arrive and are cancelled while others run, and overflow the cache."""
    plain = tiny(tmp_path, kind, **extra)
    chance = random.Random(5)
    stems = [tuple(chance.choices(range(99), k=length)) for length in (5, 32, 64, 70, 96, 100)]
    engine = TorchEngine(tmp_path, 12, 4, exact=True, device=DEVICE, pass_tokens=48)
    passed = []
    engine._model._model.get_input_embeddings().register_forward_hook(
        lambda _, given, __: passed.append(given[0].numel())
    )
    most = {}
    while len(most) < 40 or engine._running or engine._waiting:
        for _ in range(chance.randrange(3) if len(most) < 40 else 0):
            ending = tuple(chance.choices(range(99), k=chance.choice([0, 3, 30])))
            job = Job(chance.choice(stems) + ending, chance.choice([1, 4, 9]))
            most[job] = len(job.prompt) - engine.planned().admit(job.prompt, job.blocks)
            engine.submit([job])
        engine.step()
        engine.cancel([job for job in engine._running if chance.random() < 0.05])
    for job, bound in most.items():
        logits = plain(torch.tensor([job.computed])).logits[0, len(job.prompt) - 1 :]
        assert job.output == logits.argmax(1).tolist()
        assert len(job.prompt) - job.cached_tokens <= bound
    assert sum(passed) == sum(len(job.computed) - job.cached_tokens for job in most)
    assert max(passed) == 48
    assert {job.cached_tokens > 0 for job in list(most)[20:] if len(job.prompt) > 64} == {True, False}


def test_a_slow_job_holds_up_no_other_until_a_promised_block_would_go():
    table = BlockTable(9)

    def start(job, in_use):
        if fits := table.make_room(job.blocks, in_use):
            table.admit(job.prompt, job.blocks)
            table.slots(job.blocks)
        return fits

    slow = Job((0,) * 64, 32)
    assert start(slow, set())
    assert all(start(Job((number,) * 32, 1), set(slow.blocks)) for number in range(1, 9))
    assert not start(Job((9,) * 192, 1), set(slow.blocks))
    assert start(Job((9,) * 192, 1), set())
