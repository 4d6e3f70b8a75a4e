import json
from contextlib import closing, nullcontext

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
            assert source.survey().warnings[0].startswith("3 links were not read")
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


MARKS = [
    'rel="noopener NoFollow"',
    'data-method="post"',
    'data-turbo-method="delete"',
    'up-method="put"',
    'hx-delete="/x"',
    'data-confirm="Sure?"',
    """onclick="return confirm('Sure?')\"""",
    """onclick="document.forms[0].submit(); return false\"""",
]


def test_marked_links_are_followed_by_neither_the_survey_nor_a_tool():
    marked = {f"/{name}/1": mark for name, mark in zip("abcdefgh", MARKS, strict=True)}
    marked |= {"/i?_wpnonce=5f": "", "/j?_method=PUT": "", "/k?do=archive&id=1": MARKS[0]}
    links = "".join(f'<a href="{to}" {mark}>x</a>' for to, mark in marked.items())
    with site(
        {"/": f'<p>Hi.</p>{links}<a href="/go" data-method="get">x</a>', "/go": (302, "/a/1")}
    ) as server:
        for _ in range(2):  # The second time, the marks come from the copy.
            with opened(server) as source:
                assert source.survey().warnings[1].startswith("11 links were not followed")
                for url in (*marked, "/a/2", "/b/1?x=y", "/z/../c/1", "/k?id=7&do=archive"):
                    with pytest.raises(QueryError, match="may change something"):
                        source.answer("get", [url], {})
        assert server.asked == ["/robots.txt", "/", "/go"]
        with opened(server, harmless=["/a/*"], side_effects=["/f/*"]) as source:
            assert "/a/1" in server.asked and "/f/1" not in server.asked
            assert source.acts("get", ["/f/1"], {})


def test_a_page_is_read_though_the_link_that_deletes_it_has_its_address():
    pages = {
        "/": '<a href="/item/1" data-method="delete" rel="nofollow">Bin</a><a href="/list">All</a>',
        "/list": '<a href="/item/1">Kettle</a><a href="/vote">Up</a><a href="/vote" rel="nofollow">Up</a>',
        "/item/1": "<p>A kettle.</p>",
    }
    with site(pages) as server, opened(server) as source:
        assert source.answer("read", ["/item/1"], {}).value == "A kettle."
        assert "/vote" not in server.asked


@pytest.mark.parametrize(
    ("tag", "header", "followed"),
    [
        ('<meta name="ROBOTS" content="noindex,NOFOLLOW">', "all", False),
        ('<meta name="robots" content="none">', "all", False),
        ("", "max-image-preview: none, nofollow", False),
        ("", "otherbot: noindex, evolve: nofollow", False),
        ('<meta name="otherbot" content="nofollow">', "otherbot: noindex, nofollow", True),
        ('<meta name="robots" content="noindex, max-image-preview:none">', "noarchive", True),
    ],
)
def test_a_page_can_mark_all_its_links(tag, header, followed):
    pages = {"/": f'{tag}<p>Hi.</p><a href="/next">x</a>', "/next": "<p>More.</p>"}
    with site(pages, [("X-Robots-Tag", header)]) as server:
        with (
            opened(server) as source,
            nullcontext() if followed else pytest.raises(QueryError, match="nofollow"),
        ):
            source.answer("get", ["/next"], {})
        assert ("/next" in server.asked) == followed
        with opened(server, ignore_nofollow=True) as source:
            assert len(source.survey().documents) == 2


def test_robots_txt_is_read_as_the_standard_says():
    links = "".join(f'<a href="{to}">x</a>' for to in ("/a/purge", "/a?do=it", "/shop", "/shop/open"))
    rules = "\ufeffUser-agent: *\nDisallow: /*/purge$\nDisallow: /*?do=\nDisallow: /shop\nAllow: /shop/open"
    with (
        site({"/": f"<p>Hi.</p>{links}", "/robots.txt": (301, "/rules"), "/rules": rules}) as server,
        opened(server),
    ):
        assert server.asked == ["/robots.txt", "/rules", "/", "/shop/open"]
    with site({"/": "<p>Hi.</p>", "/robots.txt": (503, "")}) as server:
        with pytest.raises(InputError, match=r"robots\.txt answers 503"):
            opened(server)
        assert server.asked == ["/robots.txt"]
