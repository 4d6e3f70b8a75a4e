"""Opens a source, by offering its address to each kind in turn."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evolve.errors import InputError
from evolve.sources.access import AccessSettings
from evolve.sources.address import Address
from evolve.sources.kinds import KINDS
from evolve.sources.masking import Masker
from evolve.sources.protocol import Source
from evolve.sources.urls import parse_url, without_password

_URL = re.compile(r"[A-Za-z][\w+.-]*://")
_SCHEMES = "postgresql, mysql, mariadb, sqlite or duckdb"
_READABLE = "a database, a workbook, CSV, documents, an RDF graph or a Python module"


def open_source(
    location: str,
    reading: Mapping[str, Any] | None = None,
    access: AccessSettings | None = None,
    mask: bool = True,
) -> Source:
    """Open a file, a folder or a URL. `reading` corrects how a workbook is read.

    With `mask`, secrets are masked in the kinds of source that cannot hide columns.
    """
    if not location.strip():
        raise InputError("Name a source: a file, a folder or a URL.")
    path = path_of(location)
    # A mistyped URL, or a driver's connection string, is taken for a path.
    shown = re.sub(r"(?is)(?:(?<=password=)|(?<=pwd=)).*|(?<=:).*(?=@)", "***", location)
    address = Address(location, path, reading, access or AccessSettings(), Masker(mask))
    try:
        if path and not path.is_dir():
            _check_file(address, path, shown)
        for registration in KINDS.values():
            if source := registration.open(address):
                return source
    except OSError as error:
        raise InputError(f"Cannot read {shown}: {error.strerror or error}.") from None
    raise InputError(_why_unreadable(address))


def path_of(location: str) -> Path | None:
    """The file or folder that a location names. None for a server or a site."""
    if location.lower().startswith(("sqlite", "duckdb")) and _URL.match(location):
        if (url := parse_url(location)).database in (None, "", ":memory:"):
            raise InputError(f"{without_password(url)} names no file.")
        location = str(url.database)
    return None if _URL.match(location) else Path(os.path.realpath(os.path.expanduser(location)))  # noqa: PTH111


def _check_file(address: Address, path: Path, shown: str) -> None:
    if not path.exists():
        raise InputError(f"{shown} does not exist.")
    if not path.is_file():
        raise InputError(f"{shown} is neither a regular file nor a folder.")
    if not address.head:
        raise InputError(f"{path} is empty.")


def _why_unreadable(address: Address) -> str:
    path, suffix = address.path, address.suffix
    if path is None:
        backend = parse_url(address.text).get_backend_name()
        return f"Cannot read {backend}:// sources: give a path, or a {_SCHEMES} URL."
    if suffix is None:
        return f"{path} holds no workbooks, CSV, documents or RDF files. Name a database by its file."
    advice = "save it as .docx" if suffix in (".doc", ".odt", ".rtf") else f"give {_READABLE}"
    return f"Cannot read {suffix} files such as {path}: {advice}."
