"""Which Docker engine is sent anything. Each engine here is a mock that the test sets up."""

import hashlib
import json
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from socketserver import ThreadingUnixStreamServer

import pytest

from sandbox import SandboxError, open_sandbox
from sandbox.docker import connect
from tests.sites import serving, site

VERSION = {"/version": json.dumps({"Os": "linux", "ApiVersion": "1.41"})}


@pytest.fixture
def engine(monkeypatch, tmp_path):
    """It listens on a port of loopback, as a tunnel to another machine would."""
    for name in ("EVOLVE_DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    with site(VERSION) as server:
        server.address = f"tcp://127.0.0.1:{server.server_port}"
        yield server


@pytest.fixture(params=["DOCKER_HOST", "DOCKER_CONTEXT", "currentContext"])
def point_docker_at(request, monkeypatch, tmp_path):
    def point(address):
        if request.param == "DOCKER_HOST":
            return monkeypatch.setenv("DOCKER_HOST", address)
        monkeypatch.delenv("DOCKER_HOST")
        (folder := tmp_path / "contexts" / "meta" / hashlib.sha256(b"other").hexdigest()).mkdir(parents=True)
        context = {"Name": "other", "Metadata": {}, "Endpoints": {"docker": {"Host": address}}}
        (folder / "meta.json").write_text(json.dumps(context))
        (tmp_path / "config.json").write_text(json.dumps({request.param: "other"}))
        return request.param == "DOCKER_CONTEXT" and monkeypatch.setenv("DOCKER_CONTEXT", "other")

    return point


def test_an_engine_that_was_set_up_for_other_work_is_sent_nothing(engine, point_docker_at):
    point_docker_at(engine.address)
    with closing(open_sandbox()) as opened:
        assert opened.name == "bubblewrap"
    with pytest.raises(SandboxError, match=r"another machine.*set EVOLVE_DOCKER_HOST"):
        open_sandbox("docker")
    assert engine.asked == []


def test_an_engine_on_a_socket_file_is_used(engine, point_docker_at):
    with (
        tempfile.TemporaryDirectory() as folder,  # A socket's path must be short.
        serving(ThreadingUnixStreamServer(f"{folder}/engine.sock", engine.RequestHandlerClass)),
    ):
        point_docker_at(f"unix://{folder}/engine.sock")
        connect().close()
    assert engine.asked == ["/version"]


def test_the_chosen_engine_is_used_and_no_proxy_sees_it(engine, monkeypatch):
    monkeypatch.setenv("EVOLVE_DOCKER_HOST", engine.address)
    with site({}) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "other.example")
        open_sandbox().close()  # The mock starts no container, so this ends with bubblewrap.
    assert engine.asked[0] == "/version" and engine.asked[1].startswith("/v1.41/containers")
    assert proxy.asked == []


@pytest.mark.parametrize("variable", ["DOCKER_HOST", "EVOLVE_DOCKER_HOST"])
def test_make_sandbox_agrees(engine, monkeypatch, variable):
    monkeypatch.setenv(variable, engine.address)
    command = ["make", "--assume-old=install", f"BIN={Path(sys.executable).parent}", "sandbox"]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    assert bool(engine.asked) == (variable == "EVOLVE_DOCKER_HOST")
