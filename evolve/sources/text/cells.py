"""The value in a cell of a document's table."""

import re

from evolve.sources.text.superscripts import with_superscripts_spelt

_MARKS = re.compile(r"(?<=\S) ?\[\^?(?:[\d, –-]+|[a-z]|[a-z]+ \d+)\]|(?<=[\w%)])[*†‡§]+$|^\[\^?\d+\]$")
_POWER_OF_TEN = re.compile(r"(?:(-?\d+(?:\.\d+)?) ?[×x*·] ?)?10\^([-+]?\d{1,3})")


def plain_cell(text: str) -> str:
    """The cell without its footnote marks and what is struck out, and with a power of ten as a number."""
    text = _MARKS.sub("", re.sub(r"~~.*?~~", "", with_superscripts_spelt(text))).strip()
    power = _POWER_OF_TEN.fullmatch(text)
    return f"{power[1] or 1}e{power[2]}" if power else text
