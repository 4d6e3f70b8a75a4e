"""Puts the application on an address, until Ctrl-C or SIGTERM."""

import socket
from collections.abc import Callable
from contextlib import closing, nullcontext

import uvicorn

from evolve.errors import InputError
from evolve.server.app import app_for
from evolve.server.policy import Policy
from evolve.server.service import Service
from evolve.server.signing_in import SignIn, sign_in_for

_SECONDS_TO_FINISH = 5


def listen(policy: Policy, port: int, announce: Callable[[str, SignIn | None], None]) -> None:
    """`announce` gets the address, and the ways to sign in unless the operator chose the token."""
    family = socket.AF_INET6 if ":" in policy.host else socket.AF_INET
    try:
        listener = socket.create_server((policy.host, port), family=family, backlog=1024)
    except (OSError, TypeError) as error:
        raise InputError(f"Cannot listen on {policy.host}, port {port}: {error}.") from None
    with listener, closing(Service(policy)) as service:
        server = server_for(service)
        service.warm_up()
        host = f"[{policy.host}]" if family == socket.AF_INET6 else policy.host
        port = listener.getsockname()[1]
        url = f"http://{host}:{port}"
        with nullcontext() if policy.token else sign_in_for(url, port, policy.owners_token) as sign_in:
            announce(url, sign_in)
            server.run([listener])


def server_for(service: Service) -> uvicorn.Server:
    config = uvicorn.Config(
        app_for(service),
        log_level="warning",
        access_log=False,  # An address may hold a user's words.
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    return uvicorn.Server(config)
