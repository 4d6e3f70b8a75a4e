"""`--private`, and what is said without it. Every server here is the test's own, on loopback."""

import logging
import os
from contextlib import closing
from pathlib import Path

import pytest

import evolve
from evolve.errors import InputError
from evolve.models.privacy import is_own, notice
from evolve.models.protocol import Message, ModelError, Request
from evolve.models.providers import ModelSettings, open_model
from evolve.settings import load_settings
from evolve.workspace.resources import Resources
from tests.campaign.garden import MODEL, NOVEL, run
from tests.models.endpoint import Endpoint, HttpReply

PASSWORD = "made-up-password"
PROVIDERS = ["openai", "mistral"]


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def other():
    """Stands for a proxy, or for where a redirect leads."""
    with Endpoint(lambda _: "Hello") as server:
        yield server


def greet(provider, url, own=()):
    with closing(open_model(f"{provider}/test", ModelSettings(base_url=url, retries=0), own)) as model:
        return [reply.text for _, reply in model.generate([Request((Message("user", "Hi"),))])]


@pytest.mark.parametrize(
    "command",
    [
        ["ask", NOVEL],
        ["ask", NOVEL, "--mode", "slow", "--model", MODEL],
        ["eval", "known.jsonl", "--model", "none", "--against-model", MODEL],
        ["tools", "curate"],
        ["train", "prompt", "--model", MODEL],
        ["train", "templates"],
        ["doctor", "--model", MODEL],
        ["mcp", "--model", MODEL],
    ],
    ids=" ".join,
)
def test_every_command_refuses_an_endpoint_that_is_not_listed(store, endpoint, command):
    Path("known.jsonl").write_text(f'{{"question": "{NOVEL}", "answer": 225}}')
    run(*command, "--private").refused(f"{endpoint.url} is not listed as yours")
    assert endpoint.requests == []


def test_a_refused_campaign_leaves_no_store(garden, endpoint):
    run(*garden.explore("new.db", "--private")).refused("own_endpoints")
    assert (endpoint.requests, Path("new.db").exists()) == ([], False)


def test_a_listed_endpoint_is_used_and_remembered_without_its_password(garden, endpoint, tmp_path):
    listed = endpoint.url.replace("//", f"//me:{PASSWORD}@")
    config = {"own_endpoints": [listed], "explorer": {"probes": 0}, "sandbox": {"kind": "bubblewrap"}}
    with evolve.open(store := tmp_path / "evolve.db", private=True) as workspace:
        workspace.explore(garden.source, model=MODEL, questions=0, config=config)
        assert workspace.ask(NOVEL, mode="slow", config={"solver": {"width": 1}}).rows == [[225]]
        with pytest.raises(InputError, match="not listed"):
            workspace.ask(NOVEL, mode="slow", config={"own_endpoints": []})
    assert PASSWORD.encode() not in store.read_bytes()


@pytest.mark.parametrize(
    ("url", "own"),
    [
        ("https://GPU.test:443/mine/v1", True),
        ("https://me:word@gpu.test/mine", True),
        ("http://gpu.test/mine/v1", False),
        ("https://gpu.test:8443/mine/v1", False),
        ("https://gpu.test.other.test/mine/v1", False),
        ("https://gpu.test@other.test/mine/v1", False),
        ("https://gpu.test/mined/v1", False),
        ("https://gpu.test/mine/../vendor/v1", False),
        ("https://gpu.test/mine/%2e%2e/vendor/v1", False),
    ],
)
def test_what_a_listed_address_covers(url, own):
    assert is_own(url, ["https://gpu.test/mine/"]) is own


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"own_endpoints": [f"me:{PASSWORD}@localhost"]}, "must be an address"),
        ({"solver": {"own_endpoints": []}}, "top of the file"),
        ({"hidden_columns": "plant.price"}, "valid list"),
    ],
)
def test_bad_settings(config, words):
    with pytest.raises(InputError, match=words) as refusal:
        load_settings(config)
    assert PASSWORD not in str(refusal.value)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_listed_endpoint_cannot_redirect(provider, endpoint, other):
    endpoint.key = None
    endpoint.faults.extend([HttpReply(307, "", {"Location": f"{other.url}/chat/completions"})] * 2)
    with pytest.raises(ModelError, match="not followed"):
        greet(provider, endpoint.url, [endpoint.url])
    assert other.requests == []
    assert greet(provider, endpoint.url) == ["Hello"]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_listed_endpoint_is_reached_through_no_proxy_but_a_listed_one(provider, other, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", proxy := other.url.removesuffix("/v1"))
    with Endpoint(lambda _: "Mine") as own:
        assert (greet(provider, own.url, [own.url]), other.requests) == (["Mine"], [])
        with pytest.raises(ModelError):  # The stand-in takes the request, and passes nothing on.
            greet(provider, own.url, [own.url, proxy])
    assert (len(own.requests), len(other.greetings)) == (1, 1)


def test_the_first_use_of_a_hosted_model_says_what_it_is_sent(store, endpoint, other, monkeypatch, capsys):
    def said(quiet=False, **config):
        with closing(Resources(store, quiet=quiet)) as resources:
            for _ in range(2):
                resources.gateway([MODEL], load_settings(config))
        return capsys.readouterr().err.splitlines()

    assert said() == []
    monkeypatch.setenv("HTTP_PROXY", other.url.replace("//", f"//me:{PASSWORD}@").removesuffix("/v1"))
    (line,) = said()
    assert endpoint.url in line and "proxy" in line and "sample rows" in line and PASSWORD not in line
    assert said(quiet=True) == said(own_endpoints=[endpoint.url]) == []
    assert "https://api.mistral.ai/v1" in notice("mistral/small", ModelSettings(), [])
    assert notice("local/folder", ModelSettings(), []) is None


@pytest.mark.parametrize("provider", PROVIDERS)
def test_an_endpoints_password_reaches_no_log(provider, other, caplog, monkeypatch):
    monkeypatch.setenv("MISTRAL_DEBUG", "1")
    caplog.set_level(logging.DEBUG)
    assert greet(provider, other.url.replace("//", f"//me:{PASSWORD}@")) == ["Hello"]
    assert other.url in caplog.text and PASSWORD not in caplog.text
    assert all(key.startswith("Basic ") for key in other.keys_seen)
