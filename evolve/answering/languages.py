"""A question may be in another language than its source, as a Chinese one about English columns is."""

import re

from evolve.catalog import Catalog
from evolve.language.words import tokens
from evolve.linking.names import all_names
from evolve.prompts import Prompts

_CHINESE = Prompts("zh")


def prompts_for(catalog: Catalog, question: str) -> Prompts:
    """The words in which to answer. A Chinese name in an English question does not make it Chinese."""
    return _CHINESE if _is_chinese(question) else catalog.prompts


def is_foreign(catalog: Catalog, question: str) -> bool:
    """Whether its words cannot be compared with the source's names, as they are in another script."""
    return _is_chinese(question) != _is_chinese(" ".join(all_names(catalog.survey)))


def _is_chinese(text: str) -> bool:
    words = [word for word, _, _ in tokens(text) if word[0].isalpha()]
    return 2 * sum(bool(re.match(_CHINESE["words.script"], word)) for word in words) > len(words)
