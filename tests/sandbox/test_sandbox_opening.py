"""Choosing a back end, and what a user is told when there is none."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

import sandbox
from sandbox import Limits, SandboxError, open_sandbox
from sandbox.docker import Engine
from sandbox.pool import CALLS_BEFORE_A_SECOND_WORKER

SYSTEM_PYTHON = "/usr/bin/python3"
FORKING_PROGRAM = '''
import sandbox
code = """
import os, time
def tool(data):
    for running in range(1, 20):
        try:
            if os.fork() == 0:
                time.sleep(600)
        except BlockingIOError:
            return running
"""
print(sandbox.open_sandbox("bubblewrap", sandbox.Limits(processes=5)).run(code, "tool", {}, print).value)
'''


@pytest.fixture
def no_engine(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    monkeypatch.delenv("EVOLVE_DOCKER_HOST", raising=False)


def test_auto_is_bubblewrap_without_an_engine(no_engine):
    with closing(open_sandbox()) as opened:
        assert opened.name == "bubblewrap"


def test_docker_by_name_does_not_fall_back(no_engine):
    with pytest.raises(SandboxError, match=r"^No Docker engine answers"):
        open_sandbox("docker")


def test_with_neither_one_line_says_how_to_get_one(no_engine, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SandboxError, match=r"\A.*DOCKER_HOST.*apt install bubblewrap.*\Z"):
        open_sandbox()


def test_blocked_namespaces_point_to_apparmor(monkeypatch, tmp_path):
    blocked = tmp_path / "bwrap"
    blocked.write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n")
    blocked.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(os, "geteuid", lambda: 1000)  # root may hand over to a user who cannot reach the file
    with pytest.raises(SandboxError, match="AppArmor"):
        open_sandbox("bubblewrap")


def test_an_unknown_kind_is_refused():
    with pytest.raises(ValueError, match="choose auto, docker or bubblewrap"):
        open_sandbox("podman")


def test_a_busy_sandbox_has_two_workers_take_turns():
    with closing(open_sandbox("bubblewrap")) as opened:
        code = "def tool(data): return __import__('os').stat('/proc/self/ns/pid').st_ino"
        places = [opened.run(code, "tool", {}, print).value for _ in range(2 * CALLS_BEFORE_A_SECOND_WORKER)]
    assert len(set(places[:10])) == 1 and len(set(places)) == len(set(places[-2:])) == 2


def test_calls_nest_only_so_deep():
    with closing(open_sandbox("bubblewrap", Limits(seconds=120))) as opened:

        def host(*request):
            outcome = opened.run("def tool(data): return data.call()", "tool", {}, host)
            return outcome.value or outcome.error

        assert host() == "RecursionError: tools call tools more than 8 deep"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can try the other ways in which bubblewrap starts")
@pytest.mark.parametrize(
    "privileges",
    [["--reuid=65534", "--regid=65534", "--clear-groups"], ["--bounding-set=-sys_admin", "--inh-caps=-all"]],
    ids=["an ordinary user", "root that may not mount"],
)
def test_bubblewrap_holds_its_limits_with_fewer_privileges(privileges):
    if subprocess.run([SYSTEM_PYTHON, "-c", "import tomllib"], check=False).returncode:
        pytest.skip("the system's Python is older than 3.11")
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are private
        Path(folder).chmod(0o755)
        shutil.copytree(Path(sandbox.__file__).parent, Path(folder) / "sandbox")
        python = SYSTEM_PYTHON if "--clear-groups" in privileges else sys.executable
        command = ["setpriv", *privileges, python, "-c", FORKING_PROGRAM]
        assert subprocess.check_output(command, cwd=folder, text=True) == "5\n"


@pytest.mark.docker
def test_auto_is_docker_with_an_engine():
    with closing(open_sandbox()) as opened:
        assert opened.name == "docker"


@pytest.mark.docker
def test_an_image_that_cannot_be_had_is_named_and_auto_falls_back(monkeypatch):
    monkeypatch.setenv("EVOLVE_SANDBOX_IMAGE", "INVALID")  # refused by the engine, which asks no registry
    with pytest.raises(SandboxError, match=r"image INVALID.*EVOLVE_SANDBOX_IMAGE"):
        open_sandbox("docker")
    with closing(open_sandbox()) as opened:
        assert opened.name == "bubblewrap"


@pytest.mark.docker
def test_a_container_that_was_never_started_is_swept_once_old():
    engine = Engine(Limits())
    orphan = {"id": engine._create()}
    engine.sweep()
    assert engine.api.containers(all=True, filters=orphan)
    engine.sweep(older_than=0)
    assert not engine.api.containers(all=True, filters=orphan)
