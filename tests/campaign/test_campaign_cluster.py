import math
import os
import re
import secrets
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

import evolve
from evolve.settings import Settings
from evolve.store.records import CampaignRecord, Trajectory
from evolve.workspace.cluster import Setting, _work
from tests.campaign.garden import MODEL, QUESTIONS, repeated, run
from tests.postgres import free_port, running_postgres

SLOTS = 1
# Ray would swap 127.0.0.1 for the machine's outside address.
HEAD, OTHER = "127.0.0.2", "127.0.0.3"


@contextmanager
def ray_node(folder, address, *flags):
    """Gives a function that kills the node and all that it started."""
    # Without this file, Ray's head asks cloud providers' metadata addresses where it runs.
    Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
    environment = {
        **os.environ,
        "HOME": folder,
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
        "PYTHONPATH": os.pathsep.join(sys.path),
        "RAY_USAGE_STATS_ENABLED": "0",
        # Else the process that the head forks for a ray:// client often dies at once.
        "GRPC_ENABLE_FORK_SUPPORT": "0",
    }
    command = [Path(sys.executable).with_name("ray"), "start", "--block", "--num-cpus=1", *flags]
    command += [f"--node-ip-address={address}", "--object-store-memory=100000000"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as node:

        def kill():
            with suppress(psutil.NoSuchProcess):
                for process in [whole := psutil.Process(node.pid), *whole.children(recursive=True)]:
                    with suppress(psutil.NoSuchProcess):
                        process.send_signal(signal.SIGKILL)

        try:
            assert any("Ray runtime started" in line for line in node.stdout)
            yield kill
        finally:
            kill()


def test_two_nodes_share_a_campaign_and_one_may_die(garden, endpoint, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(16))
    port, client_port, killed = free_port(), free_port(), threading.Event()
    (tmp_path / "ray.toml").write_text(
        f'{garden.config.read_text()}[models."{MODEL}"]\nconcurrency = {SLOTS}\n'
    )
    with TemporaryDirectory() as folder, running_postgres() as store:
        head = ["--head", f"--port={port}", "--include-dashboard=false", f"--temp-dir={folder}"]
        with (
            ray_node(folder, HEAD, *head, f"--ray-client-server-port={client_port}"),
            ray_node(folder, OTHER, f"--address={HEAD}:{port}") as kill,
        ):

            def reply(messages):
                # Only two nodes can have more calls out than one has slots. So both are at work at the kill.
                if not killed.is_set() and endpoint.most_at_once > SLOTS:
                    kill()
                    killed.set()
                # After the plan, both nodes ask for questions or drills. The first waits for the other.
                if re.search(r"Write \d+ (new|different)", messages[-1]["content"]):
                    killed.wait(120)
                return garden.script(messages)

            endpoint.reply = reply
            flags = ["--questions", QUESTIONS, "--config", "ray.toml"]
            done = run(*garden.explore(store, *flags, "--cluster", f"ray://{HEAD}:{client_port}"))
        assert done.json["questions"] == QUESTIONS and killed.is_set()
        assert 0 < repeated(endpoint.requests) <= 2 * SLOTS
        with evolve.open(store) as workspace:
            kept, tools = workspace.questions.list("kept"), workspace.tools.list()
            assert len({question.finding.key for question in kept}) == len(kept) > QUESTIONS / 2
            assert sum(tool.evidence.asked for tool in tools if not tool.is_drill) == len(kept)
            assert any(tool.is_drill for tool in tools)
            assert len(workspace.resources.store.all(Trajectory)) == QUESTIONS
            for question in kept:
                assert workspace.tools.call(question.tool, **question.arguments)["rows"] == question.witness


def test_a_cluster_needs_a_store_that_it_can_reach(garden):
    run(*garden.explore("evolve.db", "--cluster", "ray://127.0.0.1:1")).refused("postgresql://")
    assert not Path("evolve.db").exists()


def test_a_worker_that_lacks_the_address_of_your_server_does_not_turn_to_the_vendor(store, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    with evolve.open(store) as workspace:
        campaign = workspace.resources.store.all(CampaignRecord)[0]
    refusal = _work(Setting(store, "garden", Settings(), private=False), campaign, [], 0, math.inf, math.inf)
    assert isinstance(refusal, evolve.InputError) and "Set OPENAI_BASE_URL" in str(refusal)
