"""Which Docker engine is sent anything. Each engine here is a mock that the test sets up."""

import hashlib
import json
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from socketserver import ThreadingUnixStreamServer
from unittest.mock import create_autospec

import docker
import pandas
import pytest

from sandbox import Limits, SandboxError, open_sandbox
from sandbox.docker import Engine, connect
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


@pytest.mark.parametrize(("steps", "image"), [([{}], "evolve-sandbox:"), ([{"error": "offline"}], "python:")])
def test_the_image_with_the_libraries_is_built_once_and_only_when_needed(monkeypatch, steps, image):
    api = create_autospec(docker.APIClient, instance=True)
    api.containers.return_value, api.images.return_value, api.build.return_value = [], [], steps
    api.create_container.return_value = {"Id": "a"}
    monkeypatch.setattr("sandbox.docker.connect", lambda: api)
    monkeypatch.delenv("EVOLVE_SANDBOX_IMAGE", raising=False)
    (engine := Engine(Limits()))._create()
    assert not api.build.called
    engine._create(heavy=True), engine._create(heavy=True)
    (build,) = api.build.call_args_list
    assert f"pandas=={pandas.__version__}" in build.kwargs["fileobj"].getvalue().decode()
    assert api.create_container.call_args.args[0].startswith(image)
    assert api.create_host_config.call_args.kwargs["network_mode"] == "none"
