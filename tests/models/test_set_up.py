"""Download, conversion and loading show their progress, and no budget pays for them."""

import hashlib
import json
import re
import threading
import time
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from huggingface_hub import constants

from evolve.models import embedded, hub
from evolve.models.protocol import ModelError
from evolve.workspace import resources
from tests.campaign.garden import make_garden, run
from tests.sites import serving
from toolstore import progress
from toolstore.embedding import DEFAULT_EMBEDDER, SentenceEmbedder

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HOUR = 3_600
FIRST, SECOND = "1" * 40, "2" * 40
DESCRIPTION = {
    name: json.dumps({"is": name}) for name in ("config.json", "tokenizer.json", "tokenizer_config.json")
}
SHARDED = {
    "model.safetensors.index.json": json.dumps({"weight_map": {"a": "a.safetensors", "b": "b.safetensors"}}),
    "a.safetensors": "first a",
    "b.safetensors": "first b",
}


def test_hours_of_set_up_take_nothing_from_a_budget_of_minutes(tmp_path, monkeypatch):
    skipped = []

    def taking_an_hour(step):
        def slow(*arguments):
            skipped.append(HOUR)
            return step(*arguments)

        return slow

    class SlowEmbedder(SentenceEmbedder):
        _encoder = cached_property(taking_an_hour(SentenceEmbedder._encoder.func))

    # Only the budget's clock jumps. A server that other tests share would sleep through the skipped hours.
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + sum(skipped))
    for module in ("evolve.campaign.budget", "evolve.models.dispatch"):
        monkeypatch.setattr(f"{module}.time", clock)
    monkeypatch.setattr(embedded, "converted_folder", taking_an_hour(embedded.converted_folder))
    monkeypatch.setattr(embedded, "OpenVinoEngine", taking_an_hour(embedded.OpenVinoEngine))
    monkeypatch.setattr(resources, "_embedder", SlowEmbedder)
    monkeypatch.chdir(tmp_path)
    Path("small.toml").write_text("[explorer]\nprobes = 20\nwave = 2\n")
    source = make_garden(tmp_path / "garden.sqlite")
    budget = ["--minutes", 50, "--questions", 1]

    done = run("explore", source, "--model", f"local/{SMALL}", *budget, "--config", "small.toml", "--json")
    assert len(skipped) == 3
    assert done.json["questions"] == 1 and done.json["seconds"] < HOUR
    assert f"Loading {SMALL}" in done.err and f"Loading {DEFAULT_EMBEDDER}" in done.err


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A hub on loopback. `revisions` holds their files, `main` names one, and `sent` lists downloads."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            revision, _, name = self.path.partition("/resolve/")[2].partition("/")
            revision = server.main if revision == "main" else revision
            body = server.revisions[revision].get(name, "").encode()
            self.send_response(200 if body else 404)
            headers = {"ETag": hashlib.sha1(body).hexdigest()} if body else {"X-Error-Code": "EntryNotFound"}
            for header in {"X-Repo-Commit": revision, "Content-Length": len(body), **headers}.items():
                self.send_header(*header)
            self.end_headers()
            server.asked += 1
            return name, body

        def do_GET(self):
            name, body = self.do_HEAD()
            server.sent.append(name)
            server.before_sending(name)
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.revisions, server.main = {FIRST: DESCRIPTION | SHARDED}, FIRST
    server.asked, server.sent, server.before_sending = 0, [], lambda name: None
    address = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    hub.description.cache_clear()
    with serving(server):
        yield server
    hub.description.cache_clear()


def test_weights_come_after_the_description_and_are_of_its_revision(server):
    assert hub.description("owner/name").name == FIRST
    assert server.sent == list(DESCRIPTION)
    server.revisions[SECOND], server.main = DESCRIPTION | {"model.safetensors": "second"}, SECOND
    folder = hub.download("owner/name")
    assert sorted(file.read_text() for file in folder.glob("*.safetensors")) == ["first a", "first b"]


def test_the_hub_is_not_asked_about_a_model_that_is_here(server, capsys):
    folder, asked = hub.download("owner/name"), server.asked
    capsys.readouterr()
    hub.description.cache_clear()
    assert (hub.download("owner/name"), server.asked, capsys.readouterr().err) == (folder, asked, "")


def test_a_download_that_failed_is_one_line_and_resumes(server):
    last = server.revisions[FIRST].pop("b.safetensors")
    with pytest.raises(ModelError, match=r"\ACannot download owner/name: [^\n]+b\.safetensors[^\n]*\Z"):
        hub.download("owner/name")
    server.revisions[FIRST]["b.safetensors"] = last
    hub.description.cache_clear()
    assert (hub.download("owner/name") / "b.safetensors").read_text() == last
    assert server.sent.count("a.safetensors") == 1


def test_a_download_says_how_far_it_is_while_it_lasts(server, monkeypatch):
    lines, told = [], threading.Event()

    def note(line, **_):
        lines.append(line)
        if re.fullmatch(r"Downloading owner/name: b\.safetensors, 0\.0 of 0\.0 GB, \d+ s", line):
            told.set()

    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0.01)
    monkeypatch.setattr(progress, "print", note, raising=False)
    server.before_sending = lambda name: name == "b.safetensors" and told.wait(60)
    hub.download("owner/name")
    assert lines[0] == "Downloading owner/name..." and told.is_set()
