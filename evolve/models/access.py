"""Where an endpoint is, and the key to it."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from evolve.errors import InputError
from evolve.models.protocol import ModelError
from evolve.models.settings import ModelSettings

_HOSTED = {"openai": "https://api.openai.com/v1", "mistral": "https://api.mistral.ai/v1"}
# Given no key, the SDKs would fail or send the one that they find in the environment.
_NO_KEY = "unset"


@dataclass(frozen=True)
class Access:
    url: str = field(repr=False)
    key: str = field(repr=False)
    key_variable: str | None
    headers: dict[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, name: str, settings: ModelSettings) -> "Access":
        provider = name.partition("/")[0]
        url = endpoint_url(name, settings)
        hosted = url == _HOSTED[provider]
        # One vendor's key is never sent to an address that was set for a single model.
        usual = f"{provider.upper()}_API_KEY" if hosted or not settings.base_url else None
        variable = settings.api_key_env or usual
        key = _secret(variable) if variable else ""
        if not key and (hosted or settings.api_key_env):
            raise ModelError(f"{name} needs a key. Set {variable}, or give the address of your own server.")
        headers = {header: _secret(holder) for header, holder in settings.headers_env.items()}
        if unset := [header for header, value in headers.items() if not value]:
            raise ModelError(f"{name} needs the header {unset[0]}. Set {settings.headers_env[unset[0]]}.")
        return cls(url, key or _NO_KEY, variable, headers)

    @property
    def address(self) -> str:
        return without_credentials(self.url)

    def lacks(self, model: str, nearest: Sequence[str] = ()) -> str:
        """The message for a model that this endpoint does not have."""
        listed = f" It lists {', '.join(nearest)}." if nearest else ""
        setting = "OPENAI_BASE_URL" if self.url == _HOSTED["openai"] else "its base_url"
        elsewhere = (
            f", or set {setting} if it runs on your own server" if self.url in _HOSTED.values() else ""
        )
        return f"{self.address} has no model named {model}.{listed} Check the name{elsewhere}."

    def without_secrets(self, text: str) -> str:
        parts = urlsplit(self.url)
        password = parts.password or ""
        for secret in (self.key, password, unquote(password), parts.query, *self.headers.values()):
            if secret and secret != _NO_KEY:
                text = text.replace(secret, "***")
        return text


class SecretsFilter(logging.Filter):
    """The HTTP library logs each request's whole URL, password and query included."""

    def __init__(self, access: Access) -> None:
        super().__init__()
        self._host = urlsplit(access.url).hostname
        logging.getLogger("httpx2").addFilter(self)

    def filter(self, record: logging.LogRecord) -> bool:
        if isinstance(record.args, tuple):
            record.args = tuple(
                without_credentials(str(part)) if getattr(part, "host", "") == self._host else part
                for part in record.args
            )
        return True

    def remove(self) -> None:
        logging.getLogger("httpx2").removeFilter(self)


def _secret(variable: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise ModelError(f"{variable} holds characters that no key has. Copy the key again.")
    return value


def endpoint_url(name: str, settings: ModelSettings) -> str:
    """Empty for a model that is not behind an endpoint."""
    provider = name.partition("/")[0]
    if provider not in _HOSTED:
        return ""
    from_environment = os.environ.get("OPENAI_BASE_URL") if provider == "openai" else None
    url = (settings.base_url or from_environment or _HOSTED[provider]).strip().rstrip("/")
    if not is_web_address(url):
        setting = "base_url" if settings.base_url else "OPENAI_BASE_URL"
        raise InputError(f"{setting} for {name} must be an address such as http://localhost:8000/v1.")
    return url


def without_credentials(url: str) -> str:
    """With no user, password or query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
