"""A prompt that an endpoint refuses fails alone, and a fault that every prompt meets ends the run."""

import json

import pytest

from evolve.models.gateway import Gateway
from evolve.models.protocol import Message, ModelError
from evolve.models.tasks import Call, PromptRefusedError, all_of, complete, together
from tests.models.endpoint import HttpReply
from tests.models.served import both_sdks, echo, failure, replies, say, serve
from tests.models.test_gateway import Cache

__all__ = ["serve"]


def error(status, message, code=None):
    return HttpReply(status, {"error": {"message": message, "code": code}})


def stopped(**choice):
    usage = {"prompt_tokens": 30, "completion_tokens": 4, "total_tokens": 34}
    about = {"id": "1", "object": "chat.completion", "created": 0, "model": "test", "usage": usage}
    return HttpReply(200, {**about, "choices": [{"index": 0, **choice}]})


FILTERED = error(400, "The prompt triggered the content management policy.", "content_filter")
CUT_OFF = stopped(finish_reason="content_filter", message={"role": "assistant", "content": "Half a repl"})
REFUSALS = {
    "filtered": (FILTERED, "content filter"),
    "cut off": (CUT_OFF, "content filter"),
    "no message": (stopped(finish_reason="content_filter"), "content filter"),
    "inspected": (error(400, "May be inappropriate.", "data_inspection_failed"), "content filter"),
    "reasoning": (
        error(400, "Could not finish: max_tokens or model output limit was reached."),
        "max_tokens",
    ),
    "call": (error(500, "error parsing tool call: raw='Half a repl', err=EOF"), "could not parse"),
    "unknown words": (error(400, "That is not allowed here."), "not allowed here"),
    "moderated": (error(403, "Your input was flagged."), "flagged"),
}


def refusing(fault):
    def reply(messages):
        if echo(messages).startswith("bad"):
            raise fault
        return echo(messages)

    return reply


def asking(text):
    return (yield from complete(Call("judge", (Message("user", text),)))).text


@both_sdks
@pytest.mark.parametrize("kind", REFUSALS)
def test_a_refused_prompt_fails_alone_with_its_cause_and_is_not_retried(serve, flavour, kind):
    fault, words = REFUSALS[kind]
    endpoint, model = serve(flavour, refusing(fault))
    gateway = Gateway([model], Cache())
    with pytest.raises(PromptRefusedError, match=words) as refusal:
        gateway.run(asking("bad"))
    assert "Half" not in str(refusal.value) and len(endpoint.requests) == 1
    assert gateway.run_each(map(asking, ["a", "bad", "b"])) == ["a", None, "b"]
    assert (gateway.budget.declined, gateway.budget.refused) == (2, 0)


def test_together_goes_on_and_all_of_passes_the_error_on(serve):
    gateway = Gateway([serve("openai", refusing(FILTERED))[1]], Cache())
    assert gateway.run(together(map(asking, ["bad", "a"]))) == [None, "a"]
    with pytest.raises(PromptRefusedError):
        gateway.run(all_of([asking("a"), all_of([asking("bad")])]))


def test_a_refusal_is_paid_for_and_never_replayed(serve):
    (endpoint, model), cache = serve("openai", refusing(CUT_OFF)), Cache()
    gateway = Gateway([model], cache)
    gateway.resumes = True
    assert [gateway.run_each([asking("bad")]) for _ in range(2)] == [[None], [None]]
    assert gateway.budget.spent == sum(reply.computed_tokens for reply in cache.values()) == 68
    endpoint.reply = echo
    assert gateway.run(asking("bad")) == "bad"


def test_many_refusals_in_a_row_end_nothing_while_any_prompt_is_answered(serve):
    gateway = Gateway([serve("openai", refusing(FILTERED))[1]], Cache())
    for _ in range(2):  # The second time, the only answer comes from the cache.
        assert gateway.run_each(map(asking, [*(f"bad {n}" for n in range(20)), "a"])) == [*[None] * 20, "a"]
    for _ in range(9):
        assert gateway.run_each([asking("bad")]) == [None]


def test_an_endpoint_that_refuses_every_prompt_ends_the_run_with_its_cause(serve):
    gateway = Gateway([serve("openai", refusing(FILTERED))[1]], Cache())
    with pytest.raises(ModelError, match=r"5 prompts were refused, and none answered.*content filter"):
        for number in range(9):
            gateway.run_each([asking(f"bad {number}")])


@both_sdks
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (error(400, "Your credit balance is too low."), "credit balance"),
        (HttpReply(422, {"detail": [{"type": "extra", "loc": ["body"], "msg": "Odd field"}]}), "Odd field"),
        (error(403, "Forbidden"), "refused the key"),
    ],
)
def test_a_fault_that_a_greeting_meets_too_ends_the_run_at_once(serve, flavour, fault, words):
    endpoint, model = serve(flavour)
    endpoint.lasting_fault = fault
    assert words in failure(model)
    assert (len(endpoint.requests), len(endpoint.greetings)) == (1, 1)


def test_a_greeting_has_the_refused_requests_settings_and_none_of_its_data(serve):
    endpoint, model = serve("openai", refusing(error(400, "No.")))
    replies(model, say("bad private", functions=json.dumps([{"name": "private"}])))
    assert endpoint.greetings[0].keys() == endpoint.requests[0].keys()
    assert "private" not in json.dumps(endpoint.greetings)


def test_a_prompt_past_the_token_limit_is_an_overflow(serve):
    _, model = serve("openai", refusing(error(400, "Your request exceeded model token limit: 8192")))
    assert replies(model, say("bad"))[0].finish == "overflow"
