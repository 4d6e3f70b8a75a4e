import os
import signal
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import psutil
import pytest

import evolve
from evolve.solver import outcome
from evolve.store.records import Trajectory
from evolve.store.store import Store
from evolve.workspace import exploring
from tests.campaign.garden import MODEL, QUESTIONS, contents, query, repeated, run
from tests.models.endpoint import HttpReply

# With one request in flight, what a stop can lose is exactly the request that it interrupts.
ONE_AT_A_TIME = f'[models."{MODEL}"]\nconcurrency = 1\n'


def stopping_at(number, garden, endpoint, store, stop):
    """Calls `stop` once, when all replies before that request are in the store."""
    stopped = threading.Event()

    def reply(messages):
        if len(endpoint.requests) == number and not stopped.is_set():
            stopped.set()
            deadline = time.monotonic() + 60
            while query(store, "SELECT COUNT(*) FROM calls") != [[number - 1]]:
                assert time.monotonic() < deadline
                time.sleep(0.01)
            stop()
        return garden.script(messages)

    endpoint.reply = reply


def test_a_spent_budget_says_so_and_a_larger_one_goes_on(garden, explored, store, endpoint):
    again = run(*garden.explore(store, "--questions", QUESTIONS))
    assert "A larger --questions" in again.err
    assert (contents(store), endpoint.requests) == (contents(explored.store), [])
    assert run(*garden.explore(store, "--questions", QUESTIONS + 2)).json["questions"] == QUESTIONS + 2
    assert endpoint.requests and not repeated([*explored.requests, *endpoint.requests])


def test_another_seed_is_another_campaign(garden, store):
    assert run(*garden.explore(store, "--questions", 2, "--seed", 1)).json["questions"] == QUESTIONS + 2


def test_a_budget_of_tokens_is_never_passed(garden, endpoint, tmp_path):
    store, spent = garden.fresh(tmp_path), []
    for budget in (100, 12_000, 12_000, 20_000):
        done = run(*garden.explore(store, "--tokens", budget))
        assert done.json["tokens"] <= budget and "A larger --tokens" in done.err
        spent.append(done.json["tokens"])
    assert spent[0] == 0 and 6_000 < spent[1] == spent[2] < spent[3]
    assert done.json["questions"] > 0 and not repeated(endpoint.requests)


def use_clock(monkeypatch, monotonic):
    for module in ("campaign.budget", "models.dispatch", "cli.progress", "sources.engines.deadline"):
        monkeypatch.setattr(f"evolve.{module}.time", SimpleNamespace(monotonic=monotonic))


def test_a_budget_of_minutes_ends_the_campaign(garden, endpoint, tmp_path, monkeypatch):
    """Each request takes a minute of a clock that otherwise stands still."""
    use_clock(monkeypatch, lambda: 60.0 * len(endpoint.requests))
    store = garden.fresh(tmp_path)
    done = run(*garden.explore(store, "--minutes", 30))
    asked = len(endpoint.requests)
    assert 29 <= asked < 45 and done.json["seconds"] >= 29 * 60
    assert "min left" in done.err and "A larger --minutes" in done.err
    assert run(*garden.explore(store, "--minutes", 30)).status == 0
    assert len(endpoint.requests) == asked


def test_learning_knowledge_counts_against_the_minutes(garden, endpoint, tmp_path, monkeypatch):
    now, store = [0.0], garden.fresh(tmp_path)

    def slow_study(env, gateway):
        now[0] += 600
        yield str(env.catalog.source.answer("sql", ["SELECT 'in' || ' time'"], {}).value)

    use_clock(monkeypatch, lambda: now[0])
    monkeypatch.setattr(exploring, "STUDIES", [slow_study])
    before = run("status", "--store", store, "--json").json["seconds"]
    cut = run(*garden.explore(store, "--minutes", 5))
    assert "A larger --minutes" in cut.err and "in time" not in cut.err
    assert (round(cut.json["seconds"] - before), endpoint.requests) == (600, [])
    done = run(*garden.explore(store, "--minutes", 60, "--questions", 1))
    assert "in time" in done.err and (round(done.json["seconds"] - before), done.json["questions"]) == (
        1_200,
        1,
    )


