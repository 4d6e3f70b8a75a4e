import json
from contextlib import closing

import httpx2
import pytest

from evolve.errors import InputError
from evolve.sources.access import AccessSettings
from evolve.sources.opening import open_source
from evolve.sources.protocol import QueryError
from evolve.sources.web import browser
from tests.sites import BRISK, shop, site

ORDER = {"product": "P1", "size": "large", "color": "navy"}


def opened(server, **access):
    return closing(open_source(server.url, access=AccessSettings(**{**BRISK, **access})))


def test_a_site_is_text_links_and_forms():
    with shop() as server, opened(server) as source:
        assert source.answer("search", ["how heavy is the rain jacket", 1], {}).value[0][1] == "/product/P1"
        found = source.answer("get", ["/search", {"q": "tea"}], {}).value
        assert found["links"] == {"/product/P9": "Green Tea Sampler", "/product/P10": "Rooibos Tea Bags"}
        (form,) = source.answer("get", ["/product/P3"], {}).value["forms"]
        assert (form["method"], form["fields"]) == ("post", {"product": "P3", "color": ["grey", "green"]})


def test_a_purchase_needs_leave_and_is_scored():
    with shop() as server:
        with opened(server) as source, pytest.raises(QueryError, match="only read"):
            source.answer("post", ["/buy", ORDER], {})
        with opened(server, side_effects=["/buy*"]) as source:
            assert len(source.survey().forms) == 10 and not server.orders
            assert "Order 1" in source.answer("post", ["/buy", ORDER], {}).value["text"]
            with pytest.raises(QueryError, match="only read"):
                source.answer("post", ["/buy/%2e%2e/score", {}], {})
        request = {"product": "P1", "attributes": ["waterproof"], "options": ["large", "red"], "price": 70}
        assert (
            "0.75"
            in httpx2.post(f"{server.url}score", data={"order": 1, "request": json.dumps(request)}).text
        )
        assert server.score(1, {"product": "P9", "attributes": ["waterproof"], "options": []}) == 0


def test_requests_stay_on_the_origin_and_keep_to_robots_txt():
    with site({}) as other:
        links = "".join(
            f'<a href="{to}">x</a>' for to in (other.url, "/away", "/private", "/item/1/delete", "/loop")
        )
        pages = {
            "/": f"<p>Welcome.</p>{links}",
            "/away": (302, other.url),
            "/loop": (302, "/loop"),
            "/robots.txt": "User-agent: *\nDisallow: /private",
        }
        with site(pages) as server, opened(server) as source:
            assert source.survey().warnings[0].startswith("4 links were not read")
            for url in (other.url, other.url.removeprefix("http:"), "/away", "file:///"):
                with pytest.raises(QueryError, match="origin"):
                    source.answer("get", [url], {})
        assert set(server.asked) == {"/robots.txt", "/", "/away", "/loop"} and not other.asked


def test_requests_wait_their_turn_and_the_crawl_has_a_limit(monkeypatch):
    waits = []
    monkeypatch.setattr(browser.time, "sleep", waits.append)
    with shop() as server, opened(server, pages=3, requests_a_second=0.001) as source:
        assert "first 3 pages" in source.survey().warnings[0]
    assert sum(wait > 900 for wait in waits) == 3


def test_a_site_that_cannot_be_read_says_why():
    with site({"/": "<script>fill()</script>"}) as server:
        with pytest.raises(InputError, match="only its scripts fill"):
            opened(server)
        with pytest.raises(InputError, match="answers 404"):
            open_source(f"{server.url}gone", access=AccessSettings(**BRISK))
        with pytest.raises(InputError, match="no user name") as refusal:
            open_source(server.url.replace("//", "//me:hunter2@"))
    assert "hunter2" not in str(refusal.value)
