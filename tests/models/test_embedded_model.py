import random
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy
import pytest

from evolve.models.engine import Job
from evolve.models.openvino_engine import OpenVinoEngine
from evolve.models.protocol import Message, ModelError, Request, Sampling
from evolve.models.providers import ModelSettings, open_model, silence_telemetry
from evolve.models.signal_stack import signal_stack_kept
from evolve.models.weights import converted_folder
from tests.models.served import until_one_is_done

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RULES = Message("system", "You answer briefly and politely. " * 14)


def opened(**settings):
    return closing(open_model(f"local/{SMALL}", ModelSettings(device="cpu", **settings)))


@pytest.fixture(scope="module")
def model():
    with opened(cache_tokens=4_096) as model:
        yield model


def ask(text, max_tokens=12, temperature=0.0, system=RULES, **fields):
    return Request((system, Message("user", text)), Sampling(temperature, max_tokens=max_tokens), **fields)


def replies(model, *requests):
    return [reply for _, reply in sorted(model.generate(requests))]


def test_it_answers_and_says_how_it_ended(model):
    whole, cut = replies(model, ask("What is the capital of France?"), ask("Tell a long story.", 3))
    assert "Paris" in whole.text
    assert (whole.finish, cut.finish, cut.output_tokens) == ("stop", "length", 3)


def test_generation_ends_at_a_stop(model):
    (reply,) = replies(model, ask("Count to 50.", 100, prefill="1, 2, ", stop=("5", "2")))
    assert (reply.text, reply.finish) == ("1, 2, 3, 4, ", "stop")
    assert reply.output_tokens == 8


@pytest.mark.parametrize("prefill", ["", "Answer:", "Answer: ", "Answer:\n    "])
@pytest.mark.parametrize("pattern", ["teal|mauve", r"[0-9]{3}-[A-Z]"])
def test_the_text_after_the_prefill_fits_the_pattern(model, prefill, pattern):
    (reply,) = replies(model, ask("Name a fruit.", 20, prefill=prefill, pattern=pattern))
    assert re.fullmatch(f"{prefill}({pattern})", reply.text)
    assert reply.finish == "stop"


@pytest.mark.parametrize("name", ["Unit price #2 (a&b) ~ [c-d]", 'a\\ "b"\tc\nd.*+?{|}^$', "Zoë 北京"])
def test_an_escaped_name_is_written_exactly_and_quietly(model, capfd, name):
    (reply,) = replies(model, ask("Name a column.", 60, pattern=re.escape(name)))
    assert (reply.text, reply.finish) == (name, "stop")
    assert not capfd.readouterr().err


def test_a_bad_pattern_is_one_line_and_the_model_goes_on(model):
    with pytest.raises(ModelError, match=r"\A[^\n]+\Z"):
        replies(model, ask("Hello.", pattern="(unclosed"))
    assert "Paris" in replies(model, ask("What is the capital of France?"))[0].text


def test_samples_differ_and_replay():
    """One at a time: on some processors a batch's replies vary from run to run."""

    def sample():
        with opened(cache_tokens=1_024, concurrency=1) as model:
            return replies(model, *(ask("Invent a name for a boat.", 8, 1.2, seed=seed) for seed in range(4)))

    first = sample()
    assert len({reply.text for reply in first}) > 2
    assert sample() == first


def test_a_shared_prefix_is_paid_for_once(model):
    system = Message("system", "You are a patient teacher of sums. " * 14)
    requests = [ask(f"What is {number} + 1?", 2, system=system) for number in range(4)]
    most = model.most_tokens(requests)
    found = replies(model, *requests)
    assert [reply.cached_tokens for reply in found] == [0, 96, 96, 96]
    assert [reply.computed_tokens for reply in found] == most
    assert replies(model, ask("Why?", 2, system=system))[0].cached_tokens == 96


def test_most_tokens_holds_while_the_cache_overflows():
    """A budget rests on this bound, so it must hold when prefixes are lost in the middle of a batch."""
    chance = random.Random(4)
    systems = [Message("system", f"You are teacher number {number}. " * 12) for number in range(6)]
    with opened(cache_tokens=640, concurrency=4) as model:
        paid_again = 0
        for batch in range(4):
            requests = [
                ask(
                    f"Count from {chance.randrange(4)}.", chance.choice([1, 6]), system=chance.choice(systems)
                )
                for _ in range(10)
            ]
            most = model.most_tokens(requests)
            found = replies(model, *requests)
            assert all(reply.computed_tokens <= bound for reply, bound in zip(found, most, strict=True))
            paid_again += sum(reply.cached_tokens == 0 for reply in found) if batch > 1 else 0
    assert paid_again


def test_a_long_prompt_overflows_alone(model):
    long, short = replies(model, ask("word " * 5_000), ask("Hello."))
    assert (long.finish, long.computed_tokens) == ("overflow", 0)
    assert short.text


def test_closing_the_iterator_cancels_the_rest(model):
    batch = model.generate(
        [ask("Hi.", 1), *(ask(f"Count from {n}.", 900, pattern="[0-9 ]{900}") for n in range(9))]
    )
    next(batch)
    engine = model._engine
    batch.close()
    assert not engine._running and not engine._waiting
    assert "Paris" in replies(model, ask("What is the capital of France?"))[0].text


def test_a_late_request_joins_the_running_batch_within_its_bound(model):
    slow, quick = model.submit([ask("Count.", 900, pattern="[0-9 ]{900}"), ask("Hi.", 1)])
    until_one_is_done(model, [slow, quick])
    assert quick.done()
    request = ask("What is the capital of France?")
    (most,), (late,) = model.most_tokens([request]), model.submit([request])
    until_one_is_done(model, [slow, late])
    assert "Paris" in late.result(0).text
    assert late.result().computed_tokens <= most < late.result().prompt_tokens
    assert slow.cancel()
    until_one_is_done(model, [slow])
    model.wait([])
    replies(model, ask("Hi.", 1))
    assert not model._engine._running


