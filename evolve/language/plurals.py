"""The singular and the plural of English nouns."""

import re
from functools import cache
from importlib import import_module
from typing import Any

_PLURALISED = re.compile(r"[a-z]{2}$")
_UNCOUNTABLE = ("ed", " by", " to", " on", " at", " in", " of", " for", " from")


@cache
def _inflector() -> Any:
    """inflect has typeguard rewrite its functions on import. That takes five seconds, so it is skipped."""
    typeguard: Any = import_module("typeguard")
    typechecked, typeguard.typechecked = typeguard.typechecked, lambda function: function
    try:
        import inflect
    finally:
        typeguard.typechecked = typechecked
    return inflect.engine()


@cache
def singular(noun: str) -> str:
    plural_looking = _PLURALISED.search(noun) and not noun.endswith(("ss", "us", "is"))
    return str(_inflector().singular_noun(noun) or noun) if plural_looking else noun


@cache
def plural(noun: str) -> str:
    if not _PLURALISED.search(noun) or singular(noun) != noun or noun.endswith(_UNCOUNTABLE):
        return noun
    return str(_inflector().plural_noun(noun))
