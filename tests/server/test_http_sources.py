"""Sources that change, move and go while the server runs."""

import shutil
from pathlib import Path

import pytest

from evolve.store.lock import sole_campaign
from tests.campaign.garden import MODEL, query
from tests.modes import open_to_others, umask
from tests.server.running import Running, refused, until

PRICE = "What is the price of the plant {}?"
CSV = b"item,price\nTent,120\nKayak,480\n"


@pytest.fixture
def allowed(garden, tmp_path):
    """A folder with a copy of the garden, in which the peony costs 19."""
    (folder := tmp_path / "allowed").mkdir()
    query(shutil.copy(garden.source, folder / "moved.sqlite"), "UPDATE plant SET price = 19 WHERE id = 6")
    return folder


@pytest.fixture
def own(policy_for, allowed):
    with Running(policy_for(repoint_in=(allowed,))) as running:
        yield running


def repoint(server, location, source="garden"):
    return server.http.post(f"/api/sources/{source}/repoint", json={"location": str(location)})


def price(server, plant="Peony"):
    return server.post("/api/ask", question=PRICE.format(plant), source="garden", mode="fast")["rows"]


def total_of_plants(server):
    findings = server.get("/api/sources/garden/findings")
    return next(each["rows"] for each in findings if each["question"].endswith("number of plants?"))


def test_a_repointed_source_is_followed_as_its_values_and_columns_change(own, allowed):
    moved = allowed / "moved.sqlite"
    assert price(own) == [[18]]
    assert repoint(own, moved).json()["location"] == str(moved)
    assert (price(own), total_of_plants(own)) == ([[19]], [[12]])

    query(moved, "INSERT INTO plant VALUES (13, 'Hollyhock', 'pink', 99.0, 300, 2)")
    assert (price(own, "Hollyhock"), total_of_plants(own)) == ([[99]], [[13]])
    query(moved, "ALTER TABLE plant RENAME height TO stature")
    assert "stature" in own.http.get("/api/sources/garden").text

    moved.unlink()
    refused(own.http.get("/api/sources/garden"), 400, "repoint")
    assert own.http.delete("/api/sources/garden?confirm=true").status_code == 204
    assert own.get("/api/sources") == []


def test_a_request_reaches_no_place_outside_the_allowed_folder(own, allowed, garden, tmp_path):
    outside = shutil.copy(garden.source, tmp_path / "allowed-not.sqlite")
    (allowed / "link.sqlite").symlink_to(outside)
    (allowed / "code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (allowed / "code.csv").symlink_to(allowed / "code.py")
    places = [
        outside, tmp_path / "absent.csv", allowed / ".." / "allowed-not.sqlite", allowed / "link.sqlite",
        allowed / "code.py", allowed / "code.csv", f"sqlite:///{outside}", own.url,
    ]  # fmt: skip
    for place in places:
        refused(repoint(own, place), 403, "may not read")
    refused(repoint(own, allowed / "absent.csv"), 400, "does not exist")
    assert price(own) == [[18]] and not (tmp_path / "ran").exists()


def test_by_default_no_path_is_allowed_not_even_a_sources_own(server, garden):
    refused(repoint(server, garden.source), 403, "--repoint-in")


def test_repointing_shows_nothing_that_the_server_hides(policy_for, allowed, garden, tmp_path):
    (stock := tmp_path / "stock.csv").write_bytes(CSV)
    (config := tmp_path / "hiding.toml").write_text('hidden_columns = ["grower.town"]')
    changes = {"sources": (str(stock), str(garden.source)), "config": config, "repoint_in": (allowed,)}
    with Running(policy_for(store=str(tmp_path / "new.db"), models=(), **changes)) as server:
        server.http.delete("/api/sources/garden?confirm=true").raise_for_status()
        refused(repoint(server, allowed / "moved.sqlite", "stock"), 403, "hides")
    assert garden.source.exists()


def test_an_upload_takes_a_sources_place_and_only_the_servers_copies_are_deleted(own, allowed, garden):
    uploads, route = Path(f"{own.policy.store}.uploads"), "/api/uploads/{}?source=garden"
    refused(own.http.put(route.format("stock.csv"), content=CSV), 400, "stock.csv has none of the tables")
    for file, expected in ((allowed / "moved.sqlite", 19), (garden.source, 18)):
        with umask(0):
            own.http.put(route.format(file.name), content=file.read_bytes()).raise_for_status()
        assert price(own) == [[expected]]
        assert [path.name for path in uploads.glob("*/*")] == [file.name] and open_to_others(uploads) == []

    own.http.put("/api/uploads/stock.csv", content=CSV).raise_for_status()
    chat = {"model": "evolve", "messages": [{"role": "user", "content": PRICE.format("Peony")}]}
    assert own.post("/v1/chat/completions", **chat)["choices"][0]["message"]["content"].endswith(": garden")

    refused(own.http.delete("/api/sources/garden"), 409, "confirm")
    with sole_campaign(Path(own.policy.store)):
        refused(own.http.delete("/api/sources/garden?confirm=true"), 409, "`evolve explore` is running")
    assert [own.http.delete("/api/sources/garden?confirm=true").status_code for _ in "12"] == [204, 404]
    assert [path.name for path in uploads.glob("*/*")] == ["stock.csv"] and garden.source.exists()


def test_a_campaign_goes_on_after_its_source_is_repointed_and_ends_when_it_is_removed(own, allowed, gate):
    def is_asking():
        return len(gate.seen) > asked or own.campaign(key)["error"]

    gate.allow(0)
    try:
        asked, key = len(gate.seen), own.post("/api/campaigns", source="garden", model=MODEL, seed=3)["id"]
        until(is_asking)
        repoint(own, allowed / "moved.sqlite").raise_for_status()
        asked = len(gate.seen)
        until(is_asking)
        assert (own.campaign(key)["state"], price(own)) == ("running", [[19]])
        assert own.http.delete("/api/sources/garden?confirm=true").status_code == 204
    finally:
        gate.allow()
    own.restart()
    assert own.get("/api/sources") == own.get("/api/campaigns") == []