def test_cancelling_in_the_middle_of_a_prompt_spares_the_others(model):
    system = Message("system", "Answer every question on geography in few words. " * 30)
    quick, dropped, kept = model.submit(
        [
            ask("Hi.", 1),
            ask("Count.", 900, system=system),
            ask("What is the capital of France?", system=system),
        ]
    )
    until_one_is_done(model, [quick])
    assert [job.output for job in model._engine._running] == [[]]
    model.cancel([dropped])
    until_one_is_done(model, [kept])
    assert "Paris" in kept.result().text and kept.result().cached_tokens == 256
    assert dropped.cancelled() and not model._engine._running


def test_threads_share_the_batch(model):
    with ThreadPoolExecutor() as pool:
        found = pool.map(
            lambda word: replies(model, ask("Say.", pattern=word))[0].text, ["red", "tan", "sky"]
        )
    assert list(found) == ["red", "tan", "sky"]


def test_ctrl_c_cancels_and_the_model_goes_on(model, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("evolve.models.embedded.first_stop", lambda *_: signal.raise_signal(signal.SIGINT))
        replies(model, ask("Tell a story.", 500, stop=("end",)), ask("Tell another.", 500))
    assert model._engine is None
    assert "Paris" in replies(model, ask("What is the capital of France?"))[0].text


def test_a_failed_step_fails_every_request(model, monkeypatch):
    def fail():
        raise RuntimeError("Check failed at\nsrc/engine.cpp:12: out of blocks")

    pending = model.submit([ask("Hi."), ask("Hello.")])
    monkeypatch.setattr(model._engine, "step", fail)
    until_one_is_done(model, pending[:1])
    assert [str(each.exception(0)) for each in pending] == [f"{model.name} failed: out of blocks"] * 2
    assert model._engine is None


def test_ctrl_c_works_after_engines_are_closed_out_of_order():
    program = f"""
import signal
from evolve.models.openvino_engine import OpenVinoEngine
from evolve.models.weights import converted_folder
first, second = (OpenVinoEngine(converted_folder({SMALL!r}, "int8"), 8, 1, exact=False) for _ in range(2))
del first, second
signal.signal(signal.SIGINT, lambda *_: print("handled"))
signal.raise_signal(signal.SIGINT)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "handled\n"


def run(engine, jobs):
    """Returns the number of steps taken."""
    engine.submit(jobs)
    steps = 0
    while not all(job.done for job in jobs):
        engine.step()
        steps += 1
    return steps


def noise(chance, length):
    return tuple(chance.randrange(300, 9_000) for _ in range(length))


def test_cached_tokens_are_those_that_the_engine_skips():
    """With one token a step, the steps count what is really computed."""
    chance = random.Random(1)
    prefix = noise(chance, 70)
    with closing(
        OpenVinoEngine(converted_folder(SMALL, "int8"), 32, 8, exact=False, step_tokens=1)
    ) as engine:
        for cached in ([0, 64, 64], [64, 64, 64]):
            jobs = [Job(prefix + noise(chance, 4), 1) for _ in range(3)]
            steps = run(engine, jobs)
            assert [job.cached_tokens for job in jobs] == cached
            assert steps == sum(len(job.prompt) - job.cached_tokens for job in jobs)


def test_a_popular_prefix_outlasts_other_traffic():
    chance = random.Random(2)
    prefix = noise(chance, 96)
    with closing(
        OpenVinoEngine(converted_folder(SMALL, "int8"), 24, 4, exact=False, step_tokens=32)
    ) as engine:
        run(engine, [Job(prefix + noise(chance, 4), 1) for _ in range(3)])
        run(engine, [Job(noise(chance, 34), 1) for _ in range(30)])
        job = Job(prefix + noise(chance, 4), 1)
        assert run(engine, [job]) == 1
        assert job.cached_tokens == 96


def test_sharing_the_cache_changes_no_reply():
    """Prompts that repeat, extend and branch from earlier ones get what each would get alone."""
    silence_telemetry()
    import openvino
    import openvino_genai

    folder = converted_folder(SMALL, "int8")
    chance = random.Random(3)
    seen, jobs = [noise(chance, 27), noise(chance, 40)], []
    with closing(OpenVinoEngine(folder, 32, 4, exact=True)) as engine:
        for _ in range(4):
            stems = chance.sample(seen[-6:], 2)
            prompts = [chance.choice(stems) + noise(chance, chance.choice([0, 2, 5])) for _ in range(6)]
            batch = [Job(prompt, chance.choice([1, 4])) for prompt in prompts]
            batch[0].is_complete = lambda output: len(output) >= 2
            run(engine, batch)
            seen += [job.computed for job in batch]
            jobs += batch
    exact = {
        "INFERENCE_PRECISION_HINT": "f32",
        "KV_CACHE_PRECISION": "f32",
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
    }
    with signal_stack_kept():
        uncached = openvino_genai.ContinuousBatchingPipeline(
            folder, openvino_genai.SchedulerConfig(), "CPU", exact
        )
    alone = uncached.generate(
        [openvino.Tensor(numpy.array([job.prompt])) for job in jobs],
        [openvino_genai.GenerationConfig(max_new_tokens=len(job.output), ignore_eos=True) for job in jobs],
    )
    assert [job.output for job in jobs] == [result.m_generation_ids[0] for result in alone]
