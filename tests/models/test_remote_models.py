import json
import logging
import re
import threading
import time
from contextlib import closing
from email.utils import formatdate

import pytest
from pydantic import ValidationError

from evolve.errors import InputError
from evolve.models.completions import Completion
from evolve.models.concurrency import Timeouts
from evolve.models.protocol import Message, ModelError, Reply, Request, Sampling
from evolve.models.providers import ModelSettings, open_model
from evolve.models.refusals import RefusalError
from tests.models.endpoint import Endpoint, HttpReply, listing_of
from tests.models.served import KEY, both_sdks, echo, failure, replies, say, serve

__all__ = ["serve"]

FUNCTIONS = json.dumps([{"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}])
CALL = '<tool_call>{"name": "add", "arguments": {"left": 1, "name": "Zoë"}}</tool_call>'

every_server = pytest.mark.parametrize("flavour", ["openai", "reasoning", "ollama", "mixtral", "mistral"])


@every_server
def test_replies_come_with_positions_and_counts(serve, flavour):
    _, model = serve(flavour, server={"key": KEY, "model": "org/test"})
    sampled = Sampling(temperature=0.7, top_p=0.9)
    requests = [
        say("one"),
        say("two more", sampling=sampled, seed=-3),
        say("a", sampling=Sampling(top_p=0.5)),
    ]
    found = replies(model, *requests)
    assert found == [
        Reply("one", "stop", 4, 0, 1),
        Reply("two more", "stop", 5, 0, 2),
        Reply("a", "stop", 4, 0, 1),
    ]
    assert all(r.computed_tokens <= most for r, most in zip(found, model.most_tokens(requests), strict=True))


@pytest.mark.parametrize(("flavour", "field"), [("openai", "seed"), ("mistral", "random_seed")])
def test_sampling_reaches_the_server(serve, flavour, field):
    endpoint, model = serve(flavour)
    replies(model, say("hi", sampling=Sampling(0.7, 0.9, 30), seed=5))
    assert {"temperature": 0.7, "top_p": 0.9, "max_tokens": 30, field: 5}.items() <= endpoint.requests[
        0
    ].items()


@every_server
def test_stops_and_the_limit_hold_on_any_server(serve, flavour):
    _, model = serve(flavour)
    stopped, cut = replies(
        model, say("a b; c", stop=("1", "2", "3", "4", ";")), say("a b c", sampling=Sampling(max_tokens=2))
    )
    assert (stopped.text, stopped.finish, cut.text, cut.finish) == ("a b", "stop", "a b", "length")


def test_a_refused_feature_is_not_sent_again(serve):
    endpoint, model = serve("reasoning")
    replies(model, say("first", stop=(";",)))
    endpoint.requests.clear()
    assert replies(model, say("second; third", stop=(";",)))[0].text == "second"
    assert len(endpoint.requests) == 1


@every_server
def test_function_calls_come_back_as_text(serve, flavour):
    endpoint, model = serve(flavour, lambda messages: CALL)
    request = Request((Message("system", "Be brief."), Message("user", "Add.")), functions=FUNCTIONS)
    assert replies(model, request)[0].text == CALL
    sent = endpoint.requests[-1]
    if flavour == "mixtral":
        assert all(part in sent["messages"][0]["content"] for part in ("Be brief.", FUNCTIONS, "Add."))
    else:
        assert sent["tools"][0]["function"]["name"] == "add"


@every_server
def test_a_prompt_past_the_context_is_an_overflow(serve, flavour):
    _, model = serve(flavour, lambda messages: "ok", {"context": 500})
    long, fitting = replies(
        model, say("word " * 900), say("word " * 300, sampling=Sampling(max_tokens=1_600))
    )
    assert (long.text, long.finish, fitting.text) == ("", "overflow", "ok")


@pytest.mark.parametrize(("context", "settings"), [(4_096, {}), (3_000, {"context_tokens": 3_000})])
def test_a_silent_cut_is_found_in_text_without_spaces(serve, context, settings):
    _, model = serve("ollama", lambda messages: "ok", {"context": context}, **settings)
    assert replies(model, say("字" * 17_000))[0].finish == "overflow"


@both_sdks
def test_passing_faults_are_retried(serve, flavour):
    endpoint, model = serve(flavour)
    endpoint.faults += [
        HttpReply(0),
        HttpReply(429),
        HttpReply(500, {"error": "busy"}),
        HttpReply(503, "<p>"),
    ]
    assert replies(model, say("hi"))[0].text == "hi"
    assert len(endpoint.requests) == 5


@both_sdks
def test_retries_wait_longer_each_time_and_end(serve, flavour, caplog):
    endpoint, model = serve(flavour, retries=3, backoff_seconds=0.01)
    endpoint.faults += [HttpReply(429, headers={"Retry-After": "0.2"})]
    endpoint.faults += [HttpReply(503, {"message": f"no room\nfor {KEY}"})] * 9
    with caplog.at_level(logging.DEBUG, "evolve.models.remote"):
        assert "HTTP 503" in failure(model)
    asked, second, third = (record.args[1] for record in caplog.records if record.name.startswith("evolve"))
    assert asked == 0.2
    assert 0.02 <= second <= 0.03 < 0.04 <= third
    assert len(endpoint.requests) == 4


def test_retry_after_may_be_a_date_or_nonsense():
    def wait(value):
        return RefusalError(429, "", {"retry-after": value}).retry_after

    assert 3_000 < wait(formatdate(time.time() + 3_600, usegmt=True)) <= 3_600
    assert wait("soon") == wait("-5") == wait("nan") == 0


@both_sdks
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (HttpReply(429, {"error": {"code": "insufficient_quota", "message": "Pay first"}}), "Pay first"),
        (HttpReply(429, "Tomorrow", {"Retry-After": 86_400}), "Tomorrow"),
        (HttpReply(404, "404 page not found"), "ends in /v1"),
    ],
)
def test_a_lasting_fault_is_one_line_and_is_not_retried(serve, flavour, fault, words):
    endpoint, model = serve(flavour)
    endpoint.faults.append(fault)
    assert words in failure(model)
    assert len(endpoint.requests) == 1


@both_sdks
@pytest.mark.parametrize("body", ["<html>Sign in</html>", {"choices": []}])
def test_a_first_reply_that_is_malformed_is_retried_once(serve, flavour, body):
    endpoint, model = serve(flavour)
    endpoint.faults += [HttpReply(200, body)] * 3
    assert "does not serve chat completions" in failure(model)
    assert replies(model, say("hi"))[0].text == "hi"


@both_sdks
def test_a_wrong_key_and_an_unknown_model_are_named(serve, flavour):
    assert re.search("refused the key.*Check TEST_KEY", failure(serve(flavour, server={"key": "other"})[1]))
    assert "has no model named org/test" in failure(serve(flavour, server={"model": "other"})[1])


@both_sdks
def test_a_dead_endpoint_is_named_without_its_password(serve, flavour):
    with Endpoint(echo) as gone:
        _, model = serve(flavour, base_url=gone.url.replace("//", f"//me:{KEY}@"))
    assert failure(model).startswith(f"Cannot reach {gone.url} ")


@both_sdks
def test_a_silent_server_times_out(serve, flavour):
    release = threading.Event()
    _, model = serve(flavour, lambda messages: str(release.wait()), timeout_seconds=0.05)
    assert "no reply in 0.05 seconds" in failure(model)
    release.set()


def test_a_timeout_lowers_the_level(serve):
    release = threading.Event()
    _, model = serve("openai", lambda messages: str(release.wait()), retries=0)
    model.prepare()
    model._session.timeouts = Timeouts(0.05)
    assert "timeout_seconds" in failure(model) and model.level.now == 1
    release.set()


@both_sdks
def test_concurrency_is_used_and_not_passed(serve, flavour):
    three = threading.Barrier(3, timeout=60)
    endpoint, model = serve(flavour, lambda messages: str(three.wait()), concurrency=3)
    assert len(replies(model, *[say("hi")] * 12)) == 12
    assert endpoint.most_at_once == model.batch_size == 3


@both_sdks
def test_closing_the_iterator_cancels_the_rest(serve, flavour):
    release = threading.Event()
    endpoint, model = serve(
        flavour, lambda messages: str(echo(messages) != "slow" or release.wait()), concurrency=2
    )
    batch = model.generate([say("fast"), *[say("slow")] * 20])
    assert next(batch)[0] == 0
    batch.close()
    assert replies(model, say("after"))[0].text == "True"
    assert len(endpoint.requests) <= 4
    release.set()


@both_sdks
def test_replies_before_a_failure_are_handed_over(serve, flavour):
    def reply(messages):
        if echo(messages) == "bad":
            raise HttpReply(402, "No.")
        return "ok"

    _, model = serve(flavour, reply, concurrency=1)
    received = []
    with pytest.raises(ModelError):
        received.extend(position for position, _ in model.generate([say("a"), say("b"), say("bad")]))
    assert sorted(received) == [0, 1]


@both_sdks
def test_the_vendors_key_does_not_go_to_a_models_own_address(serve, flavour, monkeypatch):
    monkeypatch.setenv(f"{flavour.upper()}_API_KEY", KEY)
    endpoint, model = serve(flavour, api_key_env=None)
    assert replies(model, say("broken \ud83d"))[0].text == "broken ?"
    assert KEY not in endpoint.keys_seen


def test_the_environment_names_the_endpoint(monkeypatch):
    with Endpoint(echo, key=KEY) as endpoint:
        monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url + "/")
        monkeypatch.setenv("OPENAI_API_KEY", KEY + "\n")
        with closing(open_model("openai/test")) as model:
            assert replies(model, say("hi"))[0].text == "hi"