def test_time_that_runs_out_in_a_batch_keeps_what_was_solved(garden, tmp_path, monkeypatch):
    """It runs out while the third question is being settled."""
    store, settled, choose = garden.fresh(tmp_path), [], outcome._choose_tool

    def counted(maker, *rest):
        settled.append(None)
        maker.runner.catalog.source.answer("sql", ["SELECT 1"], {})
        return choose(maker, *rest)

    use_clock(monkeypatch, lambda: 3_600.0 * (len(settled) >= 3))
    monkeypatch.setattr(outcome, "_choose_tool", counted)
    assert run(*garden.explore(store, "--minutes", 30)).json["questions"] == 2
    with evolve.open(store) as workspace:
        assert [bool(each.tool) for each in workspace.questions.list("kept")] == [True, True]
        assert workspace.questions.list("open")


@pytest.mark.parametrize(("share", "how"), [(0.1, "ctrl-c"), (0.9, "ctrl-c"), (0.6, "outage")])
def test_a_stopped_campaign_resumes_to_the_same_store(garden, explored, endpoint, tmp_path, share, how):
    store, returned = garden.fresh(tmp_path), threading.Event()
    (tmp_path / "slow.toml").write_text(ONE_AT_A_TIME)
    command = garden.explore(store, "--questions", QUESTIONS, "--config", "slow.toml")

    def stop():
        if how == "ctrl-c":
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            returned.wait()
        raise HttpReply(402, "The quota is spent.")

    stopping_at(int(share * len(explored.requests)), garden, endpoint, store, stop)
    try:
        stopped = run(*command)
    finally:
        returned.set()
    assert (stopped.status, stopped.out) == (130 if how == "ctrl-c" else 1, "")
    saved = query(store, "SELECT COUNT(*) FROM calls")[0][0]
    endpoint.requests.clear()
    endpoint.reply = garden.script

    assert run(*command).json["tokens"] == explored.run.json["tokens"]
    assert contents(store) == contents(explored.store)
    assert 0 < saved == len(explored.requests) - len(endpoint.requests)


def test_a_killed_campaign_resumes_to_the_same_store(garden, explored, endpoint, tmp_path):
    store, children = garden.fresh(tmp_path), []
    (tmp_path / "slow.toml").write_text(ONE_AT_A_TIME)
    command = garden.explore(store, "--questions", QUESTIONS, "--config", "slow.toml")

    def kill():
        children.extend(psutil.Process(process.pid).children(recursive=True))
        process.kill()
        process.wait()

    stopping_at(int(0.75 * len(explored.requests)), garden, endpoint, store, kill)
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-m", "evolve", *map(str, command)], env=environment) as process:
        assert process.wait() == -signal.SIGKILL
    _, left = psutil.wait_procs(children, timeout=30)
    assert children and not [child for child in left if child.status() != psutil.STATUS_ZOMBIE]
    assert 0 < run("status", "--json").json["questions"] < QUESTIONS

    assert run(*command).status == 0
    assert contents(store) == contents(explored.store)
    assert len(endpoint.requests) == len(explored.requests) + 1


def test_a_batch_commits_whole_or_not_at_all(garden, explored, endpoint, tmp_path, monkeypatch):
    store, save, trajectories = garden.fresh(tmp_path), Store.save, []

    def interrupted(self, *records):
        save(self, *records)
        trajectories.extend(record for record in records if isinstance(record, Trajectory))
        if len(trajectories) == 2:
            trajectories.append(None)
            raise KeyboardInterrupt

    monkeypatch.setattr(Store, "save", interrupted)
    with evolve.open(store) as workspace:
        with pytest.raises(KeyboardInterrupt):
            workspace.explore(garden.source, model=MODEL, questions=QUESTIONS)
        assert contents(store) | {"calls": []} == contents(garden.builtin)
        workspace.explore(garden.source, model=MODEL, questions=QUESTIONS)
    assert contents(store) == contents(explored.store)
    assert not repeated(endpoint.requests)


def test_an_estimate_follows_the_budget_and_sends_and_saves_nothing(garden, endpoint, tmp_path):
    store = tmp_path / "new.db"
    few, many, capped = (
        run(*garden.explore(store, "--estimate", *flags)).json
        for flags in (["--questions", 10], [], ["--tokens", 50_000])
    )
    assert (few["questions"], many["questions"]) == (10, 100)
    assert 0 < few["calls"] < many["calls"] and few["shared_tokens"] < few["tokens"] < many["tokens"]
    assert 0 < capped["questions"] < 100 and capped["tokens"] <= 50_000
    assert (endpoint.requests, store.exists()) == ([], False)
    run(*garden.explore(store, "--estimate", "--minutes", 5)).refused("--questions or --tokens")
