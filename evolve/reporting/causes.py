"""Sorts the solver's failures into kinds, by the words in which it recorded them."""

import re
from functools import cache

from evolve.prompts import Language, Prompts

_KINDS = {
    "outvoted": "The result was not the accepted answer",
    "error": "The code raised an error",
    "empty": "The result was empty",
    "unparsed": "The reply held no step",
    "cut": "The reply was cut off",
    "unknown": "It called a tool that does not exist",
    "constant": "The code read no data",
    "unused": "The code left out a value of the question",
    "lacks": "The code left out a part of the question",
    "no_result": "It answered before finding anything",
    "no_span": "The answer was not in the text",
    "unsupported": "The result did not support the answer",
    "gave_up": "It gave up",
    "unfinished": "The search ran out of steps",
}
_OTHER = "Another cause"


def kind_of(cause: str, language: Language) -> str:
    """A cause may go on with further doubts and a trace, so the first kind that it names counts."""
    found = _pattern(language).search(cause)
    return _KINDS[found.lastgroup] if found and found.lastgroup else _OTHER


@cache
def _pattern(language: Language) -> re.Pattern[str]:
    def literal_parts(name: str) -> str:
        parts = re.split(r"\{\{.*?\}\}", Prompts(language)[f"solver.say.{name}"])
        return ".{0,300}?".join(map(re.escape, filter(None, parts)))

    return re.compile("|".join(f"(?P<{name}>{literal_parts(name)})" for name in _KINDS))
