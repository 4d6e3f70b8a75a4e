"""The signs by which a site says that a link is not for a program to follow."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal

import httpx2
from bs4 import BeautifulSoup, Tag

AGENT = "evolve"

Sign = Literal["plain", "nofollow", "confirm", "method", "nofollow page"]
"""`confirm`: a person is asked first. `method`: a script sends the link as a POST, a DELETE or the like."""

# As Rails, Turbo, Phoenix, Yii, Unpoly, ASP.NET, htmx and their kin write them.
_METHOD = re.compile(r"(?:data|up|data-(?:turbo|ajax|up|http|request))-method")
_SENDS = re.compile(r"(?:data-)?(?:hx-(?:post|put|patch|delete)|ic-(?:post-to|put-to|patch-to|delete-from))")
_CONFIRMS = re.compile(r"(?:[\w-]+[-:])?confirm(?:-\w+)?")
_ACTING_ADDRESS = re.compile(
    r"(?i)(?:^|[/=])(?:delete|destroy|remove|log_?-?out|sign_?-?out|unsubscribe)(?:$|[/?&.])"
    # Only a request that changes something needs a token against forgery.
    r"|[?&](?:_method=(?!get)|(?:[\w-]*(?:csrf|xsrf|nonce)[\w-]*|authenticity_token|sesskey)=)"
)
_DIRECTIVES_WITH_VALUES = ("max-", "unavailable_after")

_Address = tuple[str, frozenset[tuple[str, str]]]


def sign_of(link: Tag, page_is_nofollow: bool) -> Sign:
    script = str(link.get("onclick", ""))
    methods = {str(value).lower() for name, value in link.attrs.items() if _METHOD.fullmatch(name)}
    if methods - {"get", ""} or any(map(_SENDS.fullmatch, link.attrs)) or ".submit(" in script:
        return "method"
    if any(map(_CONFIRMS.fullmatch, link.attrs)) or "confirm(" in script:
        return "confirm"
    if "nofollow" in re.findall(r"\w+", str(link.get("rel", "")).lower()):
        return "nofollow"
    return "nofollow page" if page_is_nofollow else "plain"


def is_nofollow_page(soup: BeautifulSoup, headers: httpx2.Headers) -> bool:
    """Whether a robots meta tag or an X-Robots-Tag header tells this program to follow none of its links."""
    tags = soup.select(f'meta[name="robots" i], meta[name="{AGENT}" i]')
    rules = [*(str(tag.get("content", "")) for tag in tags), *headers.get_list("x-robots-tag")]
    return any(map(_forbids_following, rules))


def _forbids_following(rules: str) -> bool:
    agent = AGENT
    for rule in rules.lower().split(","):
        named, colon, said = rule.strip().rpartition(":")
        if named.startswith(_DIRECTIVES_WITH_VALUES):
            continue
        agent = named.strip() if colon else agent
        if agent in (AGENT, "*") and {"nofollow", "none"} & set(said.split()):
            return True
    return False


def path_of(url: httpx2.URL) -> str:
    """The path as a server will read it, so that `/allowed/%2e%2e/other` is not taken for allowed."""
    return posixpath.normpath(url.path.replace("\\", "/"))


class LinkSigns:
    """Remembers how each link of a site was marked, to judge an address that is asked for later."""

    def __init__(self, start: httpx2.URL, ignore_nofollow: bool) -> None:
        self._start = start
        self._harmless = {"plain", *(("nofollow", "nofollow page") if ignore_nofollow else ())}
        self._exact: dict[_Address, set[Sign]] = defaultdict(set)
        self._alike: dict[str, dict[frozenset[tuple[str, str]], set[Sign]]] = defaultdict(dict)

    def learn(self, links: Mapping[str, Iterable[Sign]]) -> None:
        for link, signs in links.items():
            address = _address(self._start.join(link))
            path, fields = _without_numbers(address)
            kept: set[Sign] = {"plain" if sign in self._harmless else sign for sign in signs}
            self._exact[address] |= kept
            self._alike[path].setdefault(fields, set()).update(kept)

    def against(self, url: httpx2.URL) -> str:
        """Why the address may change something, or nothing if there is no sign that it does."""
        if _ACTING_ADDRESS.search(f"{url.path}?{'&'.join(map('='.join, url.params.multi_items()))}"):
            return "its address says so"
        address = _address(url)
        if address == _address(self._start):
            return ""
        signs = self._exact.get(address) or self._signs_of_similar(address)
        # A page and the link that deletes it often have one address, and differ only by the method.
        warning = signs & {"nofollow", "confirm"} or (set() if "plain" in signs else signs)
        return _REASONS[min(warning)] if warning else ""

    def _signs_of_similar(self, address: _Address) -> set[Sign]:
        """A link to `/vote?id=1` speaks for `/vote?id=2`, and for the same with more fields."""
        path, fields = _without_numbers(address)
        similar = {known: signs for known, signs in self._alike.get(path, {}).items() if known <= fields}
        most = max(map(len, similar), default=0)
        signs = {sign for known, each in similar.items() if len(known) == most for sign in each}
        return {"plain"} if "plain" in signs else signs


_REASONS = {
    "confirm": "its link asks a person to confirm",
    "method": "its link is not meant to be sent as a GET",
    "nofollow": "its link is marked nofollow, which ignore_nofollow under [access] overrides",
    "nofollow page": "only pages marked nofollow link to it, which ignore_nofollow under [access] overrides",
}


def _address(url: httpx2.URL) -> _Address:
    return path_of(url), frozenset(url.params.multi_items())


def _without_numbers(address: _Address) -> _Address:
    path, fields = address
    return re.sub(r"\d+", "0", path), frozenset((name, re.sub(r"\d+", "0", value)) for name, value in fields)
