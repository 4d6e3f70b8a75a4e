"""No data goes to an endpoint before it has shown that it has the model. All are on loopback."""

from contextlib import closing

import pytest

from evolve.errors import InputError
from evolve.models import access
from evolve.models.protocol import ModelError
from evolve.models.providers import ModelSettings, open_model
from tests.models.endpoint import Endpoint, HttpReply, listing_of
from tests.models.served import KEY, both_sdks, echo, failure, replies, say, serve

__all__ = ["serve"]

RESTRICTED = HttpReply(403, {"error": {"message": "Missing scopes: api.model.read"}})
NO_LISTS = [
    RESTRICTED,
    HttpReply(404, "404 page not found"),
    HttpReply(500, "Internal error"),
    HttpReply(501, "Unsupported method"),
    HttpReply(200, "<html>Welcome</html>"),
    HttpReply(200, [{"id": "other"}]),
    listing_of(),
]


@pytest.mark.parametrize(
    ("flavour", "listing"),
    [
        ("openai", listing_of("other", "org/test")),
        ("ollama", listing_of("org/test:latest")),
        ("mistral", listing_of("org/test")),
        ("mistral", listing_of("org/test-2501", aliases=["org/test"], type="base", capabilities={})),
    ],
)
def test_a_listed_model_is_used_with_no_greeting(serve, flavour, listing):
    endpoint, model = serve(flavour, server={"listing": listing})
    assert (replies(model, say("hi"))[0].text, endpoint.greetings) == ("hi", [])


@both_sdks
@pytest.mark.parametrize("served", ["org/tests", None], ids=["it knows names", "it answers to any"])
def test_a_model_that_is_not_listed_is_sent_no_data(serve, flavour, served):
    endpoint, model = serve(flavour, server={"model": served, "listing": listing_of("org/tests")})
    assert "has no model named org/test. It lists org/tests." in failure(model)
    assert endpoint.requests == []


@both_sdks
@pytest.mark.parametrize("listing", NO_LISTS, ids=range(len(NO_LISTS)))
def test_where_there_is_no_list_a_greeting_decides(serve, flavour, listing):
    endpoint, model = serve(flavour, server={"model": "other", "listing": listing})
    assert "has no model named org/test" in failure(model)
    assert endpoint.requests == []
    endpoint.model, endpoint.greetings = "org/test", []
    assert [replies(model, say(text))[0].text for text in "ab"] == ["a", "b"]
    assert len(endpoint.greetings) == 1


@pytest.mark.parametrize(
    ("flavour", "server"),
    [
        ("openai", {"listing": listing_of("its-full-name")}),
        ("openai", {"model": None, "listing": listing_of("on-page-one", has_more=True)}),
        ("llama.cpp", {"model": None, "listing": listing_of("weights.gguf", owned_by="llamacpp")}),
    ],
    ids=["an alias", "a later page", "llama.cpp"],
)
def test_a_model_that_is_served_but_not_listed_is_used(serve, flavour, server):
    assert replies(serve(flavour, server=server)[1], say("hi"))[0].text == "hi"


def test_azure_lists_base_models_and_serves_deployments():
    with Endpoint(echo, flavour="azure", model="ours", listing=listing_of("base")) as endpoint:
        settings = ModelSettings(base_url=f"{endpoint.url}?api-version=1")
        with closing(open_model("openai/theirs", settings)) as model:
            assert "has no model named theirs" in failure(model)
        with closing(open_model("openai/ours", settings)) as model:
            assert replies(model, say("hi"))[0].text == "hi"
    assert len(endpoint.requests) == 1


@both_sdks
@pytest.mark.parametrize("listing", [listing_of("large"), RESTRICTED], ids=["listed", "a restricted key"])
def test_a_forgotten_address_sends_the_vendor_no_data(flavour, listing, monkeypatch):
    with Endpoint(echo, flavour=flavour, model="large", listing=listing) as vendor:
        monkeypatch.setitem(access._HOSTED, flavour, vendor.url)
        monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
        monkeypatch.setenv(f"{flavour.upper()}_API_KEY", KEY)
        with closing(open_model(f"{flavour}/mixtral")) as model:
            setting = "OPENAI_BASE_URL" if flavour == "openai" else "its base_url"
            assert f"set {setting} if it runs on your own server" in failure(model)
    assert vendor.requests == []


def test_an_identity_holds_the_address_and_no_secret(serve):
    endpoint, model = serve("openai")
    secret = endpoint.url.replace("//", f"//me:{KEY}@") + f"?key={KEY}"
    assert serve("openai", base_url=secret)[1].identity == model.identity != serve("openai")[1].identity
    assert KEY not in model.identity


@pytest.mark.parametrize(
    ("flavour", "field", "value"),
    [
        ("mixtral", "structured_outputs", {"regex": "Yes|No"}),
        ("llama.cpp", "grammar", 'root ::= "Yes" | "No"'),
    ],
)
def test_a_guided_model_is_held_to_the_prefill_and_the_pattern(serve, flavour, field, value):
    endpoint, model = serve(flavour, lambda _: "No", guided=True)
    assert model.steerable and model.needs_guidance
    (reply,) = replies(model, say("Well?", prefill="So:\n", pattern="Yes|No"))
    assert (reply.text, reply.finish) == ("So:\nNo", "stop")
    (sent,) = endpoint.requests
    assert sent["messages"][-1] == {"role": "assistant", "content": "So:\n"}
    assert sent.keys() & {"structured_outputs", "grammar"} == {field} and sent[field] == value
    assert sent["continue_final_message"] and not sent["add_generation_prompt"]


def test_a_stop_text_in_the_prefill_ends_nothing(serve):
    _, model = serve("mixtral", lambda _: " one. two", guided=True)
    assert replies(model, say("Count.", prefill="1.", stop=(".",)))[0].text == "1. one"


def test_a_model_that_is_not_guided_is_not_held(serve):
    endpoint, model = serve("mixtral")
    assert not (model.steerable or model.needs_guidance)
    assert replies(model, say("hi", prefill="So:", pattern="Yes"))[0].text == "hi"
    assert endpoint.requests[0].keys() == {"model", "messages", "temperature", "max_tokens"}


@pytest.mark.parametrize("flavour", ["openai", "ollama"], ids=["it refuses", "it ignores"])
def test_a_server_that_cannot_hold_a_model_says_so(serve, flavour):
    endpoint, model = serve(flavour, guided=True)
    with pytest.raises(ModelError, match=r"does not hold org/test to a pattern.*remove `guided = true`"):
        model.prepare()
    assert endpoint.requests == []


def test_mistrals_api_cannot_be_guided(serve):
    with pytest.raises(InputError, match="cannot hold"):
        serve("mistral", guided=True)
