"""Campaigns in the server's own child process."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from evolve.store.lock import sole_campaign
from tests.campaign.garden import MODEL, PLANTS
from tests.server.running import TRIGGER, Running, refused, until

CLIENTS = 50


def ask_all_at_once(server):
    together = threading.Barrier(CLIENTS)

    def ask(number):
        _, plant, _, price, *_ = PLANTS[number % len(PLANTS)]
        together.wait()
        answer = server.post(
            "/api/ask", question=f"What is the price of the plant {plant}?", source="garden", mode="fast"
        )
        return answer["rows"] == [[price]]

    with ThreadPoolExecutor(CLIENTS) as clients:
        return list(clients.map(ask, range(CLIENTS)))


def test_a_triggered_campaign_outlives_many_clients_a_stop_and_a_restart(server, gate):
    order = {"source": "garden", "questions": 12, "seed": 7}
    gate.allow(0)
    try:
        with server.client(TRIGGER) as trigger:
            key, again = (trigger.post("/api/campaigns", json=order).json()["id"] for _ in range(2))
            refused(trigger.post("/api/campaigns", json=order | {"questions": 13}), 409, "another budget")
        route = f"/api/campaigns/{key}"
        until(lambda: gate.is_holding or server.campaign(key)["error"])
        before = server.get(route)
        assert (again, before["state"], before["error"]) == (key, "running", "")

        gate.allow(16)
        assert ask_all_at_once(server) == [True] * CLIENTS
        until(lambda: gate.is_holding)
        assert server.post(f"{route}/stop")["state"] == "stopped"
        server.restart()
        assert server.campaign(key)["state"] == "stopped"

        server.post(f"{route}/resume")
        until(lambda: server.campaign(key)["state"] == "running")
        server.restart()
    finally:
        gate.allow()
    until(lambda: server.campaign(key)["state"] in ("done", "failed"))
    after = server.get(route)
    assert (after["state"], after["error"]) == ("done", "") and after["news"]
    assert after["counts"]["questions"] == before["counts"]["questions"] + 12
    with server.client(TRIGGER) as trigger:
        assert trigger.get(route).json() == after | {"news": []}
        assert all(each["news"] == [] for each in trigger.get("/api/campaigns").json())


def test_a_campaign_waits_for_the_store_and_fails_if_its_model_is_no_longer_allowed(policy_for):
    with Running(policy_for(trigger_token=TRIGGER, token=TRIGGER[::-1])) as server:
        with sole_campaign(server.service.resources.location):
            key = server.post("/api/campaigns", source="garden", model=MODEL)["id"]
            assert "waits for another campaign" in until(lambda: server.campaign(key)["error"])
            server.policy = replace(server.policy, models=("none",))
            server.restart()
        until(lambda: server.campaign(key)["state"] == "failed")
        assert "allows only the models none" in server.campaign(key)["error"]
        refused(server.http.post(f"/api/campaigns/{key}/resume"), 403)
        with server.client(TRIGGER) as trigger:
            assert trigger.get(f"/api/campaigns/{key}").json()["error"] == ""
