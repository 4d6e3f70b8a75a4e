"""Who may ask for what, and how much."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from evolve.server.guard import JSON_BYTES
from evolve.server.policy import Policy
from tests.campaign.garden import run
from tests.server.running import TOKEN, TRIGGER, Running, refused

CSV = b"item,price\nTent,120\nKayak,480\n"


@pytest.fixture(scope="module")
def tokenless(policy_for):
    with Running(policy_for(upload_bytes=1_000)) as running:
        yield running


def operations(server):
    for path, methods in server.get("/openapi.json")["paths"].items():
        for method in methods:
            yield (
                method.upper(),
                path,
                path.format(source="garden", campaign="a", tool="plants", trajectory="a", filename="a.csv"),
            )


def test_every_route_needs_the_token(server):
    with server.client() as nobody, server.client(TOKEN[:-1]) as guesser:
        for method, _, url in operations(server):
            refused(nobody.request(method, url), 401)
            refused(guesser.request(method, url), 401)
        assert nobody.get("/").status_code == 200
        assert nobody.get("/app/%2e%2e/policy.py").status_code == 404


def test_a_trigger_token_reaches_only_campaigns(server):
    with server.client(TRIGGER) as trigger:
        open_to_it = {
            (method, path)
            for method, path, url in operations(server)
            if trigger.request(method, url).status_code != 403
        }
        refused(trigger.post("/api/campaigns", json={"source": "garden", "goal": "Peony"}), 403, "goal")
        assert "garden" not in trigger.post("/api/campaigns", json={"source": "gardn"}).text
    assert open_to_it == {
        ("GET", "/api/campaigns"),
        ("POST", "/api/campaigns"),
        ("GET", "/api/campaigns/{campaign}"),
    }


def test_a_trigger_token_alone_locks_the_rest(policy_for):
    with Running(policy_for(trigger_token=TRIGGER)) as server:
        refused(server.http.get("/api/tools"), 401)
        refused(server.http.get("/api/tools", headers={"authorization": "Bearer"}), 401)


def test_every_route_is_in_the_manual(server):
    manual = (Path(__file__).parents[2] / "docs" / "serving.md").read_text()
    assert [
        (method, path) for method, path, _ in operations(server) if f"`{method} {path}`" not in manual
    ] == []


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "other.example"},
        {"host": "localhost.other.example"},
        {"x-forwarded-for": "192.0.2.1"},
        {"origin": "https://other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"origin": "http://["},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
    ],
    ids=str,
)
def test_another_site_is_refused(tokenless, headers):
    refused(tokenless.http.get("/api/tools", headers=headers), 403)
    refused(tokenless.http.post("/api/campaigns", json={"source": "garden"}, headers=headers), 403)
    assert tokenless.get("/api/campaigns") == []


def test_its_own_page_and_a_link_to_it_are_served(tokenless):
    for host in ("localhost:8765", "[::1]:8765", "127.0.0.1"):
        own = {"host": host, "origin": f"http://{host}"}
        assert tokenless.http.get("/api/sources", headers=own).headers["cache-control"] == "no-store"
    page = tokenless.http.get("/", headers={"sec-fetch-site": "cross-site"}).raise_for_status()
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]


def test_only_allowed_sources_and_models_can_be_named(tokenless, garden):
    for route, body in (("/api/campaigns", {}), ("/api/ask", {"question": "How many?"})):
        for source in (str(garden.source), f"sqlite:///{garden.source}", ".."):
            refused(tokenless.http.post(route, json={**body, "source": source}), 404, "no source")
        asked = {**body, "source": "garden"}
        refused(
            tokenless.http.post(route, json={**asked, "model": "local/some/other"}), 403, "only the models"
        )
        refused(tokenless.http.post(route, json={**asked, "config": {}}), 422, "config")


@pytest.mark.parametrize(
    "body", [b"{", b'{"question": "\\ud800"}', b'["a\\u0000"]', b'{"x": 1e999}', b"[" * 5_000, b"\xff"],
    ids=range(6),
)  # fmt: skip
def test_a_malformed_body_is_refused(tokenless, body):
    reply = tokenless.http.post("/api/ask", content=body, headers={"content-type": "application/json"})
    refused(reply, 400, "JSON")


def test_bodies_and_uploads_have_limits(tokenless):
    refused(tokenless.http.post("/api/ask", content=b" " * (JSON_BYTES + 1)), 413, "1 MB")
    refused(tokenless.http.put("/api/uploads/big.csv", content=CSV * 50), 413)
    refused(tokenless.http.put("/api/uploads/big.csv", content=iter([CSV] * 50)), 413)
    refused(tokenless.http.post("/api/transcripts", content=b""), 403, "--speech")
    assert not list(Path(f"{tokenless.policy.store}.uploads").iterdir())


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("tools.py", b"import os", "Python modules"),
        (".hidden.csv", CSV, "plain name"),
        ("..%5Cup.csv", CSV, "plain name"),
        ("x" * 300 + ".csv", CSV, "plain name"),
        ("empty.csv", b"", "empty.csv is empty"),
        ("broken.sqlite", b"no database", "broken.sqlite is not a SQLite"),
    ],
    ids=range(6),
)
def test_a_bad_upload_leaves_nothing(tokenless, name, content, words):
    refused(tokenless.http.put(f"/api/uploads/{name}", content=content), 400, words)
    assert not list(Path(f"{tokenless.policy.store}.uploads").glob("*"))


def test_an_upload_keeps_its_name_and_can_be_removed(tokenless):
    def upload(content):
        return tokenless.http.put("/api/uploads/stock.csv", content=content).json()["name"]

    assert [upload(CSV), upload(CSV + b"Rope,9\n"), upload(CSV)] == ["stock", "stock_2", "stock"]
    tokenless.restart()
    assert tokenless.get("/api/sources/stock_2")["tables"][0]["rows"] == 3
    assert tokenless.post("/api/ask", question="What is the price of the plant Peony?")["rows"] == [[18.0]]
    refused(tokenless.http.delete("/api/sources/garden"), 409)
    for name in ("stock", "stock_2"):
        assert tokenless.http.delete(f"/api/sources/{name}").status_code == 204
    assert [source["name"] for source in tokenless.get("/api/sources")] == ["garden"]
    assert not list(Path(f"{tokenless.policy.store}.uploads").iterdir())


def test_hidden_columns_reach_no_page(policy_for, garden, tmp_path):
    (stock := tmp_path / "stock.csv").write_bytes(CSV)
    (config := tmp_path / "hiding.toml").write_text('hidden_columns = ["grower.town"]')
    sources = (str(stock), str(garden.source))
    with Running(
        policy_for(store=str(tmp_path / "new.db"), sources=sources, config=config, models=())
    ) as server:
        survey = server.http.get("/api/sources/garden").text
        assert "Ashdown" in survey and "Leeds" not in survey
    explored = policy_for().store
    run("serve", "--store", explored, "--config", config, "--port", 0).refused("was not hidden")


def test_uploads_can_be_turned_off(policy_for):
    with Running(policy_for(upload_bytes=0)) as server:
        assert server.get("/api/server")["upload_bytes"] == 0
        refused(server.http.put("/api/uploads/a.csv", content=CSV), 403)


def test_a_bad_start_says_why_and_leaves_no_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("EVOLVE_TOKEN", "EVOLVE_TRIGGER_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    run("serve", "--host", "0.0.0.0").refused("set EVOLVE_TOKEN")
    run("serve", "missing.csv", "--port", 0).refused("does not exist")
    run("serve", "--model", "gpt", "--port", 0).refused("not a model name")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run("serve", "--port", taken.getsockname()[1]).refused("Cannot listen")
    monkeypatch.setenv("EVOLVE_TOKEN", "short")
    run("serve").refused("16 or more")
    assert list(tmp_path.iterdir()) == []
    assert TOKEN not in repr(Policy("evolve.db", token=TOKEN))


def test_the_command_serves_a_new_store_until_it_is_stopped(tmp_path):
    command = [
        sys.executable,
        "-m",
        "evolve",
        "serve",
        "--port",
        "0",
        "--json",
        "--store",
        tmp_path / "new.db",
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | {"EVOLVE_TOKEN": TOKEN}, **pipes) as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            with httpx2.Client(
                base_url=url, headers={"authorization": f"Bearer {TOKEN}"}, timeout=None
            ) as http:
                assert http.get("/api/sources").json() == []
                refused(http.post("/api/ask", json={"question": "How many?"}), 400, "no source")
        finally:
            process.send_signal(signal.SIGTERM)
        assert (process.stderr.read(), process.wait()) == ("", 130)
