"""Which endpoints are the user's own, and what the user is told about the others."""

import ipaddress
from collections.abc import Sequence
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from evolve.errors import InputError
from evolve.models.access import Access, endpoint_url, without_credentials
from evolve.models.settings import ModelSettings

if TYPE_CHECKING:
    import httpx2

_SENT = (
    "names of tables and columns, sample rows, passages of documents, notes, questions, tools' code, "
    "and what queries return"
)


def is_own(url: str, own_endpoints: Sequence[str]) -> bool:
    """Whether it has the scheme, host and port of one of them, and a path at or below that one's."""
    return any(_is_within(_parsed(url), _parsed(own)) for own in own_endpoints)


def require_own(name: str, settings: ModelSettings, own_endpoints: Sequence[str]) -> None:
    if (url := endpoint_url(name, settings)) and not is_own(url, own_endpoints):
        address = without_credentials(url)
        raise InputError(
            f"--private refuses {name}, since {address} is not listed as yours. "
            f'If it is, put own_endpoints = ["{address}"] at the top of a --config file.'
        )


def notice(name: str, settings: ModelSettings, own_endpoints: Sequence[str]) -> str | None:
    """What to say before a model is used that is neither on this machine nor listed."""
    url = endpoint_url(name, settings)
    if not url or is_own(url, own_endpoints):
        return None
    proxy = proxy_for(url)
    if _is_loopback(url) and not proxy:
        return None
    route = f", through the proxy {without_credentials(proxy)}" if proxy else ""
    return (
        f"{name} is hosted at {without_credentials(url)}{route}. It will be sent {_SENT}. "
        "To keep columns back, set hidden_columns; to refuse such models, use --private."
    )


def proxy_for(url: str) -> str | None:
    """The one that the environment names."""
    from urllib.request import getproxies, proxy_bypass

    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parts.netloc.rpartition("@")[2]) or proxy_bypass(parts.hostname or ""):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def http_client(access: Access, own_endpoints: Sequence[str]) -> "httpx2.AsyncClient":
    """For an endpoint of the user's own, it follows no redirect, and uses no proxy but one that is listed."""
    import httpx2

    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
    if not is_own(access.url, own_endpoints):
        # A redirect to another host would drop the key, but carry any other secret header.
        return httpx2.AsyncClient(follow_redirects=not access.headers, limits=limits, headers=access.headers)
    proxy = proxy_for(access.url)
    listed = proxy if proxy and is_own(proxy, own_endpoints) else None
    # A client that is given its transport reads no proxy from the environment.
    transport = httpx2.AsyncHTTPTransport(proxy=listed, limits=limits)
    return httpx2.AsyncClient(transport=transport, headers=access.headers)


def _parsed(url: str) -> "httpx2.URL":
    """As the client will read it, so that the two cannot differ on the host or on `..`."""
    import httpx2

    try:
        return httpx2.URL(url)
    except httpx2.InvalidURL:
        return httpx2.URL()


def _is_within(url: "httpx2.URL", own: "httpx2.URL") -> bool:
    same_server = bool(url.host) and (url.scheme, url.host, url.port) == (own.scheme, own.host, own.port)
    below = f"{url.path}/".startswith(f"{own.path.rstrip('/')}/") and ".." not in url.path.split("/")
    return same_server and below


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
