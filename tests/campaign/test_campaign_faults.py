import random
import subprocess
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import evolve
from evolve.store.lock import BusyError, sole_campaign
from evolve.store.records import CampaignRecord
from evolve.store.store import Store, store_location
from tests.campaign.garden import MODEL, QUESTIONS, contents, query, repeated, run
from tests.models.endpoint import HttpReply
from tests.postgres import postgres_url, running_pgbouncer  # noqa: F401

FAULTS = {
    "dropped": HttpReply(0),
    "limited": HttpReply(429, "Slow down", {"Retry-After": "0.05"}),
    "broken": HttpReply(500, "Internal error"),
    "cut": HttpReply(200, '{"choices": [{"mess', {"Content-Length": 999}),
    "malformed": HttpReply(200, "<html>A proxy's page</html>"),
    "stalled": None,
}


def test_a_faulty_endpoint_changes_nothing_in_the_store(garden, explored, endpoint, tmp_path):
    store, over = garden.fresh(tmp_path), threading.Event()
    (tmp_path / "hasty.toml").write_text(
        f'[models."{MODEL}"]\nbackoff_seconds = 0.01\ntimeout_seconds = 3\nretries = 20\n'
    )
    chance, left = random.Random(0), [*FAULTS, *FAULTS]

    def reply(messages):
        if len(endpoint.requests) > 12 and left and chance.random() < 0.5:
            if fault := FAULTS[left.pop()]:
                raise fault
            over.wait()
        return garden.script(messages)

    endpoint.reply = reply
    try:
        done = run(*garden.explore(store, "--questions", QUESTIONS, "--config", "hasty.toml"))
    finally:
        over.set()
    assert (done.status, left) == (0, []), done.err
    assert contents(store) == contents(explored.store)


def test_a_prompt_past_the_context_is_reported_and_is_no_failure_of_the_model(garden, endpoint, tmp_path):
    store, endpoint.context = garden.fresh(tmp_path), 420
    done = run(*garden.explore(store, "--questions", 3))
    assert done.json["questions"] == 3 and done.json["trajectories"] == {"success": 0, "failure": 0}
    assert "did not fit the model's context. Give its server a longer one" in done.err
    assert not query(store, "SELECT key FROM calls WHERE tokens = 0")


def test_a_sandbox_that_is_killed_in_a_call_changes_nothing(garden, explored, tmp_path, monkeypatch):
    store, calls, killed = garden.fresh(tmp_path), [], []
    others = set(psutil.Process().children(recursive=True))
    with evolve.open(store) as workspace:
        source = type(workspace.resources.environment(workspace.resources.record(None)).catalog.source)
        answer = source.answer

        def killing(self, *arguments):
            if "exchange" in "".join(frame.filename for frame in traceback.extract_stack()):
                calls.append(arguments)
                for process in set(psutil.Process().children()) - others if len(calls) % 25 == 0 else []:
                    if process.name() == "bwrap":
                        doomed = [process, *process.children(recursive=True)]
                        killed.extend(each.kill() for each in doomed[::-1] if each.is_running())
            return answer(self, *arguments)

        monkeypatch.setattr(source, "answer", killing)
        workspace.explore(garden.source, model=MODEL, questions=QUESTIONS)
    assert killed and contents(store) == contents(explored.store)
    assert set(psutil.Process().children()) <= others


def test_a_full_disk_stops_the_campaign_and_loses_nothing(garden, explored, endpoint, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    size = (garden.builtin.stat().st_size + explored.store.stat().st_size) // 2
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", disk]).returncode:
        pytest.skip("Only root can make a small disk.")
    try:
        command = garden.explore(store := garden.fresh(disk), "--questions", QUESTIONS)
        stopped = run(*command)
        assert stopped.status == 1 and endpoint.requests
        assert "disk is full" in stopped.err and "run the same command to resume" in stopped.err
        subprocess.run(["mount", "-o", "remount,size=64m", disk], check=True)
        saved, endpoint.requests = query(store, "SELECT COUNT(*) FROM calls")[0][0], []
        assert run(*command).status == 0
        assert contents(store) == contents(explored.store)
        assert 0 < saved == len(explored.requests) - len(endpoint.requests)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_in_the_middle_of_a_commit_others_read_and_no_campaign_starts(
    garden, endpoint, tmp_path, monkeypatch, request, kind
):
    store = garden.fresh(tmp_path) if kind == "sqlite" else request.getfixturevalue("postgres_url")
    save, seen = Store.save, []

    def another_user():
        with evolve.open(store) as other:
            with pytest.raises(evolve.EvolveError, match="Another campaign is running on this store"):
                other.explore(garden.source, model=MODEL, seed=1)
            answer = other.ask("What is the price of the plant Peony?", mode="fast")
            return other.status()["questions"], answer.rows

    def watched(self, *records):
        save(self, *records)
        if not seen and any(isinstance(each, CampaignRecord) and each.batches for each in records):
            with ThreadPoolExecutor() as pool:
                seen.append(pool.submit(another_user).result())

    monkeypatch.setattr(Store, "save", watched)
    with evolve.open(store) as workspace:
        assert (
            workspace.explore(garden.source, model=MODEL, questions=2, config=garden.config)["questions"] == 2
        )
        assert seen == [(0, [[18]])] and not repeated(endpoint.requests)
        assert workspace.explore(garden.source, model="none")["questions"] == 2
    assert not list(tmp_path.glob("*-wal"))


def test_through_a_pooler_the_hold_on_a_store_is_one_campaigns_and_ends_with_it(request):
    direct = request.getfixturevalue("postgres_url")
    with running_pgbouncer(direct, connections=2) as pooled:
        pooled, direct = store_location(pooled), store_location(direct)
        with sole_campaign(pooled), pytest.raises(BusyError), sole_campaign(pooled):
            pass
        with sole_campaign(direct):
            pass
