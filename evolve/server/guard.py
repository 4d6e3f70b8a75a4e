"""Stands before every route: who may ask, from where, and with how large a body."""

import math
import re
from hmac import compare_digest
from typing import Any
from urllib.parse import urlsplit

from pydantic_core import from_json
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from evolve.server.errors import failure
from evolve.server.policy import TOKEN_VARIABLE, Policy

JSON_BYTES, SPEECH_BYTES = 1_000_000, 8_000_000

# The app's own files hold no data, and must load before it can ask for a token.
_PUBLIC = re.compile(r"/|/openapi\.json|/favicon\.ico|/app/[\w./-]+")
_FOR_TRIGGERS = re.compile(r"(GET|POST) /api/campaigns|GET /api/campaigns/\w+")
_NEEDS_TOKEN = (
    "This server needs its token, as `Authorization: Bearer TOKEN`. "
    f"To choose one, set {TOKEN_VARIABLE} before `evolve serve`."
)
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, policy: Policy) -> None:
        self._app, self._policy = app, policy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        is_public = scope["method"] in ("GET", "HEAD") and bool(_PUBLIC.fullmatch(scope["path"]))

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = {"cache-control": "no-cache" if is_public else "no-store"}
                MutableHeaders(scope=message).update(_HEADERS | caching)
            await send(message)

        headers = Headers(scope=scope)
        try:
            if not is_public:
                _check_origin(headers)
            scope.setdefault("state", {})["trigger_only"] = is_public or self._is_trigger(scope, headers)
            receive = await self._checked_input(scope, headers, receive)
        except ClientDisconnect:
            return None
        except HTTPException as refusal:
            reply = failure(refusal.status_code, refusal.detail, refusal.headers)
            return await reply(scope, receive, send_with_headers)
        return await self._app(scope, receive, send_with_headers)

    def _is_trigger(self, scope: Scope, headers: Headers) -> bool:
        policy = self._policy
        scheme, _, given = headers.get("authorization", "").partition(" ")

        def holds(token: str) -> bool:
            return (
                bool(token) and scheme.lower() == "bearer" and compare_digest(given.encode(), token.encode())
            )

        if holds(policy.owners_token):
            return False
        if not holds(policy.trigger_token):
            raise HTTPException(401, _NEEDS_TOKEN, {"www-authenticate": "Bearer"})
        if not _FOR_TRIGGERS.fullmatch(f"{scope['method']} {scope['path']}"):
            raise HTTPException(403, "A trigger token can only start campaigns and see their counts.")
        return True

    async def _checked_input(self, scope: Scope, headers: Headers, receive: Receive) -> Receive:
        if "\0" in scope["path"] or b"%00" in scope["query_string"]:
            raise HTTPException(400, "An address cannot hold a NUL.")
        if scope["path"].startswith("/api/uploads/"):
            if not self._policy.upload_bytes:
                raise HTTPException(403, "This server takes no uploads.")
            return _limited(receive, headers, self._policy.upload_bytes)
        if scope["path"] == "/api/transcripts":
            return _limited(receive, headers, SPEECH_BYTES)
        body = await Request(scope, _limited(receive, headers, JSON_BYTES)).body()
        try:
            _check_values(from_json(body or b"null"))
        except ValueError as error:
            raise HTTPException(400, f"The body is not usable JSON: {error}.") from None
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        return again


def _check_origin(headers: Headers) -> None:
    """Browsers say where a request comes from. Other clients say nothing, and act for nobody else."""
    if site := headers.get("sec-fetch-site"):
        is_own = site in ("same-origin", "none")
    else:
        try:
            is_own = "origin" not in headers or urlsplit(headers["origin"]).netloc == headers.get("host")
        except ValueError:
            is_own = False
    if not is_own:
        raise HTTPException(403, "Another site's page cannot use this server.")


def _limited(receive: Receive, headers: Headers, most: int) -> Receive:
    too_large = HTTPException(413, f"The limit is {most / 1_000_000:g} MB.")
    if int(headers.get("content-length", 0)) > most:
        raise too_large
    left = most

    async def counting() -> Message:
        nonlocal left
        message = await receive()
        if (left := left - len(message.get("body", b""))) < 0:
            raise too_large
        return message

    return counting


def _check_values(value: Any) -> None:
    """The parser has refused lone surrogates and deep nesting. Stores cannot hold these either."""
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("a number is not finite")
    if isinstance(value, str) and "\0" in value:
        raise ValueError("a text holds a NUL")
    if isinstance(value, dict | list):
        for part in value.items() if isinstance(value, dict) else value:
            _check_values(list(part) if isinstance(part, tuple) else part)