def test_bad_settings_are_refused_before_any_request(serve):
    with pytest.raises(ModelError, match="Set NO_SUCH_VARIABLE"):
        serve("openai", api_key_env="NO_SUCH_VARIABLE")
    with pytest.raises(InputError, match="base_url"):
        serve("openai", base_url="127.0.0.1/v1")
    with pytest.raises(ValidationError) as caught:
        ModelSettings(api_key_env=KEY)
    assert KEY not in str(caught.value)


@pytest.mark.parametrize("name", ["", "gpt", "openai/", "local/", "other/name", "local/no such folder"])
def test_a_bad_model_name_is_refused(name):
    with pytest.raises(InputError):
        open_model(name)


def test_thinking_is_left_out_and_missing_counts_are_estimated():
    content = [{"type": "thinking", "thinking": []}, {"type": "text", "text": "twelve chars"}]
    completion = Completion.model_validate({"choices": [{"message": {"content": content}}]})
    assert completion.reply(say("six ch")) == Reply("twelve chars", "stop", 2, 0, 4)


def test_the_servers_cached_tokens_are_not_counted_as_computed():
    usage = {"prompt_tokens": 90, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 64}}
    completion = Completion.model_validate({"choices": [{"message": {"content": "ok"}}], "usage": usage})
    assert completion.reply(say("hi")).computed_tokens == 31


