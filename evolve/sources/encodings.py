"""Turns a file's bytes into text."""

import math
from pathlib import Path

from charset_normalizer import CharsetMatch, from_bytes

# Given every encoding to choose from, the library takes Western text for Baltic and Chinese for Korean.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "gb18030", "cp1251", "utf_16_le"]


def decoded(path: Path) -> CharsetMatch | None:
    """The file's text, or None if it is not text."""
    content = path.read_bytes()
    # Bytes are not valid UTF-8 by chance, however odd their symbols look, unless they are UTF-16's NULs.
    if b"\0" not in content and (
        match := from_bytes(content, cp_isolation=["utf_8"], threshold=math.inf).best()
    ):
        return match
    matches = from_bytes(content, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    return min(matches, key=lambda m: (m.encoding != "utf_8", m.chaos, m.encoding != "cp1252"), default=None)
