"""Who may ask for what, and how much."""

import json
import os
import pty
import signal
import socket
import subprocess
import sys
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import httpx2
import psutil
import pytest

from evolve.server.guard import JSON_BYTES
from evolve.server.policy import Policy
from tests.campaign.garden import run
from tests.modes import open_to_others
from tests.server.running import TOKEN, TRIGGER, Running, refused, until

CSV = b"item,price\nTent,120\nKayak,480\n"


@pytest.fixture(scope="module")
def by_default(policy_for):
    with Running(policy_for(upload_bytes=1_000)) as running:
        yield running


def operations(server):
    for path, methods in server.get("/openapi.json")["paths"].items():
        for method in methods:
            yield (
                method.upper(),
                path,
                path.format_map(defaultdict(lambda: "a", source="garden", tool="plants", filename="a.csv")),
            )


@pytest.mark.parametrize("fixture", ["server", "by_default"])
def test_every_route_needs_the_token(fixture, request):
    server = request.getfixturevalue(fixture)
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
    with Running(policy_for(trigger_token=TRIGGER)) as server, server.client() as nobody:
        refused(nobody.get("/api/tools"), 401)
        refused(nobody.get("/api/tools", headers={"authorization": "Bearer"}), 401)


def test_every_route_is_in_the_manual(server):
    manual = (Path(__file__).parents[2] / "docs" / "serving.md").read_text()
    assert [
        (method, path) for method, path, _ in operations(server) if f"`{method} {path}`" not in manual
    ] == []


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"origin": "http://["},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
    ],
    ids=str,
)
def test_another_site_is_refused(by_default, headers):
    refused(by_default.http.get("/api/tools", headers=headers), 403)
    refused(by_default.http.post("/api/campaigns", json={"source": "garden"}, headers=headers), 403)
    assert by_default.get("/api/campaigns") == []


def test_its_own_page_and_a_link_to_it_are_served(by_default):
    for host in ("localhost:8765", "[::1]:8765", "127.0.0.1"):
        own = {"host": host, "origin": f"http://{host}"}
        assert by_default.http.get("/api/sources", headers=own).headers["cache-control"] == "no-store"
    page = by_default.http.get("/", headers={"sec-fetch-site": "cross-site"}).raise_for_status()
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]


def test_only_allowed_sources_and_models_can_be_named(by_default, garden):
    for route, body in (("/api/campaigns", {}), ("/api/ask", {"question": "How many?"})):
        for source in (str(garden.source), f"sqlite:///{garden.source}", ".."):
            refused(by_default.http.post(route, json={**body, "source": source}), 404, "no source")
        asked = {**body, "source": "garden"}
        refused(
            by_default.http.post(route, json={**asked, "model": "local/some/other"}), 403, "only the models"
        )
        refused(by_default.http.post(route, json={**asked, "config": {}}), 422, "config")


@pytest.mark.parametrize(
    "body", [b"{", b'{"question": "\\ud800"}', b'["a\\u0000"]', b'{"x": 1e999}', b"[" * 5_000, b"\xff"],
    ids=range(6),
)  # fmt: skip
def test_a_malformed_body_is_refused(by_default, body):
    reply = by_default.http.post("/api/ask", content=body, headers={"content-type": "application/json"})
    refused(reply, 400, "JSON")


def test_bodies_and_uploads_have_limits(by_default):
    refused(by_default.http.post("/api/ask", content=b" " * (JSON_BYTES + 1)), 413, "1 MB")
    refused(by_default.http.put("/api/uploads/big.csv", content=CSV * 50), 413)
    refused(by_default.http.put("/api/uploads/big.csv", content=iter([CSV] * 50)), 413)
    refused(by_default.http.post("/api/transcripts", content=b""), 403, "--speech")
    assert not list(Path(f"{by_default.policy.store}.uploads").iterdir())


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
def test_a_bad_upload_leaves_nothing(by_default, name, content, words):
    refused(by_default.http.put(f"/api/uploads/{name}", content=content), 400, words)
    assert not list(Path(f"{by_default.policy.store}.uploads").glob("*"))


