"""What all imports share: their report, and the check that no secret comes in with them."""

from collections.abc import Iterable

from pydantic import BaseModel

from evolve.sources.masking import Masker
from evolve.store.masking import Finder, mask_of, texts_of
from evolve.store.records import Note


class Imported(BaseModel):
    """What an import changed."""

    notes: list[Note] = []
    """Those that are new or changed."""
    removed: list[Note] = []
    tools: list[str] = []
    """The names of those that are new or changed."""
    left_out: list[str] = []
    """Each thing that was not taken, with its place and the cause."""


class Secrets:
    """Finds passwords, keys and the values of hidden columns in what is brought in."""

    def __init__(self, hidden_values: Iterable[str]) -> None:
        self._finder = Finder(hidden_values)

    def masked(self, text: str) -> str:
        found = frozenset(self._finder.in_text(text))
        return Masker().text(mask_of(found).text(text) if found else text)

    def are_in(self, value: object) -> bool:
        return any(self.masked(text) != text for text in texts_of(value))


HOLDS_A_SECRET = "it holds a secret, or a value of a hidden column"


def cause_of(error: Exception) -> str:
    """The first line of a failed check, as the end of a sentence."""
    text = str(error).partition("\n")[0].rstrip(".")
    return text.partition(": ")[2] if text.startswith("The note does not fit") else text
