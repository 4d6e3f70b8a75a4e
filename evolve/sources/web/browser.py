"""Requests that stay on one origin, at a polite rate, and only read unless the user allows more."""

import io
import re
import threading
import time
from collections.abc import Mapping
from functools import cached_property

import httpx2
from protego import Protego

from evolve.sources.access import AccessSettings
from evolve.sources.protocol import OutageError, QueryError
from evolve.sources.text.html_tables import ParsedPage
from evolve.sources.web.pages import Page, read_page
from evolve.sources.web.signs import AGENT, LinkSigns, path_of

MOST_BYTES = 5_000_000
_SECONDS = 20
_MOST_REDIRECTS = 5
_ALLOW = "To allow it, name its path under [access], in side_effects or in harmless."


class Browser:
    """Fetches the pages of one site, and refuses each request that the site or the user does not allow."""

    def __init__(self, start: httpx2.URL, access: AccessSettings) -> None:
        self._start = start
        self._access = access
        # A proxy or a .netrc of the environment would send the requests, or a secret, elsewhere.
        self._client = httpx2.Client(headers={"User-Agent": AGENT}, timeout=_SECONDS, trust_env=False)
        self._signs = LinkSigns(start, access.ignore_nofollow)
        self._lock = threading.RLock()
        self._next_request = 0.0
        self._pause = 1 / access.requests_a_second

    def acts(self, method: str, url: str) -> bool:
        """Whether the request changes something, with the user's leave."""
        try:
            target = self._resolved(url, self._start)
        except QueryError:
            return False
        return bool(self._why_it_changes(method, target)) and self._access.may_act(path_of(target))

    def warns_against(self, link: str) -> str:
        """The sign that following one of a page's links may change something. Empty if there is none."""
        return self._why_it_changes("get", self._start.join(link))

    def learn(self, page: Page) -> None:
        """Take note of how the page marks its links."""
        with self._lock:
            self._signs.learn(page.signs)

    def open(self, method: str, url: str, fields: Mapping[str, str]) -> Page:
        target = self._resolved(url, self._start)
        target = target.copy_merge_params(fields) if method == "get" and fields else target
        with self._lock:
            for hop in range(_MOST_REDIRECTS + 1):
                self._admit(method, target, redirected=hop > 0)
                response, body = self._send(method, target, fields)
                if not response.has_redirect_location:
                    self.learn(page := self._page(target, response, body))
                    return page
                target = self._resolved(response.headers["location"], target)
                method = method if response.status_code in (307, 308) else "get"
        raise QueryError(f"{url[:100]} redirects more than {_MOST_REDIRECTS} times")

    def close(self) -> None:
        self._client.close()

    def _resolved(self, url: str, base: httpx2.URL) -> httpx2.URL:
        try:
            target = base.join(url).copy_with(fragment=None)
        except (httpx2.InvalidURL, ValueError):
            raise QueryError(f"{url[:100]!r} is not an address") from None
        if (target.scheme, target.netloc) != (self._start.scheme, self._start.netloc) or target.userinfo:
            elsewhere = f"{target.scheme}://{target.netloc.decode()}"
            raise QueryError(f"{elsewhere} is not on the site's origin, and is not requested")
        return target

    def _why_it_changes(self, method: str, target: httpx2.URL) -> str:
        """The sign that this request may change something. Empty if there is none."""
        path = path_of(target)
        if self._access.is_harmless(path):
            return ""
        if method == "post" or path in self._access.side_effects:
            return "it is a POST" if method == "post" else "side_effects names it"
        with self._lock:
            return self._signs.against(target)

    def _admit(self, method: str, target: httpx2.URL, redirected: bool) -> None:
        path = path_of(target)
        if why := self._why_it_changes(method, target):
            if not self._access.may_act(path):
                raise QueryError(f"the site is only read, and {path} may change something: {why}. {_ALLOW}")
            if redirected and method == "get":
                raise QueryError(f"a redirect to {path} is not followed: it may change something")
        elif not self._robots.can_fetch(str(target), AGENT):
            raise QueryError(f"the site's robots.txt does not allow {target.path}")

    @cached_property
    def _robots(self) -> Protego:
        """The site's rules. By RFC 9309, a missing file allows everything, and a server error nothing."""
        url = self._start.join("/robots.txt")
        for _ in range(_MOST_REDIRECTS + 1):
            response, body = self._send("get", url, {})
            _raise_for_outage(url, response)
            if not response.has_redirect_location:
                break
            try:
                url = self._resolved(response.headers["location"], url)
            except QueryError:
                break
            if self._signs.against(url):
                break
        robots = Protego.parse(body.decode("utf-8-sig", "replace") if response.is_success else "")
        self._pause = max(self._pause, min(30, robots.crawl_delay(AGENT) or 0))
        return robots

    def _send(self, method: str, url: httpx2.URL, fields: Mapping[str, str]) -> tuple[httpx2.Response, bytes]:
        time.sleep(max(0, self._next_request - time.monotonic()))
        body, deadline = bytearray(), time.monotonic() + _SECONDS
        try:
            with self._client.stream(method, url, data=fields if method == "post" else None) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MOST_BYTES or time.monotonic() > deadline:
                        raise QueryError(
                            f"{url.path} is over {MOST_BYTES:,} bytes, or takes over {_SECONDS} s"
                        )
        except httpx2.HTTPError as error:
            raise OutageError(f"{url.path} cannot be reached: {error or type(error).__name__}") from None
        finally:
            self._next_request = time.monotonic() + self._pause
        if response.status_code == 429:
            self._pause = min(30, 2 * self._pause + 1)
        return response, bytes(body)

    def _page(self, url: httpx2.URL, response: httpx2.Response, body: bytes) -> Page:
        _raise_for_outage(url, response)
        kind = response.headers.get("content-type", "text/html")
        if not re.search("^text/|html|json", kind):
            raise QueryError(f"{url.path} is not a page, but {kind[:40]}")
        if "html" in kind:
            soup = ParsedPage(io.BytesIO(body), from_encoding=response.charset_encoding)
            page = read_page(soup, url, response.headers)
        else:
            page = Page(url=url.raw_path.decode(), text=body.decode(response.encoding or "utf-8", "replace"))
        if not response.is_success:
            raise QueryError(
                f"{url.path} answers {response.status_code}: {' '.join(page.text.split())[:160]}"
            )
        return page


def _raise_for_outage(url: httpx2.URL, response: httpx2.Response) -> None:
    if response.is_server_error or response.status_code == 429:
        raise OutageError(f"{url.path} answers {response.status_code}: {response.reason_phrase}")
