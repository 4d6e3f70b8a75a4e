"""Tells the server's owner, and nobody else, the token that was made for this run."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

from evolve.cache import cache_folder
from evolve.errors import InputError
from evolve.files import write_lines
from evolve.server.policy import TOKEN_VARIABLE
from toolstore.private import private_folder


@dataclass(frozen=True)
class SignIn:
    """The ways in. Only `link` is secret: the paths may be logged."""

    link: str = field(repr=False)
    """The token is in its fragment, which a browser sends to no server and puts in no referrer."""
    page: Path
    """A private page that leads to the link."""
    token_file: Path


@contextmanager
def sign_in_for(url: str, port: int, token: str) -> Iterator[SignIn]:
    """The files last while the server runs. Those that a kill leaves hold a token that no longer works."""
    folder = cache_folder().absolute() / "servers"
    name = f"{socket.gethostname()}-{port}"  # Machines may share a home folder.
    sign_in = SignIn(f"{url}/#token={token}", folder / f"{name}.html", folder / f"{name}.token")
    try:
        private_folder(folder)
    except OSError as error:
        raise InputError(
            f"Cannot keep the token in {folder}: {error.strerror}. Set {TOKEN_VARIABLE} or EVOLVE_CACHE."
        ) from None
    try:
        write_lines(sign_in.token_file, [token])
        redirect = f'<meta http-equiv="refresh" content="0;url={escape(sign_in.link)}">'
        write_lines(sign_in.page, [f"<!doctype html><title>Evolve</title>{redirect}"])
        yield sign_in
    finally:
        sign_in.token_file.unlink(missing_ok=True)
        sign_in.page.unlink(missing_ok=True)