def test_ollama_is_told_to_refuse_a_prompt_that_it_would_cut(serve):
    server = {"context": 4_096, "listing": listing_of("org/test:latest")}
    endpoint, model = serve("ollama", lambda _: "one two", server, extra_body={"reasoning_effort": "none"})
    long, exact = replies(model, say("字" * 17_000), say("字" * 4 * 4_093, sampling=Sampling(max_tokens=1)))
    assert long.finish == "overflow"
    assert exact == Reply("one", "length", 4_096, 0, 1)
    assert [each["think"] for each in endpoint.requests] == [False]


def test_a_prompt_as_long_as_ollamas_context_is_whole_elsewhere(serve):
    _, model = serve("openai", lambda _: "ok")
    assert replies(model, say("字" * 4 * 4_093)) == [Reply("ok", "stop", 4_096, 0, 1)]


@both_sdks
def test_further_fields_and_headers_are_sent_and_a_header_stays_secret(serve, flavour, monkeypatch):
    monkeypatch.setenv("TEAM", "team-secret")
    endpoint, model = serve(flavour, extra_body={"tool_choice": "none"}, headers_env={"X-Team": "TEAM"})
    replies(model, say("hi"))
    assert endpoint.requests[0]["tool_choice"] == "none"
    assert ("x-team", "team-secret") in endpoint.headers_seen
    endpoint.faults.append(HttpReply(402, "team-secret has not paid"))
    assert "*** has not paid" in failure(model)
    assert "no_such" in failure(serve(flavour, extra_body={"no_such": 1})[1])
    with pytest.raises(ModelError, match="Set UNSET_VARIABLE"):
        serve(flavour, headers_env={"X-Team": "UNSET_VARIABLE"})


@pytest.mark.parametrize(
    ("said", "field", "value"),
    [
        ("parameter.enable_thinking must be set to false for non-streaming calls", "enable_thinking", False),
        ("Function tools with reasoning_effort are not supported for this model", "reasoning_effort", "none"),
    ],
)
def test_a_field_that_the_server_demands_is_added(serve, said, field, value):
    endpoint, model = serve("llama.cpp")
    endpoint.faults.append(HttpReply(400, {"error": {"message": said}}))
    assert replies(model, say("hi"))[0].text == "hi"
    assert [each.get(field) for each in endpoint.requests] == [None, value]


@pytest.mark.parametrize("status", [200, 404])
def test_an_error_is_quoted_whatever_its_status(serve, status):
    endpoint, model = serve("openai")
    endpoint.faults.append(HttpReply(status, {"error": {"message": "Only supported in v1/responses."}}))
    assert failure(model).endswith(": Only supported in v1/responses.")


def test_a_passing_fault_that_comes_with_status_200_is_retried(serve):
    endpoint, model = serve("openai")
    endpoint.faults.append(HttpReply(200, {"error": {"code": 429, "message": "Slow down"}}))
    assert replies(model, say("hi"))[0].text == "hi"
