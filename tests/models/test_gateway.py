import threading
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evolve.models.dispatch import Budget
from evolve.models.gateway import Gateway
from evolve.models.protocol import Message, Model, Pending, Reply
from evolve.models.tasks import Call, complete, together


class Cache(dict):
    reply = dict.get

    def keep_reply(self, key, payer, model, role, reply):
        assert key not in self, "it was paid for twice"
        self[key] = reply


class Shuffling(Model):
    """It answers in the order that `picks` gives. A call may cost 10, and costs its text's length."""

    name, steerable, batch_size = "shuffling", True, 4

    def __init__(self, picks):
        self.picks, self.queue, self.most_queued = list(picks), [], 0

    def submit(self, requests):
        self.queue += (new := [(Pending(), request.messages[0].content) for request in requests])
        self.most_queued = max(self.most_queued, len(self.queue))
        return [pending for pending, _ in new]

    def wait(self, pending):
        done, text = self.queue.pop((self.picks or [0]).pop() % len(self.queue))
        done.set_result(Reply(text, "stop", len(text), 0, 0))

    def most_tokens(self, requests):
        return [10] * len(requests)


def saying(texts, heard):
    """A text that starts with "bb" asks for a long reply."""
    for text in texts:
        call = Call("judge", (Message("user", text),), room=5_000 * text.startswith("bb"))
        heard.append((yield from complete(call)).text)
    return len(texts)


def run(scripts, picks, tokens, cache):
    gateway, heard = Gateway([Shuffling(picks)], cache), []
    gateway.budget = Budget(tokens, spent=sum(reply.computed_tokens for reply in cache.values()))
    results = gateway.run_each(saying(script, heard) for script in scripts)
    assert gateway.budget.spent == sum(reply.computed_tokens for reply in cache.values()) <= tokens
    return results, heard, gateway.budget.spent


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(st.lists(st.text("ab", min_size=1, max_size=6), max_size=4), max_size=8),
    st.lists(st.integers(0, 7), max_size=30),
    st.integers(0, 200),
)
def test_the_order_of_replies_changes_nothing_and_the_budget_holds(scripts, picks, tokens):
    results, *_ = in_order = run(scripts, [], tokens, Cache())
    assert run(scripts, picks, tokens, Cache()) == in_order
    if tokens >= 10 + sum(len(text) for script in scripts for text in script):
        assert results == list(map(len, scripts))


def test_a_task_goes_on_while_later_calls_are_out_and_tasks_start_as_there_is_room():
    model, queued = Shuffling([]), []

    def task(number):
        yield from saying([f"a{number}"], [])
        queued.append(len(model.queue))
        return (yield from saying([f"b{number}"], []))

    assert Gateway([model], Cache()).run_each(map(task, range(1_000))) == [1] * 1_000
    assert min(queued) >= 3 * model.batch_size and model.most_queued < 250


def test_what_long_replies_bring_is_finished_before_the_last_is_taken_up():
    heard = []

    def task(number):
        yield from saying([f"bb{number}"], heard)
        yield from together(saying([f"a{number} {part}", f"c{number} {part}"], heard) for part in range(20))

    Gateway([Shuffling([])], Cache()).run_each(map(task, range(64)))
    assert len(heard) == 64 * 41 and heard.index("c30 19") < heard.index("bb63")


def test_a_reply_is_saved_while_a_task_is_still_busy():
    model, cache = Shuffling([]), Cache()

    def busy():
        threading.Thread(target=model.wait, args=([],)).start()
        deadline = time.monotonic() + 30
        while not cache and time.monotonic() < deadline:
            time.sleep(0.01)
        return len(cache)
        yield

    assert Gateway([model], cache).run_each([saying(["early"], []), busy()]) == [1, 1]


class Unseen(Shuffling):
    """Its weights may change, and its identity would not."""

    weights_known = False


def is_replayed(first, second, payers):
    cache = Cache()
    for model, payer in zip((first, second), payers, strict=True):
        gateway = Gateway([model], cache)
        gateway.payer, gateway.resumes = payer, payer != "ask"
        assert gateway.run_each([saying(["a", "a"], [])]) == [2]
        assert gateway.budget.spent <= 1
    return second.most_queued == 0


@pytest.mark.parametrize(
    "payers", [("ask", "ask"), ("one", "ask"), ("ask", "one"), ("one", "two"), ("one", "one")]
)
def test_a_model_whose_weights_are_unknown_is_replayed_only_to_its_own_campaign(payers):
    assert is_replayed(Shuffling([]), Shuffling([]), payers)
    assert is_replayed(Unseen([]), Unseen([]), payers) == (payers == ("one", "one"))


def test_another_model_of_the_same_name_is_never_replayed():
    class Retrained(Shuffling):
        identity = "other weights"

    assert not is_replayed(Shuffling([]), Retrained([]), ("one", "one"))


@pytest.mark.parametrize(("steerable", "needs_guidance"), [(True, True), (True, False), (False, False)])
def test_holding_and_room_to_think_are_decided_apart(steerable, needs_guidance):
    sent = []

    class Watched(Shuffling):
        def submit(self, requests):
            sent.extend(requests)
            return super().submit(requests)

    Watched.steerable, Watched.needs_guidance = steerable, needs_guidance
    Gateway([Watched([])], Cache()).run(complete(Call("judge", (Message("user", "a"),), pattern="a")))
    assert (bool(sent[0].pattern), sent[0].sampling.max_tokens < 1_000) == (steerable, needs_guidance)
