"""A remote model on a loopback endpoint, and short ways to ask it."""

import traceback
from contextlib import ExitStack, closing

import pytest

from evolve.models.protocol import Message, ModelError, Request
from evolve.models.providers import ModelSettings, open_model
from tests.models.endpoint import Endpoint

KEY = "sk-made-up-for-this-test"

both_sdks = pytest.mark.parametrize("flavour", ["openai", "mistral"])


def echo(messages):
    return messages[-1]["content"]


def say(text, **fields):
    return Request((Message("user", text),), **fields)


def replies(model, *requests):
    return [reply for _, reply in sorted(model.generate(requests))]


def failure(model):
    with pytest.raises(ModelError) as caught:
        replies(model, say("hi"))
    assert "\n" not in str(caught.value)
    assert KEY not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    with ExitStack() as stack:

        def start(flavour, reply=echo, server=None, **settings):
            endpoint = stack.enter_context(
                Endpoint(reply, flavour=flavour, **{"model": "org/test"} | (server or {}))
            )
            settings = {"base_url": endpoint.url, "api_key_env": "TEST_KEY", "backoff_seconds": 0} | settings
            name = "mistral/org/test" if flavour == "mistral" else "openai/org/test"
            return endpoint, stack.enter_context(closing(open_model(name, ModelSettings(**settings))))

        yield start


def until_one_is_done(model, pending):
    while not any(each.done() for each in pending):
        model.wait(pending)