def test_an_upload_keeps_its_name_and_can_be_removed(by_default):
    def upload(content):
        return by_default.http.put("/api/uploads/stock.csv", content=content).json()["name"]

    assert [upload(CSV), upload(CSV + b"Rope,9\n"), upload(CSV)] == ["stock", "stock_2", "stock"]
    by_default.restart()
    assert by_default.get("/api/sources/stock_2")["tables"][0]["rows"] == 3
    assert by_default.post("/api/ask", question="What is the price of the plant Peony?")["rows"] == [[18.0]]
    refused(by_default.http.delete("/api/sources/garden"), 409, "confirm")
    for name in ("stock", "stock_2"):
        assert by_default.http.delete(f"/api/sources/{name}").status_code == 204
    assert [source["name"] for source in by_default.get("/api/sources")] == ["garden"]
    assert not list(Path(f"{by_default.policy.store}.uploads").iterdir())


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


@contextmanager
def serving(folder, *flags, stdout=subprocess.PIPE, **variables):
    """The real command on a new store, with its cache in the folder. It must stop cleanly."""
    command = [sys.executable, "-m", "evolve", "serve", "--port", "0", "--store", folder / "new.db", *flags]
    environment = os.environ | {"EVOLVE_TOKEN": "", "EVOLVE_CACHE": str(folder / "cache")} | variables
    with subprocess.Popen(
        command, env=environment, stdout=stdout, stderr=subprocess.PIPE, text=True, umask=0
    ) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGTERM)
        assert (process.stderr.read(), process.wait()) == ("", 130)


def sources_at(url, token):
    return httpx2.get(f"{url}/api/sources", headers={"authorization": f"Bearer {token}"}, timeout=None)


def test_the_command_serves_a_new_store_until_it_is_stopped(tmp_path):
    with serving(tmp_path, "--json", EVOLVE_TOKEN=TOKEN) as process:
        (url,) = json.loads(process.stdout.readline()).values()
        with httpx2.Client(base_url=url, headers={"authorization": f"Bearer {TOKEN}"}, timeout=None) as http:
            assert http.get("/api/sources").json() == []
            refused(http.post("/api/ask", json={"question": "How many?"}), 400, "no source")


def test_a_terminal_is_shown_an_address_that_signs_in(tmp_path):
    screen, terminal = pty.openpty()
    with serving(tmp_path, stdout=terminal), os.fdopen(screen) as shown, os.fdopen(terminal):
        url, token = shown.readline().split()[-1].split("/#token=")
        assert sources_at(url, token).json() == []
        refused(sources_at(url, token[::-1]), 401, "EVOLVE_TOKEN")


def test_the_token_that_is_made_is_only_in_private_files_that_end_with_the_server(tmp_path):
    (stock := tmp_path / "stock.csv").write_bytes(CSV)
    with (log := tmp_path / "log").open("w") as output, serving(tmp_path, stock, stdout=output) as process:
        until(lambda: log.read_text().count("\n") == 3)
        url, page, token_file = (line.split()[-1] for line in log.read_text().splitlines())
        token = Path(token_file).read_text().strip()
        assert sources_at(url, token).json()[0]["name"] == "stock"
        files = [path for path in tmp_path.rglob("*") if path.is_file()]
        holding = {path.as_uri() for path in files if token.encode() in path.read_bytes()}
        assert holding == {page, Path(token_file).as_uri()} and open_to_others(tmp_path / "cache") == []
        family = [server := psutil.Process(process.pid), *server.children(recursive=True)]
        assert len(family) > 1 and token not in str([(each.cmdline(), each.environ()) for each in family])
    assert list(Path(token_file).parent.iterdir()) == []
