"""Words such as "inactive", which deny a flag or one of a column's two values."""

from collections.abc import Iterator, Sequence

from evolve.language.words import spoken
from evolve.prompts import Prompts
from evolve.sources.protocol import Cell, Column

_SHORTEST_DENIED = 4


def denials(word: str, prefixes: Sequence[str]) -> list[str]:
    """The word with each negative prefix. Most are no words, and so no question says them."""
    is_word = word.isalpha() and (len(word) >= _SHORTEST_DENIED or not word.isascii())
    return [prefix + word for prefix in prefixes] if is_word else []


def opposites(column: Column, prompts: Prompts) -> Iterator[tuple[str, Cell]]:
    """Words that deny one of a column's two values, each with the other value."""
    if column.distinct != 2 or len(column.examples) != 2:
        return
    prefixes, yes = (prompts[f"words.{key}"].split() for key in ("negative_prefixes", "yes"))
    joining = prompts["words.names.joining"].split()
    for value, other in (column.examples, column.examples[::-1]):
        said = column.codes.get(str(value), str(value)).casefold()
        names = [said]
        if said in yes:
            is_flag = str(other).casefold() in prompts["words.no"].split()
            names = [column.name, column.label] if is_flag else []
        for name in filter(None, names):
            words = [word for word in spoken(name).split() if word not in joining]
            for at, word in enumerate(words):
                rest = words[:at] + words[at + 1 :]
                # A column may itself be called "inactive".
                bare = [word[len(p) :] for p in prefixes if word in denials(word[len(p) :], [p])]
                for opposite in (*denials(word, prefixes), *bare):
                    yield from ((" ".join(each), other) for each in ([opposite, *rest], [*rest, opposite]))
