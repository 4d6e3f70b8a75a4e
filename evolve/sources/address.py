"""What the user named as a source, as each kind of source is asked about it."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from evolve.sources.access import AccessSettings
from evolve.sources.masking import Masker
from evolve.sources.text.files import files_under, suffix_of


@dataclass
class Address:
    """A URL, or a file or a folder that exists, with the settings for reading it."""

    text: str
    path: Path | None
    """None for a URL."""
    reading: Mapping[str, Any] | None
    access: AccessSettings
    masker: Masker

    @property
    def name(self) -> str:
        return slug(self.path.stem if self.path else self.text)

    @cached_property
    def suffix(self) -> str | None:
        """None unless it is a file."""
        return suffix_of(self.path) if self.path and self.path.is_file() else None

    @cached_property
    def head(self) -> bytes:
        """The first bytes of a file."""
        if self.path is None or self.suffix is None:
            return b""
        with self.path.open("rb") as file:
            return file.read(16)

    @cached_property
    def files(self) -> list[Path]:
        """Those in a folder, at any depth."""
        return files_under(self.path) if self.path and self.path.is_dir() else []

    def count(self, suffixes: Collection[str]) -> int:
        return sum(suffix_of(file) in suffixes for file in self.files)


def is_site(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def slug(name: str) -> str:
    """A name that a tool or a query can use."""
    plain = re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", name).lower()).strip("_")[:40].rstrip("_")
    return plain if plain.isidentifier() else f"source_{plain}".rstrip("_")
